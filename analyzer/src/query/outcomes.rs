//! How the rows of a group ended, in any table.

use super::{Group, Measure, Table, Tally};
use crate::caveat::{Caveat, Caveats};
use crate::merge::{merge_fields, merged};
use crate::tape::{RowState, row};

#[derive(Clone, Copy, Default)]
pub struct Outcomes {
    pub finished: u64,
    pub unfinished: u64,
    pub errors: u64,
    /// The unfinished rows come from `inflight`, so their fate is unknown.
    pub last_seen: bool,
}
merge_fields!(Outcomes: finished, unfinished, errors, last_seen);

row! {
    pub struct Outcome {
        state: RowState,
        error: i64,
    }
}

impl Tally for Outcomes {
    type Row = Outcome;

    #[inline(always)]
    fn add(&mut self, &Outcome { state, error }: &Outcome) {
        self.unfinished += u64::from(state.is_unfinished());
        self.finished += u64::from(!state.is_unfinished());
        self.errors += u64::from(!state.is_unfinished() && error != 0);
        self.last_seen |= state == RowState::LastSeen;
    }
}

impl Outcomes {
    /// Caveats on the rows that percentiles of `measure` leave out. Each group comes with the count
    /// of its distribution.
    pub fn left_out(
        groups: impl Iterator<Item = (Self, u64)>,
        table: &Table,
        measure: &Measure,
    ) -> Caveats {
        let (all, measured) = merged(groups);
        let unobserved = format!("whose {} time was not observed", measure.name);
        let unfinished = match all.last_seen {
            true => "last seen hanging before the recording broke off",
            false => "still unfinished at the stop",
        };
        let caveats = [(all.finished - measured, &*unobserved), (all.unfinished, unfinished)];
        caveats
            .map(|(rows, why)| Caveat::percentiles_leave_out(rows, table.noun, why))
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Group<Outcomes> {
    pub fn outcomes(&self) -> (Outcomes, u64) {
        (self.tally, self.distributions[0].count)
    }
}
