//! How much I/O there was, and whose.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::analyse::percentile::mean;
use crate::analyse::scope::Scope;
use crate::analyse::tally::Tally;
use crate::load::{Fold, Io, Name};

pub struct Totals<'a> {
    scope: &'a Scope,
    pub tally: Tally,
}

impl<'a> Totals<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self { scope, tally: Tally::default() }
    }
}

impl Fold for Totals<'_> {
    fn add(&mut self, ios: &[Io]) {
        ios.iter().filter(|io| self.scope.admits(io)).for_each(|io| self.tally.add(io));
    }

    fn merge(&mut self, other: Self) {
        self.tally.merge(&other.tally);
    }
}

#[derive(Serialize)]
pub struct Submitter {
    pub comm: Option<Name>,
    /// This is the recorder's own I/O.
    pub recorder: bool,
    pub ios: u64,
    /// Of all submitters' I/Os.
    pub share: f64,
    pub bytes: u64,
    pub mean_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

pub struct Submitters<'a> {
    scope: &'a Scope,
    recorder: Option<u64>,
    /// By comm, and by whether it is the recorder.
    tallies: FxHashMap<(Option<Name>, bool), Tally>,
}

impl<'a> Submitters<'a> {
    pub fn new(scope: &'a Scope, recorder: Option<u64>) -> Self {
        Self { scope, recorder, tallies: FxHashMap::default() }
    }

    /// Those with the most I/Os first.
    pub fn ranked(self) -> Vec<Submitter> {
        let all: u64 = self.tallies.values().map(|tally| tally.ios).sum();
        let active = self.tallies.into_iter().filter(|(_, tally)| tally.ios > 0);
        let mut ranked = Vec::from_iter(active.map(|((comm, recorder), tally)| Submitter {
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
        for io in ios.iter().filter(|io| self.scope.admits(io)) {
            let is_recorder = io.pid.is_some() && io.pid == self.recorder;
            self.tallies.entry((io.comm, is_recorder)).or_default().add(io);
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, tally) in other.tallies {
            self.tallies.entry(key).or_default().merge(&tally);
        }
    }
}
