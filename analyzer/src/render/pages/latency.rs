//! Lays out the result of `iotape latency` as a page.

use serde::Serialize;

use super::{count_or_blank, heat_map, parts};
use crate::analyse::Label;
use crate::analyse::intervals::Interval;
use crate::analyse::latency::{Bucket, Latency, Row};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

impl View for Latency {
    fn page(&self) -> Page {
        let rows = &self.rows;
        if let Some(intervals) = self.intervals.as_ref().filter(|_| self.is_heat_map) {
            return heat_map::page(self, intervals);
        }
        if rows.is_empty() {
            return Vec::new();
        }
        let zone = units::zone(rows[0].interval.as_ref().map_or(0, |first| first.start_ns));
        let is_gap = |row: &Row| row.interval.as_ref().is_some_and(|interval| interval.gap);
        let table = Table::unbounded()
            .words(&format!("from ({zone})"), rows, |row| start(row).unwrap_or_default())
            .unless_blank()
            .labels(&self.by, rows, |row| &row.label)
            .distributions(rows, |row| row.distribution)
            .numbers("errors", rows, |row| count_or_blank(row.errors))
            .unless_blank()
            .numbers("unfinished", rows, |row| count_or_blank(row.unfinished))
            .unless_blank()
            .numbers("unobserved", rows, |row| count_or_blank(row.unobserved))
            .unless_blank()
            .words("", rows, |row| if is_gap(row) { "gap".into() } else { String::new() })
            .unless_blank();
        let summary = Section::titled(format!("Latency: {} time", self.part.as_str())).table(table);
        [summary].into_iter().chain(rows.iter().filter_map(histogram)).collect()
    }

    fn blank_row(&self) -> impl Serialize {
        Row {
            interval: self.intervals.as_ref().map(|_| Interval::default()),
            label: Label::blank(&self.by),
            histogram: self.has_histograms.then(|| vec![Bucket::default()]),
            ..Row::default()
        }
    }
}

fn start(row: &Row) -> Option<String> {
    Some(units::time_of_day(row.interval.as_ref()?.start_ns))
}

fn histogram(row: &Row) -> Option<Section> {
    let from = start(row).map_or_else(String::new, |time| format!(", from {time}"));
    parts::time_histogram(parts::title(&row.label) + &from, row.histogram.as_deref())
}
