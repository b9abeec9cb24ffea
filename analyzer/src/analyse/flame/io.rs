//! Weighs the stacks that submitted block I/O.

use anyhow::Result;
use iotape_format::tables::{BLOCK, STACKS};

use super::{Sums, Weight};
use crate::analyse::scope::LayerFilter;
use crate::analyse::{Answer, Key};
use crate::load::{BlockScan, Completeness, Filters, Fold, Io, Name, Part, Tape};
use crate::units::counted;

struct StackWeights<'a> {
    scope: &'a LayerFilter,
    weight: Weight,
    no_task: Name,
    sums: Sums,
    ios: u64,
    /// The I/Os whose start or end was not seen.
    inexact: u64,
}

pub(super) fn weigh(tape: &Tape, filters: &Filters, weight: Weight) -> Result<Answer<Sums>> {
    let scan = BlockScan::new(tape, filters)?;
    let mut notes = scan.notes.clone();
    let scope = &LayerFilter::choose(&scan, &[Key::Comm], &mut notes)?;
    let mut columns = [&["comm", "stack", "bytes"], Part::Total.columns()].concat();
    columns.extend(scope.columns());
    let no_task = Name::new("[no task]");
    let start =
        || StackWeights { scope, weight, no_task, sums: Sums::default(), ios: 0, inexact: 0 };
    let StackWeights { sums, ios, inexact, .. } = scan.fold(&columns, start)?;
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
    let recording =
        Completeness::from_tape(tape, |source| [BLOCK.name, STACKS.name].contains(&source))?;
    Ok(Answer { recording, view: sums, notes })
}

impl Fold for StackWeights<'_> {
    fn add(&mut self, ios: &[Io]) {
        for io in ios.iter().filter(|io| self.scope.admits(io)) {
            let weight = match self.weight {
                Weight::Latency => io.elapsed_ns(),
                Weight::Count => 1,
                Weight::Bytes => io.moved_bytes().unwrap_or(0),
            };
            self.sums.add(io.comm.unwrap_or(self.no_task), io.stack, weight.into());
            self.ios += 1;
            self.inexact += u64::from(io.measured(Part::Total).is_none());
        }
    }

    fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
        self.ios += other.ios;
        self.inexact += other.inexact;
    }
}
