//! The `futex` source: one row for each wait and each wake.

mod globals;
mod go;
mod java;
mod listing;
mod names;
mod owners;
mod row;
mod runtimes;

use std::mem;
use std::sync::Arc;

use anyhow::{Context, Result};
use iotape_format::tables::{FUTEX, FutexCall};
use iotape_format::{Diagnostic, LossCause, Table, manifest};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};
use libbpf_rs::{Link, Object};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{explain_failure, from_bytes, iterate, map_named, storage};
use crate::clock::Clock;
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::source::Source;
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};
use generated::types::{
    call as Call, file_note as FileNote, go_exit as GoExit, go_program as GoProgram,
    go_waiter as GoWaiter, java_layout as JavaLayout, java_pointer as JavaPointer,
    java_thread as JavaThread, listed_thread as ListedThread, phase as Phase, place as Place,
};
use generated::{FutexSkel, FutexSkelBuilder};
use listing::Threads;
use names::LockNames;
use runtimes::Runtimes;

skeleton!("futex");
plain!(Call, FileNote, GoExit, GoProgram, GoWaiter, JavaThread, ListedThread, Place);

const MAX_JAVA_THREADS: u32 = 16_384;

struct Futexes {
    skel: FutexSkel<'static>,
    names: LockNames,
    lister: Arc<Link>,
    runtimes: Runtimes,
    threads_seen: u64,
    sample: u32,
    clock: Clock,
    started: u64,
}

/// What a thread is blocked on.
#[derive(Clone, Copy, Default)]
struct Obstacle {
    /// Only owners in the waiter's process are found.
    owner: Option<u32>,
    /// The object that a Java thread parks on, or 0, and its class if it is a lock that readers share.
    blocker: u64,
    class: Option<&'static str>,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let (sample, with_stacks) =
        (config.futex_sample, config.sources_with_stacks.contains(&FUTEX.name));
    let mut open = FutexSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, with_stacks)?;
    open.maps.places.set_max_entries(common.plan.room_for_notes(16_384))?;
    open.maps.files.set_max_entries(common.plan.room_for_notes(1024))?;
    open.maps.java_threads.set_max_entries(MAX_JAVA_THREADS)?;
    open.maps.go_programs.set_max_entries(go::MAX_ENTRIES)?;
    open.maps.go_waits.set_max_entries(threads::max_threads(config))?;
    open.maps.rodata_data.as_mut().context("the programs have no settings")?.sample = sample;
    let mut skel = open.load().map_err(explain_failure)?;
    skel.attach().map_err(explain_failure)?;
    let lister = skel.links.list_threads.take().context("the programs cannot list threads")?;
    let (lister, object) = (Arc::new(lister), skel.object());
    let runtimes = Runtimes::start(lister.clone(), object)?;
    let names = LockNames::start(map_named(object, "places")?, map_named(object, "files")?)?;
    let futexes = Futexes {
        skel,
        names,
        lister,
        runtimes,
        threads_seen: 0,
        sample,
        clock: shared.clock,
        started: 0,
    };
    Traced::source(futexes, common, shared)
}

impl Futexes {
    /// `now` is for a call that is open at the stop. Its owner need not be the one that the call began with.
    fn push(
        &mut self,
        call: &Call,
        now: Option<Obstacle>,
        segment: &mut Segment<FutexCall>,
    ) -> Result<()> {
        self.names.mention(call.lock);
        let mut row = row::of(call, self.started, segment)?;
        let Obstacle { owner, class, .. } = now.unwrap_or_default();
        row.blocker_class = class.map(|class| segment.word(class));
        if let Some(owner) = owner.filter(|owner| *owner != call.owner_tid) {
            (row.owner_tid, row.owner_priority) = (Some(owner.into()), None);
        }
        segment.push(&FutexCall { weight: self.sample.into(), ..row })
    }
}

impl Tracer for Futexes {
    type Row = FutexCall;
    const TABLE: Table<FutexCall> = FUTEX;

    fn object(&self) -> &Object {
        self.skel.object()
    }

    fn start(&mut self) -> Result<()> {
        self.started = self.clock.kernel_now();
        iterate(self.skel.links.find_waiters.as_ref())?;
        self.runtimes.look_again();
        Ok(())
    }

    fn tick(&mut self, _: bool) -> Option<(LossCause, u64)> {
        let seen = self.skel.maps.bss_data.as_ref()?.threads_seen;
        if mem::replace(&mut self.threads_seen, seen) != seen {
            self.runtimes.look_again();
        }
        None
    }

    fn close(&mut self, _: &Segment<FutexCall>, closing: &mut PendingInterval) -> Result<()> {
        closing.late.push(self.names.close(closing.interval));
        Ok(())
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<FutexCall>) -> Result<()> {
        if record.len() != size_of::<GoExit>() {
            return self.push(&from_bytes(record), None, segment);
        }
        let ended = go::waits::end(&self.skel.maps, from_bytes(record))?;
        ended.iter().try_for_each(|wait| self.push(wait, None, segment))
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<FutexCall>) -> Result<()> {
        let mut calls = threads::values_of::<Call>(&self.skel.maps.states)?;
        calls.retain(|call| call.phase == Phase::INSIDE);
        let owners = owners::find(&calls, Threads::list(&self.lister)?)?;
        let go_waits = go::waits::at_stop(&self.skel.maps)?;
        for call in calls.into_iter().chain(go_waits).filter(|call| call.phase == Phase::INSIDE) {
            let now = owners.get(&call.thread.tid).copied().filter(|_| call.goroutine == 0);
            // A Java lock that shows no owner now may have passed to readers.
            let owner_tid = if call.blocker == 0 { call.owner_tid } else { 0 };
            self.push(
                &Call { ended: stop, returned: row::NOT_RETURNED, owner_tid, ..call },
                now,
                segment,
            )?;
        }
        Ok(())
    }

    fn describe(&self, source: &mut manifest::Source) -> Result<()> {
        let counts = self.skel.maps.bss_data.as_ref().context("the programs have no counts")?;
        let left_out = counts.calls_32_bit;
        source.settings.insert("sample".into(), self.sample.to_string());
        source.diagnostics.insert(Diagnostic::Calls32Bit.into(), left_out);
        source.diagnostics.insert(Diagnostic::MappingsNotFound.into(), counts.mappings_not_found);
        source.warnings.extend(self.runtimes.warnings());
        if left_out > 0 {
            source.warnings.push(format!(
                "{left_out} futex calls of 32-bit programs are left out: record a 64-bit build."
            ));
        }
        Ok(())
    }
}
