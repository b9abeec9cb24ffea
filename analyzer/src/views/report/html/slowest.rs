//! The slowest requests and calls of each cell, among which are the slowest of any window.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::super::page;
use super::Context;
use super::breakdowns::{Figures, spelled};
use crate::caveat::Caveats;
use crate::diagnosis::report::{
    NOTABLE_AGE_NS, SLOWEST_COLUMNS, Slowest, add_slowest, slowest_rank,
};
use crate::diagnosis::stalls::Stall;
use crate::merge::{Min, merge_fields};
use crate::output::html::text::name;
use crate::output::html::{blocks, first_that_fit};
use crate::output::{TextTable, or_absent};
use crate::query::{Cells, Filters, Fold, Key, KeyValue, Scan, Slices, TopN};
use crate::tables::block::Io;
use crate::tables::waits::{CallId, Sleep, each_call};
use crate::tape::{Field, Name, RowState, Rows, Tape};
use crate::units::{counted, time_of_day};

const SHOWN: usize = 10;
const MAX_UNFINISHED: usize = 150;
/// The main victims of this many episodes have their own slowest requests.
const VICTIMS: usize = 8;

/// Size limits in bytes.
const REQUESTS_ROOM: usize = 300_000;
const CALLS_ROOM: usize = 250_000;

#[derive(Default)]
pub struct Candidates {
    of_all: Slowest,
    /// A culprit's requests are often the slowest, and would hide its victims'.
    of_victims: BTreeMap<Name, Slowest>,
}
merge_fields!(Candidates: of_all, of_victims);

pub struct Requests<'a> {
    pub slowest: Fold<'a, Cells<Candidates>>,
    victims: Vec<Name>,
    /// How many never finished, and the oldest of them.
    pub unfinished: Fold<'a, (u64, Slowest)>,
}

impl<'a> Requests<'a> {
    pub fn new(scan: &Scan<'a>, slices: &'a Slices, episodes: &[Stall]) -> Result<Self> {
        let victims = episodes.iter().take(VICTIMS);
        let mut victims = Vec::from_iter(victims.filter_map(|it| it.victims.first()?.party.comm));
        victims.sort();
        victims.dedup();
        let listed = victims.clone();
        let slowest = slices.fold(scan, SLOWEST_COLUMNS, move |all: &mut Candidates, rows| {
            add_slowest(&mut all.of_all, rows);
            for victim in &listed {
                let least_ns =
                    all.of_victims.get(victim).and_then(TopN::cutoff).map_or(0, |it| it.0.0);
                let read = rows.reader::<Io>();
                let slow = rows.passing(|row| read(row).elapsed_ns() >= least_ns);
                let own = rows.only(&slow).passing(|row| read(row).comm == Some(*victim));
                add_slowest(all.of_victims.entry(*victim).or_default(), rows.only(&own));
            }
        });
        // A device flush is in flight on behalf of callers that have rows of their own.
        let scan = scan.countable(&[Key::DISK], &mut Caveats::default())?;
        let unfinished =
            scan.fold(SLOWEST_COLUMNS, |(count, oldest): &mut (u64, Slowest), rows: Rows| {
                let (state, read) = (RowState::reader(rows, "state"), rows.reader::<Io>());
                for io in rows.passing(|row| state(row).is_unfinished()).into_iter().map(read) {
                    *count += 1;
                    oldest.offer(MAX_UNFINISHED, slowest_rank(&io), || io);
                }
            });
        Ok(Self { slowest, victims, unfinished })
    }

    /// The table of unfinished requests, and the script's data for the slowest.
    pub fn finish(self, page: &Context) -> Result<(Markup, Value)> {
        let Context { tape, slices, filters, .. } = page;
        let lists = self.slowest.finish()?.into_values();
        let lists = lists.flat_map(|it| it.of_victims.into_values().chain([it.of_all]));
        let mut ios = Vec::from_iter(lists.flat_map(TopN::into_sorted));
        ios.retain(|io| io.elapsed_ns() > 0 || io.total_ns().is_some());
        // A request may be in several lists.
        ios.sort_by_key(|io| (slowest_rank(io), io.pid));
        ios.dedup_by_key(|io| (slowest_rank(io), io.pid));
        let shown = table(&ios, tape);
        let rows = ios.iter().enumerate().map(|(row, io)| {
            let comm = io.comm.map(|comm| name(comm.as_str()));
            json!([
                slices.overlapped(&(io.time_ns..io.end_ns())),
                comm,
                Vec::from_iter(shown.row(row).map(name))
            ])
        });
        let columns = shown.columns.iter().map(|it| json!([it.heading, it.is_numeric]));
        let data = json!({
            "command": page.command("events", filters),
            "commandOfAnyComm": page.command("events", &Filters::clone(filters).with("comm", [""; 0])),
            "victims": Vec::from_iter(self.victims.iter().map(|it| name(it.as_str()))),
            "columns": Vec::from_iter(columns),
            "rows": first_that_fit(rows, REQUESTS_ROOM),
        });
        let (count, oldest) = self.unfinished.finish()?;
        let oldest = oldest.into_sorted();
        let markup = html! {
            @if oldest.first().is_some_and(|io| io.elapsed_ns() >= NOTABLE_AGE_NS) {
                #unfinished.whole {
                    h3.bad { (counted(count, "request")) " had not finished when the recording ended" }
                    (blocks::table(&table(&oldest, tape), |_, cell| html! { (cell) }))
                    (blocks::remainder(count as usize, oldest.len()))
                }
            }
        };
        Ok((markup, data))
    }
}

/// The text report's table, with what it takes to find a request in the kernel's log.
fn table(ios: &[Io], tape: &Tape) -> TextTable {
    let mut table = page::slowest(ios, tape);
    let more = TextTable::default().numbers("pid", ios, |io| or_absent(io.pid)).numbers(
        "sector",
        ios,
        |io| or_absent(io.sector),
    );
    table.columns.splice(5..5, more.columns);
    table
}

/// A window holds only those sleeps of a call that overlap it, so each call comes with its cells.
/// No call that is left out can have been blocked for longer than its cells' `floors`.
pub fn calls(scan: &Scan, slices: &Slices, command: String) -> Result<Value> {
    let mut tops = Cells::<TopN<_, (u64, CallId)>>::new();
    each_call(
        std::slice::from_ref(scan),
        &[],
        |_| Some(0),
        |call| {
            for cell in slices.cells(&(call.id.began_ns..call.end_ns)) {
                let rank = (Reverse(call.blocked_ns), call.id);
                tops.entry(cell).or_default().offer(SHOWN + 1, rank, || (call.blocked_ns, call.id));
            }
        },
    )?;
    let (mut kept, mut floors) = (FxHashMap::default(), vec![0; 2 * slices.edges.len()]);
    for (cell, top) in tops {
        let top = top.into_sorted();
        floors[cell] = top.get(SHOWN).map_or(0, |(ns, _)| *ns);
        kept.extend(top.into_iter().take(SHOWN).map(|(ns, id)| (id, ns)));
    }
    // A call goes by the names of its first sleep that has a file.
    type Found = (Min<(bool, i64, [KeyValue; 3])>, BTreeMap<Name, Cells<Figures>>);
    let gather = |all: &mut FxHashMap<CallId, Found>, sleep: &Sleep| {
        if kept.contains_key(&sleep.call_id()) {
            let ((first, reasons), wait) = (all.entry(sleep.call_id()).or_default(), sleep.detail);
            let names = [Some(sleep.thread.comm), wait.call, wait.file].map(KeyValue::from);
            first.add((wait.file.is_none(), sleep.time_ns, names));
            for cell in slices.cells(&(sleep.time_ns..sleep.end_ns())) {
                let figures = reasons.entry(wait.reason).or_default().entry(cell).or_default();
                figures.add(sleep.state, sleep.duration_ns, wait.delay_ns);
            }
        }
    };
    let mut found = Vec::from_iter(scan.fold_rows(gather).finish()?);
    found.sort_by_key(|(id, _)| (Reverse(kept[id]), *id));
    let rows = found.iter().filter_map(|(id, (first, reasons))| {
        let [comm, call, file] = first.0?.2.each_ref().map(spelled);
        let reasons = reasons
            .iter()
            .map(|(reason, it)| json!([name(reason.as_str()), Figures::flattened(it)]));
        Some(json!([
            [time_of_day(id.began_ns), comm, id.tid.to_string(), call, file],
            Vec::from_iter(reasons)
        ]))
    });
    let rows = first_that_fit(rows, CALLS_ROOM);
    let least_ns = found.get(rows.len()).map_or(0, |(id, _)| kept[id]);
    floors.iter_mut().for_each(|ns| *ns = least_ns.max(*ns));
    Ok(json!({ "command": command, "rows": rows, "floors": floors }))
}
