use serde::Serialize;

use super::{ABSENT, count_or_blank, duration};
use crate::analyse::latency::{Latency, Row};
use crate::analyse::{Key, KeyValue};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

impl View for Latency {
    fn page(&self) -> Page {
        let rows = &self.rows;
        if rows.is_empty() {
            return Vec::new();
        }
        let mut table = Table::unbounded();
        for (index, key) in self.by.iter().enumerate() {
            let cells = rows.iter().map(|row| key_cell(row, index)).collect();
            table = table.column(key.as_str(), matches!(key, Key::Pid | Key::Size), cells);
        }
        let table = table
            .numbers("count", rows, |row| units::count(row.distribution.count))
            .numbers("min", rows, |row| duration(row.distribution.min_ns))
            .numbers("mean", rows, |row| duration(row.distribution.mean_ns))
            .numbers("p50", rows, |row| duration(row.distribution.p50_ns))
            .numbers("p90", rows, |row| duration(row.distribution.p90_ns))
            .numbers("p95", rows, |row| duration(row.distribution.p95_ns))
            .numbers("p99", rows, |row| duration(row.distribution.p99_ns))
            .numbers("p99.9", rows, |row| duration(row.distribution.p999_ns))
            .numbers("max", rows, |row| duration(row.distribution.max_ns))
            .numbers("errors", rows, |row| count_or_blank(row.errors))
            .unless_blank()
            .numbers("unfinished", rows, |row| count_or_blank(row.unfinished))
            .unless_blank()
            .numbers("unobserved", rows, |row| count_or_blank(row.unobserved))
            .unless_blank();
        vec![Section::titled(format!("Latency: {} time", self.part.as_str())).table(table)]
    }

    fn blank_row(&self) -> impl Serialize {
        Row { keys: self.by.iter().map(|key| (*key, KeyValue::Null)).collect(), ..Row::default() }
    }
}

fn key_cell(row: &Row, index: usize) -> String {
    match row.keys[index] {
        (_, KeyValue::Null) => ABSENT.into(),
        (Key::Disk, KeyValue::Text(name)) => units::disk(name.as_str(), row.alias.as_deref()),
        (_, KeyValue::Text(name)) => name.to_string(),
        (Key::Size, KeyValue::Number(bytes)) => units::bytes(bytes),
        (_, KeyValue::Number(number)) => number.to_string(),
    }
}
