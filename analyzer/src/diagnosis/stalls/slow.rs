//! A summary of some slow requests, whose size grows only with the number of their submitters.

use std::collections::BTreeMap;
use std::ops::Range;

use super::culprit::Party;
use super::requests::{is_awaited, is_flush, on_device};
use super::stall::{Stall, Victim};
use crate::merge::{Max, Merge, merge_fields};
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
    /// Those that pass the view's filters, by comm and PID.
    pub victims: BTreeMap<(Option<Name>, Option<u64>), Harm>,
    pub worst_victim: Option<Worst>,
}

#[derive(Clone, Default)]
pub struct Harm {
    pub count: u64,
    lost_ns: u64,
    worst_ns: Max<u64>,
    flushes: u64,
}
merge_fields!(Harm: count, lost_ns, worst_ns, flushes);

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
        let worst = Worst::from_io(io, normal_ns);
        let lost_ns = if is_awaited(io) { worst.ns } else { 0 };
        let harm =
            Harm { count: 1, lost_ns, worst_ns: Max(Some(worst.ns)), flushes: io.flushes().into() };
        let victims = is_chosen.then_some(((io.comm, io.pid), harm)).into_iter().collect();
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

    /// `stall` with these requests as its harm. Each one's latency stands in for its submitter's wait.
    pub fn harm(&self, stall: Stall) -> Stall {
        let mut by_party = BTreeMap::<_, Harm>::new();
        for ((comm, pid), harm) in &self.victims {
            by_party
                .entry(stall.party_of(Party::new(*comm, None), *pid))
                .or_default()
                .merge(harm.clone());
        }
        let victims = Vec::from_iter(by_party.into_iter().map(|(party, harm)| Victim {
            party,
            count: harm.count,
            lost_ns: harm.lost_ns,
            worst_ns: harm.worst_ns.0.unwrap_or(0),
            syncs: harm.flushes,
            ..Victim::default()
        }));
        Stall {
            count: victims.iter().map(|victim| victim.count).sum(),
            worst_ns: self.worst_victim.map_or(0, |worst| worst.ns),
            normal_ns: self.worst_victim.and_then(|worst| worst.normal_ns),
            victims,
            ..stall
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
        Merge::merge(&mut self.victims, other.victims);
        self.worst_victim = self.worst_victim.max(other.worst_victim);
    }
}
