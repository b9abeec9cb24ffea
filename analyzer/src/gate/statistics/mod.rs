//! The gate's statistics: confidence intervals for how far a figure would move if the runs were
//! repeated. All of it is deterministic.

mod percentiles;
mod sides;
mod sketch;
mod slices;
mod totals;

pub use percentiles::{Sample, compare_percentiles, geometric_mean, steadied};
use serde::Serialize;
pub use sides::Sides;
pub use sketch::{BATCHES, Curve, Reweight, Sketch};
pub use slices::{Slicing, TimeBatches};
use statrs::distribution::{ContinuousCDF, StudentsT};
pub use totals::{TotalWithVariance, compare_figures, compare_totals, mean_amount, mean_exposure};

/// The chance that any interval of a comparison misses the truth. The time batches of one run are
/// not quite independent, so they get the stricter figure.
const RISK_WITHIN_RUNS: f64 = 0.01;
const RISK_BETWEEN_RUNS: f64 = 0.05;

/// A change and its confidence interval, as shares of the base: 0.25 is a quarter more.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub change: f64,
    pub change_low: Option<f64>,
    pub change_high: Option<f64>,
}

/// A figure on both sides, and the bounds on the new one if the base is taken as given.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub base: f64,
    pub new: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    pub fn rise(&self) -> f64 {
        self.new - self.base
    }

    pub fn widened(self, factor: f64) -> Self {
        Self { low: self.low / factor, high: self.high * factor, ..self }
    }

    /// `None` if the base is 0.
    pub fn change(&self) -> Option<Change> {
        let change = |value: f64| relative_change(self.base, value);
        (self.base > 0.0).then(|| Change {
            change: change(self.new),
            change_low: Some(change(self.low.max(0.0))),
            change_high: Some(change(self.high)),
        })
    }
}

/// The risk is shared out among the rows that are tested, by Bonferroni's rule.
#[derive(Clone, Copy)]
pub struct Confidence {
    pub tests: usize,
}

impl Confidence {
    /// The critical value of Student's t: how many standard errors an interval reaches each way.
    fn reach(self, risk: f64, freedom: f64) -> f64 {
        let student = StudentsT::new(0.0, 1.0, freedom).expect("there is a degree of freedom");
        student.inverse_cdf(1.0 - risk / 2.0 / self.tests.max(1) as f64)
    }

    /// The margin on the difference of the sides' means that the spread between runs calls for.
    /// The sides pool their spread, so one of them may have a single run.
    fn between_runs(self, runs: &Sides<Vec<f64>>) -> f64 {
        let freedom = (runs.base.len() + runs.new.len() - 2) as f64;
        if freedom == 0.0 {
            return 0.0;
        }
        let squares = runs.map(|side| {
            let mean = mean(side);
            side.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
        });
        let variance = (squares.base + squares.new) / freedom;
        let shares = runs.map(|side| (side.len() as f64).recip());
        self.reach(RISK_BETWEEN_RUNS, freedom) * (variance * (shares.base + shares.new)).sqrt()
    }
}

/// The standard error of the difference between the sides' shares, if they are truly equal.
pub fn share_error(counts: Sides<u64>, totals: Sides<u64>) -> f64 {
    let share = (counts.base + counts.new) as f64 / (totals.base + totals.new) as f64;
    let spread = (totals.base as f64).recip() + (totals.new as f64).recip();
    (share * (1.0 - share) * spread).sqrt()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Rounded to a hundredth of a percent, and never -0.
pub fn relative_change(base: f64, new: f64) -> f64 {
    ((new / base - 1.0) * 1e4).round() / 1e4 + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_agree_with_tables_of_students_t() {
        assert!((Confidence { tests: 1 }.reach(0.01, 9.0) - 3.250).abs() < 1e-3);
        assert!((Confidence { tests: 10 }.reach(0.01, 18.0) - 3.922).abs() < 1e-3);
        let runs = Sides { base: vec![1.0, 2.0, 3.0], new: vec![5.0, 6.0, 7.0] };
        let margin = 2.776 * (2.0f64 / 3.0).sqrt();
        assert!((Confidence { tests: 1 }.between_runs(&runs) - margin).abs() < 1e-3);
    }
}
