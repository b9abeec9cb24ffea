//! `iotape funcs`: how long each function took, and what its slowest calls waited for.

mod endings;
mod slowest;
mod split;
mod waits;

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use iotape_format::tables::{BLOCK, FUNCS, FUTEX, OFFCPU, SCHED};
use serde::Serialize;

use super::group_stats::{self, GroupStats};
use super::intervals::{Interval, Intervals};
use super::latency::Bucket;
use super::{Answer, Distribution, Label};
use crate::load::calls::Call;
use crate::load::{Completeness, Coverage, Filters, Name, Tape, ThreadRow, ThreadScan};
use crate::parse;
use endings::Endings;
pub use slowest::SlowCall;

const SLOWEST: u16 = 10;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// Only the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    function: Vec<String>,
    /// Give the figures for each interval of this length, such as 1s
    #[arg(long, value_name = "DURATION", value_parser = parse::interval_ns)]
    pub interval: Option<u64>,
    /// Add histograms to a series or to CSV too
    #[arg(long)]
    pub hist: bool,
    /// How many of the slowest calls to list
    #[arg(long, value_name = "N", default_value_t = SLOWEST, value_parser = clap::value_parser!(u16).range(..=1000))]
    slowest: u16,
}

impl Options {
    pub fn summary() -> Self {
        Self { function: Vec::new(), interval: None, hist: false, slowest: SLOWEST }
    }
}

#[derive(Serialize)]
pub struct Functions {
    #[serde(rename = "interval_ns", skip_serializing_if = "Option::is_none")]
    pub intervals: Option<Intervals>,
    #[serde(skip)]
    pub has_histograms: bool,
    pub rows: Vec<Row>,
    pub slowest: Vec<SlowCall>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub interval: Option<Interval>,
    /// `None` in a row that only marks a gap.
    pub function: Option<Name>,
    pub binary: Option<Name>,
    #[serde(flatten)]
    pub distribution: Distribution,
    /// Calls that are not in the distribution, since their return or their start was not seen.
    pub unfinished: u64,
    pub partial: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Vec<Bucket>>,
}

/// An interval's number, a function and its binary.
type Group = (u64, Name, Name);

pub fn analyse(
    tape: &Tape,
    filters: &Filters,
    options: &Options,
    has_histograms: bool,
) -> Result<Answer<Functions>> {
    let calls = ThreadScan::<Call>::new(tape, filters)?;
    let coverage = Coverage::of_table(tape, FUNCS.name, &calls.filter.window)?;
    let window = coverage.window.clone();
    let intervals = options
        .interval
        .map(|ns| Intervals::new(vec![(tape.host(), coverage)], Some(ns)))
        .transpose()?;
    let interval_of = |time_ns: i64| {
        let last_ns = window.end.saturating_sub(1).max(window.start);
        let offset_ns = time_ns.clamp(window.start, last_ns).abs_diff(window.start);
        options.interval.map_or(0, |width_ns| offset_ns / width_ns)
    };
    let is_chosen = |call: &ThreadRow<Call>| {
        let name = call.detail.function.as_str();
        options.function.is_empty() || options.function.iter().any(|text| name.contains(text))
    };
    let all_stats: Vec<GroupStats<Group, Endings>> = group_stats::by(&calls, |call| {
        is_chosen(call)
            .then(|| (interval_of(call.time_ns), call.detail.function, call.detail.binary))
    })?;

    let mut notes = calls.notes.clone();
    if all_stats.is_empty() {
        notes.push(explain_emptiness(tape));
    }
    notes.extend(Endings::notes(all_stats.iter().map(|stats| &stats.counter)));
    let slowest = slowest::find(&calls, is_chosen, options.slowest.into(), &mut notes)?;
    let mut view = Functions { intervals, has_histograms, rows: Vec::new(), slowest };
    view.rows = all_stats.iter().map(|stats| view.row(stats)).collect();
    view.rows.extend(view.rows_for_gaps());
    view.rows.sort_by_key(|row| row.interval.as_ref().map(|interval| interval.number));
    if view.rows.iter().flat_map(|row| &row.interval).any(|interval| interval.gap) {
        notes.push("Intervals marked as gaps lack rows, so they hold more than is shown.".into());
    }
    let splitting = [OFFCPU.name, SCHED.name, FUTEX.name, BLOCK.name];
    let recording = Completeness::from_tape(tape, |source| {
        source == FUNCS.name || (!view.slowest.is_empty() && splitting.contains(&source))
    })?;
    Ok(Answer { recording, view, notes })
}

fn explain_emptiness(tape: &Tape) -> String {
    let mut groups = tape.segments(FUNCS.name).iter().flat_map(|segment| segment.row_groups());
    let probed = tape.setting(FUNCS.name, "functions").unwrap_or("the probed functions");
    match groups.any(|group| group.rows() > 0) {
        true => format!("No call passes these filters. The recording is of {probed}."),
        false => format!(
            "No call of {probed} was recorded. A call that was inlined reaches no probe, and nor \
             does one in another copy of the binary."
        ),
    }
}

impl Functions {
    fn row(&self, stats: &GroupStats<Group, Endings>) -> Row {
        let (number, function, binary) = stats.key;
        Row {
            interval: self.intervals.as_ref().map(|all| all.nth(number, &Label::default())),
            function: Some(function),
            binary: Some(binary),
            distribution: stats.distribution,
            unfinished: stats.unfinished,
            partial: stats.counter.partial(),
            histogram: self.has_histograms.then(|| Bucket::all_of(&stats.histogram)),
        }
    }

    /// An interval with no row reads as idle, so an interval in a gap gets an empty row.
    fn rows_for_gaps(&self) -> Vec<Row> {
        let shown = self.rows.iter().flat_map(|row| &row.interval);
        let shown = BTreeSet::from_iter(shown.map(|interval| interval.number));
        let whole = Label::default();
        let all = self.intervals.iter().flat_map(|intervals| intervals.all(&whole));
        Vec::from_iter(all.filter(|at| at.gap && !shown.contains(&at.number)).map(|interval| Row {
            interval: Some(interval),
            histogram: self.has_histograms.then(Vec::new),
            ..Row::default()
        }))
    }
}
