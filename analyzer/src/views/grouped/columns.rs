//! The columns, titles and histograms that views of groups share.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Grouping, Row};
use crate::output::{Columns, Kind, Section, TextTable};
use crate::query::{Distribution, Group, Key, KeyValue, Unit};
use crate::units;

const BAR_WIDTH: u64 = 40;

impl Grouping<'_> {
    /// The columns of the interval, if there are intervals, and of each key.
    pub fn columns<T: 'static>(&self) -> Columns<'_, Row<T>> {
        self.key_columns(self.interval_columns(), &self.keys, |row| &row.group)
    }

    pub fn interval_columns<T: 'static>(&self) -> Columns<'_, Row<T>> {
        let Some(intervals) = &self.intervals else { return Columns::new() };
        let span = |row: &Row<T>| row.interval.map_or(0..0, |it| it.start_ns..it.end_ns);
        let heading = format!("from ({})", units::zone(intervals.grid.start_ns));
        Columns::new()
            .time("start", move |row| span(row).start)
            .time("end", move |row| span(row).end)
            .with("gap", Row::is_gap)
            .words(&heading, Kind::Text, move |row| units::time_of_day(span(row).start))
            .words("", Kind::Text, |row| if row.is_gap() { "gap".into() } else { String::new() })
    }

    /// Adds a column for each of `keys`. People see those that are grouped by.
    pub fn key_columns<'c, R, T>(
        &'c self,
        columns: Columns<'c, R>,
        keys: &[Key],
        group: impl Fn(&R) -> &Group<T> + Copy + 'c,
    ) -> Columns<'c, R> {
        keys.iter().fold(columns, |columns, &key| {
            let kind = if ["pid", "tid", "cpu", "size"].contains(&key.name) {
                Kind::Id
            } else {
                Kind::Text
            };
            columns
                .with(key.name, move |row| self.value(group(row), key))
                .when(self.keys.contains(&key), |it| {
                    it.words(key.name, kind, move |row| self.spell(group(row), key))
                })
        })
    }

    /// `interval_ns`, if there are intervals, followed by the keys of `others`.
    pub fn facts(&self, mut others: Value) -> Value {
        if let Some(intervals) = &self.intervals {
            others["interval_ns"] = intervals.grid.width_ns.into();
        }
        others
    }

    /// A group's values as a title, such as `disk sda, op read`.
    pub fn title<T>(&self, group: &Group<T>) -> String {
        let named = self.keys.iter().map(|key| format!("{} {}", key.name, self.spell(group, *key)));
        match Vec::from_iter(named).join(", ") {
            title if title.is_empty() => format!("All {}", self.table().title),
            title => title,
        }
    }

    /// A table of the first `most` rows, or of all if there are intervals. With a `unit`, their
    /// histograms follow.
    pub fn first_rows<T>(
        &self,
        title: String,
        columns: Columns<Row<T>>,
        rows: &[Row<T>],
        most: usize,
        unit: Option<Unit>,
    ) -> Vec<Section> {
        let shown = if self.intervals.is_some() { rows.len() } else { rows.len().min(most) };
        let table =
            || Section::titled(title).table(columns.table(&rows[..shown])).remainder(rows, shown);
        let histograms = unit.into_iter().flat_map(|unit| self.histograms(&rows[..shown], unit));
        (shown > 0).then(table).into_iter().chain(histograms).collect()
    }

    /// A section for each row that has values.
    pub fn histograms<T>(&self, rows: &[Row<T>], unit: Unit) -> impl Iterator<Item = Section> {
        rows.iter().filter_map(move |row| {
            let from = row.interval.map(|it| format!(", from {}", units::time_of_day(it.start_ns)));
            histogram(self.title(&row.group) + &from.unwrap_or_default(), row.distribution(), unit)
        })
    }

    fn spell<T>(&self, group: &Group<T>, key: Key) -> String {
        match self.value(group, key) {
            KeyValue::Text(disk) if key == Key::DISK => {
                match Vec::from_iter(self.aliases(group))[..] {
                    [alias] => units::disk(disk.as_str(), alias),
                    _ => disk.to_string(),
                }
            }
            // A tracepoint's field that is below every error code is a kernel address.
            KeyValue::Number(address @ ..-4095) => format!("{address:#x}"),
            value => if key == Key::SIZE { Kind::Bytes } else { Kind::Text }.spell(&json!(value)),
        }
    }
}

/// The lower bounds of the buckets from the least of `used` to the greatest, so that empty buckets
/// in between show. The buckets between zero and the least of the others are skipped.
pub fn buckets_spanning(used: impl Iterator<Item = u64> + Clone) -> Vec<u64> {
    let (least, greatest) = (used.clone().filter(|low| *low > 0).min(), used.clone().max());
    let powers = std::iter::successors(least, |low| low.checked_mul(2));
    let zero = used.min().filter(|low| *low == 0);
    zero.into_iter().chain(powers.take_while(|low| Some(*low) <= greatest)).collect()
}

/// `None` if there are no values.
pub fn histogram(title: String, distribution: &Distribution, unit: Unit) -> Option<Section> {
    let counts = BTreeMap::from_iter(distribution.histogram().map(|(at, count)| (at.start, count)));
    let (most, lows) = (*counts.values().max()?, &buckets_spanning(counts.keys().copied()));
    let count = |low: &u64| counts.get(low).copied().unwrap_or(0);
    let spell = |value: u64| Kind::from(unit).spell(&value.into());
    let table = TextTable::unbounded()
        .numbers("from", lows, |low| spell(*low))
        .numbers("to", lows, |low| spell(low.saturating_mul(2)))
        .numbers("count", lows, |low| units::count(count(low)))
        .words("", lows, |low| "█".repeat((count(low) * BAR_WIDTH).div_ceil(most) as usize));
    Some(Section::titled(title).table(table))
}
