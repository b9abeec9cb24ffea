//! What the thread that rebuilds requests hands to the one that encodes them.

use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::Block;
use iotape_format::{Diagnostic, LossCause, Op, Parts};

use super::notes::Comms;
use crate::tape::{Kind, Tape};

pub enum Entry {
    Row(Row),
    Loss { disk: usize, cause: LossCause, count: u64, span: Range<i64> },
    Diagnostic(Diagnostic),
}

pub struct Row {
    /// The time that the capture had reached when the row was complete.
    pub reached_ns: i64,
    pub kind: Kind,
    pub parts: Parts,
    pub time_ns: i64,
    pub sector: u64,
    pub bytes: u32,
    pub bios: Option<u32>,
    pub tid: Option<u32>,
    pub requeues: u32,
    pub error: u16,
    pub is_split: bool,
}

pub fn write_all(entries: &[Entry], comms: &Comms, tape: &mut Tape) -> Result<()> {
    for entry in entries {
        match entry {
            Entry::Row(row) => write_row(row, comms, tape)?,
            Entry::Loss { disk, cause, count, span } => {
                tape.reach(span.start);
                tape.lose(Some(*disk), *cause, *count, span.clone())?;
            }
            Entry::Diagnostic(name) => tape.diagnose(*name, 1),
        }
    }
    Ok(())
}

#[inline]
fn write_row(row: &Row, comms: &Comms, tape: &mut Tape) -> Result<()> {
    tape.reach(row.reached_ns);
    let comm = row.tid.and_then(|tid| comms.of(tid, row.time_ns));
    let shared = tape.begin_row(row.kind, comm, row.parts);
    let has_sector = !matches!(row.kind.op, Op::Flush | Op::DeviceFlush | Op::Passthrough);
    tape.push(Block {
        time_ns: row.time_ns,
        sector: row.sector.try_into().ok().filter(|_| has_sector),
        bytes: Some(row.bytes.into()),
        bios: row.bios.map(Into::into),
        pid: row.tid.map(Into::into),
        tid: row.tid.map(Into::into),
        error: row.error.into(),
        split: row.is_split,
        requeues: row.requeues.into(),
        ..shared
    })
}
