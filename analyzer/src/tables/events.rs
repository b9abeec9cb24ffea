//! The tables of tracepoints. Their columns depend on the kernel, so each descriptor is made from its
//! recording.

use anyhow::{Result, bail};
use iotape_format::tables::{EVENTS, Hit, table_of_tracepoint, tracepoints};
use iotape_format::{Column, Kind, Row};

use super::threads::{THREADS, ThreadTable};
use crate::query::{Key, Measure, Table, Unit};
use crate::tape::{Name, Tape};
use crate::units;

impl ThreadTable for () {
    const DURATION: Option<&str> = None;
}

/// The columns of a tracepoint's fields. A table with no sound segment has none.
pub fn fields(tape: &Tape, table: &str) -> Vec<Column> {
    let stored = tape.segments(table).iter().find_map(|segment| segment.columns().ok());
    let own = stored.into_iter().flatten().filter(|it| Hit::COLUMNS.iter().all(|c| c.name != it.0));
    own.map(|(name, kind)| Column::of_field(Name::new(&name).as_str(), kind)).collect()
}

/// `typed` is `GROUP:NAME`, the table's name or `NAME`. It may be left out if there is only one.
pub fn table(tape: &Tape, typed: Option<&str>) -> Result<&'static Table> {
    tape.require(EVENTS.name)?;
    let all = || tracepoints(tape.manifest()).filter_map(|it| Some((it, table_of_tracepoint(it)?)));
    let is_meant = |(tracepoint, table): &(&str, String)| {
        let name = tracepoint.split(':').nth(1).unwrap_or_default();
        typed.is_none_or(|typed| [tracepoint, table.as_str(), name].contains(&typed))
    };
    let [(tracepoint, name)] = &Vec::from_iter(all().filter(is_meant))[..] else {
        let (path, known) = (tape.path.display(), units::list(all().map(|it| it.0), 10));
        bail!("name one of the tracepoints that {path} has: {known}");
    };
    let fields = fields(tape, name);
    let keys = fields.iter().map(|field| Key::new(field.name));
    let keys = THREADS.keys.iter().copied().chain([Key::new("cpu").local()]).chain(keys);
    let measures = fields.iter().filter(|field| field.kind == Kind::Integer).map(|field| Measure {
        name: field.name,
        unit: Unit::Unknown,
        columns: vec![field.name].leak(),
        values: None,
    });
    // Descriptors last as long as the program.
    Ok(Box::leak(Box::new(Table {
        name: Name::new(name).as_str(),
        noun: "hit",
        title: Name::new(&format!("hits of {tracepoint}")).as_str(),
        keys: Vec::from_iter(keys).leak(),
        measures: Vec::from_iter(measures).leak(),
        ..THREADS
    })))
}
