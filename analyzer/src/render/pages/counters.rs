//! Lays out the result of `iotape counters` as a page.

use serde::Serialize;

use crate::analyse::counters::{Counters, Row};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

impl View for Counters {
    fn page(&self) -> Page {
        let intervals = self.rows.chunk_by(|a, b| a.start_ns == b.start_ns);
        intervals.map(section).collect()
    }

    fn blank_row(&self) -> impl Serialize {
        Row::default()
    }
}

fn section(rows: &[Row]) -> Section {
    let is_clock = |row: &Row| row.event.as_str().ends_with("-clock");
    let table = Table::unbounded()
        .words("counter", rows, |row| row.event.to_string())
        .numbers("value", rows, |row| match row.value {
            Some(ns) if is_clock(row) => units::duration(ns),
            Some(count) => units::count(count),
            None => row.state.replace('-', " "),
        })
        .numbers("a second", rows, |row| {
            row.per_s.filter(|_| !is_clock(row)).map(units::rate).unwrap_or_default()
        })
        .numbers("ran for", rows, |row| {
            row.running.filter(|_| row.state == "scaled").map(units::percent).unwrap_or_default()
        })
        .unless_blank()
        .words("", rows, |row| match row.ratio.zip(row.ratio_name) {
            Some((share, name)) if name.starts_with("of ") => {
                format!("{:.2}% {name}", share * 100.0)
            }
            Some((ratio, name)) => format!("{ratio:.2} {name}"),
            None => String::new(),
        })
        .unless_blank();
    let (from, length) = (rows[0].start_ns, rows[0].end_ns.abs_diff(rows[0].start_ns));
    let (length, time, zone) =
        (units::duration(length), units::time_of_day(from), units::zone(from));
    Section::titled(format!("Counters over {length} from {time} {zone}")).table(table)
}
