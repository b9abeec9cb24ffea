//! What the sources that follow threads share. Each supplies its programs and a [`Tracer`].

mod segment;

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::{mem, thread};

use anyhow::Result;
use iotape_format::{LossCause, Manifest, Row, Span, Table, manifest};
use libbpf_rs::{MapCore, MapFlags, MapHandle, Object, OpenObject};

use crate::bpf::tallies::{self, DropKind, Tallies};
use crate::bpf::{Common, Features, NameMaps, Plain, ProgramStats, RingPlan, SETTLING};
use crate::bpf::{bytes_of, from_bytes, map_named};
use crate::clock::Clock;
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::loss::{self, Losses, Reason};
use crate::source::{ByteBudget, Source};
use crate::sources::shared::Shared;
pub use segment::Segment;

const DEFAULT_THREADS: u32 = 32_768;

pub trait Tracer: 'static {
    type Row: Row;
    /// The source's table, whose name is also the source's.
    const TABLE: Table<Self::Row>;

    /// Tells the source's tallies from those of others that share its programs.
    const CHANNEL: u16 = 0;

    fn object(&self) -> &Object;

    /// Of the sources that share programs, one reports what belongs to none of them.
    fn speaks_for_object(&self) -> bool {
        true
    }

    /// Called just after the programs are armed.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called before each drain. Returns the cause and count of any loss that the BPF programs
    /// cannot count.
    fn tick(&mut self, _is_running: bool) -> Option<(LossCause, u64)> {
        None
    }

    /// Called just after the programs are disarmed.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    /// Adds the source's other tables to an interval that is closing with `segment`.
    fn close(
        &mut self,
        _segment: &Segment<Self::Row>,
        _closing: &mut PendingInterval,
    ) -> Result<()> {
        Ok(())
    }

    /// Turns one record from the rings into a row.
    fn take(&mut self, record: &[u8], segment: &mut Segment<Self::Row>) -> Result<()>;

    /// Adds a row for whatever had not ended at `stop`, a time on the kernel's clock.
    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Self::Row>) -> Result<()>;

    /// As [`Source::latest_slow`].
    fn latest_slow(&mut self) -> Option<i64> {
        None
    }

    /// Adds the source's own settings, diagnostics and warnings.
    fn describe(&self, _source: &mut manifest::Source) -> Result<()> {
        Ok(())
    }
}

/// Call this before the object is loaded. It also sizes the map `states`, which holds the events in
/// progress.
pub fn prepare(
    open: &mut OpenObject,
    config: &Config,
    shared: &Shared,
    with_stacks: bool,
) -> Result<Common> {
    if let Some(mut states) = open.maps_mut().find(|map| map.name() == "states") {
        states.set_max_entries(max_threads(config))?;
    }
    let plan = RingPlan::for_threads(config.buffer)?;
    shared.configure_programs(
        open,
        config,
        plan,
        Features { stacks: with_stacks, waits: false },
    )?;
    Common::with_rings(open, "rings", plan)
}

pub fn max_threads(config: &Config) -> u32 {
    config.max_inflight.unwrap_or(DEFAULT_THREADS)
}

/// Every value in a map.
pub fn values_of<V: Plain>(map: &impl MapCore) -> Result<Vec<V>> {
    let value = |key: Vec<u8>| map.lookup(&key, MapFlags::ANY).transpose();
    map.keys().filter_map(value).map(|bytes| Ok(from_bytes(&bytes?))).collect()
}

pub struct Traced<T: Tracer> {
    tracer: T,
    common: Common,
    clock: Clock,
    armed: MapHandle,
    tally_map: MapHandle,
    tallies: Tallies,
    diagnostics: BTreeMap<String, u64>,
    segment: Segment<T::Row>,
    closed_rows: u64,
    tallied_ns: i64,
    stopped: u64,
}

impl<T: Tracer> Traced<T> {
    /// The programs may be attached already. They do nothing until the start.
    pub fn source(tracer: T, common: Common, shared: &Shared) -> Result<Box<dyn Source>> {
        let (object, clock) = (tracer.object(), shared.clock);
        Common::install(object)?;
        let notes = Rc::new(NameMaps::open(object)?);
        Ok(Box::new(Self {
            armed: map_named(object, ".data.armed")?,
            tally_map: map_named(object, "tallies")?,
            segment: Segment::new(&T::TABLE, clock, notes)?,
            tracer,
            common,
            clock,
            tallies: Tallies::default(),
            diagnostics: BTreeMap::new(),
            closed_rows: 0,
            tallied_ns: clock.now(),
            stopped: 0,
        }))
    }

    fn arm(&self, is_armed: bool) -> Result<()> {
        Ok(self.armed.update(bytes_of(&0_u32), bytes_of(&u32::from(is_armed)), MapFlags::ANY)?)
    }
}

impl<T: Tracer> Source for Traced<T> {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.common.rings.waker()]
    }

    fn start(&mut self) -> Result<()> {
        self.tallied_ns = self.clock.now();
        self.arm(true)?;
        self.tracer.start()
    }

    fn drain(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        let own_loss = self.tracer.tick(self.stopped == 0);
        let mut dropped = 0;
        self.common.rings.drain(|record| {
            if self.segment.bytes() < room.bytes {
                return self.tracer.take(record, &mut self.segment);
            }
            dropped += 1;
            Ok(())
        })?;
        let start_ns = mem::replace(&mut self.tallied_ns, self.clock.now());
        let is_own =
            |channel| channel == T::CHANNEL || (channel == 0 && self.tracer.speaks_for_object());
        let counted = self.tallies.growth(&self.tally_map)?.into_iter();
        let counted = counted.filter(|(key, _)| is_own(key.op));
        let counted = counted.map(|(key, tally)| (tallies::drop_kind(key.cause), tally.events));
        let span = Span { start_ns, end_ns: self.clock.now() };
        let lost = own_loss.into_iter().chain([(room.cause, dropped)]);
        for (drop_kind, count) in
            counted.chain(lost.map(|(cause, count)| (DropKind::Lost(cause), count)))
        {
            match drop_kind {
                DropKind::Lost(cause) => losses.add(Reason::new(T::TABLE.name, cause), span, count),
                DropKind::StackLost => losses.add(loss::STACK_NOT_TAKEN, span, count),
                DropKind::Diagnostic(name) => {
                    *self.diagnostics.entry(name.into()).or_default() += count;
                }
                // Threads that are not followed are no part of the recording.
                DropKind::Filtered => {}
            }
        }
        Ok(())
    }

    fn rows(&self) -> u64 {
        self.closed_rows + self.segment.rows()
    }

    fn open_bytes(&self) -> u64 {
        self.segment.bytes()
    }

    fn latest_slow(&mut self) -> Result<Option<i64>> {
        Ok(self.tracer.latest_slow())
    }

    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()> {
        self.closed_rows += self.segment.rows();
        self.tracer.close(&self.segment, closing)?;
        let next = self.segment.sibling(&T::TABLE)?;
        mem::replace(&mut self.segment, next).finish(closing)?;

        let mut source = manifest::Source {
            diagnostics: self.diagnostics.clone(),
            ..manifest::Source::recorded()
        };
        let stats = ProgramStats::read(self.tracer.object());
        let stats = if self.tracer.speaks_for_object() { stats } else { stats.without_run_time() };
        stats.report(&mut source, manifest);
        self.tracer.describe(&mut source)?;
        manifest.sources.insert(T::TABLE.name.into(), source);
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.stopped = self.clock.kernel_now();
        self.arm(false)?;
        self.tracer.stop()
    }

    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        thread::sleep(SETTLING);
        self.drain(room, losses)?;
        self.tracer.take_unfinished(self.stopped, &mut self.segment)
    }
}
