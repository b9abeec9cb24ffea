//! The `block` source: one row for each request.

mod cells;
mod constants;
mod context;
mod drop_counts;
mod intake;
mod load;
mod notes;
mod outstanding;
mod parts;
mod recorded_disks;
mod segment;
mod untracked;
mod wire;

use std::cell::OnceCell;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::{mem, thread};

use anyhow::{Result, anyhow};
use iotape_format::tables::{ANNOUNCED_NS, INFLIGHT};
use iotape_format::{Diagnostic, Manifest, Op, Span, manifest};
use libbpf_rs::skel::Skel;

use crate::bpf::tallies::{self, DropKind, Tallies};
use crate::bpf::{Common, KernelTypes, ProgramStats, SETTLING, check_privileges};
use crate::clock::nanos;
use crate::config::Config;
use crate::host::disks::Choice;
use crate::interval::PendingInterval;
use crate::loss::Losses;
use crate::source::{ByteBudget, Source};
use crate::sources::shared::{Shared, Submitters};
use crate::terminal;
use constants::KernelConstants;
use context::Context;
use drop_counts::{DropBatch, DropCounts};
use intake::Intake;
use notes::NameMaps;
use outstanding::StateTable;
use recorded_disks::{DiskstatsPair, RecordedDisks};
use segment::BlockSegment;
use untracked::Untracked;
use wire::{BlockSkel, Event, Flag};

const NAME: &str = "block";

struct BlockSource {
    skel: BlockSkel<'static>,
    common: Common,
    submitters: Rc<OnceCell<Submitters>>,
    states: StateTable,
    untracked: Untracked,
    tallies: Tallies,
    drop_counts: DropCounts,
    context: Context,
    intake: Intake,
    only_slower_ns: u64,
    rows: u64,
    trigger_ns: i64,
    /// Of the requests that have ended since [`Source::latest_slow`] was last asked.
    latest_slow: Option<u64>,
    started_ns: i64,
    /// When the tallies were last read.
    tallied_ns: i64,
    /// The time of the stop on the kernel's clock, and diskstats just before and after it.
    stopped: Option<(u64, DiskstatsPair)>,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let clock = shared.clock;
    let choice = Choice::parse(&config.disks)?;
    check_privileges()
        .map_err(|error| anyhow!("{error}, or record /proc alone with --without block"))?;
    let constants = KernelConstants::read(&KernelTypes::read()?)?;
    let (skel, common) = load::load(config, shared, &choice, &constants)?;
    if config.filters_tasks() {
        terminal::say(
            "warning: a task filter hides journal threads, device flushes and neighbours, which often explain a stall",
        );
    }
    if !choice.partitions().is_empty() {
        terminal::say(
            "note: other partitions' I/O is counted but not kept; name the whole disk to see it",
        );
    }
    let context =
        Context::new(clock, constants, NameMaps::open(&skel, config)?, RecordedDisks::new(choice));
    let trigger_ns = config.trigger().map_or(i64::MAX, nanos);
    Ok(Box::new(BlockSource {
        states: StateTable::map(&skel)?,
        intake: Intake::new(&context, trigger_ns as u64)?,
        context,
        skel,
        common,
        submitters: shared.submitters.clone(),
        untracked: Untracked::default(),
        tallies: Tallies::default(),
        drop_counts: DropCounts::default(),
        only_slower_ns: config.only_slower.map_or(0, nanos) as u64,
        rows: 0,
        trigger_ns,
        latest_slow: None,
        started_ns: clock.now(),
        tallied_ns: clock.now(),
        stopped: None,
    }))
}

impl BlockSource {
    /// The programs' variables are plain memory that the kernel shares.
    fn variables(&mut self) -> &mut wire::Variables {
        self.skel.maps.bss_data.as_deref_mut().expect("the programs have variables")
    }

    fn ago(&self, duration_ns: i64) -> u64 {
        self.context.clock.kernel_now().saturating_sub(duration_ns as u64)
    }

    /// The requests that began before `time`, are confirmed to be in flight, and pass the filters.
    fn in_flight_since(&mut self, time: u64) -> Result<Vec<Event>> {
        let audit = self.states.audit(&self.skel, time)?;
        let requests = self.states.requests(&self.skel, audit, time)?;
        self.keep_wanted(requests)
    }

    /// Counts the I/O that hangs without a state, and returns whether there is any.
    fn count_untracked(&mut self) -> Result<bool> {
        let overflowed = self.has_overflowed();
        let states = || self.states.older_than(&self.skel, u64::MAX);
        self.untracked.count(&mut self.context, overflowed, states)?;
        Ok(self
            .context
            .recorded_disks
            .members
            .iter()
            .any(|member| member.disk.in_flight_unseen > 0))
    }

    fn has_overflowed(&mut self) -> bool {
        self.variables().states_overflowed
    }

    /// Filters unfinished events as the programs filter finished ones, and sets their end to now.
    fn keep_wanted(&mut self, events: Vec<Event>) -> Result<Vec<Event>> {
        let now = self.context.clock.kernel_now();
        let mut wanted = Vec::new();
        for event in events {
            let member = self.context.member(event.disk)?;
            let is_slow = event.has(Flag::EVENT_START_UNSEEN)
                || now.saturating_sub(event.began().unwrap_or(0)) >= self.only_slower_ns;
            let is_command = self.context.constants.op(event.opf, true) == Op::Passthrough;
            let is_in_place = event.bytes == 0
                || is_command
                || self.context.recorded_disks.keeps_sector(member, event.sector);
            if is_slow && is_in_place && !event.has(Flag::EVENT_UNWANTED) {
                wanted.push(Event { done: now, ..event });
            }
        }
        Ok(wanted)
    }

    fn describe(&self, manifest: &mut Manifest) {
        let mut source = manifest::Source {
            filtered: self.drop_counts.filtered,
            diagnostics: self.drop_counts.diagnostics.clone(),
            ..manifest::Source::recorded()
        };
        source.diagnostics.extend([
            (Diagnostic::NegativeIntervals.into(), self.context.negative_intervals),
            (Diagnostic::EndsUnseen.into(), self.context.ends_unseen),
        ]);
        ProgramStats::read(self.skel.object()).report(&mut source, manifest);
        manifest.sources.insert(NAME.into(), source);
        manifest.disks =
            self.context.recorded_disks.members.iter().map(|member| member.disk.clone()).collect();
        manifest.options.partitions = self.context.recorded_disks.choice.partitions();
        manifest.options.buffer_bytes = self.common.plan.total_bytes();
        manifest.recorder.pid =
            self.skel.maps.bss_data.as_ref().map(|variables| variables.recorder_pid.into());
    }
}

impl Source for BlockSource {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.common.rings.waker()]
    }

    fn start(&mut self) -> Result<()> {
        let (start, ()) = DiskstatsPair::around(|| {
            self.variables().armed = true;
            Ok(())
        })?;
        self.context.recorded_disks.start(start);
        self.started_ns = self.context.clock.now();
        self.tallied_ns = self.started_ns;
        Ok(())
    }

    fn drain(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        load::attach_backups(&mut self.skel, false)?;
        let taken = self.intake.drain(&mut self.common.rings, &mut self.context, room.bytes)?;
        self.rows += taken.iter().map(|it| it.rows).sum::<u64>();
        self.latest_slow =
            taken.iter().map(|it| it.latest_slow).fold(self.latest_slow, Option::max);

        let dropped = taken.into_iter().flat_map(|it| it.dropped).map(|((disk, op), tally)| {
            DropBatch { drop_kind: DropKind::Lost(room.cause), disk, op, tally }
        });
        if let Some(submitters) = self.submitters.get() {
            submitters.borrow_mut().extend(self.intake.pids());
        }
        let before_reading = self.context.clock.now();
        let counted =
            self.tallies.growth(&self.skel.maps.tallies)?.into_iter().map(|(key, tally)| {
                DropBatch {
                    drop_kind: tallies::drop_kind(key.cause),
                    disk: key.disk,
                    op: key.op.into(),
                    tally,
                }
            });
        let span = Span {
            start_ns: mem::replace(&mut self.tallied_ns, before_reading),
            end_ns: self.context.clock.now(),
        };
        dropped
            .chain(counted)
            .try_for_each(|batch| self.drop_counts.add(batch, span, &mut self.context, losses))
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn open_bytes(&self) -> u64 {
        self.intake.bytes()
    }

    fn latest_slow(&mut self) -> Result<Option<i64>> {
        let (clock, hanging) =
            (self.context.clock, self.in_flight_since(self.ago(self.trigger_ns))?);
        let latest = hanging.iter().map(Event::began).fold(self.latest_slow.take(), Option::max);
        let may_hang_unseen =
            clock.now() - self.started_ns >= self.trigger_ns && !self.has_overflowed();
        Ok(match latest {
            None if may_hang_unseen && self.count_untracked()? => Some(self.started_ns),
            _ => latest.map(|began| clock.epoch_time(began)),
        })
    }

    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()> {
        let mut inflight = BlockSegment::new(&INFLIGHT, &self.context)?;
        // After the stop, in-flight requests become `unfinished` rows of `block` instead.
        if self.stopped.is_none() {
            let hanging = self.in_flight_since(self.ago(ANNOUNCED_NS))?;
            inflight.push_unfinished(&hanging, &mut self.context)?;
            self.count_untracked()?;
        }
        inflight.finish([], closing, &self.context)?;
        self.intake.close(closing, &self.context)?;
        self.describe(manifest);
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        let (bracket, (time, open)) = DiskstatsPair::around(|| {
            let time = self.context.clock.kernel_now();
            self.variables().stop_ns = time;
            Ok((time, self.states.older_than(&self.skel, time)?))
        })?;
        for event in open {
            let (member, op) =
                (self.context.member(event.disk)?, self.context.constants.op(event.opf, true));
            self.context.recorded_disks.members[member].uncertain.add(
                op,
                1,
                u64::from(event.bytes >> 9),
            );
        }
        self.stopped = Some((time, bracket));
        Ok(())
    }

    fn is_waiting(&mut self) -> Result<bool> {
        let Some((time, _)) = self.stopped else { return Ok(false) };
        Ok(!self.states.older_than(&self.skel, time)?.is_empty())
    }

    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        let Some((time, _)) = self.stopped else { return Ok(()) };
        // A request that ends between the audit and the disarming has its row, and drops its state.
        let audit = self.states.audit(&self.skel, time)?;
        // A first reading of diskstats. The second one, below, shows which disks have not changed
        // since.
        self.count_untracked()?;
        self.variables().armed = false;
        let disarmed = self.context.clock.kernel_now();
        thread::sleep(SETTLING);
        self.drain(room, losses)?;
        let unfinished = self.states.requests(&self.skel, audit, time)?;
        let mut unfinished = self.keep_wanted(unfinished)?;
        unfinished.iter_mut().for_each(|event| event.done = disarmed);
        self.rows += unfinished.len() as u64;
        self.intake.push_unfinished(&unfinished, &mut self.context)?;
        self.count_untracked()?;
        let span = Span { start_ns: self.started_ns, end_ns: self.context.clock.now() };
        untracked::count_as_lost(self.has_overflowed(), &self.context, span, losses);
        if let Some((_, bracket)) = &self.stopped {
            self.context.recorded_disks.reconcile(bracket);
        }
        Ok(())
    }
}
