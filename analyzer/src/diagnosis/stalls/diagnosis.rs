//! An episode with its evidence, and the measures that the causes share.

use std::ops::Range;

use super::baseline::{LatencyBaseline, SLOW_FLOOR_NS};
use super::episodes::Episode;
use super::head_of_line::{self, HeadOfLineInterval, LONG_TURN_NS};
use super::overlaps::OverlappingIos;
use super::requests::{is_heavy, is_large};
use super::verdict::{Cause, Verdict};
use crate::spans::length_ns;
use crate::tables::tasks::Tasks;
use crate::units::duration;

/// A cause must account for this share of the wait.
pub const ENOUGH: f64 = 0.4;

/// A turn this many times as long as its head normally takes is not ordinary service.
const ABNORMAL: u64 = 3;

pub struct Diagnosis<'a> {
    pub episode: &'a Episode,
    pub overlapping: &'a OverlappingIos,
    pub baseline: &'a LatencyBaseline,
    pub tasks: &'a Tasks,
    /// Rows are missing, so nothing shows what was at the head of the line or how deep it was.
    pub is_blind: bool,
    pub turns: Vec<HeadOfLineInterval<'a>>,
}

impl<'a> Diagnosis<'a> {
    pub fn new(
        episode: &'a Episode,
        overlapping: &'a OverlappingIos,
        baseline: &'a LatencyBaseline,
        tasks: &'a Tasks,
        is_blind: bool,
    ) -> Self {
        let turns = if is_blind { Vec::new() } else { head_of_line::turns(overlapping) };
        Self { episode, overlapping, baseline, tasks, is_blind, turns }
    }

    /// The longest abnormal turn of those that `counts`, if it is enough of the wait.
    pub fn long_silence(
        &self,
        counts: impl Fn(&HeadOfLineInterval) -> bool,
    ) -> Option<&HeadOfLineInterval<'_>> {
        let abnormal = self.turns.iter().filter(|turn| counts(turn) && self.is_abnormal(turn));
        abnormal.max_by_key(|turn| turn.ns()).filter(|turn| self.share(turn.ns()) >= ENOUGH)
    }

    pub fn is_abnormal(&self, turn: &HeadOfLineInterval) -> bool {
        turn.whole_ns >= LONG_TURN_NS
            && match self.baseline.normal_ns(turn.head) {
                Some(normal_ns) => turn.whole_ns / ABNORMAL >= normal_ns,
                None => !is_large(turn.head) && !is_heavy(turn.head),
            }
    }

    pub fn busy_ns(&self, counts: impl Fn(&HeadOfLineInterval) -> bool) -> u64 {
        self.turns.iter().filter(|turn| counts(turn)).map(HeadOfLineInterval::ns).sum()
    }

    pub fn share(&self, ns: u64) -> f64 {
        ns as f64 / length_ns(&self.overlapping.window).max(1) as f64
    }

    pub fn of_wait(&self, ns: u64) -> String {
        let cut = if self.overlapping.window == self.episode.wait { "" } else { "first " };
        let whole = duration(length_ns(&self.overlapping.window));
        format!("for {} of the {cut}{whole} that one request waited", duration(ns))
    }

    pub fn found(&self, cause: Cause, evidence: String) -> Verdict {
        Verdict { cause, evidence, start_ns: self.episode.slow.span.start, ..Verdict::default() }
    }

    /// On a deep queue the first victims were waiting normally before the disk was `blocked`.
    pub fn since(&self, blocked: &Range<i64>, verdict: Verdict) -> Verdict {
        let normal_wait_ns =
            self.episode.slow.worst.normal_ns.unwrap_or(0).saturating_mul(ABNORMAL);
        let lead_ns = length_ns(&(verdict.start_ns..blocked.start));
        match (SLOW_FLOOR_NS..normal_wait_ns).contains(&lead_ns) {
            true => Verdict { start_ns: blocked.start, ..verdict },
            false => verdict,
        }
    }
}
