//! One open segment of `block` or `inflight`: events go in, and rows come out.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Mutex;

use anyhow::Result;
use iotape_format::tables::Block;
use iotape_format::{Op, SegmentWriter, State, Table, Text};

use super::cells::SharedCells;
use super::constants::KernelConstants;
use super::context::{Context, SharedContext};
use super::parts::parts_of;
use super::recorded_disks::Count;
use super::wire::{Event, Flag};
use crate::clock::Clock;
use crate::interval::PendingInterval;

pub struct BlockSegment {
    writer: SegmentWriter<Block>,
    cells: SharedCells,
    done: Text,
    clock: Clock,
    constants: KernelConstants,
    counts: Counts,
}

/// What the context has yet to be told.
#[derive(Default)]
struct Counts {
    /// By member of the recorded disks.
    recorded: Vec<Count>,
    negative_intervals: u64,
    ends_unseen: u64,
}

impl BlockSegment {
    pub fn new(table: &Table<Block>, context: &Context) -> Result<Self> {
        let mut writer = SegmentWriter::new(table)?;
        let (done, (cells, counts)) = (writer.text(State::Done.as_str()), Default::default());
        Ok(Self { writer, cells, done, clock: context.clock, constants: context.constants, counts })
    }

    pub fn push_unfinished(&mut self, events: &[Event], context: &mut Context) -> Result<()> {
        let context = Mutex::new(context);
        events.iter().try_for_each(|event| self.push(event, false, &context))
    }

    #[inline(always)]
    pub fn push(
        &mut self,
        event: &Event,
        is_finished: bool,
        context: &SharedContext<'_>,
    ) -> Result<()> {
        let cells = self.cells.for_event(event, &mut self.writer, context)?;
        let (op, disk) = (cells.op, &*cells.disk);
        let is_command = matches!(op, Op::DeviceFlush | Op::Passthrough);
        let is_whole =
            if is_command { event.issued != 0 } else { !event.has(Flag::EVENT_START_UNSEEN) };
        let state = match (is_finished, is_whole) {
            (false, _) => State::Unfinished,
            _ if event.has(Flag::EVENT_COMPLETION_MISSED) => State::EndUnseen,
            (true, true) => State::Done,
            (true, false) => State::Partial,
        };
        let state_word =
            if state == State::Done { self.done } else { self.writer.text(state.as_str()) };
        let is_sized = !event.has(Flag::EVENT_SIZE_UNSEEN);
        let sector = (is_sized && !is_command && op != Op::Flush).then_some(event.sector);
        let partition = sector
            .and_then(|sector| disk.partitions.iter().find(|(range, _)| range.contains(&sector)));
        let counts = &mut self.counts;
        if is_finished {
            if counts.recorded.len() <= disk.member {
                counts.recorded.resize(disk.member + 1, Count::default());
            }
            counts.recorded[disk.member].add(op, 1, u64::from(event.bytes >> 9));
        }
        let mut parts = parts_of(event, op, state);
        counts.negative_intervals += u64::from(parts.drop_negative());
        counts.ends_unseen += u64::from(state == State::EndUnseen);

        Ok(self.writer.push(&Block {
            time_ns: self.clock.epoch_time(event.began().unwrap_or(event.done)),
            disk: disk.name,
            leaf: disk.leaf,
            op: cells.op_word,
            rwbs: cells.rwbs,
            sector: sector.map(|sector| sector as i64),
            bytes: is_sized.then_some(event.bytes.into()),
            queue_ns: parts.queue,
            device_ns: parts.device,
            flush_ns: parts.flush,
            bios: (event.bios != 0 || op == Op::DeviceFlush).then_some(event.bios.into()),
            pid: cells.comm.map(|_| event.pid.into()),
            tid: cells.comm.map(|_| event.tid.into()),
            comm: cells.comm,
            cgroup: cells.cgroup,
            error: self.constants.errno(event.error),
            state: state_word,
            partition: partition.map(|&(_, name)| name),
            q2g_ns: parts.q2g,
            g2i_ns: parts.g2i,
            postflush_ns: parts.postflush,
            split: event.has(Flag::EVENT_SPLIT),
            requeues: event.requeues.into(),
            file: cells.file.path,
            file_device: cells.file.device,
            inode: cells.file.inode,
            stack: cells.stack,
            writeback: event.has(Flag::EVENT_WRITEBACK),
            throttled: event.has(Flag::EVENT_THROTTLED),
        })?)
    }

    pub fn bytes(&self) -> u64 {
        self.writer.bytes()
    }

    pub fn pids(&self) -> &BTreeSet<u32> {
        &self.cells.referenced.pids
    }

    pub fn report_counts(&mut self, context: &mut Context) {
        let counts = mem::take(&mut self.counts);
        for (member, count) in context.recorded_disks.members.iter_mut().zip(counts.recorded) {
            member.recorded += count;
        }
        context.negative_intervals += counts.negative_intervals;
        context.ends_unseen += counts.ends_unseen;
    }

    /// Closes one file with these rows and those of `others`.
    pub fn finish(
        mut self,
        others: impl IntoIterator<Item = Self>,
        closing: &mut PendingInterval,
        context: &Context,
    ) -> Result<()> {
        for other in others {
            self.writer.append(other.writer)?;
            closing.named.add(other.cells.referenced, &context.notes.common, self.clock)?;
        }
        closing.segments.push(self.writer.finish(closing.interval)?);
        closing.named.add(self.cells.referenced, &context.notes.common, self.clock)
    }
}
