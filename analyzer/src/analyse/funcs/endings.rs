//! Counts the calls that were not seen from start to return, by reason.

use iotape_format::tables::CallEnding;

use crate::analyse::group_stats::Counter;
use crate::load::calls::Call;
use crate::load::{RowState, ThreadRow};
use crate::units::counted;

const REASONS: [&str; 6] = [
    "begun before the recording, or before a fork",
    "still open at the stop",
    "left by an exception, a panic, longjmp or a switch of stacks",
    "that had not returned when their thread exited or ran exec",
    "that ended in a jump to code without probes, and may be the slow ones: probe that code or a \
     caller, or see --uretprobes",
    "of unknown length",
];

/// A count for each of [`REASONS`].
#[derive(Default)]
pub struct Endings([u64; REASONS.len()]);

impl Counter<Call> for Endings {
    fn add(&mut self, call: &ThreadRow<Call>) {
        if call.measured_ns().is_some() {
            return;
        }
        let reason = match call.detail.ending {
            _ if call.progress == RowState::Partial => 0,
            Some(CallEnding::Stop) => 1,
            Some(CallEnding::Unwound) => 2,
            Some(CallEnding::Exit | CallEnding::Exec) => 3,
            Some(CallEnding::TailCall) => 4,
            _ => 5,
        };
        self.0[reason] += 1;
    }

    fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours += theirs);
    }
}

impl Endings {
    pub fn partial(&self) -> u64 {
        self.0[0]
    }

    pub fn notes<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> impl Iterator<Item = String> {
        REASONS.iter().enumerate().filter_map(move |(reason, why)| {
            let count = all.clone().map(|endings| endings.0[reason]).sum();
            (count > 0).then(|| format!("Percentiles leave out {} {why}.", counted(count, "call")))
        })
    }
}
