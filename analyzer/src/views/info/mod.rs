//! `iotape info`: where, when and how a recording was made, and what it lacks.

mod page;

use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;
use iotape_format::Manifest;
use iotape_format::manifest::{Disk, Reconciliation};
use iotape_format::read::{Segment, StoredTable};
use serde::Serialize;

use crate::caveat::Caveats;
use crate::tape::{Answer, Completeness, Lost, Tape, lost_rows, verify};
use crate::views::args::{Follow, ViewArgs};

struct Info {
    rows: Vec<TableSummary>,
    extent: Range<i64>,
    loss: Vec<Lost>,
    reconciliations: Vec<DiskCounts>,
    manifest: Manifest,
}

struct TableSummary {
    table: String,
    /// `rows`, `bytes` and `segments` cover only the undamaged segments.
    rows: u64,
    bytes: u64,
    segments: u64,
    missing: u64,
    damaged: u64,
}

#[derive(Serialize)]
struct DiskCounts {
    disk: String,
    #[serde(flatten)]
    counts: Reconciliation,
    difference: i64,
    agrees: bool,
}

pub fn run(view: &ViewArgs) -> Result<ExitCode> {
    view.each(&crate::query::Filters::default(), Follow::default(), |tape, printer| {
        printer.draw(&analyse(tape)?)
    })
}

fn analyse(tape: &Tape) -> Result<Answer<Info>> {
    // This is the view that says whether a copy is sound, so it reads what others would skip.
    verify(tape.tables().values().flat_map(|table| &table.whole))?;

    let view = Info {
        rows: tape.tables().iter().map(|(name, table)| summary(name, table)).collect(),
        extent: tape.extent(),
        loss: lost_rows(tape)?,
        reconciliations: tape.manifest().disks.iter().filter_map(disk_counts).collect(),
        manifest: tape.manifest().clone(),
    };
    let mut notes = Caveats::from_iter(tape.import_note());
    notes.extend(tape.manifest().sources.keys().flat_map(|source| tape.warnings(source)));
    Ok(Answer { recording: Completeness::from_tape(tape, |_| true)?, view, notes })
}

fn summary(name: &str, table: &StoredTable) -> TableSummary {
    TableSummary {
        table: name.into(),
        rows: table.whole.iter().map(Segment::rows).sum(),
        bytes: table.whole.iter().map(|segment| segment.bytes).sum(),
        segments: table.whole.len() as u64,
        missing: table.missing.iter().map(|run| run.end - run.start).sum(),
        damaged: table.damaged.len() as u64,
    }
}

fn disk_counts(disk: &Disk) -> Option<DiskCounts> {
    let counts = disk.reconciliation.clone()?;
    let difference = counts.difference().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Some(DiskCounts { disk: disk.name.clone(), difference, agrees: counts.agrees(), counts })
}
