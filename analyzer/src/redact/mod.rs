//! Copies a recording with its names replaced.
//!
//! Redaction works by allowlist. `iotape_format::redaction` says what may stay, and every
//! file of the copy is written afresh from that.

mod kernel;
mod manifest;
mod names;
mod rule;
mod segment;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use iotape_format::redaction::words::is_public_tracepoint;
use iotape_format::tables::{Hit, declared_columns, table_of_tracepoint, tracepoints};
use iotape_format::{Column, Entry, RecordingId, Row};
pub use names::Names;

use crate::tables::events;
use crate::tape::Tape;

const ZSTD_LEVEL: i32 = 3;
const FOLDER: &str = "redacted.tape";

/// The tables, columns and keys that are on no list, and so not in the copy.
pub type Dropped = BTreeSet<String>;

/// Writes the copy as a `.tar.zst`, holding one segment at a time.
pub fn copy(tape: &Tape, names: &mut Names, out: impl Write) -> Result<Dropped> {
    let mut compressed = zstd::Encoder::new(out, ZSTD_LEVEL)?;
    compressed.include_checksum(true)?;
    let mut archive = tar::Builder::new(compressed);
    let mut add = |entry: Entry| {
        // The header names no owner and no time.
        let mut header = tar::Header::new_ustar();
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(entry.bytes.len() as u64);
        archive.append_data(&mut header, format!("{FOLDER}/{}", entry.path), &entry.bytes[..])
    };
    let mut dropped = Dropped::new();
    let id = RecordingId::random();
    add(manifest::copy(tape, id, names, &mut dropped)?)?;
    for (name, table) in tape.tables() {
        let columns = &columns_to_keep(tape, name);
        if columns.is_empty() {
            dropped.insert(format!("the table {name}"));
            continue;
        }
        for whole in &table.whole {
            add(segment::copy(whole, id, columns, names, &mut dropped)?)?;
        }
        table
            .damaged
            .iter()
            .try_for_each(|damage| add(segment::unreadable(name, damage.number)))?;
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(dropped)
}

/// None, for a table that is dropped.
fn columns_to_keep(tape: &Tape, table: &str) -> Vec<Column> {
    let mut public = tracepoints(tape.manifest()).filter(|it| is_public_tracepoint(it));
    match public.any(|it| table_of_tracepoint(it).is_some_and(|it| it == table)) {
        true => [Hit::COLUMNS, &events::fields(tape, table)].concat(),
        false => declared_columns(table).into(),
    }
}
