//! Whether a run has the rows that a budget needs.

use anyhow::Result;

use crate::gate::model::Metric;
use crate::units::{self, counted};

pub const START_DELETED: &str = "--keep deleted the start of the recording";

/// A percentile needs enough samples beyond it, and no more unfinished events than would fit beyond
/// it.
pub fn enough_samples(
    metric: Metric,
    timed: u64,
    unfinished: u64,
    noun: &str,
) -> Result<(), String> {
    if timed < metric.min_samples() {
        let (has, needs) = (counted(timed, noun), units::count(metric.min_samples()));
        return Err(format!("there are too few samples: {has}, where it needs {needs}"));
    }
    let beyond = metric.share().map(|share| (1.0 - share) * (timed + unfinished) as f64);
    if beyond.is_some_and(|beyond| unfinished as f64 > beyond) {
        return Err(format!("{} never finished, which is too many", counted(unfinished, noun)));
    }
    Ok(())
}
