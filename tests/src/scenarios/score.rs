//! Holds the stalls that were found against the truth.

use std::ops::Range;

use serde::Deserialize;

use super::{Injected, Truth};
use crate::{MS, iotape_json};

pub const TOLERANCE_MS: u64 = 50;

#[derive(Debug, Deserialize)]
pub struct Stall {
    start_ns: u64,
    end_ns: u64,
    count: u64,
    worst_ns: u64,
    cause: String,
    culprit: Option<String>,
    pub evidence: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The right cause and culprit, with the error in its start.
    Right {
        off_by_ms: u64,
    },
    WrongCulprit,
    WrongCause(String),
    Missed,
}

#[derive(Debug)]
pub struct Score {
    /// One for each injected episode.
    pub outcomes: Vec<Outcome>,
    /// Other stalls, with the machine seen stopped for at least half as long as their worst wait.
    pub hiccups: usize,
    /// All other stalls.
    pub spurious: Vec<Stall>,
}

impl Score {
    pub fn of(tape: &str, truth: &Truth) -> Self {
        let rows = iotape_json(&["stalls", tape])["rows"].take();
        let mut stalls: Vec<Stall> = serde_json::from_value(rows).expect("a list of stalls");
        let outcome = |injected| match take_match(&mut stalls, injected) {
            None => Outcome::Missed,
            Some(stall) if stall.cause != truth.name => Outcome::WrongCause(stall.cause),
            Some(stall) if stall.culprit != injected.culprit => Outcome::WrongCulprit,
            Some(stall) => Outcome::Right {
                off_by_ms: stall.start_ns.abs_diff(injected.span.start).div_ceil(MS),
            },
        };
        let outcomes = truth.injected.iter().map(outcome).collect();
        // That scanner does starve the background load, for the whole run.
        stalls.retain(|it| {
            (&*truth.name, &*it.cause, it.culprit.as_deref())
                != ("steady, saturated", "saturated", Some("scanner"))
        });
        let (hiccups, spurious): (Vec<_>, _) = stalls.into_iter().partition(|stall| {
            let stopped_ns: u64 = truth.hiccups.iter().map(|span| stall.overlap_ns(span)).sum();
            stopped_ns >= stall.worst_ns / 2
        });
        Self { outcomes, hiccups: hiccups.len(), spurious }
    }
}

impl Outcome {
    pub fn passes(&self) -> bool {
        matches!(self, Self::Right { off_by_ms: ..=TOLERANCE_MS })
    }
}

impl Stall {
    fn overlap_ns(&self, span: &Range<u64>) -> u64 {
        self.end_ns.min(span.end).saturating_sub(self.start_ns.max(span.start))
    }
}

/// Of the stalls that overlap it, the one in which requests may have waited the most.
fn take_match(stalls: &mut Vec<Stall>, injected: &Injected) -> Option<Stall> {
    let overlapping = (0..stalls.len()).filter(|at| stalls[*at].overlap_ns(&injected.span) > 0);
    let largest = overlapping.max_by_key(|at| stalls[*at].count * stalls[*at].worst_ns)?;
    Some(stalls.remove(largest))
}
