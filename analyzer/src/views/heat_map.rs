//! Latency over time: a column for each interval and a line for each power of two.

use std::collections::{BTreeMap, BTreeSet};

use super::grouped::{Grouping, Row, buckets_spanning};
use crate::output::{Section, TextTable};
use crate::query::{Interval, Key, Outcomes, PER_LINE};
use crate::units;

const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];
const GAP: char = '?';
const UNFINISHED: char = '!';

/// The number of columns between two ticks of the time axis.
const TICK: usize = 20;

/// Counts, by interval and by the bucket's lower bound.
struct Cells {
    counts: BTreeMap<(usize, u64), u64>,
    /// Each shade stands for this many times the count of the one before, so that one slow request
    /// shows beside a million fast ones.
    step: u64,
    /// The intervals in which a request began that never finished. Otherwise a hang would look
    /// idle.
    unfinished: BTreeSet<usize>,
}

/// A section for each group. `part` is what the rows measure.
pub fn sections(
    grouping: &Grouping,
    rows: &[Row<Outcomes>],
    part: &str,
) -> impl Iterator<Item = Section> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for row in
        rows.iter().filter(|row| row.distribution().count > 0 || row.group.tally.unfinished > 0)
    {
        series.entry(&row.group.values[..grouping.keys.len()]).or_default().push(row);
    }
    series.into_values().filter_map(move |rows| {
        let (intervals, group, cells) =
            (grouping.intervals.as_ref()?, &rows[0].group, Cells::from_rows(&rows));
        let width = units::duration(intervals.grid.width_ns);
        let title = format!("{}: {part} time, {width} a column", grouping.title(group));
        let columns = Vec::from_iter(
            intervals.all(grouping.name(group, Key::HOST), grouping.name(group, Key::DISK)),
        );
        let maps = columns.chunks(PER_LINE).map(|columns| cells.map(columns));
        Some(
            maps.fold(Section::titled(title), Section::table)
                .text(cells.legend(grouping.table().noun, &columns)),
        )
    })
}

impl Cells {
    fn from_rows(rows: &[&Row<Outcomes>]) -> Self {
        let mut counts = BTreeMap::new();
        for row in rows {
            let Some(interval) = row.interval else { continue };
            counts.extend(
                row.distribution()
                    .histogram()
                    .map(|(at, count)| ((interval.number, at.start), count)),
            );
        }
        let most = counts.values().copied().max().unwrap_or(0);
        let step = (2u64..).find(|step| step.saturating_pow(SHADES.len() as u32) > most);
        let unfinished =
            rows.iter().filter(|row| row.group.tally.unfinished > 0).flat_map(|row| &row.interval);
        Self {
            counts,
            step: step.unwrap_or(2),
            unfinished: unfinished.map(|at| at.number).collect(),
        }
    }

    fn map(&self, columns: &[Interval]) -> TextTable {
        let lows = buckets_spanning(self.counts.keys().map(|(_, low)| *low));
        let top = (!self.unfinished.is_empty()).then_some(None);
        let lines = &Vec::from_iter(top.into_iter().chain(lows.into_iter().rev().map(Some)));
        let tick = |at: &Interval| format!("│{:1$}", units::time_of_day(at.start_ns), TICK - 1);
        let axis = String::from_iter(columns.iter().step_by(TICK).map(tick));
        TextTable::unbounded()
            .numbers("from", lines, |low| low.map_or_else(|| "no end".into(), units::duration))
            .words(axis.trim_end(), lines, |low| {
                columns.iter().map(|at| self.mark(at, *low)).collect()
            })
    }

    /// The character for one cell. The line with no lower bound shows unfinished requests.
    fn mark(&self, column: &Interval, low: Option<u64>) -> char {
        match low.and_then(|low| self.counts.get(&(column.number, low))) {
            Some(count) => SHADES[count.ilog(self.step) as usize],
            None if low.is_none() && self.unfinished.contains(&column.number) => UNFINISHED,
            None if column.gap => GAP,
            None => ' ',
        }
    }

    fn legend(&self, noun: &str, columns: &[Interval]) -> String {
        let shades = (0..)
            .zip(SHADES)
            .map(|(power, shade)| format!("{shade} {}+", units::count(self.step.pow(power))));
        let gap = columns.iter().any(|column| column.gap).then(|| format!("{GAP} rows missing"));
        let (initial, rest) = noun.split_at(1);
        format!(
            "{}{rest}s: {}",
            initial.to_uppercase(),
            Vec::from_iter(shades.chain(gap)).join("  ")
        )
    }
}
