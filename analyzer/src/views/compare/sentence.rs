//! The gate's results in words: the sentence that opens them, and one for each regression.

use crate::gate::{COMMAND, Facet, JobKind, Judgement, Metric, Outcome, Row, Verdict, clearest};
use crate::output::or_absent;
use crate::tape::Name;
use crate::units::{self, counted};

/// A smaller rise in a job's time asleep is not worth a clause.
const NOTABLE_WAIT_NS: f64 = 10e6;
const PATHS: usize = 3;

/// What regressed, by how much, and where.
pub fn first(judgement: &Judgement) -> String {
    let Judgement { rows, reasons, verdict, .. } = judgement;
    match clearest(rows) {
        Some(row) if row.subject.table == COMMAND => of_command(row, rows),
        Some(row) => format!("{}.", figures(row)),
        None if *verdict == Verdict::Inconclusive => format!("Inconclusive: {}.", reasons[0]),
        None => {
            let judged = rows.iter().filter(|row| row.is_gated && row.verdict.is_judged());
            let kind = match judgement.job {
                Some(JobKind::FixedTime) => ", of a job that runs for a fixed time",
                _ => "",
            };
            let better = match judged.clone().filter(|row| row.verdict == Outcome::Better).count() {
                0 => String::new(),
                better => format!(", and {better} got better"),
            };
            format!(
                "Nothing regressed in {}{kind}{better}.",
                counted(judged.count() as u64, "figure")
            )
        }
    }
}

/// One regression, with all that decided it.
pub fn account(row: &Row) -> String {
    let mut words = figures(row);
    if let Some(threshold) = threshold(row) {
        let low = row.like_for_like.or(row.change).and_then(|change| change.change_low);
        let noise = low.map(|low| format!(", and noise leaves at least {}", percent(low)));
        words += &format!("; the threshold is {threshold}{}", noise.unwrap_or_default());
    }
    words.extend(row.cause.map(|cause| format!("; cause: {}", cause.as_str())));
    words + "."
}

/// Such as `10%`, or `10% and 1 MiB`.
pub fn threshold(row: &Row) -> Option<String> {
    let share = (row.threshold.filter(|_| row.is_gated)? * 1e4).round() / 100.0;
    let floor = row.floor.filter(|floor| *floor > 0.0).map(|it| format!(" and {}", row.shown(it)));
    Some(format!("{share}%{}", floor.unwrap_or_default()))
}

fn figures(row: &Row) -> String {
    let (subject, measure, new) = (&row.subject, row.measure(), value(row, row.new));
    let mut words = match row.base {
        Some(base) => format!("{subject}: {measure} went from {} to {new}", row.shown(base)),
        None => format!("{subject}: {measure} is {new}"),
    };
    words.extend(row.change.map(|it| format!(" ({})", percent(it.change))));
    words.extend(row.like_for_like.map(|it| format!(", {} like for like", percent(it.change))));
    words.extend(row.limit.map(|limit| format!(", over its budget of {}", row.shown(limit))));
    words
}

/// For example, `ledger flushes 4.0 times as often (64 to 256), in fdatasync on wal, and waits 600 ms longer.`
fn of_command(row: &Row, rows: &[Row]) -> String {
    let places = |facet| row.grew.iter().filter(move |it| it.key == facet).map(|it| it.value);
    let who = places(Facet::Comm).next().map_or("The command", Name::as_str);
    let op = row.subject.get("op").map(Name::as_str);
    let (verb, comparative, plain) = match (row.metric, op) {
        (Metric::Bytes, Some("read")) => ("reads", "as much", "more"),
        (Metric::Bytes, _) => ("writes", "as much", "more"),
        (Metric::Ios, _) => ("makes", "as many requests", "more requests"),
        (Metric::Flushes, _) => ("flushes the disk", "as often", "more often"),
        (Metric::CpuTime, _) => ("takes", "as much CPU time", "more CPU time"),
        (Metric::WaitTime, _) => ("waits for storage", "as long", "longer"),
        (Metric::TimePerMib, _) => ("does less in its time: a MiB takes", "as long", "longer"),
        _ => ("runs", "as long", "longer"),
    };
    let how_much = match row.change.map(|it| it.change) {
        Some(change @ 0.5..) => format!("{:.1} times {comparative}", change + 1.0),
        Some(change) => format!("{} {plain}", units::percent(change)),
        None => plain.into(),
    };
    let mut words =
        format!("{who} {verb} {how_much} ({} to {})", value(row, row.base), value(row, row.new));
    let call = places(Facet::Call).take(1).map(|call| format!(" in {call}"));
    let preposition = match op {
        Some("read") => "from",
        Some(_) => "to",
        None => "on",
    };
    let file = places(Facet::File).take(1).map(|file| format!(" {preposition} {file}"));
    let paths = Vec::from_iter(places(Facet::Path).take(PATHS).map(|path| format!("at {path}")));
    let paths = (!paths.is_empty()).then(|| format!(" {}", units::sentence_list(paths)));
    let place = String::from_iter(call.chain(file).chain(paths));
    words.extend((!place.is_empty()).then(|| format!(", mostly{place}")));

    let rise = |row: &Row| row.new.unwrap_or(0.0) - row.base.unwrap_or(0.0);
    let waits =
        rows.iter().filter(|it| it.subject.table == COMMAND && it.metric == Metric::WaitTime);
    let (whole, parts): (Vec<_>, Vec<_>) = waits.partition(|it| it.subject.keys.is_empty());
    if row.metric == Metric::WaitTime {
        let largest = parts.into_iter().max_by(|a, b| rise(a).total_cmp(&rise(b)));
        words.extend(
            largest
                .and_then(|it| it.subject.get("reason"))
                .map(|it| format!("; the main reason is {it}")),
        );
    } else if let Some(ns) = whole.first().map(|it| rise(it)).filter(|ns| *ns >= NOTABLE_WAIT_NS) {
        words += &format!(", and waits {} longer", units::duration(ns as u64));
    }
    words + "."
}

pub fn value(row: &Row, value: Option<f64>) -> String {
    or_absent(value.map(|value| row.shown(value)))
}

/// With its sign.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent.abs() < 0.05 => "0%".into(),
        percent if percent.abs() < 99.95 => format!("{percent:+.1}%"),
        percent if percent < 1e6 => format!("{percent:+.0}%"),
        _ => "over +999999%".into(),
    }
}
