//! Tells a job of fixed work from one of fixed time.

use super::job::floor;
use crate::gate::model::{Job, JobKind, Metric, Runner};
use crate::gate::statistics::{Sides, mean};

/// Amounts that differ by less than this share are the same.
const SAME: f64 = 0.02;
/// Nobody times a benchmark to less than the first, and few to less than the second.
const SHORTEST_NS: [f64; 2] = [0.4e9, 0.9e9];
/// A timed job's run time varies by less than the first share, and on a busy runner by less than the second.
const JITTER: [f64; 2] = [0.1, 0.3];
/// Run times are equal by design if they differ by less than one part in this many of what the extra
/// work would have taken.
const TOO_CLOSE: f64 = 8.0;
/// A job that idles for more of its time than this could have fitted in more work.
const MAX_IDLE: f64 = 0.4;

/// One side's means.
struct Side {
    bytes: f64,
    ios: f64,
    flushes: f64,
    run_ns: f64,
    storage_ns: f64,
    /// The share of the run in which it neither computed nor waited for storage or a CPU.
    idle: f64,
}

/// `None` if the runs do not show it.
pub fn infer(jobs: &Sides<Vec<&Job>>, runners: Sides<Runner>) -> Option<JobKind> {
    let Sides { base, new } = jobs.zip(&runners).map(|(jobs, runner)| Side::new(jobs, runner));
    let (less, more) = if base.bytes < new.bytes { (base, new) } else { (new, base) };
    let longer = (more.run_ns - less.run_ns) / more.run_ns.max(less.run_ns).max(1.0);
    if more.bytes - less.bytes <= SAME * more.bytes {
        Some(JobKind::FixedWork)
    } else if is_timed(&less, &more) {
        Some(JobKind::FixedTime)
    } else {
        let is_short = less.run_ns.min(more.run_ns) < SHORTEST_NS[1];
        (is_short || longer > JITTER[0] || -longer > JITTER[1]).then_some(JobKind::FixedWork)
    }
}

/// One side did more of everything, and that would have shown in its run time had it been free to.
fn is_timed(less: &Side, more: &Side) -> bool {
    let counts = [(Metric::Ios, less.ios, more.ios), (Metric::Flushes, less.flushes, more.flushes)];
    let ratio = more.bytes / less.bytes.max(1.0);
    let is_more_of_all = counts.iter().all(|(metric, less, more)| {
        less.max(*more) < floor(*metric) || *more >= less * ratio.sqrt()
    });
    let extra_ns = more.storage_ns * (1.0 - ratio.recip());
    let is_too_close =
        extra_ns > TOO_CLOSE * (more.run_ns - less.run_ns).abs().max(more.run_ns / 200.0);
    let had_no_room = more.idle <= MAX_IDLE || more.storage_ns <= less.storage_ns;
    more.run_ns >= SHORTEST_NS[0] && is_more_of_all && is_too_close && had_no_room
}

impl Side {
    fn new(jobs: &[&Job], runner: &Runner) -> Self {
        let of = |figure: &dyn Fn(&Job) -> u64| {
            mean(&Vec::from_iter(jobs.iter().map(|job| figure(job) as f64)))
        };
        let [bytes, ios, flushes, cpu_ns] =
            [Metric::Bytes, Metric::Ios, Metric::Flushes, Metric::CpuTime]
                .map(|it| of(&|job| job.total(it)));
        let (run_ns, storage_ns) = (of(&|job| job.run_ns), of(&|job| job.storage_ns));
        let idle = 1.0 - (storage_ns + cpu_ns) / run_ns.max(1.0) - runner.cpu_wait;
        Self { bytes, ios, flushes, run_ns, storage_ns, idle }
    }
}
