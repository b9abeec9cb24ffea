//! For the page of a comparison: the work that each side did, and the waits that grew.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use crate::merge::Merge;
use crate::output::{Section, TextTable, or_absent};
use crate::query::{Filters, Scan, role};
use crate::spans::length_ns;
use crate::tables::WAITS;
use crate::tables::waits::Sleep;
use crate::tape::{Name, Tape};
use crate::units::{bytes, count, duration};
use crate::views::charts::Timeline;

const SHOWN: usize = 15;

/// A comm without its digits, which differ from run to run; a call; and a reason.
type Waiter = (Name, Option<Name>, Name);
/// How many sleeps, and their time.
pub type Waits = BTreeMap<Waiter, (u64, u64)>;

pub fn waits(tape: &Tape, filters: &Filters) -> Result<Waits> {
    let add = |all: &mut Waits, Sleep { thread, detail, duration_ns, .. }: &Sleep| {
        let own = all.entry((thread.comm, detail.call, detail.reason)).or_default();
        own.merge((1, duration_ns.unwrap_or(0)));
    };
    let mut families = Waits::new();
    for ((comm, call, reason), own) in
        Scan::new(&WAITS, tape, &filters.for_table(&WAITS))?.fold_rows(add).finish()?
    {
        let family = if role(comm) == comm { comm.without_digits() } else { role(comm) };
        families.entry((family, call, reason)).or_default().merge(own);
    }
    Ok(families)
}

pub fn done<'a>(runs: impl Iterator<Item = (&'a str, &'a Timeline)>) -> Section {
    let runs = Vec::from_iter(runs.map(|run| (run, run.1.totals())));
    let table = TextTable::default()
        .words("run", &runs, |((name, _), _)| name.to_string())
        .numbers("length", &runs, |((_, timeline), _)| duration(length_ns(&timeline.grid.span())))
        .numbers("I/Os", &runs, |(_, it)| count(it.ios))
        .numbers("read", &runs, |(_, it)| bytes(it.read_bytes))
        .numbers("written", &runs, |(_, it)| bytes(it.written_bytes))
        .rare_counts("errors", &runs, |(_, it)| it.errors.total())
        .rare_counts("unfinished", &runs, |(_, it)| it.unfinished);
    Section::titled("Block I/O of each run").table(table)
}

pub fn grown([base, new]: [&Waits; 2]) -> Section {
    let sides =
        |waiter: &Waiter| [base, new].map(|side| side.get(waiter).copied().unwrap_or_default());
    let rise_ns = |waiter: &&Waiter| sides(waiter)[1].1.saturating_sub(sides(waiter)[0].1);
    let mut all = Vec::from_iter(new.keys().filter(|it| rise_ns(it) > 0));
    all.sort_by_key(|it| Reverse(rise_ns(it)));
    let rows = &all[..all.len().min(SHOWN)];
    let table = TextTable::default()
        .words("comm", rows, |it| it.0.to_string())
        .words("call", rows, |it| or_absent(it.1))
        .words("reason", rows, |it| it.2.to_string())
        .numbers("grew by", rows, |it| duration(rise_ns(it)))
        .numbers("base", rows, |it| duration(sides(it)[0].1))
        .numbers("new", rows, |it| duration(sides(it)[1].1))
        .numbers("base sleeps", rows, |it| count(sides(it)[0].0))
        .numbers("new sleeps", rows, |it| count(sides(it)[1].0));
    let section = Section::titled("The waits that grew");
    if all.is_empty() {
        return section.text("No thread was blocked on storage for longer than in the base.");
    }
    let rest = (all.len() > SHOWN).then(|| format!(" {} more grew by less.", all.len() - SHOWN));
    let about =
        "These are totals of each side's first run, whatever its length, and are not judged.";
    section.table(table).text(format!("{about}{}", rest.unwrap_or_default()))
}
