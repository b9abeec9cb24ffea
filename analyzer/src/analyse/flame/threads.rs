//! Weighs the stacks at which threads ran or waited.

use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::OFFCPU;

use super::{Sums, caveats};
use crate::analyse::Answer;
use crate::load::futex::Futex;
use crate::load::stacks::{Periods, Sample};
use crate::load::waits::Sleep;
use crate::load::{Filters, RowState, Tape, ThreadRow, ThreadScan, ThreadTable};
use crate::units::{self, counted};

pub(super) fn samples(tape: &Tape, filters: &Filters, periods: Periods) -> Result<Answer<Sums>> {
    weigh::<Sample>(tape, filters, "sample", |row, _| {
        (row.detail.period.filter(|_| periods.are_known()).unwrap_or(1), 1)
    })
}

pub(super) fn sleeps(tape: &Tape, filters: &Filters) -> Result<Answer<Sums>> {
    let mut answer =
        weigh::<Sleep>(tape, filters, "sleep", |row, window| (row.within_ns(window), 1))?;
    answer.notes.extend(short_sleeps(tape));
    if !tape.manifest().options.follows_command() {
        answer.notes.push("A thread that slept through the whole recording is not seen.".into());
    }
    Ok(answer)
}

pub(super) fn futex_waits(tape: &Tape, filters: &Filters) -> Result<Answer<Sums>> {
    weigh::<Futex>(tape, filters, "futex call", |row, window| {
        (row.within_ns(window), row.detail.weight)
    })
}

#[derive(Default)]
struct StackWeights {
    sums: Sums,
    rows: u64,
    partial: u64,
    unfinished: u64,
    largest_factor: u64,
}

/// `weight` gives a row's own weight, and how many rows it stands for.
fn weigh<D: ThreadTable>(
    tape: &Tape,
    filters: &Filters,
    noun: &str,
    weight: impl Fn(&ThreadRow<D>, &Range<i64>) -> (u64, u64) + Sync,
) -> Result<Answer<Sums>> {
    let rows = ThreadScan::<D>::new(tape, filters)?;
    let parts = rows.fold(StackWeights::default, |scales, row| {
        let (own, factor) = weight(row, &rows.filter.window);
        scales.sums.add(row.thread.comm, row.stack, u128::from(own) * u128::from(factor));
        scales.rows += 1;
        scales.partial += u64::from(row.progress == RowState::Partial);
        scales.unfinished += u64::from(row.progress == RowState::Unfinished);
        scales.largest_factor = scales.largest_factor.max(factor);
    })?;
    let total = |count: fn(&StackWeights) -> u64| parts.iter().map(count).sum::<u64>();
    let mut notes = rows.notes.clone();
    if let Some(factor @ 2..) = parts.iter().map(|part| part.largest_factor).max() {
        notes.push(format!("These are estimates, scaled up from a sample of 1 in {factor}."));
    }
    if let partial @ 1.. = total(|part| part.partial) {
        let partial = counted(partial, noun);
        notes.push(format!("This leaves out {partial} whose start, and so length, is not known."));
    }
    if let unfinished @ 1.. = total(|part| part.unfinished) {
        let unfinished = counted(unfinished, noun);
        notes.push(format!("For {unfinished} unfinished at the stop, the time until then counts."));
    }
    let matches = total(|part| part.rows);
    let mut sums = Sums::default();
    parts.into_iter().for_each(|part| sums.merge(part.sums));
    if matches == 0 {
        notes.push(caveats::no_rows::<D>(tape, noun)?);
    } else if sums.0.is_empty() {
        notes.push(format!("No waiting was measured in the {}.", counted(matches, noun)));
    }
    Ok(Answer { recording: rows.completeness(true)?, view: sums, notes })
}

fn short_sleeps(tape: &Tape) -> Option<String> {
    let shortest_ns = tape.setting(OFFCPU.name, "shortest_ns")?.parse().ok()?;
    let counts = &tape.manifest().sources.get(OFFCPU.name)?.diagnostics;
    let sleeps = counts.get("short_sleeps").filter(|count| **count > 0)?;
    Some(format!(
        "Sleeps shorter than {} are only counted: the whole recording had {}, of {} in all. \
         Record with a lower --min-offcpu to draw them.",
        units::duration(shortest_ns),
        units::count(*sleeps),
        units::duration(*counts.get("short_sleeps_ns")?)
    ))
}
