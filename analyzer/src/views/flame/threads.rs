//! Weighs the stacks at which threads ran or waited.

use std::ops::Range;

use anyhow::{Context, Result};
use iotape_format::tables::STACKS;

use super::sums::Sums;
use crate::caveat::Caveat;
use crate::diagnosis::idle::idle_stacks;
use crate::diagnosis::locks::{Locks, Origin};
use crate::merge::{Max, Merge, merge_fields};
use crate::query::{Filters, Scan, Slices, Table};
use crate::tables::cpu::{Periods, Sample};
use crate::tables::futex::Futex;
use crate::tables::offcpu::Sleep;
use crate::tables::{
    CPU, FUTEX, OFFCPU, TABLES, ThreadRow, ThreadTable, WAITS, events, short_sleeps,
};
use crate::tape::{Answer, Field, Name, RowState, Rows, Tape};
use crate::units::counted;
use crate::views::args::Idle;

pub(super) fn samples(
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    periods: Periods,
) -> Result<Answer<Sums>> {
    weigh::<Sample>(
        &CPU,
        tape,
        filters,
        slices,
        |_| false,
        |row, _| (if periods.are_known() { row.detail.period } else { 1 }, 1),
    )
}

pub(super) fn sleeps(
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    idle: Idle,
) -> Result<Answer<Sums>> {
    let idle = if idle.is_kept { Default::default() } else { idle_stacks(tape)? };
    let is_idle = |row: &ThreadRow<Sleep>| idle.contains(&(row.thread.comm, row.stack));
    let mut answer =
        weigh(&OFFCPU, tape, filters, slices, is_idle, |row, window| (row.within_ns(window), 1))?;
    answer.notes.extend(short_sleeps(tape, OFFCPU.name, "--min-offcpu"));
    Ok(answer)
}

pub(super) fn waits(tape: &Tape, filters: &Filters, slices: &Slices) -> Result<Answer<Sums>> {
    let mut answer = by_length(WAITS.name, tape, filters, slices)?;
    answer.notes.extend(short_sleeps(tape, WAITS.name, "--min-wait"));
    Ok(answer)
}

pub(super) fn futex_waits(
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    idle: Idle,
) -> Result<Answer<Sums>> {
    let locks = (!idle.is_kept).then(|| Locks::of_tape(tape)).transpose()?;
    let is_idle =
        |row: &_| locks.as_ref().is_some_and(|it| !it.is_contention(Origin::from_row(row)));
    weigh::<Futex>(&FUTEX, tape, filters, slices, is_idle, |row, window| {
        (row.within_ns(window), row.detail.weight())
    })
}

pub(super) fn by_length(
    name: &str,
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
) -> Result<Answer<Sums>> {
    let table = TABLES.into_iter().find(|table| table.name == name).context("no such table")?;
    weigh::<()>(table, tape, filters, slices, |_| false, |row, window| (row.within_ns(window), 1))
}

pub(super) fn hits(
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    tracepoint: Option<Name>,
) -> Result<Answer<Sums>> {
    let table = events::table(tape, tracepoint.map(Name::as_str))?;
    weigh::<()>(table, tape, filters, slices, |_| false, |_, _| (1, 1))
}

#[derive(Default)]
struct StackWeights {
    sums: Sums,
    rows: u64,
    idle_ns: u64,
    partial: u64,
    unfinished: u64,
    largest_factor: Max<u64>,
}
merge_fields!(StackWeights: sums, rows, idle_ns, partial, unfinished, largest_factor);

/// `weight` gives a row's own weight, and how many rows it stands for.
fn weigh<D: ThreadTable>(
    table: &'static Table,
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    is_idle: impl Fn(&ThreadRow<D>) -> bool + Sync,
    weight: impl Fn(&ThreadRow<D>, &Range<i64>) -> (u64, u64) + Sync,
) -> Result<Answer<Sums>> {
    let (scan, noun) = (Scan::new(table, tape, filters)?, table.noun);
    let add = |all: &mut StackWeights, row: &ThreadRow<D>| {
        let (own, factor) = weight(row, &scan.filter.window);
        all.rows += 1;
        if is_idle(row) {
            return all.idle_ns.merge(own.saturating_mul(factor));
        }
        for (cell, slice) in slices.parts(&(row.time_ns..row.end_ns())) {
            let own = u128::from(weight(row, &slice).0) * u128::from(factor);
            all.sums.add(row.thread.comm, row.stack, cell, own);
        }
        all.partial += u64::from(row.state == RowState::Partial && row.duration_ns.is_none());
        all.unfinished += u64::from(row.state == RowState::Unfinished);
        all.largest_factor.add(factor);
    };
    // The descriptor says how long a row lasted, so that most tables need no `D` of their own.
    let add_rows = |all: &mut StackWeights, rows: Rows| {
        let (read, length_ns) = (rows.reader::<ThreadRow<D>>(), table.length.reader(rows));
        let state =
            RowState::reader(rows, if table.length.columns().is_empty() { "" } else { "state" });
        for &at in rows.selected {
            let row = read(at);
            let duration_ns = length_ns(at).filter(|_| row.detail.has_duration());
            add(all, &ThreadRow { duration_ns, state: state(at), ..row });
        }
    };
    let columns =
        ThreadRow::<D>::columns().into_iter().chain(table.length.columns().iter().copied());
    let StackWeights { sums, rows, idle_ns, partial, unfinished, largest_factor } =
        scan.fold(columns, add_rows).finish()?;
    let (mut notes, why) = (scan.notes.clone(), "whose start, and so length, is not known".into());
    notes.extend(largest_factor.0.filter(|factor| *factor > 1).map(Caveat::Sampled));
    notes.push_if(partial > 0, Caveat::LeftOut { figures: "The widths", rows: partial, noun, why });
    notes.push_if(
        unfinished > 0,
        format!(
            "For {} unfinished at the stop, the time until then counts.",
            counted(unfinished, noun)
        ),
    );
    notes.extend(Idle::note(idle_ns));
    if rows == 0 {
        notes.push(scan.explain_emptiness()?);
    } else if sums.0.is_empty() && idle_ns == 0 {
        notes.push(format!("No waiting was measured in the {}.", table.title));
    }
    Ok(Answer { recording: scan.completeness(&[STACKS.name])?, view: sums, notes })
}
