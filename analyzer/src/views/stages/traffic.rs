//! A group's queue depth, busy time and seeks.

use iotape_format::MissingField;
use serde::Serialize;

use super::depth::Depth;
use super::sweep::Flow;
use crate::query::Statistic;
use crate::tape::Tape;
use crate::units;
use crate::units::ratio;

/// All null where nothing was observed whole.
#[derive(Default, Serialize)]
pub struct Traffic {
    /// The time without gaps, over which the other figures are taken.
    observed_ns: u64,
    kernel_depth_mean: Option<f64>,
    kernel_depth_max: Option<u64>,
    device_depth_mean: Option<f64>,
    device_depth_max: Option<u64>,
    busy_ns: Option<u64>,
    busy_share: Option<f64>,
    sequential_share: Option<f64>,
    seek_mean_sectors: Option<u64>,
    seek_p50_sectors: Option<u64>,
    seek_max_sectors: Option<u64>,
}

impl Traffic {
    pub fn new(Flow { kernel, device, seeks, .. }: &Flow, observed_ns: u64, tape: &Tape) -> Self {
        if observed_ns == 0 {
            return Self::default();
        }
        let kernel = tape.observed(MissingField::QueueTime, kernel);
        let sequential =
            seeks.histogram().find(|(at, _)| at.start == 0).map_or(0, |(_, count)| count);
        Self {
            observed_ns,
            kernel_depth_mean: kernel.and_then(|kernel| ratio(kernel.request_ns, observed_ns)),
            kernel_depth_max: kernel.map(Depth::max),
            device_depth_mean: ratio(device.request_ns, observed_ns),
            device_depth_max: Some(device.max()),
            busy_ns: Some(device.busy_ns),
            busy_share: ratio(device.busy_ns, observed_ns),
            sequential_share: ratio(sequential, seeks.count),
            seek_mean_sectors: seeks.get(Statistic::Mean),
            seek_p50_sectors: seeks.get(Statistic::P50),
            seek_max_sectors: seeks.get(Statistic::Max),
        }
    }

    pub fn facts(&self) -> [(&'static str, Option<String>); 4] {
        let depth = |mean: Option<f64>, max: Option<u64>| {
            Some(format!("{:.2} on average, {} at most", mean?, units::count(max?)))
        };
        [
            ("Depth in the kernel", depth(self.kernel_depth_mean, self.kernel_depth_max)),
            ("Depth on the device", depth(self.device_depth_mean, self.device_depth_max)),
            ("Busy", self.busy()),
            ("Seeks", self.seeks()),
        ]
    }

    fn busy(&self) -> Option<String> {
        let [busy, observed] = [self.busy_ns?, self.observed_ns].map(units::duration);
        Some(format!("{}, {busy} of {observed}", units::percent(self.busy_share?)))
    }

    fn seeks(&self) -> Option<String> {
        let [median, mean] = [self.seek_p50_sectors?, self.seek_mean_sectors?]
            .map(|sectors| units::bytes(sectors.saturating_mul(512)));
        Some(format!(
            "median {median}, mean {mean}; {} sequential",
            units::percent(self.sequential_share?)
        ))
    }
}
