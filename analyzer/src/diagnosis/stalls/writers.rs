//! A heavy writer whose few requests each hold the whole disk. Where there are many, `ceiling.rs`
//! finds it.

use super::culprit::{Largest, Owner};
use super::diagnosis::{Diagnosis, ENOUGH};
use super::head_of_line::HeadOfLineInterval;
use super::requests::is_heavy;
use super::verdict::{Cause, Verdict};
use crate::tables::block::Io;
use crate::units::{bytes, counted};

impl Diagnosis<'_> {
    pub fn heavy_writer(&self) -> Option<Verdict> {
        // A large write that takes far longer than its like was itself caught by something else.
        let is_heavy_turn =
            |turn: &HeadOfLineInterval| !self.is_abnormal(turn) && is_heavy(turn.head);
        let heads = self.turns.iter().filter(|turn| is_heavy_turn(turn)).map(|turn| turn.head);
        let largest = Largest::among(heads, |io| io.bytes.unwrap_or(0), self.tasks)?;
        let is_theirs =
            |io: &Io| is_heavy(io) && Owner::of_request(io, self.tasks) == largest.owner;
        let theirs = Vec::from_iter(self.overlapping.ios.iter().filter(|io| is_theirs(io)));
        let first = theirs.iter().min_by_key(|io| (io.time_ns, io.op, io.pid))?;
        let is_victim = |io: &Io| {
            let is_another_task = io.comm != first.comm || (io.pid != first.pid && !is_heavy(io));
            is_another_task && !io.is_device_flush() && self.baseline.is_slow(io)
        };
        if self.share(self.busy_ns(is_heavy_turn)) < ENOUGH
            || !self.overlapping.ios.iter().any(is_victim)
        {
            return None;
        }
        let evidence = format!(
            "{} ({} in all) from {largest} held the disk {}.",
            counted(theirs.len() as u64, &format!("large {} request", first.op)),
            bytes(theirs.iter().filter_map(|io| io.bytes).fold(0, u64::saturating_add)),
            self.of_wait(self.busy_ns(|turn| is_heavy_turn(turn) && is_theirs(turn.head))),
        );
        Some(Verdict { culprit: largest.culprit, ..self.found(Cause::HeavyWriter, evidence) })
    }
}
