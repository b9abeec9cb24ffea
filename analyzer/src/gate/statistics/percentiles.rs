//! Estimates the change in a percentile, with its confidence interval.

use super::{Confidence, Curve, Estimate, RISK_WITHIN_RUNS, Sides, mean};

/// One run's percentile, and the curve that it lies on.
pub struct Sample<'a> {
    pub ns: f64,
    pub curve: &'a Curve,
}

/// The geometric mean, since noise multiplies a latency rather than adding to it.
pub fn geometric_mean(runs: &[f64]) -> f64 {
    match runs {
        [only] => *only,
        _ => mean(&Vec::from_iter(runs.iter().map(|ns| ns.ln_1p()))).exp_m1(),
    }
}

/// The interval is the wider of two: one from the noise within runs, and one from the spread
/// between runs. `None` if some run's events fall in too few time batches to give the former.
pub fn compare_percentiles(
    runs: &Sides<Vec<Sample>>,
    share: f64,
    confidence: Confidence,
) -> Option<Estimate> {
    let noise = runs.map(|side| RankNoise::from_runs(side, share)).transpose()?;
    let variance = noise.base.variance + noise.new.variance;
    // Welch and Satterthwaite's degrees of freedom.
    let inverse = noise.map(|side| (side.variance / variance).powi(2) / side.freedom);
    let reach =
        confidence.reach(RISK_WITHIN_RUNS, (inverse.base + inverse.new).recip()) * variance.sqrt();
    // The sides share the margin on ranks in proportion to their noise.
    let errors = noise.map(|side| side.variance.sqrt());
    let ranks = errors.map(|error| reach * error / (errors.base + errors.new));
    let moved = |side: &[Sample], by: f64| {
        let log = |run: &Sample| run.curve.at(share + by).ln_1p() - run.curve.at(share).ln_1p();
        mean(&Vec::from_iter(side.iter().map(log))).abs()
    };
    let below = moved(&runs.new, -ranks.new) + moved(&runs.base, ranks.base);
    let above = moved(&runs.new, ranks.new) + moved(&runs.base, -ranks.base);

    let between =
        confidence.between_runs(&runs.map(|side| side.iter().map(|run| run.ns.ln_1p()).collect()));
    let values = runs.map(|side| Vec::from_iter(side.iter().map(|run| run.ns)));
    let Sides { base, new } = values.map(|side| geometric_mean(side));
    Some(Estimate {
        base,
        new,
        low: new / below.max(between).exp(),
        high: new * above.max(between).exp(),
    })
}

/// Where a busy CPU delays nearly half of the events, their median lies at the foot of a cliff, and
/// its noise is large. The lower quartile is clear of that. So if it rose at least half as much, the
/// median's lower bound takes its margin.
pub fn steadied(median: Estimate, quartile: Estimate) -> Estimate {
    let [own, lower] = [median, quartile].map(|it| it.rise() / it.base);
    match own > 0.0 && lower >= own / 2.0 {
        true => {
            Estimate { low: median.low.max(median.new * quartile.low / quartile.new), ..median }
        }
        false => median,
    }
}

/// The variance of a percentile's rank, for the mean over a side's runs.
struct RankNoise {
    variance: f64,
    freedom: f64,
}

impl RankNoise {
    fn from_runs(runs: &[Sample], share: f64) -> Option<Self> {
        let mut sum = Self { variance: 0.0, freedom: 0.0 };
        for run in runs {
            let (variance, freedom) = run.curve.rank_variance(share)?;
            sum.variance += variance / (runs.len() as f64).powi(2);
            sum.freedom += freedom;
        }
        Some(sum)
    }
}
