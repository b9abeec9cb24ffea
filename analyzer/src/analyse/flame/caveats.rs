//! Notes and caveats that flame graphs and profiles share.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::analyse::Answer;
use crate::load::{Filters, Tape, ThreadScan, ThreadTable};
use crate::units::{self, counted};

/// For a view that found no rows: what the recording does hold.
pub fn no_rows<D: ThreadTable>(tape: &Tape, noun: &str) -> Result<String> {
    if tape.is_resumed {
        return Ok("Nothing matched in an interval.".into());
    }
    let all = ThreadScan::<D>::new(tape, &Filters::default())?;
    let parts = all.fold(<(u64, BTreeSet<_>)>::default, |(rows, comms), row| {
        *rows += 1;
        comms.insert(row.thread.comm);
    })?;
    let comms = BTreeSet::from_iter(parts.iter().flat_map(|(_, comms)| comms));
    let extent = tape.extent();
    Ok(match parts.iter().map(|(rows, _)| rows).sum() {
        0 => format!("The recording has no {noun}s."),
        rows => format!(
            "Nothing matches the filters. The recording has {} in {}, of {}.",
            counted(rows, noun),
            units::duration(extent.end.abs_diff(extent.start)),
            units::list(comms, 6)
        ),
    })
}

/// Adds the base's caveats to `answer`: a comparison is only as complete as both its sides.
pub fn add_those_of_base<V, B>(answer: &mut Answer<V>, base: &Answer<B>) {
    let reasons = base.recording.reasons.iter().map(|it| format!("in the base, {it}"));
    answer.recording.add_as(&base.recording, reasons);
    let own = Vec::from_iter(base.notes.iter().filter(|note| !answer.notes.contains(note)));
    answer.notes.extend(own.into_iter().map(|note| format!("Base: {note}")));
}
