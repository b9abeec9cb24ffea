//! Tells a job of fixed work from one of fixed time.
//!
//! The work is fixed if the bytes are the same or no count changed. The time is fixed if one side
//! did more of every count, had no room for more or a faster disk, and ran about as long. Otherwise
//! the work is fixed if the run time followed it, or if a run was short.

use super::job::floor;
use crate::gate::model::{Job, JobKind, Metric, Runner};
use crate::gate::statistics::{Sides, mean};

/// Bytes that differ by less than this share are the same work, done in another way.
const SAME_BYTES: f64 = 0.02;
/// A smaller change in a count or a run time is no sign of anything.
const CHANGE: f64 = 0.1;

/// A shorter job is taken to be of fixed work, unless it plainly is not.
const SHORT_NS: f64 = 0.9e9;
/// Run times are equal by design if they differ by less than one part in this many of what the extra
/// work took. Each is known only to `RESOLUTION_NS`.
const TOO_CLOSE: f64 = 8.0;
const RESOLUTION_NS: f64 = 10e6;
/// A job that idles for more of its time than this could have fitted in more work.
const MAX_IDLE: f64 = 0.4;

const COUNTS: [Metric; 3] = [Metric::Bytes, Metric::Ios, Metric::Flushes];

/// One side's means.
struct Side {
    /// One for each of `COUNTS`.
    counts: [f64; 3],
    run_ns: f64,
    storage_ns: f64,
    /// The share of the run in which it neither computed nor waited for storage or a CPU.
    idle: f64,
}

/// `None` if the runs do not show it.
pub fn infer(jobs: &Sides<Vec<&Job>>, runners: Sides<Runner>) -> Option<JobKind> {
    let Sides { base, new } = jobs.zip(&runners).map(|(jobs, runner)| Side::new(jobs, runner));
    let (less, more) = if base.counts[0] < new.counts[0] { (base, new) } else { (new, base) };
    let counts =
        || (0..COUNTS.len()).map(|at| (floor(COUNTS[at]), less.counts[at], more.counts[at]));
    let ratio = more.counts[0].max(1.0) / less.counts[0].max(1.0);
    let has_changed = counts()
        .any(|(floor, less, more)| (more - less).abs() > floor.max(CHANGE * less.min(more)));
    if !has_changed || ratio <= 1.0 + SAME_BYTES {
        return Some(JobKind::FixedWork);
    }
    // What the extra work took, and how much longer its run was.
    let (extra_ns, longer_ns) =
        (more.storage_ns * (1.0 - ratio.recip()), more.run_ns - less.run_ns);
    let is_more_of_all =
        counts().all(|(floor, less, more)| less.max(more) < floor || more >= less * ratio.sqrt());
    let had_no_room = more.idle <= MAX_IDLE || more.storage_ns <= less.storage_ns;
    if is_more_of_all && had_no_room && extra_ns > TOO_CLOSE * longer_ns.abs().max(RESOLUTION_NS) {
        return Some(JobKind::FixedTime);
    }
    let follows_the_work = longer_ns > (CHANGE * more.run_ns).max(extra_ns / 2.0);
    let is_short = less.run_ns.min(more.run_ns) < SHORT_NS;
    (follows_the_work || is_short).then_some(JobKind::FixedWork)
}

impl Side {
    fn new(jobs: &[&Job], runner: &Runner) -> Self {
        let of = |figure: &dyn Fn(&Job) -> u64| {
            mean(&Vec::from_iter(jobs.iter().map(|job| figure(job) as f64)))
        };
        let (run_ns, storage_ns) = (of(&|job| job.run_ns), of(&|job| job.storage_ns));
        let busy_ns = storage_ns + of(&|job| job.total(Metric::CpuTime));
        let idle = 1.0 - busy_ns / run_ns.max(1.0) - runner.cpu_wait;
        Self { counts: COUNTS.map(|metric| of(&|job| job.total(metric))), run_ns, storage_ns, idle }
    }
}
