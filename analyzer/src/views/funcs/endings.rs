//! Counts the calls that were not seen from start to return, by reason.

use iotape_format::tables::CallEnding;

use crate::caveat::Caveat;
use crate::merge::merge_fields;
use crate::query::Tally;
use crate::tables::funcs::Call;
use crate::tables::{FUNCS, ThreadRow};
use crate::tape::RowState;

const REASONS: [&str; 6] = [
    "begun before the recording, or before a fork",
    "still open at the stop",
    "left by an exception, a panic, longjmp or a switch of stacks",
    "that had not returned when their thread exited or ran exec",
    "that ended in a jump to code without probes, and may be the slow ones: probe that code or a \
     caller, or see --uretprobes",
    "of unknown length",
];

#[derive(Clone, Copy, Default)]
pub struct Endings {
    by_reason: [u64; REASONS.len()],
    pub unfinished: u64,
}
merge_fields!(Endings: by_reason, unfinished);

impl Tally for Endings {
    type Row = ThreadRow<Call>;

    fn add(&mut self, call: &ThreadRow<Call>) {
        self.unfinished += u64::from(call.state.is_unfinished());
        if call.measured_ns().is_some() {
            return;
        }
        let reason = match call.detail.ending {
            _ if call.state == RowState::Partial => 0,
            Some(CallEnding::Stop) => 1,
            Some(CallEnding::Unwound) => 2,
            Some(CallEnding::Exit | CallEnding::Exec) => 3,
            Some(CallEnding::TailCall) => 4,
            _ => 5,
        };
        self.by_reason[reason] += 1;
    }
}

impl Endings {
    pub fn partial(&self) -> u64 {
        self.by_reason[0]
    }

    pub fn notes(self) -> impl Iterator<Item = Caveat> {
        REASONS
            .into_iter()
            .zip(self.by_reason)
            .filter_map(|(why, rows)| Caveat::percentiles_leave_out(rows, FUNCS.noun, why))
    }
}
