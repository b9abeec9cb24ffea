//! The `rwbs` column: a request's flags, as blkparse spells them.

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
    Discard,
    NoData,
}

pub struct Rwbs {
    /// The request is a flush, or asks for a preflush.
    pub flush: bool,
    pub direction: Direction,
    pub fua: bool,
    pub read_ahead: bool,
    pub sync: bool,
    pub meta: bool,
}

impl Rwbs {
    pub fn letters(&self) -> String {
        let direction = match self.direction {
            Direction::Read => 'R',
            Direction::Write => 'W',
            Direction::Discard => 'D',
            Direction::NoData => 'N',
        };
        let all = [
            (self.flush, 'F'),
            (true, direction),
            (self.fua, 'F'),
            (self.read_ahead, 'A'),
            (self.sync, 'S'),
            (self.meta, 'M'),
        ];
        all.into_iter().filter_map(|(is_set, letter)| is_set.then_some(letter)).collect()
    }

    /// Whether the text has only rwbs letters, in their order.
    pub fn is_valid(text: &str) -> bool {
        let mut order = "FDWRNFASM".chars();
        text.chars().all(|letter| order.any(|next| next == letter))
    }
}
