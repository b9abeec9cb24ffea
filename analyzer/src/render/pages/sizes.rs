//! Lays out the result of `iotape sizes` as a page.

use serde::Serialize;

use super::{or_absent, parts};
use crate::analyse::Label;
use crate::analyse::sizes::{Bucket, Row, Sizes};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

impl View for Sizes {
    fn page(&self) -> Page {
        let rows = &self.rows;
        if rows.is_empty() {
            return Vec::new();
        }
        let size = |bytes: Option<u64>| or_absent(bytes.map(units::bytes));
        let table = Table::unbounded()
            .labels(&self.by, rows, |row| &row.label)
            .numbers("count", rows, |row| units::count(row.count))
            .numbers("min", rows, |row| size(row.min_bytes))
            .numbers("mean", rows, |row| size(row.mean_bytes))
            .numbers("p50", rows, |row| size(row.p50_bytes))
            .numbers("p99", rows, |row| size(row.p99_bytes))
            .numbers("max", rows, |row| size(row.max_bytes))
            .numbers("sequential", rows, |row| or_absent(row.sequential_share.map(units::percent)));
        let histograms = rows.iter().map(|row| {
            let counts = Vec::from_iter(row.histogram.iter().map(|at| (at.low_bytes, at.count)));
            parts::histogram(parts::title(&row.label), &counts, units::bytes)
        });
        [Section::titled("Request sizes").table(table)].into_iter().chain(histograms).collect()
    }

    fn blank_row(&self) -> impl Serialize {
        Row { label: Label::blank(&self.by), histogram: vec![Bucket::default()], ..Row::default() }
    }
}
