//! What the tables that follow threads add to the page, each through its descriptor.

use anyhow::Result;
use iotape_format::tables::{EVENTS, tracepoints};
use maud::Markup;
use serde_json::Value;

use super::Context;
use super::breakdowns::Breakdown;
use super::slowest;
use super::tracks::Track;
use crate::caveat::Caveats;
use crate::query::{Key, Length, Scan, Table};
use crate::tables::waits::{CALL, REASON};
use crate::tables::{BLOCK, TABLES, WAITS, events};
use crate::units::as_sentence;
use crate::views::section::{Source, unless_refused};

const MAX_TRACEPOINTS: usize = 6;

/// Size limits in bytes: for the breakdown of `waits`, and for all the others together.
const WAITS_ROOM: usize = 250_000;
const OTHERS_ROOM: usize = 250_000;

#[derive(Default)]
pub struct Threads {
    pub tracks: Vec<Track>,
    /// The places of the tables of who waited, and of the tracepoints' hits.
    pub waits: Vec<Markup>,
    pub hits: Vec<Markup>,
    pub breakdowns: Vec<Value>,
    pub calls: Option<Value>,
}

impl Threads {
    pub fn read(page: &Context, sources: &[&Source], notes: &mut Caveats) -> Result<Self> {
        let is_charted = |table: &&&Table| {
            table.is_in(page.tape)
                && table.name != BLOCK.name
                && matches!(table.length, Length::Sum(_))
        };
        let mut tables = Vec::from_iter(TABLES.iter().filter(is_charted).map(|it| (*it, None)));
        let recorded = Vec::from_iter(
            tracepoints(page.tape.manifest()).filter(|_| page.tape.has(EVENTS.name)),
        );
        for tracepoint in recorded.iter().take(MAX_TRACEPOINTS) {
            let table =
                unless_refused(tracepoint, events::table(page.tape, Some(tracepoint)), notes)?;
            tables.extend(table.map(|table| (table, Some(*tracepoint))));
        }
        notes.push_if(
            recorded.len() > MAX_TRACEPOINTS,
            format!("Only the first {MAX_TRACEPOINTS} tracepoints are shown: `iotape count` has them all."),
        );
        let mut all = Self::default();
        for (table, tracepoint) in &tables {
            let source = sources.iter().copied().find(|it| it.table == table.name);
            let added = all.add(page, table, source, *tracepoint, OTHERS_ROOM / tables.len());
            unless_refused(&format!("The chart of {}", table.title), added, notes)?;
        }
        Ok(all)
    }

    fn add(
        &mut self,
        page: &Context,
        table: &'static Table,
        source: Option<&Source>,
        tracepoint: Option<&str>,
        room: usize,
    ) -> Result<()> {
        let (filters, title) = (page.filters.for_table(table), source.and_then(|it| it.track));
        let scan = Scan::new(table, page.tape, &filters)?;
        let (mut keys, mut room) = (table.default_keys, room);
        if let Some(title) = title.filter(|_| table.name == WAITS.name) {
            (keys, room) = (&[Key::COMM, CALL, REASON], WAITS_ROOM);
            self.tracks.push(Track::of_waits(&scan, title)?);
            self.calls =
                Some(slowest::calls(&scan, &page.slices, page.command("waits", &filters))?);
        } else {
            self.tracks.push(Track::of_rows(&scan, title)?);
        }
        let (places, command) = match tracepoint {
            Some(_) => (
                &mut self.hits,
                format!("{} --event {}", page.command("count", &filters), table.name),
            ),
            None if source.is_some_and(|it| it.lists_waiters) => {
                (&mut self.waits, page.command(table.name, &filters))
            }
            None => return Ok(()),
        };
        let breakdown = Breakdown::of_threads(scan, keys, &page.slices);
        self.breakdowns.push(breakdown.script_data(command, &page.cited, room)?);
        let title = if table.name == WAITS.name { "sleeps on storage" } else { table.title };
        places.push(Breakdown::place(table.name, as_sentence(title).trim_end_matches('.')));
        Ok(())
    }
}
