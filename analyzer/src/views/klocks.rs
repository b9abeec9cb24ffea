//! `iotape klocks`: which of the kernel's locks threads waited for, and the finding about them.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::args::{self, Hist, Series, ViewArgs};
use super::grouped::{Grouping, Row};
use super::section::Source;
use crate::caveat::{Caveat, Caveats};
use crate::diagnosis::losses::{Losses, Timeline};
use crate::diagnosis::report::{self, Commands, Finding};
use crate::diagnosis::stalls::{Cause, Party};
use crate::frequencies::Frequencies;
use crate::merge::merge_fields;
use crate::output::{Columns, Kind, Section, View};
use crate::query::{Filters, Scan, Tally, Unit};
use crate::tables::klocks::LockWait;
use crate::tables::{KLOCKS, ThreadRow};
use crate::tape::{Answer, Fleet, Name, Tape};

pub static SOURCE: Source = Source {
    findings,
    track: Some("Threads waiting for kernel locks, on average"),
    lists_waiters: true,
    ..Source::new(KLOCKS.name, &[("klocks", "", "Which kernel locks threads waited for")])
};

const SHOWN: usize = 30;
/// Threads that lose less of their time than this to a lock are not held up by it.
const LEAST_SHARE: f64 = 0.1;
const MAX_FINDINGS: usize = 3;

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

#[derive(Args)]
#[group(skip)]
struct Options {
    /// What to group by [default: lock,file,kind,caller]
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = args::by([&KLOCKS]))]
    by: Vec<String>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
}

/// The waits that had not ended at the stop.
#[derive(Default)]
struct Unfinished {
    count: u64,
}
merge_fields!(Unfinished: count);

impl Tally for Unfinished {
    type Row = ThreadRow<LockWait>;

    fn add(&mut self, row: &Self::Row) {
        self.count += u64::from(row.state.is_unfinished());
    }
}

struct Klocks<'a> {
    grouping: Grouping<'a>,
    has_histograms: bool,
    rows: Vec<Row<Unfinished>>,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    view.together(filters, options.series.follow, |fleet, printer| {
        printer.draw(&analyse(fleet, filters, options)?)
    })
}

fn analyse<'a>(
    fleet: Fleet<'a>,
    filters: &Filters,
    options: &Options,
) -> Result<Answer<Klocks<'a>>> {
    let (keys, mut notes) = (KLOCKS.keys_named(&options.by)?, Caveats::default());
    let grouping = Grouping::new(&KLOCKS, fleet, filters, keys, &mut notes)?;
    let grouping = grouping.over_time(options.series.interval, false)?;
    let groups = grouping.group_by(KLOCKS.measures, &mut notes)?;
    let mut rows = grouping.rows::<Unfinished>(groups, &mut notes)?;
    rows.sort_by_key(|row| (row.interval.map(|it| it.number), Reverse(row.distribution().sum)));
    let (open, why) =
        (rows.iter().map(|it| it.group.tally.count).sum(), "that had not ended at the stop".into());
    notes.push_if(
        open > 0,
        Caveat::LeftOut { figures: "The figures", rows: open, noun: KLOCKS.noun, why },
    );
    let recording = grouping.completeness(&[])?;
    Ok(Answer {
        recording,
        view: Klocks { grouping, has_histograms: options.hist.hist, rows },
        notes,
    })
}

impl View for Klocks<'_> {
    type Row = Row<Unfinished>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        self.grouping
            .columns::<Unfinished>()
            .with("total_ns", |row| row.distribution().total())
            .shown("total", Kind::Duration)
            .distribution(Row::distribution)
            .with("unfinished", |row| row.group.tally.count)
            .shown("unfinished", Kind::RareCount)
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
        let title = "Waits for kernel locks".into();
        self.grouping.first_rows(title, self.columns(), &self.rows, SHOWN, unit)
    }
}

/// A lock's kind, name and file. One without a name goes by its caller.
type Lock = (Name, Option<Name>, Option<Name>, Option<Name>);

fn findings(tape: &Tape, filters: &Filters) -> Result<Vec<Finding>> {
    let waits = Scan::new(&KLOCKS, tape, filters)?;
    let timeline = Timeline::new(&waits);
    let add = |all: &mut FxHashMap<Lock, (Losses, Frequencies<_>)>, row: &ThreadRow<LockWait>| {
        let LockWait { lock, kind, file, caller } = row.detail;
        // A thread that ends lets go of the recorder's own perf events.
        if caller.is_some_and(|it| it.as_str().starts_with("perf_")) {
            return;
        }
        let (losses, callers) =
            all.entry((kind, lock, file, caller.filter(|_| lock.is_none()))).or_default();
        let who = (row.thread.tid, Party::new(Some(row.thread.comm), None));
        losses.add(&timeline, who, &(row.time_ns..row.end_ns()), 1);
        callers.add(caller, row.duration_ns.unwrap_or(0));
    };
    let finding = |((kind, lock, file, _), (losses, callers)): (Lock, (Losses, Frequencies<_>))| {
        let mut episode = losses.episode(&timeline, LEAST_SHARE)?;
        let caller: Option<Name> = callers.ranked().first()?.0;
        episode.victims.first_mut()?.function = caller;
        let (lock, advice) = match (lock, file) {
            (_, Some(file)) => (
                format!("the kernel's lock on {file}"),
                "Spread that work over several files or folders.",
            ),
            (Some(lock), _) if lock.as_str() == "mmap_lock" => (
                "the kernel's mmap_lock".into(),
                "Map and unmap memory less often, or use processes in place of threads.",
            ),
            _ => (
                lock.map_or(format!("a kernel {kind}"), |lock| format!("the kernel's {lock}")),
                "See which calls lead to it in `iotape flame --of klocks`.",
            ),
        };
        let place = caller.map(|caller| format!(" in {caller}")).unwrap_or_default();
        let clause = format!("{}{place}, waiting for {lock}", episode.who_lost());
        let command = Commands { tape }.during("klocks", &episode.span, "");
        let finding = episode.finding(report::Kind::KernelLock, Cause::Contention, clause, command);
        Some(Finding { advice: Some(advice.into()), files: file.into_iter().collect(), ..finding })
    };
    let mut findings =
        Vec::from_iter(waits.fold_rows(add).finish()?.into_iter().filter_map(finding));
    findings.sort_by_key(|it| (Reverse(it.lost_ns), it.text.clone()));
    findings.truncate(MAX_FINDINGS);
    Ok(findings)
}
