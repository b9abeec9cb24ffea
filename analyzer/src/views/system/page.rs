//! Lays out the result of `iotape system` as a page.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::row::Row;
use super::view::{Shown, System};
use crate::output::{Columns, Section, TextTable, View, or_absent, span};
use crate::tables::system::{Each, Unit};
use crate::units;

/// The most processes that a summary shows. A series shows them all.
const MAX_PROCESSES: usize = 10;

impl View for System {
    type Row = Row;

    fn columns(&self) -> Columns<'_, Row> {
        let sections = self.sections.iter().map(|shown| shown.section);
        let keys = sections.flat_map(|it| {
            it.each.keys().into_iter().chain(it.metrics.iter().map(|metric| metric.key))
        });
        let (mut seen, columns) =
            (BTreeSet::new(), Columns::<Row>::new().with("section", |row| row.section.name));
        let columns = columns.time("start", |row| row.span.start).time("end", |row| row.span.end);
        keys.filter(|key| seen.insert(*key))
            .fold(columns, |all, key| all.sparse(key, move |row| row.value(key)))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.sections.iter().flat_map(|shown| &shown.rows).try_for_each(visit)
    }

    fn facts(&self) -> Value {
        span(
            self.start_ns,
            self.end_ns,
            json!({ "interval_ns": self.interval_ns, "unavailable": self.unavailable }),
        )
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let heading = self.start_ns.zip(self.end_ns).map(|(start, end)| {
            let (length, when) =
                (units::duration(end.abs_diff(start)), units::date_and_time(start));
            Section::default().text(format!("Rates over {length} from {when}"))
        });
        heading.into_iter().chain(self.tables())
    }
}

impl System {
    pub fn tables(&self) -> impl Iterator<Item = Section> {
        self.sections.iter().filter_map(|shown| section(shown, self.interval_ns.is_some()))
    }
}

fn section(Shown { section, rows: all, absence }: &Shown, is_series: bool) -> Option<Section> {
    let titled = Section::titled(section.title);
    if all.is_empty() {
        return absence.map(|why| titled.text(why));
    }
    let is_process = section.each == Each::Process;
    let rows =
        &all[..if is_process && !is_series { all.len().min(MAX_PROCESSES) } else { all.len() }];
    let mut table = TextTable::unbounded();
    if is_series {
        table = table.words("start", rows, |row| units::time_of_day(row.span.start)).numbers(
            "length",
            rows,
            |row| units::duration(row.span.end.abs_diff(row.span.start)),
        );
    }
    // A cgroup's path can be long, so it goes last.
    let (last, first): (Vec<_>, _) =
        section.each.keys().into_iter().partition(|key| *key == "cgroup");
    let labelled = |table: TextTable, key: &str| table.words(key, rows, |row| label(row, key));
    table = first.into_iter().fold(table, labelled);
    for (place, metric) in
        section.metrics.iter().enumerate().filter(|(_, it)| !it.heading.is_empty())
    {
        let cell = |row: &Row| or_absent(row.values[place].map(|value| figure(value, metric.unit)));
        table = table.numbers(metric.heading, rows, cell);
    }
    Some(titled.table(last.into_iter().fold(table, labelled)).remainder(all, rows.len()))
}

fn label(row: &Row, key: &str) -> String {
    let value = row.label(key);
    or_absent(value.as_str().map(String::from).or(value.as_u64().map(|it| it.to_string())))
}

fn figure(value: f64, unit: Unit) -> String {
    let whole = value.round() as u64;
    match unit {
        _ if value.is_infinite() => "none".into(),
        Unit::Percent => format!("{value:.2}"),
        _ if value == 0.0 => "0".into(),
        Unit::Number => units::rate(value),
        Unit::Count => units::count(whole),
        Unit::Bytes => units::bytes(whole),
        Unit::BytesPerSecond => format!("{}/s", units::bytes(whole)),
        Unit::Nanoseconds => units::duration(whole),
    }
}
