//! Sets the breakpoints in the processes that are in scope, and in no others.
//!
//! There is one uprobe event for each lane, however many functions there are: each new thread copies
//! every event that it inherits, and closing an event takes a tenth of a second.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use libbpf_rs::{MapCore, MapFlags, MapHandle, Object};

use super::Newcomer;
use super::event::ProbeEvent;
use super::generated::types::arrival as Arrival;
use super::lanes::{Probe, Program};
use super::locate::{self, Located};
use super::plan::FunctionSet;
use super::scope::Scope;
use super::tracefs::UprobeEvents;
use crate::bpf::{bytes_of, map_named};
use crate::clock::Clock;
use crate::perf::threads_of;

/// A child inherits its events as the fork begins, and is announced at most this much later.
const LONGEST_FORK_NS: u64 = 100_000_000;

pub struct Probes {
    probes: Vec<Probe>,
    files: Vec<Located>,
    scope: Scope,
    clock: Clock,
    /// The loaded BPF programs, by name.
    programs: HashMap<String, OwnedFd>,
    live_set: MapHandle,
    /// How many times the events have been replaced.
    generation: u32,
    events: Vec<ProbeEvent>,
    /// The threads that the events are open for, and since when on the kernel's clock.
    opened: HashMap<i32, u64>,
    /// The processes that lately had no events for their children to inherit, and until when.
    lacked_events: HashMap<u32, u64>,
    // Declared after `events`, since the events must be closed before their definitions are
    // removed.
    definitions: UprobeEvents,
}

impl Probes {
    /// For COMMAND, call this on the thread that will start it.
    pub fn set(
        probes: Vec<Probe>,
        files: Vec<Located>,
        scope: Scope,
        object: &Object,
        clock: Clock,
    ) -> Result<Self> {
        let mut programs = HashMap::new();
        for program in object.progs().filter(|program| program.autoload()) {
            programs.insert(
                program.name().to_string_lossy().into(),
                program.as_fd().try_clone_to_owned()?,
            );
        }
        let mut probes = Self {
            probes,
            files,
            scope,
            clock,
            programs,
            live_set: map_named(object, ".data.live_set")?,
            generation: 0,
            events: Vec::new(),
            opened: HashMap::new(),
            lacked_events: HashMap::new(),
            definitions: UprobeEvents::new()?,
        };
        probes.open_events()?;
        if matches!(probes.scope, Scope::Command) {
            probes.events.iter_mut().try_for_each(ProbeEvent::open_for_command)?;
        }
        Ok(probes)
    }

    pub fn is_empty(&self) -> bool {
        self.probes.is_empty()
    }

    /// Removes the probes that only these functions need. The kernel cannot remove a probe from an
    /// open event, so new events are opened for the remaining probes.
    pub fn remove(&mut self, functions: FunctionSet) -> Result<()> {
        self.probes.retain(|probe| probe.site.users & !functions != 0);
        let _old = std::mem::take(&mut self.events);
        self.generation += 1;
        self.open_events()?;
        Ok(self.live_set.update(
            bytes_of(&0_u32),
            bytes_of(&(self.generation % 2)),
            MapFlags::ANY,
        )?)
    }

    /// Opens the events for a process. Returns whether it may have run probed code without its
    /// breakpoints.
    pub fn admit(&mut self, newcomer: Newcomer) -> Result<bool> {
        let opened = self.open_for_process(newcomer.id)?;
        let first_opened = opened.iter().filter_map(|(_, earlier)| *earlier).min();
        let inodes = Vec::from_iter(self.files.iter().map(|file| file.identity.1));
        // A process that has already ended cannot be inspected, so assume that it used the files.
        let may_use_files =
            || opened.first().is_none_or(|(tid, _)| locate::maps_any(*tid as u32, &inodes));
        self.lacked_events.retain(|_, until| *until + LONGEST_FORK_NS > newcomer.time);
        let (lacked_events, lacked_breakpoints) = match newcomer.arrival {
            Arrival::ARRIVAL_THREAD_ENDED => {
                return Ok(first_opened.is_none() && !opened.is_empty());
            }
            Arrival::ARRIVAL_JOINED_CGROUP => (first_opened.is_none(), first_opened.is_none()),
            // An event that is open for the task itself keeps its breakpoints through any exec, but
            // is no longer inherited.
            Arrival::ARRIVAL_EXECUTED => {
                (true, first_opened.is_none_or(|time| time > newcomer.time))
            }
            _ => {
                let until = self.lacked_events.get(&newcomer.forked_by).copied();
                // Of the later forks, only the first can have begun before the events were open.
                if until.is_some_and(|until| until < newcomer.time) {
                    self.lacked_events.remove(&newcomer.forked_by);
                }
                (until.is_some(), until.is_some())
            }
        };
        if lacked_events {
            self.lacked_events.insert(newcomer.id, self.clock.kernel_now());
        }
        Ok(lacked_breakpoints && may_use_files())
    }

    pub fn threads(&self) -> impl Iterator<Item = i32> {
        self.opened.keys().copied()
    }

    /// Closes a thread's events. This also closes the events that other tasks inherited from it.
    pub fn forget(&mut self, tid: i32) {
        self.opened.remove(&tid);
        self.events.iter_mut().for_each(|event| event.close_for_task(tid));
    }

    fn open_events(&mut self) -> Result<()> {
        let mut names = BTreeMap::new();
        for &Probe { target, offset, program, .. } in &self.probes {
            let program_name = program.name(self.generation % 2);
            let (name, Located { file, path, .. }) =
                (format!("{program_name}_{}", self.generation), &self.files[target]);
            (self.definitions.define(&name, file, offset, program == Program::Trampoline))
                .with_context(|| format!("the kernel refused a uprobe in {path}"))?;
            names.insert(name, program_name);
        }
        for (name, program) in names {
            let id = self.definitions.id(&name)?;
            self.events.push(ProbeEvent::new(
                id,
                self.programs[&program].as_fd(),
                self.scope.includes_children(),
            )?);
        }
        if matches!(self.scope, Scope::Host) {
            self.events.iter_mut().try_for_each(ProbeEvent::open_for_host)?;
        }
        self.opened.clear();
        self.scope.processes().into_iter().try_for_each(|pid| self.open_for_process(pid).map(drop))
    }

    /// Opens the events for a process. Returns the live threads chosen, each with the time of any
    /// earlier opening for it.
    fn open_for_process(&mut self, pid: u32) -> Result<Vec<(i32, Option<u64>)>> {
        let mut chosen = Vec::new();
        for tid in threads_of(&[pid]).unwrap_or_default() {
            let mut is_alive = true;
            for event in &mut self.events {
                is_alive &= event.open_for_task(tid)?;
            }
            if is_alive {
                chosen.push((tid, self.opened.insert(tid, self.clock.kernel_now())));
                // One thread is enough to give a process its breakpoints, but a child inherits
                // events only from the thread that forks it.
                if !self.scope.includes_children() {
                    break;
                }
            }
        }
        Ok(chosen)
    }
}
