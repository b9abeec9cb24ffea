//! The gate's judging layer: turns both sides' runs and a policy into the rows of a verdict.

pub mod budgets;
pub mod cause;
pub mod common;
mod comparison;
mod contention;
pub mod coverage;
pub mod differences;
pub mod disks;
mod incidents;
pub mod inconclusive;
pub mod job;
pub mod job_kind;
pub mod mix;
pub mod pairs;
pub mod runner;
mod times;
pub mod untimed;

use pairs::Pairs;

use crate::gate::model::{BLOCK, FUTEX, JobKind, Row};
use crate::gate::policy::Policy;
use crate::gate::statistics::Confidence;

/// `kind` is that of the job, if there is one and its kind is known.
pub fn judge_pairs(pairs: &Pairs, kind: Option<JobKind>, policy: &Policy) -> Vec<Row> {
    let tests = pairs.series.iter().map(|pair| times::tests(pair, policy)).sum::<usize>();
    let confidence = Confidence {
        tests: tests + incidents::tests(pairs) + contention::tests(pairs) + job::tests(pairs),
    };
    let mut rows =
        Vec::from_iter(pairs.jobs.iter().flat_map(|it| job::judge(it, kind, policy, confidence)));
    for pair in pairs.in_table(BLOCK) {
        let floor_ns = pairs.jobs.as_ref().map(|it| job::latency_floor(&it.new, pair.events().new));
        rows.extend(times::judge(pair, policy, floor_ns, confidence));
        rows.push(incidents::errors(pair, policy, confidence));
    }
    rows.extend(pairs.stalls.iter().map(|pair| incidents::stall_time(pair, policy, confidence)));
    if let Some(jobs) = &pairs.jobs {
        job::excuse_latency(&mut rows, jobs, policy);
    }
    let others = pairs.series.iter().filter(|pair| ![BLOCK, FUTEX].contains(&pair.subject.table));
    rows.extend(others.flat_map(|pair| times::judge(pair, policy, None, confidence)));
    rows.extend(contention::judge(pairs, policy, confidence));
    rows
}
