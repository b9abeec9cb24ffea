//! Estimates the change in a total, such as errors, stall time or bytes.

use super::{BATCHES, Confidence, Estimate, RISK_WITHIN_RUNS, Sides, mean};

/// A total with its variance. It is a sum of bursts, each of which is taken to occur by chance.
#[derive(Clone, Copy, Default)]
pub struct TotalWithVariance {
    pub amount: f64,
    variance: f64,
    /// The number of requests, or the time, over which the total arose.
    pub exposure: f64,
}

impl TotalWithVariance {
    pub fn from_bursts(bursts: impl Iterator<Item = u64>, exposure: u64) -> Self {
        let (amount, variance) = bursts
            .map(|burst| burst as f64)
            .fold((0.0, 0.0), |(sum, squares), burst| (sum + burst, squares + burst * burst));
        Self { amount, variance, exposure: exposure as f64 }
    }

    /// A run as long as this one, in which nothing happened.
    pub fn without_any(self) -> Self {
        Self { exposure: self.exposure, ..Self::default() }
    }

    /// From a count for each time batch. The variance is at least that of independent events.
    pub fn from_batches(counts: [u64; BATCHES], exposure: u64) -> Self {
        let all = Self::from_bursts(counts.into_iter(), exposure);
        let blocks = BATCHES as f64;
        let variance = (all.variance - all.amount.powi(2) / blocks) * blocks / (blocks - 1.0);
        Self { variance: variance.max(all.amount), ..all }
    }
}

pub fn mean_amount(runs: &[TotalWithVariance]) -> f64 {
    mean(&Vec::from_iter(runs.iter().map(|run| run.amount)))
}

pub fn mean_exposure(runs: &[TotalWithVariance]) -> f64 {
    mean(&Vec::from_iter(runs.iter().map(|run| run.exposure)))
}

/// The base is scaled to the new side's exposure. Noise within runs is taken from the lower side
/// alone: one long stall is a single burst, and would widen the interval enough to hide itself or its end.
pub fn compare_totals(runs: &Sides<Vec<TotalWithVariance>>, confidence: Confidence) -> Estimate {
    let exposure = mean_exposure(&runs.new);
    let scale = |run: &TotalWithVariance| exposure / run.exposure.max(1.0);
    let amounts = runs.map(|side| Vec::from_iter(side.iter().map(|run| run.amount * scale(run))));
    let Sides { base, new } = amounts.map(|side| mean(side));
    let lower = if new < base { &runs.new } else { &runs.base };
    let variances = Vec::from_iter(lower.iter().map(|run| run.variance * scale(run).powi(2)));
    let shares = runs.map(|side| (side.len() as f64).recip());
    let error = (mean(&variances) * (shares.base + shares.new)).sqrt();
    let within = confidence.reach(RISK_WITHIN_RUNS, ((BATCHES - 1) * lower.len()) as f64) * error;
    let margin = within.max(confidence.between_runs(&amounts));
    Estimate { base, new, low: new - margin, high: new + margin }
}

/// For a figure of which each run gives one value, with how much higher that may truly be. Only the
/// spread between runs shows its noise. That is taken as a factor, with `floor` added so that a
/// spread among small values counts for little.
pub fn compare_figures(
    runs: &Sides<Vec<[f64; 2]>>,
    floor: f64,
    confidence: Confidence,
) -> Estimate {
    let [values, unsure] =
        [0, 1].map(|at| runs.map(|side| Vec::from_iter(side.iter().map(|run| run[at]))));
    let logarithms = values.map(|side| side.iter().map(|value| (value + floor).ln_1p()).collect());
    let factor = confidence.between_runs(&logarithms).exp();
    let (Sides { base, new }, unsure) =
        (values.map(|side| mean(side)), unsure.map(|side| mean(side)));
    let low = (new + floor) / factor - floor - unsure.base;
    Estimate { base, new, low, high: (new + floor) * factor - floor + unsure.new }
}
