//! Lays out the result of `iotape top` as a page.

use serde::Serialize;

use super::{count_or_blank, duration, or_absent};
use crate::analyse::Label;
use crate::analyse::top::{Row, Top};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

const SHOWN_BY_DEFAULT: usize = 20;

impl View for Top {
    fn page(&self) -> Page {
        let shown = self.limit.unwrap_or(SHOWN_BY_DEFAULT).min(self.rows.len());
        let rows = &self.rows[..shown];
        let dates = [&self.start, &self.end].map(|time| time.as_ref()?.split('T').next());
        let (spell, zone): (fn(i64) -> String, _) = match dates {
            [start, end] if start != end => (units::date_and_time, ""),
            [Some(_), _] => (units::time_of_day, " UTC"),
            _ => (units::time_of_day, ""),
        };
        let [start, end] = [self.start_ns, self.end_ns].map(spell);
        let section = Section::titled(format!("I/O from {start} to {end}{zone}"));
        if rows.is_empty() {
            return vec![section.text("none")];
        }
        let per_second = |bytes: f64| format!("{}/s", units::bytes(bytes as u64));
        let table = Table::unbounded()
            .labels(&self.by, rows, |row| &row.label)
            .numbers("I/Os", rows, |row| units::count(row.load.ios))
            .numbers("IOPS", rows, |row| or_absent(row.load.iops.map(units::rate)))
            .numbers("read", rows, |row| units::bytes(row.read_bytes))
            .numbers("written", rows, |row| units::bytes(row.written_bytes))
            .numbers("rate", rows, |row| or_absent(row.load.bytes_per_s.map(per_second)))
            .numbers("time", rows, |row| or_absent(row.time_share.map(units::percent)))
            .numbers("mean", rows, |row| duration(row.distribution.mean_ns))
            .numbers("p99", rows, |row| duration(row.distribution.p99_ns))
            .numbers("max", rows, |row| duration(row.distribution.max_ns))
            .numbers("errors", rows, |row| count_or_blank(row.load.errors))
            .unless_blank()
            .numbers("unfinished", rows, |row| count_or_blank(row.load.unfinished))
            .unless_blank();
        vec![section.table(table).remainder(&self.rows, shown)]
    }

    fn blank_row(&self) -> impl Serialize {
        Row { label: Label::blank(&self.by), ..Row::default() }
    }
}
