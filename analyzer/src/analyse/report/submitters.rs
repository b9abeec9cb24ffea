//! The report's I/O totals, overall and by submitter.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::analyse::percentile::mean;
use crate::analyse::scope::LayerFilter;
use crate::analyse::tally::Tally;
use crate::load::{Fold, Io, Name, Part};

#[derive(Serialize)]
pub struct Submitter {
    pub comm: Option<Name>,
    /// This is the recorder's own I/O.
    pub recorder: bool,
    pub ios: u64,
    /// The share of all submitters' I/Os.
    pub share: f64,
    pub bytes: u64,
    pub mean_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

/// Totals and submitters may count different layers, but each row is tallied only once.
pub struct Submitters<'a> {
    totals: &'a LayerFilter,
    by_comm: &'a LayerFilter,
    recorder: Option<u64>,
    /// The part that stands for the whole latency.
    part: Part,
    tallies: FxHashMap<(Option<Name>, u8), Tally>,
}

/// Flags that, with a comm, make the key of a tally.
const IS_RECORDER: u8 = 1;
const IN_TOTALS: u8 = 2;
const IN_COMMS: u8 = 4;

impl<'a> Submitters<'a> {
    pub fn new(
        totals: &'a LayerFilter,
        by_comm: &'a LayerFilter,
        recorder: Option<u64>,
        part: Part,
    ) -> Self {
        Self { totals, by_comm, recorder, part, tallies: FxHashMap::default() }
    }

    pub fn totals(&self) -> Tally {
        let mut totals = Tally::default();
        let counted = self.tallies.iter().filter(|((_, flags), _)| flags & IN_TOTALS != 0);
        counted.for_each(|(_, tally)| totals.merge(tally));
        totals
    }

    /// The submitters, most I/Os first.
    pub fn ranked(&self) -> Vec<Submitter> {
        let mut comms = FxHashMap::<_, Tally>::default();
        for ((comm, flags), tally) in &self.tallies {
            if flags & IN_COMMS != 0 && tally.ios > 0 {
                comms.entry((*comm, flags & IS_RECORDER != 0)).or_default().merge(tally);
            }
        }
        let all: u64 = comms.values().map(|tally| tally.ios).sum();
        let mut ranked =
            Vec::from_iter(comms.into_iter().map(|((comm, recorder), tally)| Submitter {
                comm,
                recorder,
                ios: tally.ios,
                share: tally.ios as f64 / all as f64,
                bytes: tally.moved_bytes,
                mean_ns: mean(tally.total_time_ns(), tally.timed_ios),
                max_ns: tally.max_ns,
            }));
        ranked
            .sort_by_key(|submitter| (Reverse(submitter.ios), submitter.comm, submitter.recorder));
        ranked
    }
}

impl Fold for Submitters<'_> {
    fn add(&mut self, ios: &[Io]) {
        for io in ios {
            let flags = (u8::from(io.pid.is_some() && io.pid == self.recorder) * IS_RECORDER)
                | (u8::from(self.totals.admits(io)) * IN_TOTALS)
                | (u8::from(self.by_comm.admits(io)) * IN_COMMS);
            let tally = self.tallies.entry((io.comm, flags)).or_default();
            match self.part {
                Part::Device => tally.add(&io.on_device_alone()),
                _ => tally.add(io),
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, tally) in other.tallies {
            self.tallies.entry(key).or_default().merge(&tally);
        }
    }
}
