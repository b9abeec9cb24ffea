//! The figures that depend on the order of requests: Q2Q, depth, busy time and seeks.

use std::ops::Range;

use anyhow::Result;

use super::Stage;
use super::depth::Depth;
use crate::analyse::Distribution;
use crate::analyse::grouping::numbering::Numbering;
use crate::analyse::grouping::{Grouping, ROOM};
use crate::analyse::percentile::{ExactBudget, Search};
use crate::load::{BlockScan, Io, Observed, Ordered, RowState, Timed};

/// One group's figures.
#[derive(Default)]
pub struct Flow {
    pub kernel: Depth,
    pub device: Depth,
    pub q2q: Distribution,
    /// In sectors, from the end of one request to the start of the next that was issued.
    pub seeks: Distribution,
    /// Seeks of no distance.
    pub sequential: u64,
    last_arrival_ns: Option<i64>,
    /// When the last request with sectors was issued, and where it ended.
    head: Option<(i64, u64)>,
}

pub struct Sweep<'a> {
    pub scan: &'a BlockScan<'a>,
    pub grouping: &'a Grouping<Stage>,
    pub numbering: &'a Numbering,
    /// For each group.
    pub observed: &'a [&'a Observed],
}

/// A request's stay in the block layer, or on the device.
struct Stay {
    span: Range<i64>,
    group: usize,
    place: Place,
}

enum Place {
    Kernel { is_q_seen: bool },
    Device { sectors: Option<Range<u64>> },
}

impl Timed for Stay {
    fn place(&self) -> (i64, u64) {
        let Place::Device { sectors: Some(sectors) } = &self.place else {
            return (self.span.start, 0);
        };
        (self.span.start, sectors.start)
    }
}

impl Sweep<'_> {
    pub fn run(&self) -> Result<Vec<Flow>> {
        let mut budget = ExactBudget::shared_by(1);
        let mut accumulators =
            Vec::from_iter((0..2 * self.observed.len()).map(|_| budget.accumulator()));
        let mut flows = self.pass(true, |series, value| {
            accumulators[series].add(value);
            budget.charge(1, &mut accumulators);
        })?;
        let mut search = Search::new(accumulators);
        while !search.is_settled() {
            let mut buckets = search.buckets(ROOM);
            self.pass(false, |series, value| buckets.add(series, value))?;
            search.narrow(buckets)?;
        }
        let distributions = Vec::from_iter(search.distributions());
        for (flow, [q2q, seeks]) in flows.iter_mut().zip(distributions.as_chunks().0) {
            (flow.q2q, flow.seeks) = (*q2q, *seeks);
        }
        Ok(flows)
    }

    /// Each group has two series of values: its Q2Q times, then its seeks.
    fn pass(&self, with_depths: bool, mut count: impl FnMut(usize, u64)) -> Result<Vec<Flow>> {
        let mut flows = Vec::from_iter(self.observed.iter().map(|_| Flow::default()));
        let columns = [self.grouping.columns(), vec!["sector", "bytes"]].concat();
        let follow = |stays: &[Stay]| {
            for stay in stays {
                let (flow, observed) = (&mut flows[stay.group], self.observed[stay.group]);
                if with_depths {
                    flow.depth_at(&stay.place).add(&stay.span, observed);
                }
                if let Some((series, value)) = flow.step(stay, observed) {
                    count(2 * stay.group + series, value);
                }
            }
            Ok(())
        };
        Ordered::new(self.scan, &columns).visit(|io, stays| self.stays(io, stays), follow)?;
        Ok(flows)
    }

    fn stays(&self, io: &Io, stays: &mut Vec<Stay>) {
        let Some(group) = self.numbering.find(io) else { return };
        // A device's own flush is no caller's request, but it does keep the device busy.
        if self.grouping.scope.admits(io) {
            let is_q_seen = io.progress != RowState::Partial && io.queue_ns.is_some();
            let place = Place::Kernel { is_q_seen };
            stays.push(Stay { span: io.time_ns..io.end_ns(), group, place });
        }
        let place = Place::Device { sectors: io.sectors() };
        stays.extend(io.on_device().map(|span| Stay { span, group, place }));
    }
}

impl Flow {
    fn depth_at(&mut self, place: &Place) -> &mut Depth {
        match place {
            Place::Kernel { .. } => &mut self.kernel,
            Place::Device { .. } => &mut self.device,
        }
    }

    /// Returns the step from the request before, and which of the two series that belongs to.
    fn step(&mut self, stay: &Stay, observed: &Observed) -> Option<(usize, u64)> {
        let now_ns = stay.span.start;
        match &stay.place {
            Place::Kernel { is_q_seen } => {
                let then_ns = is_q_seen.then(|| self.last_arrival_ns.replace(now_ns))??;
                observed.is_unbroken(then_ns, now_ns).then_some((0, now_ns.abs_diff(then_ns)))
            }
            Place::Device { sectors } => {
                let sectors = sectors.as_ref()?;
                let (then_ns, head) = self.head.replace((now_ns, sectors.end))?;
                let distance =
                    observed.is_unbroken(then_ns, now_ns).then(|| head.abs_diff(sectors.start))?;
                self.sequential += u64::from(distance == 0);
                Some((1, distance))
            }
        }
    }
}
