//! A row of the `block` table, as analyses see it.

use std::hint::select_unpredictable;
use std::ops::Range;

use iotape_format::Op;
use serde::Serialize;

use crate::query::{Measure, Unit};
use crate::tape::{IsObserved, Name, Origin, RowState, Rows, Tape, WindowEnd, row};

/// The ops that move data to or from the disk.
const MOVING: [Op; 3] = [Op::Read, Op::Write, Op::Passthrough];

row! {
    pub struct Io {
        time_ns: i64,
        disk: Name,
        partition: Option<Name>,
        leaf: Option<bool>,
        op: Name,
        /// `None` for an op that is newer than this release.
        known_op: Option<Op> = "op",
        rwbs: Option<Name>,
        sector: Option<u64>,
        bytes: Option<u64>,
        queue_ns: Option<u64>,
        device_ns: Option<u64>,
        /// 0 unless `sees_flushes`, so that the other parts add up to a total.
        flush_ns: Option<u64>,
        q2g_ns: Option<u64>,
        g2i_ns: Option<u64>,
        postflush_ns: Option<u64>,
        bios: Option<u64>,
        pid: Option<u64>,
        tid: Option<u64>,
        comm: Option<Name>,
        cgroup: Option<Name>,
        file: Option<Name>,
        stack: Option<i64>,
        writeback: bool,
        throttled: bool,
        error: i64,
        state: RowState,
        sees_flushes: IsObserved = "flush_ns",
        sees_errors: IsObserved = "error",
        window_end: WindowEnd,
        origin: Origin,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Queue,
    Device,
    Flush,
    #[default]
    Total,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Queue, Self::Device, Self::Flush, Self::Total];

    /// The total or, if none of `tapes` gives one, the device time. No distribution mixes the two.
    pub fn fullest<'a>(tapes: impl IntoIterator<Item = &'a Tape>) -> Self {
        if tapes.into_iter().all(Tape::has_only_device_time) { Self::Device } else { Self::Total }
    }

    pub const fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Queue => &["state", "queue_ns"],
            Self::Device => &["state", "device_ns"],
            Self::Flush => &["state", "flush_ns"],
            Self::Total => &["state", "queue_ns", "device_ns", "flush_ns"],
        }
    }

    pub const fn as_str(self) -> &'static str {
        ["queue", "device", "flush", "total"][self as usize]
    }

    pub const fn measure(self) -> Measure {
        let values: fn(Rows) -> _ = match self {
            Self::Queue => |rows| rows.map(|io: &Io| io.measured(Self::Queue)),
            Self::Device => |rows| rows.map(|io: &Io| io.measured(Self::Device)),
            Self::Flush => |rows| rows.map(|io: &Io| io.measured(Self::Flush)),
            Self::Total => |rows| rows.map(|io: &Io| io.measured(Self::Total)),
        };
        Measure {
            name: self.as_str(),
            unit: Unit::Nanoseconds,
            columns: self.columns(),
            values: Some(values),
        }
    }
}

// Each method is inlined, so that a loop reads only the columns that it needs.
impl Io {
    #[inline(always)]
    pub fn is_finished(&self) -> bool {
        self.state.is_finished()
    }

    #[inline(always)]
    pub fn is_unfinished(&self) -> bool {
        self.state.is_unfinished()
    }

    /// With [`Part::Device`], the request starts after its queue time and has only device time.
    #[inline(always)]
    pub fn taking_as_whole(self, part: Part) -> Self {
        let time_ns = self.time_ns.saturating_add_unsigned(self.queue_ns.unwrap_or(0));
        match part {
            Part::Device => Self { time_ns, queue_ns: Some(0), flush_ns: Some(0), ..self },
            _ => self,
        }
    }

    /// Free of branches, since reads and writes come in no predictable order.
    #[inline(always)]
    pub fn is_any<const N: usize>(&self, ops: [Op; N]) -> bool {
        let wanted = ops.into_iter().fold(0u32, |bits, op| bits | 1 << op as u32);
        wanted >> self.known_op.map_or(Op::ALL.len(), |op| op as usize) & 1 == 1
    }

    #[inline(always)]
    pub fn is_device_flush(&self) -> bool {
        self.known_op == Some(Op::DeviceFlush)
    }

    /// Whether the request makes the disk write out its cache, or write past it (FUA).
    #[inline(always)]
    pub fn flushes(&self) -> bool {
        self.known_op == Some(Op::Flush) || self.has_flag('F')
    }

    /// Whether `rwbs` has the letter `flag`.
    #[inline(always)]
    pub fn has_flag(&self, flag: char) -> bool {
        self.rwbs.is_some_and(|rwbs| rwbs.as_str().contains(flag))
    }

    /// The time of a part so far, if it was observed.
    #[inline(always)]
    pub fn part_ns(&self, part: Part) -> Option<u64> {
        match part {
            Part::Queue => self.queue_ns,
            Part::Device => self.device_ns,
            Part::Flush => self.flush_ns.filter(|_| self.sees_flushes.0),
            Part::Total => self.total_ns(),
        }
    }

    /// The time that belongs in a distribution: one that was observed from start to finish.
    #[inline(always)]
    pub fn measured(&self, part: Part) -> Option<u64> {
        self.part_ns(part).filter(|_| self.is_finished())
    }

    /// `None` if the recording cannot show errors.
    #[inline(always)]
    pub fn observed_error(&self) -> Option<i64> {
        self.sees_errors.0.then_some(self.error)
    }

    /// The request took longer than [`Self::elapsed_ns`]: its start or its end was not seen.
    #[inline(always)]
    pub fn is_lower_bound(&self) -> bool {
        self.is_unfinished() || self.total_ns().is_none()
    }

    /// The request overlaps the scan's time window but finished after it.
    #[inline(always)]
    pub fn outlasts_window(&self) -> bool {
        self.window_end.0 < i64::MAX && self.end_ns() >= self.window_end.0
    }

    #[inline(always)]
    pub fn total_ns(&self) -> Option<u64> {
        self.queue_ns?.checked_add(self.device_ns?)?.checked_add(self.flush_ns?)
    }

    /// The parts that were observed, so a lower bound on the total.
    #[inline(always)]
    pub fn elapsed_ns(&self) -> u64 {
        let [queue, device, flush] = [self.queue_ns, self.device_ns, self.flush_ns];
        queue.unwrap_or(0).saturating_add(device.unwrap_or(0)).saturating_add(flush.unwrap_or(0))
    }

    #[inline(always)]
    pub fn end_ns(&self) -> i64 {
        self.time_ns.saturating_add_unsigned(self.elapsed_ns())
    }

    /// The flush time that followed the data.
    #[inline(always)]
    pub fn after_data_ns(&self) -> Option<u64> {
        self.postflush_ns.or(self.flush_ns.filter(|ns| *ns == 0))
    }

    /// Whether the request went to the device. An empty flush never does itself, nor did a request
    /// that was refused or is still waiting.
    #[inline(always)]
    pub fn was_issued(&self) -> bool {
        self.known_op != Some(Op::Flush)
            && self.device_ns.is_some_and(|ns| ns > 0 || (self.is_finished() && self.error == 0))
    }

    /// The time from the last issue (D) to the data's completion (C).
    #[inline(always)]
    pub fn on_device(&self) -> Option<Range<i64>> {
        let device_ns = self.device_ns.filter(|_| self.was_issued())?;
        let wait_ns =
            (self.elapsed_ns() - device_ns).checked_sub(self.after_data_ns().unwrap_or(0))?;
        let issued_ns = self.time_ns.saturating_add_unsigned(wait_ns);
        Some(issued_ns..issued_ns.saturating_add_unsigned(device_ns))
    }

    #[inline(always)]
    pub fn sectors(&self) -> Option<Range<u64>> {
        let (start, bytes) = (self.sector?, self.bytes.filter(|bytes| *bytes > 0)?);
        Some(start..start + bytes / 512)
    }

    /// Data that crossed to or from the disk. The size of a discard is only a range.
    #[inline(always)]
    pub fn moved_bytes(&self) -> Option<u64> {
        self.is_any(MOVING).then_some(self.bytes?)
    }

    /// Like [`Self::moved_bytes`], but 0 for a request that failed, which may have moved nothing.
    #[inline(always)]
    pub fn delivered_bytes(&self) -> u64 {
        self.delivered_by(MOVING)
    }

    /// The delivered bytes if the op is among `ops`, and otherwise 0.
    #[inline(always)]
    pub fn delivered_by<const N: usize>(&self, ops: [Op; N]) -> u64 {
        select_unpredictable(self.is_any(ops) & (self.error == 0), self.bytes.unwrap_or(0), 0)
    }
}
