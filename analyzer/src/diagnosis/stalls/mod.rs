//! When slow I/O clustered, why, and who suffered.
//!
//! One pass learns what is normal and finds the episodes. Only the row groups around those are read
//! again, for evidence. docs/stalls.md has the rules.

mod baseline;
mod blocked;
mod causes;
mod chance;
mod clusters;
mod detector;
mod diagnosis;
mod episodes;

mod head_of_line;
mod layers;
mod overlaps;
mod regions;
mod requests;
mod slow;

mod timeline;
mod verdict;
mod writers;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use baseline::{SLOW_FACTOR, SLOW_FLOOR_NS};
pub use blocked::Blocked;
pub use detector::StallDetector;
use iotape_format::tables::SYSTEM;
use serde::Serialize;
pub use verdict::Cause;

use super::host::{HostEvidence, HostTimeline};
use crate::caveat::Caveats;
use crate::query::Scan;
use crate::tables::OFFCPU;
use crate::tape::{Name, Tape};
use crate::units::{self, counted, duration};

pub struct Stalls {
    /// In order of time.
    pub rows: Vec<Stall>,
    /// Slow requests that pass the filters, in stalls or not, on every layer.
    pub slow: u64,
    /// What counted as slow, if not what is abnormal.
    pub slower_ns: Option<u64>,

    /// The recording can show how long requests took.
    pub has_times: bool,
}

#[derive(Clone)]
pub struct Stall {
    pub disk: Name,
    pub alias: Option<String>,
    pub start_ns: i64,

    pub end_ns: i64,

    pub length_ns: u64,
    /// Slow requests that pass the filters.
    pub count: u64,
    pub worst_ns: u64,
    /// For the worst request's disk, op and size, unless those are too rare to tell.
    pub normal_ns: Option<u64>,
    pub cause: Cause,
    pub culprit: Option<Name>,
    pub evidence: String,
    pub victims: Vec<Victim>,
    /// The other disks of its stack that show it.
    pub also_on: BTreeSet<Name>,
    /// Only where `offcpu` was recorded.
    pub blocked: Option<Vec<Blocked>>,
    /// What the host showed meanwhile. Only where `system` was recorded.
    pub system: Option<Vec<HostEvidence>>,
}

#[derive(Clone, Serialize)]
pub struct Victim {
    pub comm: Option<Name>,
    pub count: u64,
}

impl Stalls {
    /// `scan` chooses the victims.
    pub fn find(scan: &Scan, slower_ns: Option<u64>) -> Result<Self> {
        let detector = StallDetector::new(scan, slower_ns)?;
        detector.find(detector.first_pass())
    }

    /// Adds what the sources besides `block` show of each stall.
    pub fn add_context(&mut self, tape: &Tape, notes: &mut Caveats) -> Result<()> {
        if OFFCPU.is_in(tape) {
            notes.extend(blocked::find(tape, &mut self.rows, self.slower_ns)?);
        }
        if tape.tables().contains_key(SYSTEM.name) && !self.rows.is_empty() {
            let context = HostTimeline::read(tape)?;
            for stall in &mut self.rows {
                stall.system = Some(context.during(&(stall.start_ns..stall.end_ns)));
            }
        }
        Ok(())
    }

    /// By the longest wait, with those that hung before all others.
    pub fn worst_first(&self) -> Vec<&Stall> {
        let mut ranked = Vec::from_iter(&self.rows);
        ranked.sort_by_key(|stall| (stall.cause != Cause::Hung, Reverse(stall.worst_ns)));
        ranked
    }

    /// What to say when there are no rows.
    pub fn absence(&self) -> String {
        if !self.has_times {
            return "The capture does not show how long I/O took, so it cannot show stalls.".into();
        }
        let rule = match self.slower_ns {
            Some(ns) => format!("{} or more", duration(ns)),
            None => format!("over {} and {SLOW_FACTOR} times normal", duration(SLOW_FLOOR_NS)),
        };
        let slow = match self.slow {
            0 => format!("no request was slow ({rule})"),
            slow => format!(
                "it has {} ({rule}), but no time or place stands out",
                counted(slow, "slow request")
            ),
        };
        format!(
            "The block layer shows no stall: {slow}. Waits above it are not seen here: filesystem \
             journals and locks, io.max throttling, and the throttling of dirty pages."
        )
    }
}

impl Stall {
    pub fn label(&self) -> String {
        units::disk(self.disk.as_str(), self.alias.as_deref())
    }

    /// On any layer of its stack.
    pub fn is_on(&self, disk: Name) -> bool {
        self.disk == disk || self.also_on.contains(&disk)
    }

    /// Who suffered, and how badly.
    pub fn harm(&self) -> String {
        let victims = self.victims.iter().map(|victim| {
            format!("{} ({})", victim.comm.unwrap_or_default(), units::count(victim.count))
        });
        let normal = self.normal_ns.map(|ns| format!(", where {} is normal", duration(ns)));
        format!(
            "{} waited {}{}{}: {}.",
            counted(self.count, "request"),
            if self.count > 1 { "up to " } else { "" },
            duration(self.worst_ns),
            normal.unwrap_or_default(),
            units::list(victims, 3),
        )
    }
}
