//! `iotape compare` and `iotape check`. docs/ci.md has the rules.
//!
//! Each layer uses only those before it: `statistics`, `model`, `policy`, `reading`, `judging`.

mod judging;
mod model;
mod policy;
mod reading;
mod statistics;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
pub use judging::cause::clearest;
pub use judging::differences::Difference;
pub use judging::mix::Shift;
use judging::{
    budgets, cause, common, coverage, differences, disks, inconclusive, job, job_kind, judge_pairs,
    mix, pairs, runner, untimed,
};
pub use model::{COMMAND, Cause, Facet, JobKind, Match, Metric, Outcome, Row, renamed};
use model::{Run, merged_notes};
pub use policy::{Policy, Threshold};
pub use reading::By;
use reading::read_run;
use serde::Serialize;
pub use statistics::Change;
use statistics::Sides;

use crate::caveat::Caveats;
use crate::query::Filters;
use crate::tables::block::Part;
use crate::tape::{Answer, Completeness};

const BY_DEVICE_TIME: &str = "The runs have no total time in common, so device time is gated in \
                              its place. More queue or flush time would go unnoticed.";

const JOB_NEEDS: &str = "runs that were all recorded with `-- COMMAND`, and no --from or --to";

pub struct Question<'a> {
    pub policy: &'a Policy,
    pub filters: &'a Filters,
    pub by: By,
    pub matches: &'a [Match],
    /// `None` leaves it to the runs to show.
    pub job: Option<JobKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Regression,
    Inconclusive,
}

pub struct Judgement {
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    /// Why the gate cannot pass, besides the rows that regressed.
    pub reasons: Vec<String>,
    /// The recordings. `check` has no base.
    pub base: Vec<String>,
    pub new: Vec<String>,
    /// `None` without a COMMAND, or if its kind is not known.
    pub job: Option<JobKind>,
    pub rows: Vec<Row>,
    pub mix: Vec<Shift>,
    pub differences: Vec<Difference>,
    /// The part that stood for the whole latency.
    pub whole: Part,
}

pub fn compare(
    base: &[PathBuf],
    new: &[PathBuf],
    question: &Question,
) -> Result<Answer<Judgement>> {
    let Question { policy, filters, by, matches, job } = *question;

    let read = |paths: &[PathBuf], matches: &[Match]| {
        let read = |path: &PathBuf| read_run(path, policy, filters, matches, Some(by));
        paths.iter().map(read).collect::<Result<Vec<_>>>()
    };
    let reversed = Vec::from_iter(matches.iter().map(Match::reversed));
    let mut runs = Sides { base: read(base, &reversed)?, new: read(new, matches)? };
    let (mut gaps, mut notes) = (Vec::new(), Caveats::default());
    let sources = common::restrict_to_common_sources(&mut runs, &mut gaps, &mut notes);
    disks::unify(&mut runs, matches)?;
    let whole = common::restrict_to_common_fields(&mut runs);
    let policy = &policy.clone().gating(whole).naming_disks(|disk| disks::row_name(&runs, disk));

    job::prepare(runs.iter_mut().filter_map(|run| run.job.as_mut()).collect());

    let (pairs, runners) = (pairs::pair_up(&runs), runner::means(&runs));
    ensure!(job.is_none() || pairs.jobs.is_some(), "--job needs {JOB_NEEDS}");
    let job = job.or_else(|| job_kind::infer(pairs.jobs.as_ref()?, runners));
    let mut rows = judge_pairs(&pairs, job, policy);
    let lacks_job =
        pairs.jobs.is_none() && runs.iter().any(|it| !it.manifest.options.command.is_empty());
    notes.push_if(lacks_job, format!("Only times are judged. To judge work needs {JOB_NEEDS}."));
    notes.extend(pairs.jobs.as_ref().and_then(job::unjudged));
    notes.extend(noise_note(&runs));
    notes.extend((whole == Part::Device).then_some(BY_DEVICE_TIME));
    inconclusive::of_doubling(&mut rows);
    gaps.extend(coverage::gaps(&pairs, &rows, &sources, policy, &mut notes));
    gaps.extend(untimed::reasons(&pairs, policy));
    gaps.extend(inconclusive::of_rules(&mut rows, policy, by, &mut notes));

    gaps.extend(runner::withdraw_times(&mut rows, runners, job::has_own_io(&pairs)));
    rows.extend(budgets::judge(&runs, policy));
    let findings = Findings { sources, rows, job, mix: mix::shifts(&pairs), gaps, notes, whole };
    Ok(findings.conclude(&runs))
}

pub fn check(path: &Path, policy: &Policy, filters: &Filters) -> Result<Answer<Judgement>> {
    let runs = Sides { base: Vec::new(), new: vec![read_run(path, policy, filters, &[], None)?] };
    Ok(Findings { rows: budgets::judge(&runs, policy), ..Findings::default() }.conclude(&runs))
}

fn noise_note(runs: &Sides<Vec<Run>>) -> Option<String> {
    let note = match (runs.base.len(), runs.new.len()) {
        (1, 1) => {
            "With one run a side, run-to-run noise is unknown: intervals cover the noise within each run, \
             and allow a factor of 1.5 for tails and a command's times, unless a policy names them. \
             Give several runs with --base and --new."
        }
        (1, _) | (_, 1) => {
            "One side has a single run, which is taken to vary as the other side does."
        }
        _ => return None,
    };
    Some(note.into())
}

#[derive(Default)]
struct Findings {
    /// The sources that were compared.
    sources: Vec<&'static str>,
    rows: Vec<Row>,
    job: Option<JobKind>,
    mix: Vec<Shift>,
    /// What could not be judged. Unlike a problem with a recording, a gap leaves the other rows'
    /// verdicts valid.
    gaps: Vec<String>,
    notes: Caveats,
    whole: Part,
}

impl Findings {
    fn conclude(self, runs: &Sides<Vec<Run>>) -> Answer<Judgement> {
        let Self { mut sources, mut rows, job, mix, gaps, mut notes, whole } = self;
        sources.extend(rows.iter().filter(|row| row.is_budget).map(|row| row.subject.table));
        let flaws = inconclusive::of_recordings(runs, &sources);
        for row in &mut rows {
            if flaws.iter().any(|flaw| flaw.source.is_none_or(|it| it == row.subject.source())) {
                row.invalidate();
            }
        }
        let mut reasons = Vec::from_iter(flaws.into_iter().map(|flaw| flaw.words));
        reasons.extend(inconclusive::unknown_names(runs.iter()));
        reasons.extend(gaps);
        reasons.extend(rows.iter().filter_map(Row::inconclusive_reason));
        let verdict = if rows.iter().any(|row| row.verdict == Outcome::Regression) {
            Verdict::Regression
        } else if reasons.is_empty() {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
        let cause = cause::overall(&rows, !mix.is_empty());

        notes.extend(merged_notes(runs.iter()));
        let mut recording = Completeness::of_nothing();
        for run in runs.iter() {
            recording.add_as(&run.completeness, run.attributed(&run.completeness.reasons));
        }
        let Sides { base, new } =
            runs.map(|side| side.iter().map(|run| run.name.clone()).collect());
        let differences = differences::find(runs);
        let view =
            Judgement { verdict, cause, reasons, base, new, job, rows, mix, differences, whole };
        Answer { recording, view, notes }
    }
}
