//! A summary of some slow requests, of the same size however many they are.

use std::ops::Range;

use super::requests::{is_flush, on_device};
use crate::frequencies::Frequencies;
use crate::merge::Merge;
use crate::spans::{hull, length_ns};
use crate::tables::block::Io;
use crate::tape::{Name, RowState};

#[derive(Clone)]
pub struct Slow {
    pub count: u64,
    /// From the first one's start to the last one's end.
    pub span: Range<i64>,
    pub worst: Worst,
    /// Their summed queue, device and flush time.
    parts_ns: [u128; 3],
    /// When the first of them reached the device, and its sector if the device is what held it.
    first_issued: (i64, Option<u64>),
    /// Some come from `inflight`, so their fate is unknown.
    pub last_seen: bool,
    /// Those that pass the view's filters.
    pub victims: Frequencies<Option<Name>>,
    pub worst_victim: Option<Worst>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Worst {
    pub ns: u64,
    pub time_ns: i64,
    pub normal_ns: Option<u64>,
    pub queue_ns: u64,
}

impl Worst {
    fn from_io(io: &Io, normal_ns: Option<u64>) -> Self {
        let queue_ns = io.queue_ns.unwrap_or(0);
        Self { ns: io.elapsed_ns(), time_ns: io.time_ns, normal_ns, queue_ns }
    }

    pub fn wait(&self) -> Range<i64> {
        self.time_ns..self.time_ns.saturating_add_unsigned(self.ns)
    }
}

impl Slow {
    /// The request is a victim if it `is_chosen`.
    pub fn from_io(io: &Io, normal_ns: Option<u64>, is_chosen: bool) -> Self {
        let (worst, mut victims) = (Worst::from_io(io, normal_ns), Frequencies::default());
        if is_chosen {
            victims.add(io.comm, 1);
        }
        let [queue, device, flush] =
            [io.queue_ns, io.device_ns, io.flush_ns].map(|ns| u128::from(ns.unwrap_or(0)));
        let held_by_device = device > 0 && device >= flush;
        Self {
            count: 1,
            span: io.time_ns..io.end_ns(),
            worst,
            // A volume has no flush stage, so there a flush's time shows as the device's.
            parts_ns: if is_flush(io) {
                [queue, 0, device + flush]
            } else {
                [queue, device, flush]
            },
            first_issued: (on_device(io).start, io.sector.filter(|_| held_by_device)),
            last_seen: io.state == RowState::LastSeen,
            victims,
            worst_victim: is_chosen.then_some(worst),
        }
    }

    pub fn length_ns(&self) -> u64 {
        length_ns(&self.span)
    }

    /// The sector of the request that the others waited behind.
    pub fn head_sector(&self) -> Option<u64> {
        self.first_issued.1
    }

    /// The shares of their time that were queue, device and flush time.
    pub fn shares(&self) -> [f64; 3] {
        let all_ns = self.parts_ns.iter().sum::<u128>().max(1);
        self.parts_ns.map(|ns| ns as f64 / all_ns as f64)
    }
}

impl Merge for Slow {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.span = hull(&self.span, &other.span);
        self.worst = self.worst.max(other.worst);
        self.parts_ns.merge(other.parts_ns);
        self.first_issued = self.first_issued.min(other.first_issued);
        self.last_seen |= other.last_seen;
        self.victims.merge(other.victims);
        self.worst_victim = self.worst_victim.max(other.worst_victim);
    }
}
