//! `iotape waits`: which calls blocked on storage, for how long, and why.

mod slowest;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use slowest::SlowCall;

use super::args::{self, Hist, Series, ViewArgs};
use super::grouped::{Grouping, Row};
use super::section::Source;
use crate::caveat::{Caveat, Caveats};
use crate::merge::{Max, Merge, merge_fields, merged};
use crate::output::{Columns, Kind, Section, View, duration};
use crate::query::{Filters, Key, Quantiles, Statistic, Tally, Unit};
use crate::tables::waits::{CALL, REASON, Reasons, Sleep, TITLE, each_call};
use crate::tables::{WAITS, short_sleeps};
use crate::tape::{Answer, Fleet, Name, RowState};
use crate::units;

pub static SOURCE: Source = Source {
    track: Some("Time lost: threads blocked on storage, by reason"),
    lists_waiters: true,
    ..Source::new(WAITS.name, &[("waits", "", "Which calls blocked on storage, and why")])
};

const SHOWN: usize = 20;
const CALLERS_SHOWN: usize = 5;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// What to group by. With `reason`, the figures are of sleeps rather than of calls
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "comm,call,file")]
    #[arg(value_parser = args::by([&WAITS]))]
    by: Vec<String>,
    /// Also tell what each of the N slowest calls slept on, who woke it, and for which request
    ///
    /// `after` is the time since the call first slept, and `run queue` the part of a sleep after
    /// its wake-up. The waker is `-` for an interrupt, and for file-lock is usually the lock's last
    /// holder. Of a call with more than ten sleeps, the ten longest are shown.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    slowest: Option<u16>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Default)]
struct Blocked {
    reasons: Reasons,
    sleeps: u64,
    /// The sleeps that began before the recording, and those that had not ended when it did.
    partial: u64,
    unfinished: u64,
    longest_unfinished_ns: Max<u64>,
    title_ns: BTreeMap<Name, u64>,
}
merge_fields!(Blocked: reasons, sleeps, partial, unfinished, longest_unfinished_ns, title_ns);

impl Tally for Blocked {
    type Row = Sleep;

    fn columns() -> Vec<&'static str> {
        [&Reasons::COLUMNS[..], &["state", "title"]].concat()
    }

    fn add(&mut self, sleep: &Sleep) {
        self.reasons.add(sleep);
        self.sleeps += 1;
        self.partial += u64::from(sleep.state == RowState::Partial);
        if sleep.state.is_unfinished() {
            self.unfinished += 1;
            self.longest_unfinished_ns.add(sleep.duration_ns);
        }
        if let Some(title) = sleep.detail.title {
            self.title_ns.entry(title).or_default().merge(sleep.duration_ns.unwrap_or(0));
        }
    }
}

impl Blocked {
    /// The title that has nine tenths of the time, if one does.
    fn title(&self) -> Option<Name> {
        let least_ns = self.reasons.total_ns() / 10 * 9;
        self.title_ns.iter().find(|(_, ns)| **ns > least_ns).map(|(title, _)| *title)
    }
}

struct Waits<'a> {
    grouping: Grouping<'a>,
    has_histograms: bool,
    rows: Vec<Row<Blocked>>,
    slowest: Option<Vec<SlowCall>>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.view.together(&arguments.filters, arguments.series.follow, |fleet, printer| {
        printer.draw(&analyse(fleet, arguments)?)
    })
}

fn analyse<'a>(fleet: Fleet<'a>, arguments: &Arguments) -> Result<Answer<Waits<'a>>> {
    let Arguments { by, hist, series, filters, .. } = arguments;
    let mut notes = Caveats::default();
    let grouping = Grouping::new(&WAITS, fleet, filters, WAITS.keys_named(by)?, &mut notes)?;
    let grouping = grouping.over_time(series.interval, false)?;
    let is_of_sleeps = grouping.keys.contains(&REASON);
    let measures = if is_of_sleeps { WAITS.measures } else { &[] };
    let mut rows =
        grouping.rows::<Blocked>(grouping.group_by(measures, &mut notes)?, &mut notes)?;
    if !is_of_sleeps {
        add_calls(&grouping, &mut rows)?;
    }
    rows.sort_by_key(|row| {
        (row.interval.map(|it| it.number), Reverse(row.group.tally.reasons.total_ns()))
    });
    let slowest = arguments.slowest.map(|most| slowest::find(&grouping.scans, most.into()));
    notes.extend(left_out(&merged(rows.iter().map(|row| row.group.tally.clone()))));
    for tape in fleet.tapes {
        notes.extend(fleet.about(tape, short_sleeps(tape, WAITS.name, "--min-wait")));
    }
    let (recording, slowest) = (grouping.completeness(&[])?, slowest.transpose()?);
    Ok(Answer {
        recording,
        view: Waits { grouping, has_histograms: hist.hist, rows, slowest },
        notes,
    })
}

/// Gives each row the distribution of its calls' blocked time.
fn add_calls(grouping: &Grouping, rows: &mut [Row<Blocked>]) -> Result<()> {
    let numbers = FxHashMap::from_iter(rows.iter().map(|row| row.group.values.clone()).zip(0..));
    let (keys, mut quantiles) = (grouping.all_keys(), Quantiles::default());
    loop {
        each_call(
            &grouping.scans,
            &keys,
            |values| numbers.get(values).copied(),
            |call| {
                if call.is_whole {
                    quantiles.add(call.group, &[call.blocked_ns]);
                }
            },
        )?;
        if quantiles.end_round()? {
            break;
        }
    }
    for (row, distribution) in rows.iter_mut().zip(quantiles.into_distributions()) {
        row.group.distributions = [distribution].into();
    }
    Ok(())
}

fn left_out(all: &Blocked) -> impl Iterator<Item = Caveat> {
    let longest = duration(all.longest_unfinished_ns.0);
    let caveats = [
        (all.partial, "that began before the recording".into()),
        (all.unfinished, format!("that had not ended at the stop, the longest after {longest}")),
    ];
    caveats.into_iter().filter(|(rows, _)| *rows > 0).map(|(rows, why)| Caveat::LeftOut {
        figures: "Counts and percentiles, but not totals,",
        rows,
        noun: WAITS.noun,
        why,
    })
}

impl Waits<'_> {
    /// A database spreads one kind of call over many files, so this sums the rows by caller and call.
    fn callers(&self) -> Option<Section> {
        let Grouping { keys, intervals, .. } = &self.grouping;
        let is_by_default = keys == WAITS.default_keys && intervals.is_none();
        let mut sums = BTreeMap::<_, Reasons>::new();
        for Row { group, .. } in self.rows.iter().filter(|_| is_by_default) {
            let [comm, call] = [Key::COMM, CALL].map(|key| self.grouping.name(group, key));
            sums.entry((comm?, call)).or_default().merge(group.tally.reasons.clone());
        }
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|(_, reasons)| Reverse(reasons.total_ns()));
        let tell = |((comm, call), reasons): &((Name, Option<Name>), Reasons)| {
            let within = call.map(|call| format!(" in {call}")).unwrap_or_default();
            let total = units::duration(reasons.total_ns());
            format!("{comm} was blocked for {total}{within}: {}.", reasons.words())
        };
        let lines = sums.iter().take(CALLERS_SHOWN).map(tell);
        (!sums.is_empty()).then(|| Section::titled("Most time lost").list(lines))
    }
}

impl View for Waits<'_> {
    type Row = Row<Blocked>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        use Statistic::{Max, Mean, P50, P99};
        let keys = &self.grouping.keys;
        let title = |row: &Self::Row| row.group.tally.title();
        (self.grouping.columns::<Blocked>())
            .when(keys.contains(&Key::COMM) && !keys.contains(&TITLE), |it| {
                it.with("title", title).words("title", Kind::Text, move |row| {
                    title(row).map(|title| title.to_string()).unwrap_or_default()
                })
            })
            .with("total_ns", |row| row.group.tally.reasons.total_ns())
            .shown("total", Kind::Duration)
            .with("count", |row| row.distribution().count)
            .shown(if keys.contains(&REASON) { "sleeps" } else { "calls" }, Kind::Count)
            .statistics(
                (&Statistic::ALL, &[Mean, P50, P99, Max]),
                Unit::Nanoseconds,
                Row::distribution,
            )
            .with("sleeps", |row| row.group.tally.sleeps)
            .with("reasons", |row| row.group.tally.reasons.clone())
            .words("waiting for", Kind::Text, |row| row.group.tally.reasons.words())
            .with("partial", |row| row.group.tally.partial)
            .with("unfinished", |row| row.group.tally.unfinished)
            .shown("unfinished", Kind::RareCount)
            .with("oldest_unfinished_ns", |row| row.group.tally.longest_unfinished_ns.0)
            .when(self.has_histograms, |it| it.histogram(Unit::Nanoseconds, Row::distribution))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let slowest = self.slowest.as_ref().map(|calls| json!({ "slowest": slowest::json(calls) }));
        self.grouping.facts(slowest.unwrap_or(json!({})))
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let most = if self.grouping.intervals.is_some() { usize::MAX } else { SHOWN };
        let rows = &self.rows[..self.rows.len().min(most)];
        let table = || {
            let section = Section::titled("Time blocked on storage");
            section.table(self.columns().table(rows)).remainder(&self.rows, rows.len())
        };
        let with_histograms = if self.has_histograms { rows } else { &[] };
        (self.callers().into_iter())
            .chain((!rows.is_empty()).then(table))
            .chain(self.grouping.histograms(with_histograms, Unit::Nanoseconds))
            .chain(self.slowest.iter().flatten().map(slowest::story))
    }
}
