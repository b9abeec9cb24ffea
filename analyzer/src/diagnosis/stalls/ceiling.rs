//! Judges a congested disk by its throughput, depth and latency together.
//!
//! While a request is in flight, the disk completes others at some rate. At a ceiling that rate is the
//! same for every request, and latency follows the depth. On a slow device latency is the same, and
//! the rate follows the depth. That holds however many requests the disk serves at once.
//!
//! The ceiling is what completed over the congested time, in requests or in bytes, whichever was
//! steadier. A disk that did twice as much just before has fallen: its burst credit ran out, or it
//! slowed. If the busiest other disk was slow too, and the two together had a steady rate, they
//! share a cap. The figures that the text gives as "about" are medians over all the requests that
//! completed during the congestion.

use std::ops::Range;

use iotape_format::Op;

use super::culprit::{Culprit, Largest, Owner};
use super::requests::{LARGE_BYTES, is_flush};
use super::verdict::{Cause, Ceiling, Verdict};
use crate::spans::{length_ns, within};
use crate::tables::block::Io;
use crate::tables::tasks::Tasks;
use crate::tape::Observed;
use crate::units::{self, count, duration, percent};

/// The slow requests are sampled evenly in time, so that a burst of many does not outvote the rest.
const SAMPLES: u64 = 256;
const MIN_SAMPLES: usize = 4;
/// A slow request is brief if it took less than this share of the median one's time.
const BRIEF: f64 = 0.1;
/// A request is behind a queue if this many others, or bytes, complete while it is in flight.
const DEEP: (f64, f64) = (6.0, 1.5 * LARGE_BYTES as f64);
/// With this much ahead of a request, the load explains its latency, however steady that is.
const FLOODED_BYTES: f64 = 4e6;
/// A figure is flat if its quartiles are no further apart than this share of its median.
const FLAT: f64 = 0.2;
const FAIRLY_FLAT: f64 = 0.6;
/// A device is slow only if it is so for this share of its requests, and for several in a row.
const MOST: f64 = 0.7;
const MIN_IN_A_ROW: f64 = 4.0;
/// No healthy disk needs this long for one small request, or this long for a flush.
const SLOW_SERVICE_NS: f64 = 10e6;
const SLOW_FLUSH_NS: f64 = 50e6;
/// Nor is one this slow with large requests.
const SLOW_BYTES_PER_S: f64 = 2e6;

/// The requests of one or more disks during a congestion.
pub struct Load<'a> {
    /// Those that carry data, in order of completion.
    done: Vec<&'a Io>,
    /// The bytes of the first so many of `done`.
    bytes_until: Vec<f64>,
    slow: Vec<&'a Io>,
    /// When a slow request was in flight.
    congested: Observed,
    slow_share: f64,
}

/// The median of a figure over the sampled requests, and how far apart its quartiles are.
#[derive(Clone, Copy)]
struct Figure {
    median: f64,
    spread: f64,
}

impl Figure {
    fn new(values: impl Iterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
        Self { median, spread: if median > 0.0 { (high - low) / median } else { f64::INFINITY } }
    }
}

pub struct Shape {
    latency: Figure,
    /// What completed while a request was in flight, itself included.
    ios_ahead: f64,
    bytes_ahead: f64,
    iops: Figure,
    bytes_per_s: Figure,
}

impl Shape {
    pub fn typical_ns(&self) -> u64 {
        self.latency.median as u64
    }

    /// Whether this shape of two disks together shows a cap that `own`, of one of them, does not.
    pub fn explains(&self, own: Option<&Self>) -> bool {
        let waits_as_long =
            |own: &Self| (0.6..1.6).contains(&(own.latency.median / self.latency.median));
        let is_explained = |own: &Self| match own.is_deep() {
            true => self.rate_spread() < own.rate_spread() / 2.0,
            false => waits_as_long(own),
        };
        self.is_flat() && own.is_some_and(is_explained)
    }

    fn rate_spread(&self) -> f64 {
        self.iops.spread.min(self.bytes_per_s.spread)
    }

    fn is_flat(&self) -> bool {
        self.rate_spread() <= FLAT
    }

    fn is_crawling(&self) -> bool {
        self.bytes_per_s.median * 1e9 < SLOW_BYTES_PER_S
    }

    fn is_deep(&self) -> bool {
        self.ios_ahead >= DEEP.0 || self.bytes_ahead >= DEEP.1
    }

    /// With requests of one size both rates are flat, and then the size decides.
    fn is_of_bytes(&self) -> bool {
        match (self.iops.spread, self.bytes_per_s.spread) {
            (iops, bytes) if iops > FLAT && bytes < iops / 2.0 => true,
            (iops, bytes) if bytes > FLAT && iops < bytes / 2.0 => false,
            _ => self.bytes_ahead / self.ios_ahead >= LARGE_BYTES as f64 / 4.0,
        }
    }
}

impl<'a> Load<'a> {
    pub fn new(ios: impl Iterator<Item = &'a Io>, window: &Range<i64>, slow_ns: u64) -> Self {
        let mut done = Vec::from_iter(ios.filter(|io| !io.is_device_flush() && io.is_finished()));
        done.sort_by_key(|io| (io.end_ns(), io.time_ns, io.sector));
        let is_slow = |io: &&Io| io.elapsed_ns() >= slow_ns && io.end_ns() <= window.end;
        let mut slow = Vec::from_iter(done.iter().copied().filter(is_slow));
        slow.sort_by_key(|io| io.time_ns);
        let congested =
            Observed::union(slow.iter().map(|io| within(&(io.time_ns..io.end_ns()), window)));
        done.retain(|io| !is_flush(io) && io.end_ns() <= window.end);
        let slow_share = core_share(&done, is_slow);
        let sums = done.iter().scan(0.0, |sum, io| {
            *sum += io.bytes.unwrap_or(0) as f64;
            Some(*sum)
        });
        Self {
            bytes_until: [0.0].into_iter().chain(sums).collect(),
            done,
            slow,
            congested,
            slow_share,
        }
    }

    /// The indices in `done` of the requests that completed after the start of `span`, up to its end.
    fn completed(&self, span: &Range<i64>) -> Range<usize> {
        let until = |ns| self.done.partition_point(|io| io.end_ns() <= ns);
        until(span.start)..until(span.end)
    }

    fn while_congested(&self) -> impl Iterator<Item = &'a Io> + Clone {
        self.congested.stretches().iter().flat_map(|span| &self.done[self.completed(span)]).copied()
    }

    /// The medians, over all requests while it was congested, of their latency and of how many completed meanwhile.
    pub fn typical(&self) -> (u64, u64) {
        let median = |of: &dyn Fn(&Io) -> u64| {
            let mut values = Vec::from_iter(self.while_congested().map(of));
            values.sort_unstable();
            values.get(values.len() / 2).copied().unwrap_or(0)
        };
        (
            median(&Io::elapsed_ns),
            median(&|io| self.completed(&(io.time_ns..io.end_ns())).len() as u64),
        )
    }

    /// `None` if too few requests were slow.
    pub fn shape(&self) -> Option<Shape> {
        let mut with_data = Vec::from_iter(self.slow.iter().filter(|io| !is_flush(io)));
        // A writer submits in bursts, so the brief requests between those would fill the samples.
        let times =
            (!with_data.is_empty()).then(|| with_data.iter().map(|io| io.elapsed_ns() as f64))?;
        let least_ns = Figure::new(times).median * BRIEF;
        with_data.retain(|io| io.elapsed_ns() as f64 >= least_ns);
        let span = with_data.first()?.time_ns..with_data.last()?.time_ns;
        let instant = |step| span.start.saturating_add_unsigned(length_ns(&span) / SAMPLES * step);
        let mut places = Vec::from_iter(
            (0..SAMPLES).map(|step| with_data.partition_point(|io| io.time_ns < instant(step))),
        );
        places.dedup();
        if places.len() < MIN_SAMPLES {
            places = (0..with_data.len()).collect();
        }
        let samples = Vec::from_iter(places.into_iter().map(|place| {
            let io = with_data[place];
            let ahead = self.completed(&(io.time_ns..io.end_ns()));
            let bytes = self.bytes_until[ahead.end] - self.bytes_until[ahead.start];
            [io.elapsed_ns() as f64, ahead.len() as f64, bytes]
        }));
        let figure = |of: fn([f64; 3]) -> f64| Figure::new(samples.iter().copied().map(of));
        (samples.len() >= MIN_SAMPLES).then(|| Shape {
            latency: figure(|[ns, ..]| ns),
            ios_ahead: figure(|[_, ios, _]| ios).median,
            bytes_ahead: figure(|[.., bytes]| bytes).median,
            iops: figure(|[ns, ios, _]| ios / ns),
            bytes_per_s: figure(|[ns, _, bytes]| bytes / ns),
        })
    }

    pub fn is_mostly_slow(&self) -> bool {
        self.slow_share >= MOST
    }

    /// The largest request's share of the bytes of one of so many stretches.
    pub fn largest_share(&self, stretches: u64) -> f64 {
        let sizes = self.while_congested().map(|io| io.bytes.unwrap_or(0) as f64);
        sizes.clone().fold(0.0, f64::max) * stretches as f64 / sizes.sum::<f64>().max(1.0)
    }

    /// `None` unless the figures show a cause. `iops_before` is what the disk did before all this.
    pub fn verdict(&self, tasks: &Tasks, iops_before: Option<f64>) -> Option<Verdict> {
        let Some(shape) = self.shape() else { return self.slow_flushes() };
        let is_stopping = self.silent_share(&shape) >= 0.5;
        let fall = iops_before.map_or(0.0, |before| before / (shape.iops.median * 1e9));
        // The disk did as many requests before, and quickly, so that rate is no ceiling.
        let is_same_load = (0.8..1.25).contains(&fall) && !shape.is_of_bytes();
        let varies_more = shape.rate_spread() > (3.0 * shape.latency.spread).max(FLAT / 2.0);
        let is_same_at_any_depth = shape.latency.spread <= FLAT
            && (varies_more || is_same_load)
            && shape.bytes_ahead < FLOODED_BYTES;
        let has_fallen = fall >= 2.0 && !shape.is_of_bytes();
        let is_alone = !shape.is_deep() || (shape.ios_ahead < 2.0 && shape.is_crawling());
        let is_slow_alone =
            (is_alone || has_fallen) && shape.latency.median / shape.ios_ahead >= SLOW_SERVICE_NS;
        if is_slow_alone || is_same_at_any_depth || is_stopping {
            return self.slow_device(&shape).or_else(|| self.slow_flushes());
        }
        let at_ceiling = shape.is_deep().then(|| self.at_ceiling(&shape, tasks)).flatten();
        let Some(mut verdict) = at_ceiling else { return self.slow_flushes() };
        if let Some(before) = iops_before.filter(|_| has_fallen) {
            verdict.has_fallen = true;
            verdict.evidence += &format!(
                " Before that it did {} IOPS, so its burst credit ran out or the device itself slowed.",
                units::rate(before)
            );
        }
        Some(verdict)
    }

    /// The share of the congested time in which the disk completed nothing, and not for the size of
    /// what it was working on.
    fn silent_share(&self, shape: &Shape) -> f64 {
        let mut silent_ns = 0.0;
        for span in self.congested.stretches() {
            let mut since_ns = span.start;
            for io in &self.done[self.completed(span)] {
                let gap_ns = length_ns(&(since_ns..io.end_ns())) as f64;
                let is_whole = gap_ns >= 0.5 * self.congested.ns() as f64;
                if gap_ns >= 0.4 * shape.latency.median
                    && (is_whole || io.bytes < Some(LARGE_BYTES / 2))
                {
                    silent_ns += gap_ns;
                }
                since_ns = io.end_ns();
            }
        }
        silent_ns / self.congested.ns().max(1) as f64
    }

    fn slow_device(&self, shape: &Shape) -> Option<Verdict> {
        let in_a_row = self.congested.ns() as f64 / shape.latency.median;
        let is_slow_for_its_size =
            shape.bytes_ahead / shape.ios_ahead < LARGE_BYTES as f64 || shape.is_crawling();
        (self.is_mostly_slow() && in_a_row >= MIN_IN_A_ROW && is_slow_for_its_size).then(|| {
            Verdict {
                cause: Cause::SlowDevice,
                evidence: format!(
                    "{} of the requests were slow, and took about {} each with about {} in flight.",
                    percent(self.slow_share),
                    duration(self.typical().0),
                    count(self.typical().1),
                ),
                ..Verdict::default()
            }
        })
    }

    /// For flushes that are slow all the time. One that stands out is found among the requests.
    fn slow_flushes(&self) -> Option<Verdict> {
        let flushes = Vec::from_iter(self.slow.iter().filter(|io| io.flushes()));
        let times = (flushes.len() >= 2 * MIN_SAMPLES)
            .then(|| flushes.iter().map(|io| io.elapsed_ns() as f64))?;
        let median_ns = Figure::new(times).median;
        (median_ns >= SLOW_FLUSH_NS && flushes.len() * 2 >= self.slow.len()).then(|| Verdict {
            cause: Cause::Flush,
            evidence: format!(
                "{} waited about {} each for the disk to flush its cache.",
                units::counted(flushes.len() as u64, "request"),
                duration(median_ns as u64)
            ),
            ..Verdict::default()
        })
    }

    fn at_ceiling(&self, shape: &Shape, tasks: &Tasks) -> Option<Verdict> {
        let is_of_bytes = shape.is_of_bytes();
        let weight = |io: &Io| if is_of_bytes { io.bytes.unwrap_or(0) } else { 1 };
        let largest = Largest::among(self.while_congested(), weight, tasks)?;
        let is_dominant = largest.share >= 0.5;
        if shape.rate_spread() > FAIRLY_FLAT
            && (largest.share < MOST || self.congested.ns() < 2 * shape.typical_ns())
        {
            return None;
        }
        // A cap lets a burst through before it holds, so the first tenth of each stretch is left out.
        let capped = self.congested.stretches().iter();
        let capped = capped.map(|it| it.start.saturating_add_unsigned(length_ns(it) / 10)..it.end);
        let done = capped.clone().flat_map(|span| &self.done[self.completed(&span)]);
        let amount = done.map(|io| weight(io)).fold(0, u64::saturating_add);
        let rate = units::per_second(amount, Some(capped.map(|it| length_ns(&it)).sum()))? as u64;
        let ceiling = if is_of_bytes { Ceiling::BytesPerS(rate) } else { Ceiling::Iops(rate) };
        let cause = match largest.owner {
            Owner::Filesystem if is_dominant => Cause::Journal,
            _ if is_dominant && is_of_bytes && largest.writes => Cause::HeavyWriter,
            _ => Cause::Saturated,
        };
        let is_discarding = self.while_congested().any(|io| io.known_op == Some(Op::Discard));
        let (typical_ns, ios_ahead) = self.typical();
        let evidence = format!(
            "The disk completed about {ceiling}{} however much it was given, so a request took about {} \
             behind {} others. {} of that was {} by {largest}.",
            if is_discarding && is_of_bytes { ", with discards," } else { "" },
            duration(typical_ns),
            count(ios_ahead.saturating_sub(1)),
            percent(largest.share),
            if largest.writes { "writing" } else { "reading" },
        );
        let culprit = if is_dominant && cause != Cause::Journal {
            largest.culprit
        } else {
            Culprit::default()
        };
        Some(Verdict { cause, culprit, ceiling: Some(ceiling), evidence, ..Verdict::default() })
    }
}

/// The share of `done` that is slow. The first and last eighth of the slow ones are left out, since a
/// stray one nearby would bring in all the quick requests between.
fn core_share(done: &[&Io], is_slow: impl Fn(&&Io) -> bool) -> f64 {
    let places = Vec::from_iter((0..done.len()).filter(|at| is_slow(&done[*at])));
    match &places[places.len() / 8..places.len() - places.len() / 8] {
        core @ [first, .., last] => core.len() as f64 / (last - first + 1) as f64,
        few => few.len() as f64 / done.len().max(1) as f64,
    }
}
