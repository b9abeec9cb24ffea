//! What a file holds besides its events: thread names, the wall clock and summaries.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::lines::MAX_SHOWN;

#[derive(Default)]
pub struct Notes {
    pub comms: Comms,
    /// A time on the capture's clock, and the wall clock then.
    pub clock: Option<(i64, i64)>,
    /// From blkparse's trailer: each device's name, and how many events it had.
    pub totals: Vec<(String, u64)>,
    /// The tool's own count of the events that it dropped, if that was saved with the text.
    pub dropped: u64,
    /// ftrace's buffer wrapped round, and so begins later on some CPUs than on others.
    pub is_overwritten: bool,
    /// Completions were printed without their last column, which holds the error.
    pub lacks_errors: bool,
    /// How many events had each of the first few actions or flags that are not understood.
    pub unknown: BTreeMap<String, u64>,
    /// Why the file could not be read to its end.
    pub breakage: Option<String>,
}

impl Notes {
    pub fn count_unknown(&mut self, what: String) {
        if self.unknown.len() < MAX_SHOWN || self.unknown.contains_key(&what) {
            *self.unknown.entry(what).or_default() += 1;
        }
    }
}

/// Each thread's names, and from when it had them.
#[derive(Default)]
pub struct Comms(FxHashMap<u32, Vec<(i64, Box<str>)>>);

impl Comms {
    pub fn note(&mut self, tid: u32, time_ns: i64, comm: &str) {
        let names = self.0.entry(tid).or_insert_with(|| Vec::with_capacity(1));
        if names.last().is_none_or(|(_, last)| **last != *comm) {
            names.push((time_ns, comm.into()));
        }
    }

    pub fn gather(all: impl IntoIterator<Item = Self>) -> Self {
        let mut gathered = Self::default();
        for (tid, names) in all.into_iter().flat_map(|comms| comms.0) {
            gathered.0.entry(tid).or_default().extend(names);
        }
        for names in gathered.0.values_mut() {
            names.sort();
            names.dedup_by(|later, earlier| later.1 == earlier.1);
        }
        gathered
    }

    /// A thread's name at a time. In a `blkparse -d` dump, every name is later than every event, so
    /// a reused thread ID has no known name there.
    pub fn of(&self, tid: u32, time_ns: i64) -> Option<&str> {
        let names = self.0.get(&tid)?;
        let known = names.partition_point(|(since_ns, _)| *since_ns <= time_ns);
        let index = known.checked_sub(1).or((names.len() == 1).then_some(0))?;
        Some(&names[index].1)
    }
}
