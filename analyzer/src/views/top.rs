//! `iotape top`: who does how much I/O, and how long it takes them.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use iotape_format::MissingField;
use serde_json::{Value, json};

use super::args;
use super::args::{Hist, Series, ViewArgs};
use super::grouped::{Grouping, Row};
use crate::caveat::{Caveat, Caveats};
use crate::merge::{Merge, merge_fields, merged};
use crate::output::{Columns, Kind, Section, View, span};
use crate::query::{Filters, Interval, Key, Outcomes, Scan, Statistic, Tally, Unit};
use crate::tables::BLOCK;
use crate::tables::block::{Io, Part, Totals};
use crate::tape::{Answer, Coverage, Fleet, Name, Observed, filter_or_all};
use crate::units;

const SHOWN_BY_DEFAULT: usize = 20;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args, Clone)]
#[group(skip)]
struct Options {
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "comm")]
    #[arg(value_parser = args::by([&BLOCK]))]
    by: Vec<String>,
    /// What to rank by, most first
    #[arg(long, default_value = "ios")]
    sort: Rank,
    /// Only the first N rows, of each interval if there are any [default: 20 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rank {
    Ios,
    Bytes,
    /// The time of all its requests together
    Time,
    Mean,
    P99,
    Max,
}

#[derive(Default)]
struct Load {
    totals: Totals,
    /// The part of each recording but the first, for rates over that recording's own time.
    shares: BTreeMap<u16, Totals>,
}
merge_fields!(Load: totals, shares);

impl Tally for Load {
    type Row = Io;

    fn columns() -> Vec<&'static str> {
        Totals::columns()
    }

    #[inline(always)]
    fn add(&mut self, io: &Io) {
        self.totals.add(io);
        if io.origin.tape > 0 {
            self.shares.entry(io.origin.tape).or_default().add(io);
        }
    }
}

/// A host, the devices of a row, and its interval's number.
type Watch = (Name, Vec<Name>, Option<usize>);

struct Top<'a> {
    options: Options,
    grouping: Grouping<'a>,
    span: Range<i64>,
    rows: Vec<Row<Load>>,
    /// The time of all requests, in each interval.
    time_ns: BTreeMap<Option<usize>, u128>,
    covered_ns: RefCell<BTreeMap<Watch, Option<u64>>>,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    view.together(filters, options.series.follow, |fleet, printer| {
        printer.draw(&analyse(fleet, filters, options.clone())?)
    })
}

fn analyse<'a>(fleet: Fleet<'a>, filters: &Filters, options: Options) -> Result<Answer<Top<'a>>> {
    let mut notes = Caveats::default();
    let grouping =
        Grouping::new(&BLOCK, fleet, filters, BLOCK.keys_named(&options.by)?, &mut notes)?;
    let grouping = grouping.over_time(options.series.interval, false)?;
    let groups = grouping.group_by(&[Part::fullest(fleet.tapes).measure()], &mut notes)?;
    let mut rows = grouping.rows::<Load>(groups, &mut notes)?;
    let outcomes =
        rows.iter().map(|row| (row.group.tally.totals.outcomes(), row.distribution().count));
    notes.extend(Outcomes::left_out(outcomes, &BLOCK, &Part::fullest(fleet.tapes).measure()));
    let time_ns =
        merged(rows.iter().map(|row| BTreeMap::from([(interval(row), row.distribution().sum)])));
    rows.sort_by_key(|row| (interval(row), Reverse(options.sort.of(row))));
    let (all, mut kept) = (rows.len() as u64, BTreeMap::<_, usize>::new());
    rows.retain(|row| {
        let rank = *kept.entry(interval(row)).and_modify(|rank| *rank += 1).or_default();
        options.limit.is_none_or(|limit| rank < limit)
    });
    notes.push_if(all > rows.len() as u64, Caveat::FirstRows { shown: rows.len() as u64, all });
    notes.push_if(
        fleet.hosts().len() > 1 && !grouping.keys.contains(&Key::HOST),
        "Each rate is the sum of the hosts' rates, each over its own time.",
    );
    let dated = filter_or_all(&grouping.scans, |scan| !scan.tape.lacks(MissingField::WallClock));
    let span =
        Coverage::span(dated.into_iter().map(Scan::coverage).collect::<Result<Vec<_>>>()?.iter());

    let recording = grouping.completeness(&[])?;
    let view = Top { options, grouping, span, rows, time_ns, covered_ns: RefCell::default() };
    Ok(Answer { recording, view, notes })
}

fn interval(row: &Row<Load>) -> Option<usize> {
    row.interval.map(|interval| interval.number)
}

impl Rank {
    fn of(self, row: &Row<Load>) -> u128 {
        let statistic = |statistic| row.distribution().get(statistic).unwrap_or(0).into();
        match self {
            Self::Ios => row.group.tally.totals.ios.into(),
            Self::Bytes => row.group.tally.totals.moved_bytes.into(),
            Self::Time => row.distribution().sum,
            Self::Mean => statistic(Statistic::Mean),
            Self::P99 => statistic(Statistic::P99),
            Self::Max => statistic(Statistic::Max),
        }
    }
}

impl Top<'_> {
    /// The sum of each recording's rate.
    fn rate(&self, row: &Row<Load>, amount: fn((u64, u64)) -> u64) -> Option<f64> {
        let name = |key| self.grouping.name(&row.group, key);
        let Load { totals, shares } = &row.group.tally;
        // In a series, a request counts where it began, however late it finished.
        let amount = |totals: &Totals| {
            amount(if row.interval.is_some() {
                (totals.ios, totals.moved_bytes)
            } else {
                totals.in_window()
            })
        };
        let of_first = amount(totals).saturating_sub(merged(shares.values().map(amount)));
        let rates = row.group.tapes.iter().map(|&tape| {
            let Scan { tape: own, filter, .. } = &self.grouping.scans[usize::from(tape)];
            let devices = match (name(Key::PARTITION).or(name(Key::DISK)), &filter.disks[..]) {
                (Some(device), _) => vec![device],
                (None, []) => {
                    own.manifest().disks.iter().map(|disk| Name::new(&disk.name)).collect()
                }
                (None, chosen) => {
                    chosen.iter().copied().filter(|disk| own.watched(*disk)).collect()
                }
            };
            let mut known = self.covered_ns.borrow_mut();
            let known = known.entry((own.host(), devices, interval(row)));
            let ns = known.or_insert_with_key(|(host, devices, _)| {
                self.covered_ns(*host, devices, row.interval)
            });
            let own = if tape == 0 { of_first } else { shares.get(&tape).map_or(0, amount) };
            units::per_second(own, *ns)
        });
        rates.sum::<Option<f64>>().filter(|_| !row.group.tapes.is_empty())
    }

    /// For how long a host's recordings watched any of `devices`; with none, any that the filters allow.
    fn covered_ns(&self, host: Name, devices: &[Name], interval: Option<Interval>) -> Option<u64> {
        let own =
            Vec::from_iter(self.grouping.scans.iter().filter(|scan| scan.tape.host() == host));
        let watched = |scan: &&Scan| match devices {
            [] => scan.watched_any(),
            _ => devices.iter().any(|device| scan.tape.watched(*device)),
        };
        let (mut dated, mut undated_ns) = (Vec::new(), 0u64);
        for Scan { tape, filter, .. } in filter_or_all(&own, watched) {
            let window = interval.map_or(filter.window.clone(), |it| it.start_ns..it.end_ns);
            let covered = tape.covered(BLOCK.name, &window)?;
            // Recordings of different disks may have run at once, but only a wall clock can tell.
            match tape.lacks(MissingField::WallClock) {
                true => undated_ns.merge(covered.ns()),
                false => dated.push(covered),
            }
        }
        Some(Observed::any(dated.into_iter()).ns().saturating_add(undated_ns))
    }
}

/// Adds the columns of a load. `rate` gives a row's IOPS, or with `true` its bytes a second.
pub fn load_columns<'a, R>(
    columns: Columns<'a, R>,
    totals: impl Fn(&R) -> &Totals + Copy + 'a,
    rate: impl Fn(&R, bool) -> Option<f64> + Copy + 'a,
    observed: impl Fn(&R, MissingField, u64) -> Option<u64> + Copy + 'a,
) -> Columns<'a, R> {
    columns
        .with("ios", move |row| totals(row).ios)
        .shown("I/Os", Kind::Count)
        .with("iops", move |row| rate(row, false))
        .shown("IOPS", Kind::PerSecond)
        .with("bytes", move |row| totals(row).moved_bytes)
        .with("bytes_per_s", move |row| rate(row, true))
        .shown("rate", Kind::BytesPerSecond)
        .with("cleared_bytes", move |row| totals(row).cleared_bytes)
        .with("errors", move |row| observed(row, MissingField::Errors, totals(row).errors.total()))
        .shown("errors", Kind::RareCount)
        .with("unfinished", move |row| {
            observed(row, MissingField::Unfinished, totals(row).unfinished)
        })
        .shown("unfinished", Kind::RareCount)
        .with("oldest_unfinished_ns", move |row| totals(row).oldest_unfinished_ns.0)
}

impl View for Top<'_> {
    type Row = Row<Load>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        use Statistic::{Max, Mean, P99};
        load_columns(
            self.grouping.columns::<Load>(),
            |row| &row.group.tally.totals,
            |row, of_bytes| {
                self.rate(row, if of_bytes { |share| share.1 } else { |share| share.0 })
            },
            |row, lack, count| self.grouping.observed(&row.group, lack, count),
        )
        .with("read_bytes", |row| row.group.tally.totals.read_bytes)
        .shown("read", Kind::Bytes)
        .with("written_bytes", |row| row.group.tally.totals.written_bytes)
        .shown("written", Kind::Bytes)
        .with("time_share", |row| {
            units::ratio(row.distribution().sum, self.time_ns[&interval(row)])
        })
        .shown("time", Kind::Share)
        .with("count", |row| row.distribution().count)
        .statistics((&Statistic::ALL, &[Mean, P99, Max]), Unit::Nanoseconds, Row::distribution)
        .with("unobserved", |row| row.group.tally.totals.ios - row.distribution().count)
        .when(self.options.hist.hist, |it| it.histogram(Unit::Nanoseconds, Row::distribution))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let hosts = self.grouping.fleet.hosts().into_iter();
        let hosts =
            Vec::from_iter(hosts.map(
                |host| json!({ "host": host, "covered_ns": self.covered_ns(host, &[], None) }),
            ));
        let covered_ns = if let [only] = &hosts[..] { &only["covered_ns"] } else { &Value::Null };
        let mut facts = span(self.span.start, self.span.end, json!({ "covered_ns": covered_ns }));
        if self.grouping.fleet.is_several() {
            facts["hosts"] = hosts.into();
        }
        self.grouping.facts(facts)
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let is_whole = self.options.limit.is_some() || self.grouping.intervals.is_some();
        let rows =
            &self.rows[..self.rows.len().min(if is_whole { usize::MAX } else { SHOWN_BY_DEFAULT })];
        let times = [self.span.start, self.span.end];
        let dates = times.map(|ns| Some(units::date_and_time(ns).split_once(' ')?.0.to_owned()));
        let (spell, zone): (fn(i64) -> String, _) = match dates {
            [start, end] if start != end => (units::date_and_time, String::new()),
            [Some(_), _] => (units::time_of_day, format!(" {}", units::zone(self.span.start))),
            _ => (units::time_of_day, String::new()),
        };
        let [start, end] = times.map(spell);
        let section = Section::titled(format!("I/O from {start} to {end}{zone}"));
        let summary = match rows {
            [] => section.text("none"),
            _ => section.table(self.columns().table(rows)).remainder(&self.rows, rows.len()),
        };
        let with_histograms = if self.options.hist.hist { rows } else { &[] };
        [summary].into_iter().chain(self.grouping.histograms(with_histograms, Unit::Nanoseconds))
    }
}
