//! The `block` table: each request to a disk.

mod command;
mod io;
mod layers;
mod totals;

use anyhow::{Result, ensure};
pub use command::CommandIo;
pub use io::{Io, Part};
use iotape_format::read::Segment;
use iotape_format::tables::INFLIGHT;
pub use layers::{LayerFilter, disks_beneath};
pub use totals::Totals;

use crate::caveat::Caveats;
use crate::query::{Filter, Filters, Gate, Key, Length, Scan, Table, role};
use crate::tape::{RowState, Tape, collect, row};

/// The comm, without what tells one kernel worker or journal thread from another.
const ROLE: Key = Key::COMM.mapped("comm", |comm| comm.map_name(role));

pub static BLOCK: Table = Table {
    name: iotape_format::tables::BLOCK.name,
    noun: "request",
    title: "block I/O",
    length: Length::Sum(&["queue_ns", "device_ns", "flush_ns"]),
    keys: &[
        Key::HOST,
        Key::DISK,
        Key::PARTITION,
        Key::OP,
        Key::new("rwbs"),
        Key::COMM,
        Key::PID,
        Key::TID,
        Key::CGROUP,
        Key::FILE,
        Key::SIZE,
    ],
    default_keys: &[Key::DISK, Key::OP],
    measures: &[
        Part::Total.measure(),
        Part::Queue.measure(),
        Part::Device.measure(),
        Part::Flush.measure(),
    ],
    prepare,
    countable: Some(|table, tape, filter, keys, notes| {
        Ok(LayerFilter::choose(&Scan::with_filter(table, tape, filter.clone())?, keys, notes)?
            .predicate())
    }),
    last_seen,
    gate: Some(Gate {
        keys: &[Key::DISK, Key::OP],
        kinds: &[Key::SIZE, ROLE],
        comm: ROLE,
        cause: "device",
        depth: 2,
        series: None,
        escapes: None,
    }),
};

fn prepare(
    table: &'static Table,
    tape: &Tape,
    filters: &Filters,
    filter: &mut Filter,
    notes: &mut Caveats,
) -> Result<()> {
    ensure!(
        filters.get("file").is_empty() || tape.manifest().options.files,
        "--file needs a recording made with --files, and {} was not",
        tape.path.display()
    );
    notes.extend(tape.only_slower_note().or_else(|| tape.import_note()));
    if filters.in_command {
        let command = CommandIo::find(&Scan::everything(table, tape)?)?;
        notes.extend(command.notes.clone());
        filter.predicates.push(command.predicate());
    }
    Ok(())
}

/// The `inflight` segment to read after an unclean end. A request that hung in an earlier interval
/// may have finished since, so only the last segment counts.
fn last_seen(tape: &Tape) -> Result<&[Segment]> {
    row! {
        struct Request {
            state: RowState,
        }
    }
    let [block, inflight] = [BLOCK.name, INFLIGHT.name].map(|table| {
        let segments = tape.segments(table);
        &segments[segments.len().saturating_sub(1)..]
    });
    let number = |segments: &[Segment]| segments.first().map(|segment| segment.number);
    if tape.ended_cleanly() || number(inflight) < number(block) {
        return Ok(&[]);
    }
    // A recorder that failed late may still have written its unfinished rows.
    let is_in_block =
        collect(block, |is: &mut bool, it: &Request| *is |= it.state.is_unfinished())?;
    Ok(if is_in_block { &[] } else { inflight })
}
