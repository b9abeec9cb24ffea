//! `iotape sizes`: how large requests are, and how many continue the one before.

use std::cmp::Reverse;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::Result;
use clap::Args;
use iotape_format::MissingField;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::args;
use super::args::{Series, ViewArgs};
use super::grouped::{Grouping, Row};
use crate::caveat::{Caveat, Caveats};
use crate::merge::{Bins, merge_fields};
use crate::output::{Columns, Kind, Section, View};
use crate::query::{Filters, Key, KeyValue, Measure, Ordered, Scan, Statistic, Tally, Timed, Unit};
use crate::tables::BLOCK;
use crate::tables::block::Io;
use crate::tape::{Answer, Coverage, Fleet, ObservedCursor, Rows, Tape};
use crate::units;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "comm")]
    #[arg(value_parser = args::by([&BLOCK]))]
    by: Vec<String>,
    #[command(flatten)]
    series: Series,
    #[command(flatten)]
    filters: Filters,
}

/// Of requests that have one, whether or not they finished.
const SIZE: Measure = Measure {
    name: "size",
    unit: Unit::Bytes,
    columns: &["bytes"],
    values: Some(|rows| rows.map(|io: &Io| io.bytes.filter(|bytes| *bytes > 0))),
};

/// A thread's first request, and its first after a gap, is neither sequential nor random.
#[derive(Default)]
struct Pattern {
    requests: u64,
    sequential: u64,
    random: u64,
}
merge_fields!(Pattern: requests, sequential, random);

impl Tally for Pattern {
    type Row = ();

    fn add(&mut self, (): &()) {
        self.requests += 1;
    }
}

struct Sizes<'a> {
    grouping: Grouping<'a>,
    rows: Vec<Row<Pattern>>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.view.together(&arguments.filters, arguments.series.follow, |fleet, printer| {
        printer.draw(&analyse(fleet, arguments)?)
    })
}

fn analyse<'a>(
    fleet: Fleet<'a>,
    Arguments { by, series, filters, .. }: &Arguments,
) -> Result<Answer<Sizes<'a>>> {
    let mut notes = Caveats::default();
    let grouping = Grouping::new(&BLOCK, fleet, filters, BLOCK.keys_named(by)?, &mut notes)?;
    let grouping = grouping.over_time(series.interval, false)?;
    let mut rows = grouping.rows::<Pattern>(grouping.group_by(&[SIZE], &mut notes)?, &mut notes)?;
    let sizeless = rows.iter().map(|row| row.group.tally.requests - row.distribution().count).sum();
    let why = "without data, such as flushes".into();
    notes.push_if(
        sizeless > 0,
        Caveat::LeftOut { figures: "Sizes", rows: sizeless, noun: BLOCK.noun, why },
    );
    for scan in grouping.countable(&mut notes)? {
        let note = if scan.tape.was_filtered() {
            Some(Caveat::Filtered("there is no sequential share"))
        } else {
            let coverage = scan.coverage()?;
            add_patterns(&scan, &grouping.all_keys(), &coverage, &mut rows)?;
            Caveat::gaps("Sequential shares", &coverage.observed(None).gaps(&coverage.window))
        };
        notes.extend(fleet.about(scan.tape, note));
    }
    for row in &mut rows {
        if grouping.tapes_of(&row.group).any(Tape::was_filtered) {
            row.group.tally = Pattern::default();
        }
    }
    rows.retain(|row| row.distribution().count > 0 || row.is_gap());
    rows.sort_by_key(|row| (row.interval.map(|it| it.number), Reverse(row.distribution().count)));
    Ok(Answer { recording: grouping.completeness(&[])?, view: Sizes { grouping, rows }, notes })
}

#[derive(Clone, Copy)]
struct Access {
    time_ns: i64,
    first_sector: u64,
    end_sector: u64,
    group: u32,
    stream: u32,
}

impl Timed for Access {
    fn place(&self) -> (i64, u64) {
        (self.time_ns, self.first_sector)
    }
}

/// A stream is one disk, op and thread: other threads' requests in between do not break it.
fn add_patterns(
    scan: &Scan,
    keys: &[Key],
    coverage: &Coverage,
    rows: &mut [Row<Pattern>],
) -> Result<()> {
    let groups = FxHashMap::from_iter(rows.iter().map(|row| row.group.values.clone()).zip(0..));
    let thread = if scan.tape.lacks(MissingField::ThreadIds) { Key::PID } else { Key::TID };
    let all_keys = [keys, &[Key::DISK, Key::OP, thread]].concat();
    // Each stream's number, and the disk of each number.
    let streams = Mutex::new((FxHashMap::<Vec<KeyValue>, u32>::default(), Vec::new()));
    let make = |rows: Rows, accesses: &mut Vec<Access>| {
        let read = rows.reader::<Io>();
        for (values, members) in rows.split(&all_keys).parts() {
            let (values, of_stream) = values.split_at(keys.len());
            let Some(&group) = groups.get(values) else { continue };
            let (numbers, disks) = &mut *streams.lock().expect("nothing here panics");
            let stream = *numbers.entry(of_stream.into()).or_insert_with(|| {
                disks.push(of_stream[0].name());
                disks.len() as u32 - 1
            });
            accesses.extend(members.iter().filter_map(|row| {
                let (time_ns, Range { start, end }) = (read(*row).time_ns, read(*row).sectors()?);
                Some(Access { time_ns, first_sector: start, end_sector: end, group, stream })
            }));
        }
    };
    let (mut latest, mut observed) =
        (Bins::<Option<(ObservedCursor, Access)>>::default(), FxHashMap::default());
    let count = |accesses: &[Access]| {
        for access in accesses {
            match latest.at(access.stream as usize) {
                Some((observed, before)) => {
                    if observed.is_unbroken(before.time_ns, access.time_ns) {
                        let Pattern { sequential, random, .. } =
                            &mut rows[access.group as usize].group.tally;
                        *(if access.first_sector == before.end_sector {
                            sequential
                        } else {
                            random
                        }) += 1;
                    }
                    *before = *access;
                }
                first => {
                    let disk =
                        streams.lock().expect("nothing here panics").1[access.stream as usize];
                    let observed = observed.entry(disk).or_insert_with(|| coverage.observed(disk));
                    *first = Some((observed.cursor(), *access));
                }
            }
        }
        Ok(())
    };
    let columns = all_keys.iter().map(|key| key.column).chain(["sector", "bytes"]);
    Ordered::new(std::slice::from_ref(scan), columns).visit(make, count)
}

impl View for Sizes<'_> {
    type Row = Row<Pattern>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        use Statistic::{Max, Mean, Min, P50, P99};
        const STATISTICS: &[Statistic] = &[Min, Mean, P50, P99, Max];
        let share = |Pattern { sequential, random, .. }: &Pattern| {
            units::ratio(*sequential, sequential + random)
        };
        self.grouping
            .columns::<Pattern>()
            .with("count", |row| row.distribution().count)
            .shown("count", Kind::Count)
            .statistics((STATISTICS, STATISTICS), SIZE.unit, Row::distribution)
            .with("sequential", |row| row.group.tally.sequential)
            .with("random", |row| row.group.tally.random)
            .with("sequential_share", move |row| share(&row.group.tally))
            .shown("sequential", Kind::Share)
            .histogram(SIZE.unit, Row::distribution)
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        self.grouping.facts(json!({}))
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let summary = || Section::titled("Request sizes").table(self.columns().table(&self.rows));
        (!self.rows.is_empty())
            .then(summary)
            .into_iter()
            .chain(self.grouping.histograms(&self.rows, SIZE.unit))
    }
}
