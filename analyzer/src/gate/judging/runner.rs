//! Tells the runner from the change.
//!
//! The wait for a CPU is the host's CPU pressure, as far as other processes used the CPUs, plus
//! steal time. Without pressure figures it is the run-queue delay in `waits`. Where that or the
//! neighbours' I/O differs between the sides, no time is judged. On a runner that was starved, a
//! time that got worse is inconclusive.

use crate::gate::model::{Metric, Outcome, Row, Run, Runner};
use crate::gate::statistics::{Sides, mean};
use crate::units::{percent, rate};

/// Runners differ if threads wait for a CPU this many times as much on one, unless that is under
/// this share of the time, or this long in all.
const CPU_WAIT_FACTOR: f64 = 4.0;
const BUSY: f64 = 0.06;
const BUSY_NS: f64 = 20e6;
/// On a runner where they wait for this share, identical runs differ several times over.
const STARVED: f64 = 0.45;
/// Neighbours differ if they did this many times the I/O on one side, and kept this many requests in flight.
const NEIGHBOURS_FACTOR: f64 = 1.5;
const NEIGHBOURS_DEPTH: f64 = 0.1;
/// A busy neighbour slows a running thread by less than this, through the caches and cores that they share.
const CPU_TIME_FACTOR: f64 = 2.0;

pub fn means(runs: &Sides<Vec<Run>>) -> Sides<Runner> {
    runs.map(|side| {
        let of = |figure: fn(&Runner) -> f64| {
            mean(&Vec::from_iter(side.iter().map(|run| figure(&run.runner))))
        };
        Runner {
            cpu_wait: of(|it| it.cpu_wait),
            length_ns: of(|it| it.length_ns),
            neighbours_iops: of(|it| it.neighbours_iops),
            neighbours_depth: of(|it| it.neighbours_depth),
        }
    })
}

/// Withdraws the verdicts on times that the runner may account for, and says why if there were any.
/// A command without I/O of its own is a client, whose server does less when its disk is slower.
pub fn withdraw_times(
    rows: &mut [Row],
    runners: Sides<Runner>,
    has_own_io: bool,
) -> Option<String> {
    let Sides { base, new } = runners;
    let waits_more = |one: Runner, other: Runner| {
        one.cpu_wait > BUSY.max(BUSY_NS / one.length_ns).max(CPU_WAIT_FACTOR * other.cpu_wait)
    };
    let has_more_io = |one: Runner, other: Runner| {
        one.neighbours_iops > NEIGHBOURS_FACTOR * other.neighbours_iops
            && one.neighbours_depth > NEIGHBOURS_DEPTH
    };
    let (shares, rates) =
        (runners.map(|it| percent(it.cpu_wait)), runners.map(|it| rate(it.neighbours_iops)));
    let of_cpus = format!(
        "threads waited for a CPU {} of the time in the base, and {} in the new",
        shares.base, shares.new
    );
    let of_disks = format!(
        "other processes did {} IOPS in the base, and {} in the new",
        rates.base, rates.new
    );
    let (differs, how) = if waits_more(new, base) || waits_more(base, new) {
        (true, of_cpus)
    } else if has_more_io(new, base) || (has_own_io && has_more_io(base, new)) {
        (true, of_disks)
    } else {
        (false, Some(of_cpus).filter(|_| base.cpu_wait.max(new.cpu_wait) > STARVED)?)
    };
    let is_unsure = |row: &&mut Row| match row.verdict {
        Outcome::Regression if row.metric == Metric::CpuTime => {
            row.new <= row.base.map(|ns| CPU_TIME_FACTOR * ns)
        }
        Outcome::Regression => true,
        verdict => differs && verdict.is_judged(),
    };
    let withdrawn = rows
        .iter_mut()
        .filter(|row| row.compares_times())
        .filter(is_unsure)
        .map(Row::invalidate)
        .count();
    let state = if differs { "differed" } else { "was starved" };
    (withdrawn > 0).then(|| format!("the runner {state}, so times are not judged: {how}"))
}
