//! Weighs the stacks at which threads ran or waited.

use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::STACKS;

use super::sums::Sums;
use crate::caveat::Caveat;
use crate::merge::{Max, merge_fields};
use crate::query::{Filters, Scan, Table};
use crate::tables::cpu::{Periods, Sample};
use crate::tables::futex::Futex;
use crate::tables::offcpu::Sleep;
use crate::tables::waits::Wait;
use crate::tables::{CPU, FUTEX, OFFCPU, ThreadRow, ThreadTable, WAITS, short_sleeps};
use crate::tape::{Answer, RowState, Tape};
use crate::units::counted;

pub(super) fn samples(tape: &Tape, filters: &Filters, periods: Periods) -> Result<Answer<Sums>> {
    weigh::<Sample>(&CPU, tape, filters, |row, _| {
        (if periods.are_known() { row.detail.period } else { 1 }, 1)
    })
}

pub(super) fn sleeps(tape: &Tape, filters: &Filters) -> Result<Answer<Sums>> {
    let mut answer =
        weigh::<Sleep>(&OFFCPU, tape, filters, |row, window| (row.within_ns(window), 1))?;
    answer.notes.extend(short_sleeps(tape, OFFCPU.name, "--min-offcpu"));
    if !tape.manifest().options.follows_command() {
        answer.notes.push("A thread that slept through the whole recording is not seen.");
    }
    Ok(answer)
}

pub(super) fn waits(tape: &Tape, filters: &Filters) -> Result<Answer<Sums>> {
    let mut answer =
        weigh::<Wait>(&WAITS, tape, filters, |row, window| (row.within_ns(window), 1))?;
    answer.notes.extend(short_sleeps(tape, WAITS.name, "--min-wait"));
    Ok(answer)
}

pub(super) fn futex_waits(tape: &Tape, filters: &Filters) -> Result<Answer<Sums>> {
    weigh::<Futex>(&FUTEX, tape, filters, |row, window| {
        (row.within_ns(window), row.detail.weight())
    })
}

#[derive(Default)]
struct StackWeights {
    sums: Sums,
    rows: u64,
    partial: u64,
    unfinished: u64,
    largest_factor: Max<u64>,
}
merge_fields!(StackWeights: sums, rows, partial, unfinished, largest_factor);

/// `weight` gives a row's own weight, and how many rows it stands for.
fn weigh<D: ThreadTable>(
    table: &'static Table,
    tape: &Tape,
    filters: &Filters,
    weight: impl Fn(&ThreadRow<D>, &Range<i64>) -> (u64, u64) + Sync,
) -> Result<Answer<Sums>> {
    let (scan, noun) = (Scan::new(table, tape, filters)?, table.noun);
    let add = |all: &mut StackWeights, row: &ThreadRow<D>| {
        let (own, factor) = weight(row, &scan.filter.window);
        all.sums.add(row.thread.comm, row.stack, u128::from(own) * u128::from(factor));
        all.rows += 1;
        all.partial += u64::from(row.state == RowState::Partial && row.duration_ns.is_none());
        all.unfinished += u64::from(row.state == RowState::Unfinished);
        all.largest_factor.add(factor);
    };
    let StackWeights { sums, rows, partial, unfinished, largest_factor } =
        scan.fold_rows(add).finish()?;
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
    if rows == 0 {
        notes.push(scan.explain_emptiness()?);
    } else if sums.0.is_empty() {
        notes.push(format!("No waiting was measured in the {}.", table.title));
    }
    Ok(Answer { recording: scan.completeness(&[STACKS.name])?, view: sums, notes })
}
