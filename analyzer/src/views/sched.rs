//! `iotape sched`: how long threads waited for a CPU.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::args;
use super::args::{Hist, Series, ViewArgs};
use super::grouped::{Grouping, Row};
use super::section::Source;
use crate::caveat::{Caveat, Caveats};
use crate::diagnosis::threads::cpu;
use crate::merge::{Max, Merge, merge_fields, merged};
use crate::output::{Columns, Kind, Section, View, duration};
use crate::query::{Filters, Key, Tally, Unit};
use crate::tables::sched::Delay;
use crate::tables::{SCHED, ThreadRow};
use crate::tape::{Answer, Name, Tape};
use crate::units;

pub static SOURCE: Source = Source {
    findings: cpu::findings,
    track: Some("Run-queue delay: threads waiting for a CPU, on average"),
    lists_waiters: true,
    ..Source::new(SCHED.name, &[("sched", "", "How long threads waited for a CPU")])
};

const SHOWN: usize = 30;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "thread")]
    #[arg(value_parser = args::by([&SCHED]))]
    by: Vec<String>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Default)]
struct Delays {
    /// The delays that began with losing the CPU, rather than with a wake-up.
    preempted: u64,
    unfinished: u64,
    longest_unfinished_ns: Max<u64>,
    /// By the comm that had the CPU at a delay's end, which is `None` for an idle CPU.
    behind_ns: FxHashMap<Option<Name>, u64>,
}
merge_fields!(Delays: preempted, unfinished, longest_unfinished_ns, behind_ns);

impl Tally for Delays {
    type Row = ThreadRow<Delay>;

    fn add(&mut self, row: &Self::Row) {
        if let Some(ns) = row.measured_ns() {
            self.preempted += u64::from(row.detail.preempted);
            self.behind_ns.entry(row.detail.ahead_comm).or_default().merge(ns);
        } else if row.state.is_unfinished() {
            self.unfinished += 1;
            self.longest_unfinished_ns.add(row.duration_ns);
        }
    }
}

struct Sched<'a> {
    grouping: Grouping<'a>,
    has_histograms: bool,
    rows: Vec<Row<Delays>>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.view.each(&arguments.filters, arguments.series.follow, |tape, printer| {
        printer.draw(&analyse(tape, arguments)?)
    })
}

fn analyse<'a>(
    tape: &'a Tape,
    Arguments { by, hist, series, filters, .. }: &Arguments,
) -> Result<Answer<Sched<'a>>> {
    let mut notes = Caveats::default();
    let grouping = Grouping::new(&SCHED, tape.into(), filters, SCHED.keys_named(by)?, &mut notes)?;
    let grouping = grouping.over_time(series.interval, false)?;
    let mut rows =
        grouping.rows::<Delays>(grouping.group_by(SCHED.measures, &mut notes)?, &mut notes)?;
    rows.sort_by_key(|row| (row.interval.map(|it| it.number), Reverse(row.distribution().sum)));
    let tallies = rows.iter().map(|row| &row.group.tally);
    let (unfinished, Max(longest_ns)) =
        merged(tallies.map(|it| (it.unfinished, it.longest_unfinished_ns)));
    let why = format!("that had not ended at the stop, the longest after {}", duration(longest_ns));
    notes.push_if(
        unfinished > 0,
        Caveat::LeftOut { figures: "The figures", rows: unfinished, noun: SCHED.noun, why },
    );
    let recording = grouping.completeness(&[])?;
    Ok(Answer { recording, view: Sched { grouping, has_histograms: hist.hist, rows }, notes })
}

impl View for Sched<'_> {
    type Row = Row<Delays>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        let grouping = &self.grouping;
        // Every key but the host has a column, which is null unless it is grouped by.
        let keys = SCHED
            .keys
            .iter()
            .copied()
            .filter(|key| *key != Key::HOST || grouping.keys.contains(key));
        let behind =
            |it: &Delays| *it.behind_ns.iter().max_by_key(|(comm, ns)| (**ns, Reverse(**comm)))?.0;
        grouping
            .key_columns(grouping.interval_columns::<Delays>(), &Vec::from_iter(keys), |row| {
                &row.group
            })
            .words("total", Kind::Duration, |row| units::duration(row.distribution().total()))
            .distribution(Row::distribution)
            .with("total_ns", |row| row.distribution().total())
            .with("preempted", |row| row.group.tally.preempted)
            .shown("preempted", Kind::Count)
            .with("unfinished", |row| row.group.tally.unfinished)
            .shown("unfinished", Kind::RareCount)
            .with("behind", move |row| behind(&row.group.tally))
            .shown("mostly behind", Kind::Text)
            .when(self.has_histograms, |it| it.histogram(Unit::Nanoseconds, Row::distribution))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        self.grouping.facts(json!({}))
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let unit = self.has_histograms.then_some(Unit::Nanoseconds);
        self.grouping.first_rows("Run-queue delay".into(), self.columns(), &self.rows, SHOWN, unit)
    }
}
