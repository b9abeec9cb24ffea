//! Copies a segment, keeping only the listed columns. What was damaged is damaged in the copy too,
//! but none of the damaged bytes are copied.

use std::cell::OnceCell;
use std::rc::Rc;

use anyhow::Result;
use iotape_format::read::{Batch, Segment};
use iotape_format::redaction::Rule;
use iotape_format::{Column, DynamicWriter, Entry, IntervalMeta, Kind, RecordingId};

use super::{Dropped, Names, rule};

pub fn copy(
    segment: &Segment,
    id: RecordingId,
    columns: &[Column],
    names: &mut Names,
    dropped: &mut Dropped,
) -> Result<Entry> {
    let Segment { table, number, .. } = segment;
    let all = Vec::from_iter(columns.iter().map(|column| column.name));
    let Ok((stored, keys)) = segment.names() else { return Ok(unreadable(table, *number)) };
    let unlisted = stored.iter().filter(|name| !all.contains(&name.as_str()));
    dropped.extend(unlisted.map(|name| format!("the column {table}.{name}")));
    dropped.extend(keys.iter().map(|key| format!("the Parquet metadata {key}")));

    if let Some(entry) = rewrite(segment, id, columns, &[], names)? {
        return Ok(entry);
    }
    // A view that reads only undamaged columns can use the segment, so the copy must keep those.
    let is_damaged = |name: &&str| segment.row_groups().any(|it| it.read(&[name], |_| {}).is_err());
    let damaged = Vec::from_iter(all.into_iter().filter(is_damaged));
    Ok(rewrite(segment, id, columns, &damaged, names)?
        .unwrap_or_else(|| unreadable(table, *number)))
}

/// A placeholder for a segment of which nothing could be read.
pub fn unreadable(table: &str, number: u64) -> Entry {
    Entry::segment(table, number, b"This segment was damaged in the original.\n".into(), 0)
}

/// `None` if a column outside `damaged` turns out to be damaged too.
fn rewrite(
    segment: &Segment,
    id: RecordingId,
    columns: &[Column],
    damaged: &[&str],
    names: &mut Names,
) -> Result<Option<Entry>> {
    let mut writer = DynamicWriter::for_copy(columns)?;
    let all = columns.iter().map(|column| column.name);
    let sound = Vec::from_iter(all.filter(|name| !damaged.contains(name)));
    for group in segment.row_groups() {
        let mut written = Ok(());
        let read = group.read(&sound, |batch| {
            let cells = |column: &Column| match column.kind {
                Kind::Text => texts(batch, column, names, &mut writer),
                _ => figures(batch, column, names),
            };
            let cells = Vec::from_iter(columns.iter().map(cells));
            if written.is_ok() {
                let by_row = (0..batch.rows()).flat_map(|row| cells.iter().map(move |it| it[row]));
                written = by_row.into_iter().try_for_each(|cell| writer.push(cell));
            }
        });
        written?;
        if read.is_err() {
            return Ok(None);
        }
    }
    let interval =
        segment.interval.map(|interval| IntervalMeta { recording: Some(id), ..interval });
    Ok(Some(writer.finish(&segment.table, segment.number, interval, damaged)?))
}

fn figures(batch: &Batch, column: &Column, names: &Names) -> Vec<Option<i64>> {
    let redacted = |number| match (column.kind, column.rule) {
        (Kind::Boolean, _) | (_, Rule::Figure) => number,
        (_, Rule::Class(class)) => class(number),
        _ => names.scramble(number),
    };
    batch.numbers(column.name).into_iter().map(|cell| cell.map(redacted)).collect()
}

fn texts(
    batch: &Batch,
    column: &Column,
    names: &mut Names,
    writer: &mut DynamicWriter,
) -> Vec<Option<i64>> {
    // Each distinct text is redacted at most once in each way, and only if a row needs that.
    let shared = |text: &str| Rc::new((text.to_owned(), <[OnceCell<i64>; 2]>::default()));
    let texts = batch.texts(column.name, shared);
    let cells = texts.iter().zip(rule::leniency(column.rule, batch)).map(|(text, is_lenient)| {
        let (text, cells) = text.as_deref()?;
        let redact = || writer.text(&rule::apply(column.rule, is_lenient, text, names));
        Some(*cells[usize::from(is_lenient)].get_or_init(redact))
    });
    cells.collect()
}
