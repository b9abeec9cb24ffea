//! One value for the base, and one for the new side.

#[derive(Clone, Copy, Default)]
pub struct Sides<T> {
    pub base: T,
    pub new: T,
}

impl<T> Sides<T> {
    pub fn map<'a, U>(&'a self, change: impl Fn(&'a T) -> U) -> Sides<U> {
        Sides { base: change(&self.base), new: change(&self.new) }
    }

    pub fn zip<'a, U>(&'a self, other: &'a Sides<U>) -> Sides<(&'a T, &'a U)> {
        Sides { base: (&self.base, &other.base), new: (&self.new, &other.new) }
    }

    pub fn both(&self, holds: impl Fn(&T) -> bool) -> bool {
        holds(&self.base) && holds(&self.new)
    }
}

impl<T> Sides<Option<T>> {
    pub fn transpose(self) -> Option<Sides<T>> {
        Some(Sides { base: self.base?, new: self.new? })
    }
}

impl<T> Sides<Vec<T>> {
    /// The base's items, and then the new side's.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.base.iter().chain(&self.new)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.base.iter_mut().chain(&mut self.new)
    }
}
