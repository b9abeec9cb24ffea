//! Decides when probes have cost their target too much of its CPU time.

use super::plan::{FunctionSet, MAX_FUNCTIONS};

/// A burst of calls may overspend by this much.
const BURST_NS: f64 = 100e6;
/// A nearly idle target has CPU time to spare, so it counts as using at least this share of one
/// CPU.
const MIN_LOAD: f64 = 0.2;

/// Running totals.
#[derive(Clone, Copy)]
pub struct Usage {
    pub time_ns: u64,
    /// The CPU time of the threads that have hit a probe, including the probes' cost.
    pub cpu_ns: u64,
    /// The probes' cost, by function.
    pub cost_ns: [u64; MAX_FUNCTIONS],
}

pub struct Overspent {
    /// The costliest functions, without whose probes the others are within the budget.
    pub functions: FunctionSet,
    /// The share of the target's CPU time that all the probes took.
    pub share: f64,
}

pub struct Budget {
    pub share: f64,
    /// The usage as of the last time that the probes were within the budget.
    since: Usage,
}

impl Budget {
    pub fn new(share: f64, start: Usage) -> Self {
        Self { share, since: start }
    }

    pub fn check(&mut self, now: Usage, removed: FunctionSet) -> Option<Overspent> {
        let since = self.since;
        let live = (0..MAX_FUNCTIONS).filter(|function| removed >> function & 1 == 0);
        let mut costs =
            Vec::from_iter(live.map(|it| (it, (now.cost_ns[it] - since.cost_ns[it]) as f64)));
        costs.sort_by(|a, b| b.1.total_cmp(&a.1));
        let total_ns: f64 = costs.iter().map(|(_, ns)| ns).sum();
        let cpu_ns = ((now.cpu_ns - since.cpu_ns) as f64).max(total_ns);
        let min_cpu_ns = MIN_LOAD * (now.time_ns - since.time_ns) as f64;
        // Without some of the probes, the target would have used that much less CPU time too.
        let excess_ns =
            |cost_ns: f64| cost_ns - self.share * min_cpu_ns.max(cpu_ns - total_ns + cost_ns);

        if excess_ns(total_ns) > 0.0 && excess_ns(total_ns) <= BURST_NS {
            return None;
        }
        let (mut functions, mut kept_ns) = (0, total_ns);
        for (function, cost_ns) in costs {
            if excess_ns(kept_ns) > 0.0 {
                functions |= 1 << function;
                kept_ns -= cost_ns;
            }
        }
        self.since = now;
        (functions != 0).then_some(Overspent { functions, share: total_ns / cpu_ns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs for a minute with these shares of one CPU. Gives each removal's functions and tick.
    fn removals(load: f64, costs: &[f64]) -> Vec<(FunctionSet, u64)> {
        let usage = |tick: u64| {
            let ns = |share: f64| (share * 1e8) as u64 * tick;
            let cost_ns =
                std::array::from_fn(|function| costs.get(function).map_or(0, |it| ns(*it)));
            Usage { time_ns: ns(1.0), cpu_ns: ns(load), cost_ns }
        };
        let (mut budget, mut removed, mut all) = (Budget::new(0.1, usage(0)), 0, Vec::new());
        for tick in 1..=600 {
            if let Some(Overspent { functions, .. }) = budget.check(usage(tick), removed) {
                removed |= functions;
                all.push((functions, tick));
            }
        }
        all
    }

    #[test]
    fn only_the_probes_that_break_the_budget_go() {
        assert_eq!(removals(1.0, &[0.09]), []);
        assert_eq!(removals(8.0, &[0.7]), []);
        assert_eq!(removals(0.02, &[0.01]), [], "an idle target");
        assert_eq!(removals(1.0, &[0.01, 0.9]), [(0b10, 2)]);
        assert_eq!(removals(1.0, &[0.06, 0.08]), [(0b10, 26)]);
        assert_eq!(removals(1.0, &[0.33, 0.33, 0.33]), [(0b111, 2)]);
    }
}
