//! The figures that depend on the order of requests: Q2Q, depth, busy time and seeks.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Stage;
use super::depth::Depth;
use crate::caveat::Caveats;
use crate::query::{Distribution, Key, KeyValue, Ordered, Quantiles, Scan, Timed};
use crate::tables::block::{Io, LayerFilter};
use crate::tape::{Observed, ObservedCursor, RowState, Rows};

/// Values are handed to the percentiles after this many stays.
const STAYS_PER_FLUSH: usize = 1 << 16;

/// One group's figures.
#[derive(Default)]
pub struct Flow {
    pub kernel: Depth,
    pub device: Depth,
    pub q2q: Distribution,
    /// In sectors, from the end of one request to the start of the next that was issued.
    pub seeks: Distribution,
    last_arrival_ns: Option<i64>,
    /// When the last request with sectors was issued, and where it ended.
    head: Option<(i64, u64)>,
    /// The Q2Q times and the seeks that the percentiles have not had yet.
    steps: [Vec<u64>; 2],
}

/// A request's stay in the block layer, or on the device.
#[derive(Clone, Copy)]
struct Stay {
    start_ns: i64,
    end_ns: i64,
    /// Both are 0 but in [`Place::Sectors`].
    first_sector: u64,
    end_sector: u64,
    group: u32,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Queued,
    /// In the block layer, from some time after a Q that was not seen.
    Kernel,
    /// On the device, with data.
    Sectors,
    Device,
}

impl Timed for Stay {
    fn place(&self) -> (i64, u64) {
        (self.start_ns, self.first_sector)
    }
}

/// Each of `groups` is its values of `keys`, and when its disk was observed.
pub fn run(scan: &Scan, keys: &[Key], groups: &[(&[KeyValue], &Observed)]) -> Result<Vec<Flow>> {
    let numbers = FxHashMap::from_iter(groups.iter().map(|(values, _)| *values).zip(0..));
    let callers = LayerFilter::choose(scan, keys, &mut Caveats::default())?;
    let make = |rows: Rows, stays: &mut Vec<Stay>| {
        let read = rows.reader::<Io>();
        for (values, members) in rows.split(keys).parts() {
            let Some(&group) = numbers.get(values) else { continue };
            stays.reserve(2 * members.len());
            for &row in members {
                add_stays(&read(row), group, &callers, stays);
            }
        }
    };
    let columns = keys.iter().map(|key| key.column).chain(Stage::COLUMNS.iter().copied());
    let columns = Vec::from_iter(columns.chain(callers.columns()).chain(["sector", "bytes"]));
    // Each group has two series of values: its Q2Q times, then its seeks.
    let mut quantiles = Quantiles::default();
    let mut cursors = Vec::from_iter(groups.iter().map(|(_, observed)| observed.cursor()));
    loop {
        let (mut flows, mut unflushed) =
            (Vec::from_iter(groups.iter().map(|_| Flow::default())), 0);
        let mut flush = |flows: &mut [Flow]| {
            for (series, steps) in flows.iter_mut().flat_map(|flow| &mut flow.steps).enumerate() {
                quantiles.add(series, &std::mem::take(steps));
            }
        };
        Ordered::new(std::slice::from_ref(scan), columns.clone()).visit(make, |stays| {
            stays
                .iter()
                .for_each(|it| flows[it.group as usize].add(it, &mut cursors[it.group as usize]));
            unflushed += stays.len();
            if unflushed >= STAYS_PER_FLUSH.max(8 * flows.len()) {
                flush(&mut flows);
                unflushed = 0;
            }
            Ok(())
        })?;
        flush(&mut flows);
        if quantiles.end_round()? {
            let mut distributions = quantiles.into_distributions();
            for of_flow in flows.iter_mut().flat_map(|flow| [&mut flow.q2q, &mut flow.seeks]) {
                *of_flow = distributions.next().unwrap_or_default();
            }
            return Ok(flows);
        }
    }
}

#[inline(always)]
fn add_stays(io: &Io, group: u32, callers: &LayerFilter, stays: &mut Vec<Stay>) {
    let mut add = |span: Range<i64>, sectors: Range<u64>, place| {
        let (first_sector, end_sector) = (sectors.start, sectors.end);
        stays.push(Stay {
            start_ns: span.start,
            end_ns: span.end,
            first_sector,
            end_sector,
            group,
            place,
        });
    };
    // A device's own flush is no caller's request, but it does keep the device busy.
    if callers.admits(io) {
        let is_q_seen = io.state != RowState::Partial && io.queue_ns.is_some();
        add(io.time_ns..io.end_ns(), 0..0, if is_q_seen { Place::Queued } else { Place::Kernel });
    }
    match (io.on_device(), io.sectors()) {
        (Some(span), Some(sectors)) => add(span, sectors, Place::Sectors),
        (Some(span), None) => add(span, 0..0, Place::Device),
        (None, _) => {}
    }
}

impl Flow {
    #[inline(always)]
    fn add(&mut self, stay: &Stay, observed: &mut ObservedCursor) {
        let (now_ns, [q2q, seeks]) = (stay.start_ns, &mut self.steps);
        let is_in_kernel = matches!(stay.place, Place::Queued | Place::Kernel);
        let depth = if is_in_kernel { &mut self.kernel } else { &mut self.device };
        depth.add(&(now_ns..stay.end_ns), observed);
        if stay.place == Place::Queued {
            let before =
                self.last_arrival_ns.replace(now_ns).filter(|it| observed.is_unbroken(*it, now_ns));
            q2q.extend(before.map(|then_ns| now_ns.abs_diff(then_ns)));
        } else if stay.place == Place::Sectors {
            let before = self.head.replace((now_ns, stay.end_sector));
            let before = before.filter(|(then_ns, _)| observed.is_unbroken(*then_ns, now_ns));
            seeks.extend(before.map(|(_, head)| head.abs_diff(stay.first_sector)));
        }
    }
}
