//! Writes imported rows into segments, and builds their manifest.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;

use anyhow::Result;
use iotape_format::manifest::Source;
use iotape_format::tables::{BLOCK, Block, LOSS, Loss};
use iotape_format::{
    Diagnostic, IntervalMeta, LossCause, Manifest, MissingField, Op, Parts, RecordingId,
    SegmentWriter, Span, State, Text,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Options;
use crate::flags::Flags;
use crate::outline::Outline;
use crate::output::Output;

/// A segment is encoded in memory, so its rows are limited.
const SEGMENT_ROWS: u64 = 1 << 18;

/// The cells that many rows share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind {
    /// The disk's index in the outline.
    pub disk: usize,
    pub op: Op,
    pub flags: Flags,
    pub has_data: bool,
    pub state: State,
}

pub struct Tape<'a> {
    outline: Outline,
    output: &'a mut Output,
    id: RecordingId,
    offset_ns: i64,
    segment: Segment,
    number: u64,
    rows: BTreeMap<String, u64>,
    /// The time that the capture has reached.
    now_ns: i64,
    diagnostics: BTreeMap<Diagnostic, u64>,
}

struct Segment {
    start_ns: i64,
    block: SegmentWriter<Block>,
    loss: SegmentWriter<Loss>,
    kinds: FxHashMap<Kind, Block>,
    comms: FxHashMap<Box<str>, Text>,
}

impl Segment {
    fn new(start_ns: i64) -> Result<Self> {
        let (block, loss) = (SegmentWriter::new(&BLOCK)?, SegmentWriter::new(&LOSS)?);
        Ok(Self { start_ns, block, loss, kinds: FxHashMap::default(), comms: FxHashMap::default() })
    }
}

impl<'a> Tape<'a> {
    pub fn new(mut outline: Outline, options: &Options, output: &'a mut Output) -> Result<Self> {
        outline.rename(&options.renames)?;
        let (start, offset_ns) = (outline.span.start, outline.set_clock(options.start_ns)?);
        Ok(Self {
            // The id is a hash of the time span, so one capture always gives the same files. No two
            // captures span the same nanoseconds.
            id: RecordingId(FxBuildHasher.hash_one((&outline.span, offset_ns))),
            outline,
            output,
            offset_ns,
            segment: Segment::new(start)?,
            number: 0,
            rows: BTreeMap::new(),
            now_ns: start,
            diagnostics: BTreeMap::new(),
        })
    }

    #[inline]
    pub fn reach(&mut self, time_ns: i64) {
        self.now_ns = self.now_ns.max(time_ns);
    }

    /// A row with these cells filled in, for [`Self::push`].
    #[inline]
    pub fn begin_row(&mut self, kind: Kind, comm: Option<&str>, mut parts: Parts) -> Block {
        if parts.drop_negative() {
            self.diagnose(Diagnostic::NegativeIntervals, 1);
        }
        let Segment { block, kinds, comms, .. } = &mut self.segment;
        let shared = match kinds.get(&kind) {
            Some(shared) => shared,
            None => kinds.entry(kind).or_insert(Block {
                disk: block.text(&self.outline.disks[kind.disk].name),
                leaf: self.outline.disks[kind.disk].beneath.is_empty(),
                op: block.text(kind.op.as_str()),
                rwbs: block.text(&kind.flags.rwbs(kind.has_data)),
                state: block.text(kind.state.as_str()),
                ..Block::default()
            }),
        };
        let comm = comm.map(|comm| match comms.get(comm) {
            Some(text) => *text,
            None => *comms.entry(comm.into()).or_insert(block.text(comm)),
        });
        Block {
            comm,
            queue_ns: parts.queue,
            device_ns: parts.device,
            flush_ns: parts.flush,
            q2g_ns: parts.q2g,
            g2i_ns: parts.g2i,
            postflush_ns: parts.postflush,
            ..*shared
        }
    }

    #[inline]
    pub fn push(&mut self, row: Block) -> Result<()> {
        self.segment.block.push(&Block { time_ns: self.stored(row.time_ns), ..row })?;
        self.close_if_full()
    }

    pub fn lose(
        &mut self,
        disk: Option<usize>,
        cause: LossCause,
        count: u64,
        span: Range<i64>,
    ) -> Result<()> {
        let [time_ns, end_ns] = [span.start, span.end].map(|ns| self.stored(ns));
        let loss = &mut self.segment.loss;
        let (source, cause) = (loss.text(BLOCK.name), loss.text(cause.as_str()));
        let disk = disk.map(|disk| loss.text(&self.outline.disks[disk].name));
        let count = count.try_into().unwrap_or(i64::MAX);
        loss.push(&Loss { time_ns, source, disk, cause, count, end_ns })?;
        self.close_if_full()
    }

    pub fn add_flaw(&mut self, flaw: String) {
        self.outline.import.flaws.push(flaw);
    }

    pub fn add_lack(&mut self, lack: MissingField) {
        self.outline.lacks.insert(lack);
    }

    pub fn disk_name(&self, disk: usize) -> &str {
        &self.outline.disks[disk].name
    }

    pub fn diagnose(&mut self, name: Diagnostic, count: u64) {
        if count > 0 {
            *self.diagnostics.entry(name).or_default() += count;
        }
    }

    pub fn finish(mut self) -> Result<Manifest> {
        self.now_ns = self.outline.span.end;
        self.close_segment()?;
        let diagnostics = self.diagnostics.into_iter().map(|(name, n)| (name.into(), n)).collect();
        let source = Source { diagnostics, ..Source::recorded() };
        Ok(Manifest {
            id: Some(self.id),
            sources: [(BLOCK.name.into(), source)].into(),
            tables: vec![BLOCK.name.into(), LOSS.name.into()],
            next_segment: self.number,
            rows: self.rows,
            ..self.outline.into_manifest(self.offset_ns)
        })
    }

    fn stored(&self, time_ns: i64) -> i64 {
        time_ns.wrapping_add(self.offset_ns)
    }

    #[inline]
    fn close_if_full(&mut self) -> Result<()> {
        let is_full = self.segment.block.rows() + self.segment.loss.rows() >= SEGMENT_ROWS;
        if is_full { self.close_segment() } else { Ok(()) }
    }

    fn close_segment(&mut self) -> Result<()> {
        let closed = std::mem::replace(&mut self.segment, Segment::new(self.now_ns)?);
        let span =
            Span { start_ns: self.stored(closed.start_ns), end_ns: self.stored(self.now_ns) };
        let interval = IntervalMeta { recording: Some(self.id), number: self.number, span };
        let (block, loss) = (closed.block.finish(interval)?, closed.loss.finish(interval)?);
        for (table, segment) in [(BLOCK.name, block), (LOSS.name, loss)] {
            *self.rows.entry(table.into()).or_default() += segment.rows;
            self.output.add(segment)?;
        }
        self.number += 1;
        Ok(())
    }
}
