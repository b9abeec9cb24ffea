//! Lays out the result of `iotape funcs` as a page.

use serde::Serialize;

use super::{count_or_blank, duration, elapsed, or_absent, parts};
use crate::analyse::funcs::{Functions, Row, SlowCall};
use crate::analyse::intervals::Interval;
use crate::analyse::latency::Bucket;
use crate::load::RowState;
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

impl View for Functions {
    fn page(&self) -> Page {
        let rows = &self.rows;
        let Some(first) = rows.first() else { return Vec::new() };
        let zone = units::zone(first.interval.as_ref().map_or(0, |first| first.start_ns));
        let mut binaries = rows.iter().filter_map(|row| row.binary);
        let has_many_binaries = binaries.next().is_some_and(|one| binaries.any(|it| it != one));
        let binary = |row: &Row| row.binary.filter(|_| has_many_binaries).map(|it| it.to_string());
        let is_gap = |row: &Row| row.interval.as_ref().is_some_and(|interval| interval.gap);
        let table = Table::unbounded()
            .words(&format!("from ({zone})"), rows, |row| start(row).unwrap_or_default())
            .unless_blank()
            .words("function", rows, |row| or_absent(row.function))
            .words("binary", rows, |row| binary(row).unwrap_or_default())
            .unless_blank()
            .distributions(rows, |row| row.distribution)
            .numbers("unfinished", rows, |row| count_or_blank(row.unfinished))
            .unless_blank()
            .numbers("partial", rows, |row| count_or_blank(row.partial))
            .unless_blank()
            .words("", rows, |row| if is_gap(row) { "gap".into() } else { String::new() })
            .unless_blank();
        let histograms = rows.iter().filter_map(|row| histogram(row, binary(row)));
        let summary = Section::titled("Function latency").table(table);
        [summary].into_iter().chain(histograms).chain(slowest(&self.slowest)).collect()
    }

    fn blank_row(&self) -> impl Serialize {
        Row {
            interval: self.intervals.as_ref().map(|_| Interval::default()),
            histogram: self.has_histograms.then(|| vec![Bucket::default()]),
            ..Row::default()
        }
    }
}

fn start(row: &Row) -> Option<String> {
    Some(units::time_of_day(row.interval.as_ref()?.start_ns))
}

fn histogram(row: &Row, binary: Option<String>) -> Option<Section> {
    let binary = binary.map_or_else(String::new, |binary| format!(" in {binary}"));
    let from = start(row).map_or_else(String::new, |time| format!(", from {time}"));
    parts::time_histogram(format!("{}{binary}{from}", row.function?), row.histogram.as_deref())
}

fn slowest(calls: &[SlowCall]) -> Option<Section> {
    let zone = units::zone(calls.first()?.time_ns);
    let unsplit = |call: &SlowCall| Some(call.split.unsplit_ns).filter(|ns| *ns > 0);
    let table = Table::unbounded()
        .words(&format!("time ({zone})"), calls, |call| units::precise_time_of_day(call.time_ns))
        .words("function", calls, |call| call.function.to_string())
        .words("comm", calls, |call| call.thread.comm.to_string())
        .numbers("tid", calls, |call| call.thread.tid.to_string())
        .numbers("took", calls, |call| elapsed(call.duration_ns, call.state != RowState::Done))
        .numbers("on-CPU", calls, |call| duration(call.split.on_cpu_ns))
        .numbers("run queue", calls, |call| duration(call.split.run_queue_ns))
        .numbers("block I/O", calls, |call| duration(call.split.block_ns))
        .numbers("futex", calls, |call| duration(call.split.futex_ns))
        .numbers("other wait", calls, |call| duration(call.split.other_wait_ns))
        .numbers("unsplit", calls, |call| unsplit(call).map(units::duration).unwrap_or_default())
        .unless_blank();
    Some(Section::titled("Slowest calls").table(table))
}
