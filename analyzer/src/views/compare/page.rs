//! Lays out the verdict of `iotape compare` and `iotape check` as a page.

use super::sentence::{account, first, percent, threshold, value};
use crate::gate::{COMMAND, Cause, Change, JobKind, Judgement, Outcome, Row, Verdict};
use crate::output::{Page, Section, TextTable, closing, or_absent};
use crate::tape::Answer;
use crate::units::{self, counted};

/// Beyond this many, regressions and reasons are only counted.
const TOLD: usize = 20;

pub fn opening(judgement: &Judgement) -> Page {
    vec![Section::default().line(first(judgement))]
}

/// The verdict, what led to it, and its caveats.
pub fn summary(answer: &Answer<Judgement>) -> Page {
    let judgement = &answer.view;
    let regressions = judgement.rows.iter().filter(|row| row.verdict == Outcome::Regression);
    let mut findings = Vec::from_iter(regressions.map(account));
    findings.extend(judgement.reasons.iter().map(|reason| format!("{reason}.")));
    let mut verdict = Section::titled(headline(judgement)).text(explanation(judgement));
    if !findings.is_empty() {
        verdict = verdict.list(findings.iter().take(TOLD)).remainder(&findings, TOLD);
    }

    [Some(verdict), mix(judgement), differences(judgement), Some(closing(answer))]
        .into_iter()
        .flatten()
        .collect()
}

/// A table for each series, and one for the budgets.
pub fn details(judgement: &Judgement) -> Page {
    tables(&judgement.rows)
}

/// Like [`details`], for output whose end may be cut off: budgets first, and then the series that
/// regressed.
pub fn details_worst_first(answer: &Answer<Judgement>) -> Page {
    let (budgets, compared): (Vec<_>, Vec<_>) =
        answer.view.rows.iter().partition(|row| row.is_budget);
    let mut subjects = Vec::from_iter(compared.chunk_by(|a, b| are_together(a, b)));
    subjects.sort_by_key(|rows| rows.iter().all(|row| row.verdict != Outcome::Regression));
    tables(budgets).into_iter().chain(tables(subjects.concat())).collect()
}

/// A command's rows make one table.
fn are_together(one: &Row, other: &Row) -> bool {
    one.subject == other.subject || [one, other].iter().all(|row| row.subject.table == COMMAND)
}

fn tables<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Page {
    let (budgets, mut compared): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.is_budget);
    compared.retain(|row| is_worth_showing(row));
    let mut page = Vec::from_iter(compared.chunk_by(|a, b| are_together(a, b)).map(subject));
    if !budgets.is_empty() {
        let table = TextTable::unbounded()
            .words("of", &budgets, |row| row.subject.to_string())
            .words("budget", &budgets, |row| row.measure())
            .numbers("base", &budgets, |row| {
                row.base.map(|base| row.shown(base)).unwrap_or_default()
            })
            .unless_blank()
            .numbers("value", &budgets, |row| value(row, row.new))
            .numbers("change", &budgets, |row| row.change.map(change).unwrap_or_default())
            .unless_blank()
            .numbers("limit", &budgets, |row| value(row, row.limit))
            .words("verdict", &budgets, |row| verdict(row));
        page.push(Section::titled("Budgets").table(table));
    }
    page
}

fn headline(judgement: &Judgement) -> String {
    let verdict = match judgement.verdict {
        Verdict::Pass => "pass",
        Verdict::Regression => "regression",
        Verdict::Inconclusive => "inconclusive",
    };
    let cause = judgement.cause.map(|cause| format!(", cause: {}", cause.as_str()));
    format!("I/O verdict: {verdict}{}", cause.unwrap_or_default())
}

fn explanation(judgement: &Judgement) -> String {
    let side = |runs: &[String]| match runs {
        [only] => only.clone(),
        _ => format!("{} ({})", counted(runs.len() as u64, "run"), units::list(runs, 2)),
    };
    let judged = match judgement.base.is_empty() {
        true => format!("Checked {} against its budgets.", side(&judgement.new)),
        false => {
            format!("Compared {} with the base, {}.", side(&judgement.new), side(&judgement.base))
        }
    };
    let callers_changed = (judgement.rows.iter())
        .any(|row| row.verdict == Outcome::Workload && row.subject.get("function").is_some());
    let meaning = match (judgement.verdict, judgement.cause) {
        (Verdict::Pass, Some(Cause::Workload)) if judgement.mix.is_empty() && callers_changed => {
            " Other threads made more of the calls, which alone fails nothing."
        }
        (Verdict::Pass, Some(Cause::Workload)) => {
            " The mix of I/O changed, which alone fails nothing."
        }
        (Verdict::Regression, Some(Cause::Queue | Cause::Device | Cause::Flush))
            if !judgement.mix.is_empty() =>
        {
            " The mix of I/O changed too, and a heavier mix can slow all that shares the disk."
        }
        _ => "",
    };
    let kind = match judgement.job {
        Some(JobKind::FixedWork) => " The job is judged as one of fixed work.",
        Some(JobKind::FixedTime) => " The job is judged as one of fixed time.",
        None => "",
    };
    judged + kind + meaning
}

/// Parts that never took any time or cannot be judged, and a command's waits that did not change, are
/// left to JSON.
fn is_worth_showing(row: &Row) -> bool {
    let is_nothing = [row.base, row.new].iter().all(|value| value.is_none_or(|value| value == 0.0));
    let explains = row.part.is_some_and(|part| part != "total") && !row.is_gated;
    let is_minor = row.subject.get("reason").is_some()
        && row.subject.table == COMMAND
        && row.verdict == Outcome::Pass;
    !is_minor && (!explains || (row.verdict.is_judged() && !is_nothing))
}

fn subject(rows: &[&Row]) -> Section {
    let last = rows[rows.len() - 1];
    let counts = last.base_count.zip(last.new_count).map(|(base, new)| {
        format!(": {} in the base, {} new", counted(base, last.subject.noun()), units::count(new))
    });
    let table = TextTable::unbounded()
        .words("", rows, |row| row.measure())
        .numbers("base", rows, |row| value(row, row.base))
        .numbers("new", rows, |row| value(row, row.new))
        .numbers("change", rows, |row| or_absent(row.change.map(change)))
        .numbers("interval", rows, |row| or_absent(row.change.and_then(interval)))
        .numbers("like for like", rows, |row| row.like_for_like.map(change).unwrap_or_default())
        .unless_blank()
        .numbers("threshold", rows, |row| threshold(row).unwrap_or_default())
        .unless_blank()
        .words("verdict", rows, |row| verdict(row));
    Section::titled(format!("{}{}", last.subject, counts.unwrap_or_default())).table(table)
}

fn mix(Judgement { mix, .. }: &Judgement) -> Option<Section> {
    let table = TextTable::default()
        .words("share of requests", mix, |shift| format!("{} {}", shift.key, shift.value))
        .numbers("base", mix, |shift| units::percent(shift.base_share))
        .numbers("new", mix, |shift| units::percent(shift.new_share));
    (!mix.is_empty()).then(|| Section::titled("The mix of I/O differs").table(table))
}

fn differences(Judgement { differences, .. }: &Judgement) -> Option<Section> {
    let table = TextTable::default()
        .words("setting", differences, |one| match one.disk {
            Some(disk) => format!("{disk} {}", one.setting),
            None => one.setting.clone(),
        })
        .words("base", differences, |one| or_absent(one.base.as_ref()))
        .words("new", differences, |one| or_absent(one.new.as_ref()));
    (!differences.is_empty()).then(|| Section::titled("The setup differs").table(table))
}

fn verdict(row: &Row) -> String {
    match row.verdict {
        Outcome::Regression => "REGRESSION".into(),
        Outcome::Pass if !row.is_gated => String::new(),
        other => other.as_str().replace('-', " "),
    }
}

fn change(change: Change) -> String {
    percent(change.change)
}

fn interval(change: Change) -> Option<String> {
    Some(format!("{} to {}", percent(change.change_low?), percent(change.change_high?)))
}
