//! `iotape info`: where, when and how a recording was made, and what it lacks.

use anyhow::Result;
use iotape_format::Manifest;
use iotape_format::manifest::{Disk, Reconciliation};
use iotape_format::read::{Segment, StoredTable};
use serde::Serialize;

use super::Answer;
use crate::load::{self, Completeness, Lost, Tape};
use crate::units;

#[derive(Serialize)]
pub struct Info {
    pub rows: Vec<TableSummary>,
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    pub loss: Vec<Lost>,
    pub reconciliations: Vec<DiskCounts>,
    pub manifest: Manifest,
}

#[derive(Default, Serialize)]
pub struct TableSummary {
    pub table: String,
    /// `rows`, `bytes` and `segments` cover only the undamaged segments.
    pub rows: u64,
    pub bytes: u64,
    pub segments: u64,
    pub missing: u64,
    pub damaged: u64,
}

#[derive(Serialize)]
pub struct DiskCounts {
    pub disk: String,
    #[serde(flatten)]
    pub counts: Reconciliation,
    pub difference: i64,
    pub agrees: bool,
}

pub fn analyse(tape: &Tape) -> Result<Answer<Info>> {
    // This is the view that says whether a copy is sound, so it reads what others would skip.
    load::verify(tape.tables().values().flat_map(|table| &table.whole))?;
    let extent = tape.extent();
    let view = Info {
        rows: tape.tables().iter().map(|(name, table)| summary(name, table)).collect(),
        start_ns: extent.start,
        start: units::rfc3339(extent.start),
        end_ns: extent.end,
        end: units::rfc3339(extent.end),
        loss: load::lost_rows(tape)?,
        reconciliations: tape.manifest().disks.iter().filter_map(disk_counts).collect(),
        manifest: tape.manifest().clone(),
    };
    let mut notes = Vec::from_iter(tape.import_note());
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
