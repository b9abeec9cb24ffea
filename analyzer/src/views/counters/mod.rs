//! `iotape counters`: totals of the counters, and the ratios between them.

mod totals;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use totals::{Interval, Row};

use crate::output::{Columns, Section, TextTable, View};
use crate::query::{Filters, Moment, Scan};
use crate::tables::COUNTERS;
use crate::tables::counters::Count;
use crate::tape::{Answer, Name, Tape};
use crate::views::args::{Follow, ViewArgs};
use crate::views::section::Source;
use crate::{parse, units};

pub static SOURCE: Source =
    Source::new(COUNTERS.name, &[("counters", "", "Cycles, instructions and faults")]);

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// Give the figures for each interval of this length, such as 10s
    #[arg(long, value_name = "DURATION", value_parser = parse::interval_ns)]
    interval: Option<u64>,
    /// Readings that ended after this offset (12.5s) or clock time (14:03:07, in the zone of --tz)
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// Readings that began before this offset or clock time
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
}

struct Counters {
    interval_ns: Option<u64>,
    rows: Vec<Row>,
}

pub fn run(Arguments { view, interval, from, to }: &Arguments) -> Result<ExitCode> {
    let filters = Filters { from: *from, to: *to, ..Filters::default() };
    view.each(&filters, Follow::default(), |tape, printer| {
        printer.draw(&analyse(tape, &filters, *interval)?)
    })
}

fn analyse(tape: &Tape, filters: &Filters, interval_ns: Option<u64>) -> Result<Answer<Counters>> {
    let (scan, start_ns) = (Scan::new(&COUNTERS, tape, filters)?, tape.extent().start);
    let add = |intervals: &mut BTreeMap<u64, Interval>, count: &Count| {
        // A reading is never split: it goes to the interval that holds its middle.
        let offset_ns = count.time_ns.midpoint(count.end_ns).abs_diff(start_ns);
        intervals.entry(interval_ns.map_or(0, |ns| offset_ns / ns)).or_default().add(count);
    };
    let listed = |name| tape.setting(COUNTERS.name, name).unwrap_or_default().split_terminator(',');
    let mut rows = Vec::new();
    for interval in scan.fold_rows(add).finish()?.values() {
        let mut events =
            Vec::from_iter(interval.events().chain(listed("unavailable").map(Name::new)));
        events.sort_by_key(|event| listed("events").position(|listed| listed == event.as_str()));
        rows.extend(events.into_iter().map(|event| interval.row(event)));
    }
    let mut notes = scan.notes.clone();
    notes.extend(rows.is_empty().then(|| scan.explain_emptiness()).transpose()?);
    notes.push_if(
        rows.iter().any(|row| row.state == "scaled"),
        "Some counters shared the hardware, so their values are estimates, scaled up from the time \
         in which they ran. Record fewer with --counters.",
    );
    Ok(Answer { recording: scan.completeness(&[])?, view: Counters { interval_ns, rows }, notes })
}

impl View for Counters {
    type Row = Row;

    fn columns(&self) -> Columns<'_, Row> {
        Columns::<Row>::new()
            .time("start", |row| row.start_ns)
            .time("end", |row| row.end_ns)
            .with("event", |row| row.event)
            .with("state", |row| row.state)
            .with("value", |row| row.value)
            .with("per_s", |row| row.per_s)
            .with("running", |row| row.running)
            .with("ratio", |row| row.ratio)
            .with("ratio_name", |row| row.ratio_name)
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        json!({ "interval_ns": self.interval_ns })
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        self.rows.chunk_by(|a, b| a.start_ns == b.start_ns).map(section)
    }
}

fn section(rows: &[Row]) -> Section {
    let is_clock = |row: &Row| row.event.as_str().ends_with("-clock");
    let table = TextTable::unbounded()
        .words("counter", rows, |row| row.event.to_string())
        .numbers("value", rows, |row| match row.value {
            Some(ns) if is_clock(row) => units::duration(ns),
            Some(count) => units::count(count),
            None => row.state.replace('-', " "),
        })
        .numbers("a second", rows, |row| {
            row.per_s.filter(|_| !is_clock(row)).map(units::rate).unwrap_or_default()
        })
        .numbers("ran for", rows, |row| {
            row.running.filter(|_| row.state == "scaled").map(units::percent).unwrap_or_default()
        })
        .unless_blank()
        .words("", rows, |row| match row.ratio.zip(row.ratio_name) {
            Some((share, name)) if name.starts_with("of ") => {
                format!("{:.2}% {name}", share * 100.0)
            }
            Some((ratio, name)) => format!("{ratio:.2} {name}"),
            None => String::new(),
        })
        .unless_blank();
    let (from, length) = (rows[0].start_ns, rows[0].end_ns.abs_diff(rows[0].start_ns));
    let (length, time, zone) =
        (units::duration(length), units::time_of_day(from), units::zone(from));
    Section::titled(format!("Counters over {length} from {time} {zone}")).table(table)
}
