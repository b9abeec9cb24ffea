//! The code in one address space, now and in the recent past.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::symbols::code::{Binary, JitMap};

#[derive(Clone)]
pub enum Code {
    /// Adding `to_offset` to an address, with wrapping, gives its offset in the file.
    File {
        binary: Arc<Binary>,
        to_offset: u64,
    },
    Jit(Arc<JitMap>),
}

#[derive(Clone)]
pub struct Mapping<C = Code> {
    pub addresses: Range<u64>,
    pub since_ns: i64,
    pub code: C,
}

pub struct Mappings<C = Code> {
    /// By start address. A child shares its parent's mappings until either changes them.
    current: Arc<BTreeMap<u64, Mapping<C>>>,
    /// Former mappings, each with the time at which it was mapped over.
    replaced: Vec<(Mapping<C>, i64)>,
}

impl<C: Clone> Mappings<C> {
    pub fn new() -> Self {
        Self { current: Arc::default(), replaced: Vec::new() }
    }

    pub fn forked(&self) -> Self {
        Self { current: self.current.clone(), replaced: Vec::new() }
    }

    pub fn insert(&mut self, new: Mapping<C>) {
        let current = Arc::make_mut(&mut self.current);
        let Range { start, end } = new.addresses;
        while let Some((_, old)) = current.range(..end).next_back()
            && old.addresses.end > start
        {
            let old = old.clone();
            current.remove(&old.addresses.start);
            for addresses in [old.addresses.start..start, end..old.addresses.end] {
                if !addresses.is_empty() {
                    current.insert(addresses.start, Mapping { addresses, ..old.clone() });
                }
            }
            self.replaced.push((old, new.since_ns));
        }
        current.insert(start, new);
    }

    /// Replaces the mappings known up to `trusted_ns` with those that /proc shows. Later ones are
    /// kept.
    pub fn reset(&mut self, shown: Vec<Mapping<C>>, trusted_ns: i64) {
        let later =
            Vec::from_iter(self.current.values().filter(|it| it.since_ns > trusted_ns).cloned());
        self.current = Arc::new(shown.into_iter().map(|it| (it.addresses.start, it)).collect());
        later.into_iter().for_each(|mapping| self.insert(mapping));
    }

    pub fn find(&self, address: u64, time_ns: i64) -> Option<&C> {
        let current = self.current.range(..=address).next_back().map(|(_, mapping)| mapping);
        let earlier = self
            .replaced
            .iter()
            .filter(|(_, until_ns)| time_ns < *until_ns)
            .map(|(mapping, _)| mapping);
        let mut all = current.into_iter().chain(earlier);
        all.find(|it| it.addresses.contains(&address) && it.since_ns <= time_ns).map(|it| &it.code)
    }

    pub fn forget_before(&mut self, time_ns: i64) {
        self.replaced.retain(|(_, until_ns)| *until_ns >= time_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_belongs_to_what_was_mapped_there_at_the_time() {
        let mut mappings = Mappings::new();
        mappings.insert(Mapping { addresses: 100..400, since_ns: 10, code: 'a' });
        mappings.insert(Mapping { addresses: 200..300, since_ns: 20, code: 'b' });
        let at = |time_ns| {
            [99, 150, 250, 399, 400].map(|address| *mappings.find(address, time_ns).unwrap_or(&'-'))
        };
        assert_eq!(
            [5, 15, 25].map(|time_ns| String::from_iter(at(time_ns))),
            ["-----", "-aaa-", "-aba-"]
        );
    }
}
