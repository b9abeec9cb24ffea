//! Weighs the stacks that submitted block I/O.

use anyhow::Result;
use iotape_format::tables::STACKS;

use super::subject::Weight;
use super::sums::Sums;
use crate::merge::merge_fields;
use crate::query::{Filters, Key, Scan, Slices};
use crate::tables::BLOCK;
use crate::tables::block::{Io, Part};
use crate::tape::{Answer, Name, Tape};
use crate::units::counted;

#[derive(Default)]
struct Weights {
    sums: Sums,
    ios: u64,
    /// The I/Os whose start or end was not seen.
    inexact: u64,
}
merge_fields!(Weights: sums, ios, inexact);

pub fn weigh(
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    weight: Weight,
) -> Result<Answer<Sums>> {
    let (scan, no_task) = (Scan::new(&BLOCK, tape, filters)?, Name::new("[no task]"));
    let add = |all: &mut Weights, io: &Io| {
        let weight = match weight {
            Weight::Latency => io.elapsed_ns(),
            Weight::Count => 1,
            Weight::Bytes => io.moved_bytes().unwrap_or(0),
        };
        for cell in slices.cells(&(io.time_ns..io.end_ns())) {
            all.sums.add(io.comm.unwrap_or(no_task), io.stack, cell, weight.into());
        }
        all.ios += 1;
        all.inexact += u64::from(io.measured(Part::Total).is_none());
    };
    let (columns, mut notes) = (
        [&["time_ns", "comm", "stack", "op", "bytes"], Part::Total.columns()].concat(),
        scan.notes.clone(),
    );
    let weights = scan
        .countable(&[Key::COMM], &mut notes)?
        .fold(columns, |all, rows| rows.for_each(|io| add(all, io)));
    let Weights { sums, ios, inexact } = weights.finish()?;
    if ios == 0 {
        notes.push(scan.explain_emptiness()?);
    } else if sums.0.is_empty() {
        notes.push(format!("The {} had no weight: try --weight count.", counted(ios, "I/O")));
    }
    if weight == Weight::Latency && inexact > 0 {
        let ios = counted(inexact, "I/O");
        notes
            .push(format!("For {ios} whose start or end was not seen, only the time seen counts."));
    }
    Ok(Answer { recording: scan.completeness(&[STACKS.name])?, view: sums, notes })
}
