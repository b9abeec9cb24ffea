//! What is normal for each kind of request, and so what is slow.

use rustc_hash::FxHashMap;

use crate::merge::{Bins, Merge, Min, merge_fields};
use crate::query::{Grid, Key, size_class};
use crate::tables::block::{Io, Part};
use crate::tape::{Name, Rows};

/// A request is slow if it takes this many times what is normal for its kind.
pub const SLOW_FACTOR: u64 = 5;

/// Nothing faster is slow: a busy CPU alone delays completions by a few milliseconds.
pub const SLOW_FLOOR_NS: u64 = 10_000_000;

/// No disk normally takes this long, so a request that does may show congestion whatever the
/// recording takes for normal.
pub const ALWAYS_SLOW_NS: u64 = 25_000_000;

pub const MAX_SLICES: u64 = 512;

/// A kind that is rarer than both of these may have been seen only during a stall.
const ENOUGH_SLICES: usize = 5;
const ENOUGH_REQUESTS: u64 = 32;

/// The most that a rare kind is taken to need, unless the common kinds need more.
const RARE_KIND_NS: u64 = 100_000_000;

/// Disk, op and size. Size counts so that large requests among small ones are not slow by nature.
type Kind = (Name, Name, u64);

fn kind(io: &Io) -> Kind {
    (io.disk, io.op, size_class(io.bytes.unwrap_or(0)))
}

/// Each kind's total times, by slice of time.
#[derive(Default)]
pub struct BaselineBuilder {
    kinds: FxHashMap<Kind, Bins<Slice>>,
}
merge_fields!(BaselineBuilder: kinds);

/// A float's bits are close to its logarithm, so their mean gives a geometric mean, cheaply and
/// whatever the order of rows.
#[derive(Clone, Copy, Default)]
struct Slice {
    count: u64,
    bits: u64,
}
merge_fields!(Slice: count, bits);

impl BaselineBuilder {
    /// `grid` has the slices, and `part` stands for the whole latency.
    pub fn add(&mut self, rows: Rows, grid: &Grid, part: Part) {
        let read = rows.reader::<Io>();
        for (_, members) in rows.split(&[Key::DISK, Key::OP, Key::SIZE]).parts() {
            let slices = self.kinds.entry(kind(&read(members[0]))).or_default();
            for &row in members {
                let io = read(row);
                if let Some(ns) = io.measured(part) {
                    let slice = Slice { count: 1, bits: (ns as f32).to_bits().into() };
                    slices.at(grid.column_at(io.time_ns)).merge(slice);
                }
            }
        }
    }

    /// `slower_ns` replaces the rule for what is slow.
    pub fn finish(self, slower_ns: Option<u64>) -> LatencyBaseline {
        let (mut known, mut rare) = (FxHashMap::default(), Vec::new());
        let timed = self.kinds.into_iter().filter(|(_, slices)| !slices.values.is_empty());
        for (kind, Bins { values: mut slices, .. }) in timed {
            slices.retain(|slice| slice.count > 0);
            let count: u64 = slices.iter().map(|slice| slice.count).sum();
            if slices.len() >= ENOUGH_SLICES || count >= ENOUGH_REQUESTS {
                known.insert(kind, normal(&slices, count));
            } else {
                rare.push((kind, normal(&slices, count)));
            }
        }
        let guess = |(kind, ns): (Kind, u64)| (kind, ns.min(by_nearest_size(kind, &known)));
        let mut quickest = FxHashMap::<Name, Min<u64>>::default();
        let with_data = known.iter().filter(|((_, _, size), _)| *size > 0);
        with_data.for_each(|((disk, ..), ns)| quickest.entry(*disk).or_default().add(*ns));
        LatencyBaseline {
            guessed: rare.into_iter().map(guess).collect(),
            known,
            quickest,
            slower_ns,
        }
    }
}

/// A burst can hold most of the requests, and a long stall most of the time. So this is the lower
/// of the medians by time and by request.
fn normal(slices: &[Slice], count: u64) -> u64 {
    let mean = |slice: &Slice| f32::from_bits((slice.bits / slice.count) as u32) as u64;
    let mut means: Vec<_> = slices.iter().map(|slice| (mean(slice), slice.count)).collect();
    means.sort_unstable();
    let mut passed = 0;
    let by_request = means.iter().take_while(|(_, requests)| {
        passed += requests;
        passed * 2 < count
    });
    means[by_request.count().min((means.len() - 1) / 2)].0
}

fn by_nearest_size((disk, op, size): Kind, known: &FxHashMap<Kind, u64>) -> u64 {
    let on_disk = known.iter().filter(|(other, _)| other.0 == disk);
    let siblings = on_disk.clone().filter(|(other, _)| other.1 == op);
    match siblings.min_by_key(|(other, _)| (other.2.abs_diff(size), other.2)) {
        Some((other, &ns)) => {
            ns.saturating_mul((size / other.2.max(1)).max(1)).min(RARE_KIND_NS.max(ns))
        }
        // In a saturated disk's queue, a rare op waits as long as the rest.
        None => on_disk.map(|(_, &ns)| ns).min().unwrap_or(0).max(RARE_KIND_NS),
    }
}

#[derive(Default)]
pub struct LatencyBaseline {
    known: FxHashMap<Kind, u64>,
    guessed: FxHashMap<Kind, u64>,
    /// What is normal for each disk's quickest kind of request.
    quickest: FxHashMap<Name, Min<u64>>,
    slower_ns: Option<u64>,
}

impl LatencyBaseline {
    /// For a recording that cannot show what is normal.
    pub fn unknown(slower_ns: u64) -> Self {
        Self { slower_ns: Some(slower_ns), ..Self::default() }
    }

    /// `None` for a kind that is too rare to tell.
    pub fn normal_ns(&self, io: &Io) -> Option<u64> {
        self.known.get(&kind(io)).copied()
    }

    /// The disk is congested while a request that takes this long is in flight.
    pub fn congested_ns(&self, disk: Name) -> u64 {
        let slow_ns = match self.quickest_ns(disk) {
            // It was never quick, so it may have been at a ceiling throughout.
            SLOW_FLOOR_NS..ALWAYS_SLOW_NS => SLOW_FLOOR_NS,
            ns => ns.saturating_mul(SLOW_FACTOR),
        };
        self.slower_ns.unwrap_or(slow_ns.clamp(SLOW_FLOOR_NS, ALWAYS_SLOW_NS))
    }

    /// Whether a request that takes `ns` shows that the device is slow, and not just a slow kind of device.
    pub fn is_slow_for(&self, disk: Name, ns: u64) -> bool {
        ns >= self
            .slower_ns
            .unwrap_or(self.quickest_ns(disk).saturating_mul(SLOW_FACTOR).min(ALWAYS_SLOW_NS))
    }

    pub fn is_always_slow(&self, disk: Name) -> bool {
        self.quickest_ns(disk) >= ALWAYS_SLOW_NS
    }

    fn quickest_ns(&self, disk: Name) -> u64 {
        self.quickest.get(&disk).and_then(|ns| ns.0).unwrap_or(u64::MAX)
    }

    pub fn is_slow(&self, io: &Io) -> bool {
        let ns = io.elapsed_ns();
        if let Some(slower_ns) = self.slower_ns {
            return ns >= slower_ns;
        }
        ns >= SLOW_FLOOR_NS && {
            let normal_ns = self.normal_ns(io).or_else(|| self.guessed.get(&kind(io)).copied());
            ns >= normal_ns.unwrap_or(RARE_KIND_NS).saturating_mul(SLOW_FACTOR)
        }
    }
}
