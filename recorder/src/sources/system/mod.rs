//! The `system` source: the counters of /proc and of cgroups, once a second. It needs no privilege.

mod cgroups;
mod descendants;
mod hierarchy;
mod host;
mod parse;
mod poller;
mod process;
mod reading;
mod segment;
mod tasks;

use std::collections::BTreeSet;
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use iotape_format::tables::SYSTEM;
use iotape_format::{Manifest, Span, manifest};

use crate::clock::Clock;
use crate::config::Config;
use crate::host::proc::HOST_PID_NAMESPACE;
use crate::interval::PendingInterval;
use crate::loss::{Losses, Reason};
use crate::source::{ByteBudget, Source};
use crate::sources::shared;
use crate::sources::shared::Shared;
use host::Host;
use poller::Poller;
use segment::Segments;
use tasks::{Submitters, Tasks};

/// Both waits end as soon as the reading is there, which takes about a millisecond.
const WAIT_AT_START: Duration = Duration::from_millis(100);
const WAIT_AT_STOP: Duration = Duration::from_secs(1);

const OWN_NAMESPACE: &str = "The recorder ran in a PID namespace of its own, so processes have the \
    PIDs of that one, and are not followed for their I/O. Run it in the host's, as with --pid=host.";
const MISSED: &str = "Some readings were missed, because the recorder was held up or a file of \
    /proc blocked, as one can behind a hung disk. Rates there are averages over a longer time; \
    `iotape stalls` shows whether a disk hung.";

struct SystemSource {
    clock: Clock,
    /// `host` and `tasks` each move to their own thread, so that a process's file that blocks does
    /// not delay the host's readings.
    host: Option<Host>,
    tasks: Option<Tasks>,
    pollers: Vec<Poller>,
    /// The set to which `block` adds submitters. `None` if its PIDs are not those of /proc.
    seen: Option<shared::Submitters>,
    submitters: Submitters,
    segments: Segments,
    missing: BTreeSet<&'static str>,
    warnings: BTreeSet<String>,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let root = &config.system.root;
    let namespace = root.join("proc/self/ns/pid").metadata();
    let has_host_pids = namespace.is_ok_and(|namespace| namespace.ino() == HOST_PID_NAMESPACE);
    let is_misnumbered = !has_host_pids && config.records("block");
    let submitters = Submitters::default();
    Ok(Box::new(SystemSource {
        clock: shared.clock,
        host: Some(Host::new(root)),
        tasks: Some(Tasks::new(config, shared.clock, submitters.clone())?),
        pollers: Vec::new(),
        seen: has_host_pids.then(|| shared.follow_submitters()),
        submitters,
        segments: Segments::new()?,
        missing: BTreeSet::new(),
        warnings: BTreeSet::from_iter(is_misnumbered.then(|| OWN_NAMESPACE.into())),
    }))
}

impl SystemSource {
    fn describe(&self) -> manifest::Source {
        let mut source = manifest::Source::recorded();
        source.settings.insert("page_bytes".into(), procfs::page_size().to_string());
        source.settings.insert("ticks_per_s".into(), procfs::ticks_per_second().to_string());
        if !self.missing.is_empty() {
            let files = Vec::from_iter(self.missing.iter().copied()).join(", ");
            source.settings.insert("missing".into(), files);
        }
        source.warnings.extend(self.warnings.iter().cloned());
        let has_missed = self.pollers.iter().any(|poller| poller.has_missed(self.clock.now()));
        source.warnings.extend(has_missed.then(|| MISSED.into()));
        source
    }
}

impl Source for SystemSource {
    fn start(&mut self) -> Result<()> {
        if let Some(mut host) = self.host.take() {
            let mut poller = Poller::start(self.clock, move || host.read())?;
            poller.wait_for_first(WAIT_AT_START);
            self.pollers.push(poller);
        }
        Ok(())
    }

    fn drain(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        if let Some(seen) = &self.seen {
            self.submitters.lock().expect("nothing here panics").extend(seen.take());
        }
        while let Some(mut reading) = self.pollers.iter_mut().find_map(Poller::take) {
            self.missing.extend(&reading.missing);
            self.warnings.append(&mut reading.warnings);
            if self.segments.bytes_with(&reading) <= room.bytes {
                self.segments.add(reading)?;
            } else {
                let span = Span { start_ns: reading.time_ns, end_ns: reading.time_ns };
                let rows = reading.counters() + reading.processes.len();
                losses.add(Reason::new(SYSTEM.name, room.cause), span, rows as u64);
            }
        }
        Ok(())
    }

    /// Readings are not events.
    fn rows(&self) -> u64 {
        0
    }

    fn open_bytes(&self) -> u64 {
        self.segments.bytes()
    }

    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()> {
        // The first interval closes as recording starts, and only its manifest has COMMAND's own
        // cgroup.
        if let Some(mut tasks) = self.tasks.take() {
            let options = &manifest.options;
            let own = options.command_cgroup.iter().filter(|_| options.own_cgroup);
            own.for_each(|path| tasks.cgroups.follow_unified(path));
            let mut poller = Poller::start(self.clock, move || tasks.read())?;
            // COMMAND starts next. Until its exec, it has the recorder's memory and descriptors.
            poller.wait_for_first(WAIT_AT_START);
            self.pollers.push(poller);
        }
        manifest.sources.insert(SYSTEM.name.into(), self.describe());
        mem::replace(&mut self.segments, Segments::new()?).finish(closing)
    }

    fn stop(&mut self) -> Result<()> {
        self.pollers.iter_mut().for_each(Poller::stop);
        Ok(())
    }

    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        let deadline = Instant::now() + WAIT_AT_STOP;
        self.pollers.iter_mut().for_each(|poller| poller.wait_for_last(deadline));
        self.drain(room, losses)
    }
}
