//! Lays out the result of `iotape futex` as a page.

use std::cmp::Reverse;

use serde::Serialize;

use super::{count_or_blank, duration, elapsed, or_absent};
use crate::analyse::futex::{Futexes, HERD, Kind, LockLabel, Row};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

const MAX_SHOWN: usize = 10;

impl View for Futexes {
    fn page(&self) -> Page {
        let of_kind = |kind| Vec::from_iter(self.rows.iter().filter(|row| row.kind == kind));
        let mut waking = Vec::from_iter(self.rows.iter().filter(|row| row.wakes > 0));
        waking.retain(|row| row.empty_wakes.is_some());
        waking.sort_by_key(|row| Reverse(row.wakes));
        let [locks, pi, idle] = [Kind::Lock, Kind::Pi, Kind::Idle].map(of_kind);
        let is_calm = locks.is_empty() && pi.is_empty() && !self.rows.is_empty();
        let sections = [
            is_calm.then(|| Section::titled("Contended locks").text("None was seen.")),
            self.section("Contended locks", &locks, waits),
            self.section("Priority-inheritance locks", &pi, |table, rows| {
                priorities(waits(table, rows), rows)
            }),
            self.section("Idle parking", &idle, waits),
            self.section("Wakes", &waking, wakes).map(|section| {
                section.text(format!(
                    "A broadcast asks for every waiter. A herd is a wake of {HERD} threads or more."
                ))
            }),
        ];
        sections.into_iter().flatten().collect()
    }

    fn blank_row(&self) -> impl Serialize {
        let (lock, tid) = (self.by_lock.then(LockLabel::default), self.by_thread.then_some(0));
        Row { lock, tid, ..Row::default() }
    }
}

impl Futexes {
    fn section(
        &self,
        title: &str,
        rows: &[&Row],
        figures: fn(Table, &[&Row]) -> Table,
    ) -> Option<Section> {
        let shown = &rows[..rows.len().min(MAX_SHOWN)];
        let title = match self.sample {
            ..=1 => title.into(),
            sample => format!("{title} (estimated from 1 call in {})", units::count(sample)),
        };
        let table = figures(labels(shown), shown);
        (!rows.is_empty()).then(|| Section::titled(title).table(table).remainder(rows, MAX_SHOWN))
    }
}

fn labels(rows: &[&Row]) -> Table {
    let name = |row: &&Row| match &row.lock {
        Some(LockLabel { name, processes: many @ 2.., .. }) => format!("{name} ({many} processes)"),
        Some(lock) => lock.name.clone(),
        None => String::new(),
    };
    Table::unbounded()
        .words("futex", rows, name)
        .unless_blank()
        .numbers("pid", rows, |row| row.pid.to_string())
        .numbers("tid", rows, |row| row.tid.map(|tid| tid.to_string()).unwrap_or_default())
        .unless_blank()
        .words("comm", rows, |row| row.comm.to_string())
}

fn waits(table: Table, rows: &[&Row]) -> Table {
    let run_queue = |row: &&Row| match row.run_queue_ns {
        Some(ns) => units::percent(ns as f64 / row.total_ns.max(1) as f64),
        None => String::new(),
    };
    let unfinished = |row: &&Row| match row.unfinished {
        0 => String::new(),
        count => format!("{} ({})", units::count(count), elapsed(row.unfinished_ns, true)),
    };
    table
        .numbers("waits", rows, |row| units::count(row.distribution.count))
        .numbers("total", rows, |row| units::duration(row.total_ns))
        .numbers("p50", rows, |row| duration(row.distribution.p50_ns))
        .numbers("p99", rows, |row| duration(row.distribution.p99_ns))
        .numbers("max", rows, |row| duration(row.distribution.max_ns))
        .numbers("run queue", rows, run_queue)
        .unless_blank()
        .rare_counts("timeouts", rows, |row| row.timeouts)
        .rare_counts("interrupted", rows, |row| row.interrupted)
        .rare_counts("EAGAIN", rows, |row| row.again)
        .rare_counts("errors", rows, |row| row.errors)
        .rare_counts("partial", rows, |row| row.partial)
        .numbers("unfinished", rows, unfinished)
        .unless_blank()
}

fn priorities(table: Table, rows: &[&Row]) -> Table {
    table
        .words("waiter", rows, |row| or_absent(row.waiter_priority.map(priority)))
        .words("owner", rows, |row| or_absent(row.owner_priority.map(priority)))
        .numbers("inversions", rows, |row| or_absent(row.inversions.map(units::count)))
}

/// A kernel priority in the terms of chrt and nice.
fn priority(kernel: i64) -> String {
    match kernel {
        ..0 => "deadline".into(),
        0..100 => format!("rt {}", 99 - kernel),
        _ => format!("nice {}", kernel - 120),
    }
}

fn wakes(table: Table, rows: &[&Row]) -> Table {
    let count = |count: Option<u64>| or_absent(count.map(units::count));
    table
        .numbers("wakes", rows, |row| units::count(row.wakes))
        .numbers("empty", rows, |row| count(row.empty_wakes))
        .numbers("asked for", rows, |row| count(row.asked))
        .numbers("woken", rows, |row| count(row.woken.map(|all| all - row.woken_by_broadcasts)))
        .rare_counts("broadcasts", rows, |row| row.broadcasts)
        .rare_counts("woken by them", rows, |row| row.woken_by_broadcasts)
        .rare_counts("requeued", rows, |row| row.requeued)
        .rare_counts("herds", rows, |row| row.herds)
        .numbers("largest", rows, |row| count_or_blank(row.most_woken.filter(|_| row.herds > 0)))
        .unless_blank()
}

impl Table {
    fn rare_counts(self, heading: &str, rows: &[&Row], count: fn(&Row) -> u64) -> Self {
        self.numbers(heading, rows, |row| count_or_blank(count(row))).unless_blank()
    }
}
