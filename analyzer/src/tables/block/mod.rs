//! The `block` table: each request to a disk.

mod command;
mod io;
mod layers;
mod totals;

use anyhow::Result;
pub use command::{CommandIo, Owner};
pub use io::{Io, Part};
pub use layers::{LayerFilter, disks_beneath};
pub use totals::Totals;

use crate::caveat::Caveats;
use crate::query::{Filter, Filters, Gate, Key, Length, Scan, Table, role};
use crate::tape::Tape;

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
    flame: None,
    shows: None,
    countable: Some(|table, tape, filter, keys, notes| {
        Ok(LayerFilter::choose(&Scan::with_filter(table, tape, filter.clone())?, keys, notes)?
            .predicate())
    }),
    gate: Some(Gate {
        keys: &[Key::DISK, Key::OP],
        kinds: &[Key::SIZE, ROLE],
        comm: ROLE,
        cause: "device",
        depth: 3,
        is_default: true,
        none_is_good: false,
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
    notes.extend(tape.only_slower_note().or_else(|| tape.import_note()));
    if filters.in_command {
        let command = CommandIo::find(&Scan::everything(table, tape)?)?;
        notes.extend(command.notes.clone());
        filter.predicates.push(command.predicate());
    }
    Ok(())
}
