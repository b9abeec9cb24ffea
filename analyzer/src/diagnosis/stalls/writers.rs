//! The `heavy-writer` cause, and its culprit.

use std::collections::BTreeMap;

use super::diagnosis::{Diagnosis, ENOUGH};
use super::requests::{is_heavy, on_device};
use super::verdict::{Cause, Verdict};
use crate::spans::{length_ns, within};
use crate::tables::block::Io;
use crate::tape::Name;
use crate::units::{bytes, counted, percent};

impl Diagnosis<'_> {
    pub fn heavy_writer(&self) -> Option<Verdict> {
        let (culprit, how) =
            self.writer_at_the_head().or_else(|| self.writer_filling_the_device())?;
        let is_theirs = |io: &&Io| is_heavy(io) && io.comm == culprit;
        let theirs: Vec<_> = self.overlapping.ios.iter().filter(is_theirs).collect();
        let first = theirs.iter().min_by_key(|io| (io.time_ns, io.op, io.pid, io.cgroup))?;
        let is_victim = |io: &Io| {
            let is_another_task = io.comm != culprit || (io.pid != first.pid && !is_heavy(io));
            is_another_task && !io.is_device_flush() && self.baseline.is_slow(io)
        };
        if !self.overlapping.ios.iter().any(is_victim) {
            return None;
        }
        let size = theirs.iter().filter_map(|io| io.bytes).fold(0, u64::saturating_add);
        let cgroup = first.cgroup.filter(|cgroup| cgroup.as_str() != "/");
        let evidence = format!(
            "{} ({} in all) from {}{} {how}.",
            counted(theirs.len() as u64, &format!("large {} request", first.op)),
            bytes(size),
            culprit.map_or("an unknown task", Name::as_str),
            cgroup.map(|cgroup| format!(" in {cgroup}")).unwrap_or_default(),
        );
        Some(Verdict { culprit, ..self.found(Cause::HeavyWriter, evidence) })
    }

    /// A large write that takes far longer than its like was itself caught by something else.
    fn writer_at_the_head(&self) -> Option<(Option<Name>, String)> {
        let heavy = self.turns.iter().filter(|turn| is_heavy(turn.head) && !self.is_abnormal(turn));
        let (culprit, ns, all_ns) = greatest(heavy.map(|turn| (turn.head.comm, turn.ns())))?;
        (self.share(all_ns) >= ENOUGH)
            .then(|| (culprit, format!("held the disk {}", self.of_wait(ns))))
    }

    /// For a disk that serves many at once, where no request is at the head for long.
    fn writer_filling_the_device(&self) -> Option<(Option<Name>, String)> {
        if self.is_blind || self.episode.heavy_is_usual || self.long_silence(|_| true).is_some() {
            return None;
        }
        let stay_ns = |io: &Io| length_ns(&within(&on_device(io), &self.overlapping.window));
        let heavy = self.overlapping.ios.iter().filter(|io| is_heavy(io));
        let (culprit, ns, _) = greatest(heavy.map(|io| (io.comm, stay_ns(io))))?;
        let all_ns = self.overlapping.ios.iter().map(stay_ns).fold(1, u64::saturating_add);
        let share = ns as f64 / all_ns as f64;
        (share >= 0.5)
            .then(|| (culprit, format!("made up {} of the requests on the device", percent(share))))
    }
}

/// The comm with the most time, that time, and the time of all.
fn greatest(times: impl Iterator<Item = (Option<Name>, u64)>) -> Option<(Option<Name>, u64, u64)> {
    let mut sums = BTreeMap::<_, u64>::new();
    for (comm, ns) in times {
        let sum = sums.entry(comm).or_default();
        *sum = sum.saturating_add(ns);
    }
    let all_ns = sums.values().copied().fold(0, u64::saturating_add);
    sums.into_iter().max_by_key(|(_, ns)| *ns).map(|(comm, ns)| (comm, ns, all_ns))
}
