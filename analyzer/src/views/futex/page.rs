//! Lays out the result of `iotape futex` as a page.

use std::cmp::Reverse;

use serde_json::json;

use super::counts::{Counts, HERD, Sum};
use super::locks::Use;
use super::{Futexes, kind};
use crate::output::{Kind, Section, TextTable, duration, elapsed, or_absent};
use crate::query::{Key, KeyValue, Statistic, Unit};
use crate::tables::futex::sample;
use crate::units;
use crate::views::grouped::{Row, histogram};

const MAX_SHOWN: usize = 10;

type Rows<'a> = [&'a Row<Counts>];

impl Futexes<'_> {
    pub(super) fn sections(&self) -> Vec<Section> {
        let of_use =
            |wanted| Vec::from_iter(self.rows.iter().filter(|row| kind(row) == Some(wanted)));
        let has_outcomes = |row: &&Row<Counts>| row.group.tally[Sum::WakesWithOutcome] > 0;
        let mut waking = Vec::from_iter(self.rows.iter().filter(has_outcomes));
        waking.sort_by_key(|row| {
            (row.interval.map(|it| it.number), Reverse(row.group.tally[Sum::Wakes]))
        });
        let [locks, pi, idle] = [Use::Lock, Use::Pi, Use::Idle].map(of_use);
        let is_calm = locks.is_empty() && pi.is_empty() && !self.rows.is_empty();
        let legend = format!(
            "A broadcast asks for every waiter. A herd is a wake of {HERD} threads or more."
        );
        let sections = [
            is_calm.then(|| Section::titled("Contended locks").text("None was seen.")),
            self.section("Contended locks", &locks, |rows| self.waits(rows)),
            self.section("Priority-inheritance locks", &pi, |rows| {
                priorities(self.waits(rows), rows)
            }),
            self.section("Idle parking", &idle, |rows| self.waits(rows)),
            self.section("Wakes", &waking, |rows| wakes(self.labels(rows), rows))
                .map(|it| it.text(legend)),
        ];
        let shown = [&locks, &pi, &idle].into_iter().flat_map(|rows| self.shown(rows));
        let histograms = shown.filter(|_| self.has_histograms).map(|row| {
            let title = Vec::from_iter(self.labels(&[row]).row(0)).join(", ");
            histogram(title, row.distribution(), Unit::Nanoseconds)
        });
        sections.into_iter().chain(histograms).flatten().collect()
    }

    fn shown<'r>(&self, rows: &'r Rows<'r>) -> &'r Rows<'r> {
        if self.grouping.intervals.is_some() { rows } else { &rows[..rows.len().min(MAX_SHOWN)] }
    }

    fn section(
        &self,
        title: &str,
        rows: &Rows,
        table: impl Fn(&Rows) -> TextTable,
    ) -> Option<Section> {
        let title = match sample(self.grouping.scans[0].tape) {
            ..=1 => title.into(),
            sample => format!("{title} (estimated from 1 call in {})", units::count(sample)),
        };
        let shown = self.shown(rows);
        (!rows.is_empty())
            .then(|| Section::titled(title).table(table(shown)).remainder(rows, shown.len()))
    }

    fn labels(&self, rows: &Rows) -> TextTable {
        let name = |row: &&Row<Counts>| match self.lock(row) {
            Some((seen, place)) if seen.pids.len() > 1 => {
                format!("{} ({} processes)", seen.name(place), seen.pids.len())
            }
            lock => lock.map(|(seen, place)| seen.name(place)).unwrap_or_default(),
        };
        let from = |row: &&Row<Counts>| {
            row.interval.map(|it| units::time_of_day(it.start_ns)).unwrap_or_default()
        };
        let table = TextTable::unbounded()
            .words("from", rows, from)
            .unless_blank()
            .words("futex", rows, name)
            .unless_blank();
        [Key::HOST, Key::PID, Key::TID, Key::COMM, Key::CGROUP].into_iter().fold(
            table,
            |table, key| {
                let cells = rows.iter().map(|row| match self.user(row, key) {
                    KeyValue::Null => String::new(),
                    value => Kind::Text.spell(&json!(value)),
                });
                table.column(key.name, key.is_local, cells).unless_blank()
            },
        )
    }

    fn waits(&self, rows: &Rows) -> TextTable {
        let run_queue = |row: &&Row<Counts>| match self.run_queue_ns(row) {
            Some(ns) => units::percent(ns as f64 / sum(Sum::WaitNs)(row).max(1) as f64),
            None => String::new(),
        };
        let unfinished = |row: &&Row<Counts>| match sum(Sum::Unfinished)(row) {
            0 => String::new(),
            count => {
                format!("{} ({})", units::count(count), elapsed(sum(Sum::UnfinishedNs)(row), true))
            }
        };
        let table = (self.labels(rows))
            .numbers("waits", rows, |row| units::count(sum(Sum::Waits)(row)))
            .numbers("total", rows, |row| units::duration(sum(Sum::WaitNs)(row)));
        [Statistic::P50, Statistic::P99, Statistic::Max]
            .into_iter()
            .fold(table, |table, it| {
                table.numbers(it.heading(), rows, |row| duration(row.distribution().get(it)))
            })
            .numbers("run queue", rows, run_queue)
            .unless_blank()
            .rare_counts("timeouts", rows, sum(Sum::Timeouts))
            .rare_counts("interrupted", rows, sum(Sum::Interrupted))
            .rare_counts("EAGAIN", rows, sum(Sum::Again))
            .rare_counts("errors", rows, sum(Sum::Errors))
            .rare_counts("partial", rows, sum(Sum::Partial))
            .numbers("unfinished", rows, unfinished)
            .unless_blank()
            .words("waited in", rows, |row| or_blank(self.parties(row).0))
            .unless_blank()
            .words("holder", rows, |row| or_blank(self.parties(row).1))
            .unless_blank()
            .words("held in", rows, |row| or_blank(self.parties(row).2))
            .unless_blank()
    }
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

fn sum(sum: Sum) -> impl Fn(&&Row<Counts>) -> u64 {
    move |row| row.group.tally[sum]
}

fn priorities(table: TextTable, rows: &Rows) -> TextTable {
    let seen = |row: &&Row<Counts>| row.group.tally.priorities.0;
    table
        .words("waiter", rows, |row| or_absent(seen(row).map(|(_, waiter, _)| priority(waiter))))
        .words("owner", rows, |row| or_absent(seen(row).map(|(.., owner)| priority(owner))))
        .numbers("inversions", rows, |row| {
            or_absent(seen(row).map(|_| units::count(sum(Sum::Inversions)(row))))
        })
}

/// A kernel priority in the terms of chrt and nice.
fn priority(kernel: i64) -> String {
    match kernel {
        ..0 => "deadline".into(),
        0..100 => format!("rt {}", 99 - kernel),
        _ => format!("nice {}", kernel - 120),
    }
}

fn wakes(table: TextTable, rows: &Rows) -> TextTable {
    let most_woken = |row: &&Row<Counts>| row.group.tally.most_woken.0;
    let if_woken =
        |row: &&Row<Counts>, count: u64| or_absent(most_woken(row).map(|_| units::count(count)));
    table
        .numbers("wakes", rows, |row| units::count(sum(Sum::Wakes)(row)))
        .numbers("empty", rows, |row| units::count(sum(Sum::EmptyWakes)(row)))
        .numbers("asked for", rows, |row| if_woken(row, sum(Sum::Asked)(row)))
        .numbers("woken", rows, |row| {
            if_woken(row, sum(Sum::Woken)(row) - sum(Sum::WokenByBroadcasts)(row))
        })
        .rare_counts("broadcasts", rows, sum(Sum::Broadcasts))
        .rare_counts("woken by them", rows, sum(Sum::WokenByBroadcasts))
        .rare_counts("requeued", rows, sum(Sum::Requeued))
        .rare_counts("herds", rows, sum(Sum::Herds))
        .rare_counts("largest", rows, |row| {
            most_woken(row).filter(|_| sum(Sum::Herds)(row) > 0).unwrap_or(0)
        })
}
