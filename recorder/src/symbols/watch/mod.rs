//! Tracks each process's mappings, thread names and cgroup over time.

mod history;
mod mappings;
mod proc;
mod processes;
mod side_band;
mod start;

use std::mem;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, MutexGuard};

use super::workers::Workers;
use super::{StackTop, lock};
use crate::clock::Clock;
use mappings::Mapping;
pub use mappings::{Code, Mappings};
pub use proc::Facts;
use processes::Processes;
pub use side_band::Thread;
use side_band::{Change, SideBand};

/// How long a process may have been in another cgroup before its rows show that.
const FACTS_LIFE_NS: i64 = 1_000_000_000;

pub struct Watch {
    state: Mutex<State>,
    /// Why there are no side-band records.
    pub failure: Option<String>,
    clock: Clock,
    /// Whether perf samples for some source. Only samples need comms and `Facts`: other rows carry their
    /// own.
    has_samples: bool,
    has_command: bool,
    /// Only the target is sampled then, so every process with `Facts` is part of it.
    has_target: bool,
    /// The openers get no slow work, since they must open a process's files before it ends.
    openers: Workers,
    readers: Workers,
}

pub struct State {
    side_band: Option<SideBand>,
    last_change_ns: i64,
    pub lost_changes: u64,
    pub processes: Processes,
}

impl Watch {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Applies all the side-band records that have arrived so far.
    pub fn catch_up(self: &Arc<Self>) -> MutexGuard<'_, State> {
        let mut state = self.state();
        for (time_ns, change) in state.side_band.as_mut().map(SideBand::take).unwrap_or_default() {
            self.apply(&mut state, change, time_ns);
        }
        self.openers.tend();
        self.readers.tend();
        state
    }

    fn apply(self: &Arc<Self>, state: &mut State, change: Change, time_ns: i64) {
        let processes = &mut state.processes;
        match change {
            // Tasks with PID 0 are outside the recorder's PID namespace.
            Change::Forked { child: Thread { pid: 0, .. }, .. }
            | Change::Comm { thread: Thread { pid: 0, .. }, .. }
            | Change::Mapped { pid: 0, .. } => {}
            Change::Forked { child, parent } => {
                if let Some(comm) =
                    self.has_samples.then(|| processes.comm(parent, time_ns)).flatten()
                {
                    processes.comms.begin(child.tid, time_ns, comm);
                }
                if child.pid != parent.pid {
                    processes.fork(child.pid, parent.pid, time_ns);
                    self.has_mappings(processes, parent.pid, time_ns);
                }
            }
            Change::Comm { thread, comm, by_exec } => {
                if by_exec {
                    processes.exec(thread.pid, time_ns);
                }
                if self.has_samples {
                    processes.comms.begin(thread.tid, time_ns, comm.into());
                    self.has_facts(processes, thread.pid, time_ns);
                }
            }
            Change::Mapped { pid, region } => {
                let mapping = processes.mapping(pid, region, time_ns);
                processes.program(pid, time_ns).mappings.insert(mapping);
            }
            Change::Lost { count } => {
                state.lost_changes += count;
                // The ring filled while nothing read it, so the loss came after the last change
                // that was read.
                for program in processes.programs.all() {
                    program.known_until_ns = program.known_until_ns.min(state.last_change_ns);
                }
            }
        }
        state.last_change_ns = time_ns;
    }

    /// Whether the process's mappings at that time are as well known as they can be. If not, this
    /// starts a read of /proc.
    pub fn has_mappings(
        self: &Arc<Self>,
        processes: &mut Processes,
        pid: u32,
        time_ns: i64,
    ) -> bool {
        let is_past = processes.programs.has_changed_since(pid, time_ns);
        let program = processes.program(pid, time_ns);
        let is_known = is_past || time_ns <= program.known_until_ns;
        if !is_known && !mem::replace(&mut program.is_being_read, true) {
            let this = self.clone();
            self.openers.run(move || this.read_mappings(pid, time_ns));
        }
        is_known
    }

    fn read_mappings(self: &Arc<Self>, pid: u32, asked_ns: i64) {
        let read_ns = self.clock.now();
        let regions = proc::regions(pid);
        let processes = &mut self.catch_up().processes;
        if processes.programs.has_changed_since(pid, asked_ns) {
            return;
        }
        let from_ever =
            |region| Mapping { since_ns: i64::MIN, ..processes.mapping(pid, region, read_ns) };
        let shown = Vec::from_iter(regions.into_iter().map(from_ever));
        let program = processes.program(pid, asked_ns);
        if !shown.is_empty() {
            program.mappings.reset(shown, program.known_until_ns.min(read_ns));
        }
        program.known_until_ns = if program.is_followed { i64::MAX } else { read_ns };
        program.is_being_read = false;
    }

    /// Copies a blocked thread's stack. Nothing arrives if the thread has moved on.
    pub fn copy_stack(&self, tid: u32, top: &StackTop) -> Receiver<Vec<u64>> {
        let ((sender, copy), sp, words) = (channel(), top.sp, top.words.len());
        self.openers
            .run(move || drop(proc::blocked_stack(tid, sp, words).map(|it| sender.send(it))));
        copy
    }

    /// Whether /proc has been read for the process's facts. Starts a read if they are missing or
    /// old.
    pub fn has_facts(self: &Arc<Self>, processes: &mut Processes, pid: u32, time_ns: i64) -> bool {
        let program = processes.program(pid, time_ns);
        let is_due = |asked_ns| program.has_read_facts && time_ns - asked_ns > FACTS_LIFE_NS;
        if program.facts_asked_ns.is_none_or(is_due) {
            // Prevents another request until the answer comes, which may be never.
            program.facts_asked_ns = Some(i64::MAX);
            let this = self.clone();
            self.openers.run(move || this.read_facts(pid, time_ns));
        }
        program.has_read_facts
    }

    fn read_facts(&self, pid: u32, asked_ns: i64) {
        let facts = Facts::read(pid, self.clock, self.has_command);
        let mut state = self.state();
        let program = state.processes.program(pid, asked_ns);
        if let Some(mut facts) = facts {
            // Keep the known start time: one that was observed is more exact, and it must not
            // differ between intervals.
            facts.task.time_ns = program.facts.as_ref().unwrap_or(&facts).task.time_ns;
            facts.task.in_command |= self.has_target;
            program.facts = Some(facts);
        }
        (program.facts_asked_ns, program.has_read_facts) = (Some(self.clock.now()), true);
    }
}
