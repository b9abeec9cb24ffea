//! Compares one percentile of one latency part between the sides, and decides its row's verdict.

use super::mix::MixAdjustment;
use crate::gate::model::{Cause, Kind, Metric, Outcome, Row, Series};
use crate::gate::policy::Tolerance;
use crate::gate::statistics::{
    Confidence, Curve, Estimate, Reweight, Sample, Sides, compare_percentiles, steadied,
};

/// An estimate is `None` where there are too few samples.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    pub raw: Option<Estimate>,
    /// The like-for-like estimate, with both sides adjusted to one mix.
    pub alike: Option<Estimate>,
}

pub struct Comparer<'a> {
    pub runs: Sides<Vec<&'a Series>>,
    pub adjustment: Option<MixAdjustment>,
    pub confidence: Confidence,
}

impl Comparer<'_> {
    pub fn mix_differs(&self) -> bool {
        self.adjustment.as_ref().is_some_and(|adjustment| adjustment.mix_differs)
    }

    pub fn compare(&self, part: usize, metric: Metric, exact: &Sides<Vec<f64>>) -> Comparison {
        let raw = self.runs.map(|side| curves(side, part, |_| Reweight::AS_IT_IS));
        // A median can lie in the gap between two kinds, where it says nothing of either, so the
        // kinds are scaled to a common median. Tails are not scaled: they should be the slowest
        // events, of whatever kind.
        let lines_up = metric == Metric::P50;
        let adjustment =
            self.adjustment.as_ref().filter(|adjustment| lines_up || adjustment.mix_differs);
        let alike = adjustment.map(|adjustment| {
            self.runs.zip(&adjustment.reweights).map(|(side, reweights)| {
                curves(side, part, |kind| match lines_up {
                    true => reweights[kind],
                    false => Reweight { scale: 1.0, ..reweights[kind] },
                })
            })
        });
        Comparison {
            raw: self.estimate(&raw, Some(exact), metric),
            alike: alike.and_then(|alike| self.estimate(&alike, None, metric)),
        }
    }

    /// `exact` percentiles take the place of the curves' own.
    fn estimate(
        &self,
        curves: &Sides<Vec<Curve>>,
        exact: Option<&Sides<Vec<f64>>>,
        metric: Metric,
    ) -> Option<Estimate> {
        // Weighting discards some events, and that alone should not cost a row its verdict.
        let least = metric.min_samples() as f64 / 2.0;
        if !curves.both(|side| side.iter().all(|curve| curve.weight() >= least)) {
            return None;
        }
        let at = |share: f64, exact: Option<&Sides<Vec<f64>>>| {
            let own = curves.map(|side| Vec::from_iter(side.iter().map(|curve| curve.at(share))));
            let samples = curves.zip(exact.unwrap_or(&own)).map(|(curves, values)| {
                curves.iter().zip(*values).map(|(curve, ns)| Sample { ns: *ns, curve }).collect()
            });
            compare_percentiles(&samples, share, self.confidence)
        };
        let estimate = at(metric.share()?, exact)?;
        let quartile = (metric == Metric::P50).then(|| at(0.25, None)).flatten();
        Some(quartile.map_or(estimate, |quartile| steadied(estimate, quartile)))
    }
}

fn curves(runs: &[&Series], part: usize, reweight: impl Fn(&Kind) -> Reweight) -> Vec<Curve> {
    let curve = |series: &&Series| {
        Curve::from_sketches(
            series.kinds.iter().map(|(kind, sketches)| (&sketches[part], reweight(kind))),
        )
    };
    runs.iter().map(curve).collect()
}

impl Comparison {
    pub fn widened(self, factor: f64) -> Self {
        let [raw, alike] = [self.raw, self.alike].map(|estimate| Some(estimate?.widened(factor)));
        Self { raw, alike }
    }

    /// Whether the raw estimate either shows a regression or rules one out.
    pub fn is_clear(self, tolerance: Tolerance) -> bool {
        self.raw.is_none_or(|raw| {
            tolerance.outcome(&raw, raw.base).is_slower()
                || raw.high - raw.base <= tolerance.allowance(raw.base)
        })
    }

    /// Sets the row's change and verdict. The threshold is a share of `scale`'s base.
    pub fn decide(self, row: &mut Row, scale: Self, tolerance: Tolerance, mix_differs: bool) {
        let Some(raw) = self.raw else { return };
        let outcome = |own: Estimate, scale: Option<Estimate>| {
            tolerance.outcome(&own, scale.unwrap_or(own).base)
        };
        (row.change, row.verdict) = (raw.change(), outcome(raw, scale.raw));
        let may_be_the_mix = mix_differs && row.verdict.is_slower();

        match self.alike {
            Some(alike) => {
                (row.like_for_like, row.verdict) = (alike.change(), outcome(alike, scale.alike));
                let is_mostly_mix = alike.rise() * raw.base <= raw.rise() * alike.base / 2.0;
                if may_be_the_mix && is_mostly_mix && !row.verdict.is_slower() {
                    (row.verdict, row.cause) = (Outcome::Workload, Some(Cause::Workload));
                }
            }
            None if may_be_the_mix => {
                (row.verdict, row.cause) = (Outcome::TooFewSamples, Some(Cause::Workload));
            }
            None => {}
        }
    }
}
