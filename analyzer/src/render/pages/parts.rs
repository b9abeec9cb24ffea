//! Table columns and histograms that the grouped views share.

use super::{ABSENT, duration};
use crate::analyse::latency::Bucket;
use crate::analyse::{Distribution, Key, KeyValue, Label};
use crate::render::page::{Section, Table};
use crate::units;

const BAR_WIDTH: u64 = 40;

impl Table {
    /// A column for each key.
    pub fn labels<R>(mut self, keys: &[Key], rows: &[R], label: impl Fn(&R) -> &Label) -> Self {
        for (index, key) in keys.iter().enumerate() {
            let cells = rows.iter().map(|row| key_cell(label(row), index)).collect();
            self = self.column(key.as_str(), matches!(key, Key::Pid | Key::Size), cells);
        }
        self
    }

    pub fn distributions<R>(self, rows: &[R], of: impl Fn(&R) -> Distribution) -> Self {
        self.numbers("count", rows, |row| units::count(of(row).count))
            .numbers("min", rows, |row| duration(of(row).min_ns))
            .numbers("mean", rows, |row| duration(of(row).mean_ns))
            .numbers("p50", rows, |row| duration(of(row).p50_ns))
            .numbers("p90", rows, |row| duration(of(row).p90_ns))
            .numbers("p95", rows, |row| duration(of(row).p95_ns))
            .numbers("p99", rows, |row| duration(of(row).p99_ns))
            .numbers("p99.9", rows, |row| duration(of(row).p999_ns))
            .numbers("max", rows, |row| duration(of(row).max_ns))
    }
}

/// A label as a title, such as `disk sda, op read`.
pub fn title(label: &Label) -> String {
    let named = |(index, (key, _)): (usize, &(Key, _))| {
        format!("{} {}", key.as_str(), key_cell(label, index))
    };
    Vec::from_iter(label.values.iter().enumerate().map(named)).join(", ")
}

fn key_cell(label: &Label, index: usize) -> String {
    match label.values[index] {
        (_, KeyValue::Null) => ABSENT.into(),
        (Key::Disk, KeyValue::Text(name)) => units::disk(name.as_str(), label.alias.as_deref()),
        (_, KeyValue::Text(name)) => name.to_string(),
        (Key::Size, KeyValue::Number(bytes)) => units::bytes(bytes),
        (_, KeyValue::Number(number)) => number.to_string(),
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

/// `None` if there are no buckets.
pub fn time_histogram(title: String, buckets: Option<&[Bucket]>) -> Option<Section> {
    let counts = Vec::from_iter(buckets?.iter().map(|bucket| (bucket.low_ns, bucket.count)));
    (!counts.is_empty()).then(|| histogram(title, &counts, units::duration))
}

/// `counts` holds each bucket's lower bound and count.
pub fn histogram(title: String, counts: &[(u64, u64)], unit: fn(u64) -> String) -> Section {
    let count = |low: &u64| counts.iter().find(|(at, _)| at == low).map_or(0, |(_, count)| *count);
    let most = counts.iter().map(|(_, count)| *count).max().unwrap_or(1);
    let lows = &buckets_spanning(counts.iter().map(|(low, _)| *low));
    let table = Table::unbounded()
        .numbers("from", lows, |low| unit(*low))
        .numbers("to", lows, |low| unit(low.saturating_mul(2)))
        .numbers("count", lows, |low| units::count(count(low)))
        .words("", lows, |low| "█".repeat((count(low) * BAR_WIDTH).div_ceil(most) as usize));
    Section::titled(title).table(table)
}
