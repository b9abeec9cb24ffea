//! The `futex` source: one row for each wait and each wake.

mod globals;
mod java;
mod listing;
mod names;
mod owners;
mod row;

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
    call as Call, file_note as FileNote, java_layout as JavaLayout, java_pointer as JavaPointer,
    java_thread as JavaThread, listed_thread as ListedThread, phase as Phase, place as Place,
};
use generated::{FutexSkel, FutexSkelBuilder};
use java::JavaThreads;
use listing::Threads;
use names::LockNames;

skeleton!("futex");
plain!(Call, FileNote, JavaThread, ListedThread, Place);

const MAX_JAVA_THREADS: u32 = 16_384;

struct Futexes {
    skel: FutexSkel<'static>,
    names: LockNames,
    lister: Arc<Link>,
    java: JavaThreads,
    threads_seen: u64,
    sample: u32,
    clock: Clock,
    started: u64,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let (sample, with_stacks) =
        (config.futex_sample, config.sources_with_stacks.contains(&FUTEX.name));
    let mut open = FutexSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, with_stacks)?;
    open.maps.places.set_max_entries(common.plan.room_for_notes(16_384))?;
    open.maps.files.set_max_entries(common.plan.room_for_notes(1024))?;
    open.maps.java_threads.set_max_entries(MAX_JAVA_THREADS)?;
    open.maps.rodata_data.as_mut().context("the programs have no settings")?.sample = sample;
    let mut skel = open.load().map_err(explain_failure)?;
    skel.attach().map_err(explain_failure)?;
    let lister = skel.links.list_threads.take().context("the programs cannot list threads")?;
    let (lister, object) = (Arc::new(lister), skel.object());
    let java = JavaThreads::start(lister.clone(), map_named(object, "java_threads")?)?;
    let names = LockNames::start(map_named(object, "places")?, map_named(object, "files")?)?;
    let futexes = Futexes {
        skel,
        names,
        lister,
        java,
        threads_seen: 0,
        sample,
        clock: shared.clock,
        started: 0,
    };
    Traced::source(futexes, common, shared)
}

impl Futexes {
    /// `owner` holds the lock now, and need not be the one that did when the call began.
    fn push(
        &mut self,
        call: &Call,
        owner: Option<u32>,
        segment: &mut Segment<FutexCall>,
    ) -> Result<()> {
        self.names.mention(call.lock);
        let mut row = row::of(call, self.started, segment)?;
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
        self.java.look_for_new();
        Ok(())
    }

    fn tick(&mut self, _: bool) -> Option<(LossCause, u64)> {
        let seen = self.skel.maps.bss_data.as_ref()?.threads_seen;
        if mem::replace(&mut self.threads_seen, seen) != seen {
            self.java.look_for_new();
        }
        None
    }

    fn close(&mut self, _: &Segment<FutexCall>, closing: &mut PendingInterval) -> Result<()> {
        closing.late.push(self.names.close(closing.interval));
        Ok(())
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<FutexCall>) -> Result<()> {
        self.push(&from_bytes(record), None, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<FutexCall>) -> Result<()> {
        let mut calls = threads::values_of::<Call>(&self.skel.maps.states)?;
        calls.retain(|call| call.phase == Phase::INSIDE);
        let owners = owners::find(&calls, Threads::list(&self.lister)?)?;
        for call in calls {
            let owner = owners.get(&call.thread.tid).copied();
            // A Java lock that shows no owner now may have passed to readers.
            let owner_tid = if call.blocker == 0 { call.owner_tid } else { 0 };
            self.push(
                &Call { ended: stop, returned: row::NOT_RETURNED, owner_tid, ..call },
                owner,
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
        source.warnings.extend(self.java.warning());
        if left_out > 0 {
            source.warnings.push(format!(
                "{left_out} futex calls of 32-bit programs are left out: record a 64-bit build."
            ));
        }
        Ok(())
    }
}
