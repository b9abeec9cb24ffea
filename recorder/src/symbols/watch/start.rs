//! Starts the `Watch` and its thread, and reads the processes that already exist.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::processes::Processes;
use super::side_band::{SideBand, Thread};
use super::{Facts, State, Watch, proc};
use crate::clock::Clock;
use crate::config::Config;
use crate::host::cgroups::processes_in;
use crate::host::proc::{path_of, process_of};
use crate::perf::Targets;
use crate::symbols::workers::Workers;

const OPENERS_PATIENCE: Duration = Duration::from_millis(20);
const READERS_PATIENCE: Duration = Duration::from_millis(200);
/// The pause between two reads of the rings, so that a burst of new processes is handled in
/// batches.
const REST: Duration = Duration::from_millis(2);
const MAX_WAIT_MS: u16 = 1000;

impl Watch {
    pub fn start(config: &Config, clock: Clock) -> Result<Arc<Self>> {
        // Following more than is recorded does no harm.
        let targets = match config.pids.is_empty() {
            true => Targets::from_config(config).unwrap_or(Targets::Host),
            false => Targets::Pids(config.pids.clone()),
        };
        // Kernel stacks alone need no process's mappings.
        let is_needed = config.has_user_stacks || config.has_samples();
        let opened = is_needed.then(|| SideBand::open(&targets, clock)).transpose();
        let failure = opened.as_ref().err().map(ToString::to_string);
        let side_band = opened.ok().flatten();
        let wakers = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        for ring in side_band.iter().flat_map(|side_band| side_band.stream.fds()) {
            wakers.add(ring, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?;
        }

        let (openers, readers) = (Workers::new(OPENERS_PATIENCE), Workers::new(READERS_PATIENCE));
        let follows_all = failure.is_none()
            && config.target.is_none()
            && matches!(targets, Targets::Host | Targets::Cgroup(_));
        let mut processes = Processes::new(follows_all, openers.clone(), readers.clone());
        if matches!(targets, Targets::Command) {
            // COMMAND may have a cgroup of its own.
            let own = Facts::read(std::process::id(), clock, false);
            processes.ancestor = own.map(|own| Facts { cgroup: None, ..own });
        }
        let watch = Arc::new(Self {
            state: State { side_band, last_change_ns: i64::MIN, lost_changes: 0, processes }.into(),
            failure,
            clock,
            has_samples: config.has_samples(),
            has_command: !config.command.is_empty(),
            has_target: config.target.is_some(),
            openers,
            readers,
        });
        if !is_needed {
            return Ok(watch);
        }
        let (early, weak) = (watch.clone(), Arc::downgrade(&watch));
        watch.readers.run(move || early.read_existing(&targets));
        thread::Builder::new().name("iotape-watch".into()).spawn(move || follow(&weak, &wakers))?;
        Ok(watch)
    }

    /// Reads the processes that already exist, since one may have ended by the time its stack
    /// arrives.
    fn read_existing(self: &Arc<Self>, targets: &Targets) {
        let pids = match targets {
            Targets::Pids(ids) => ids.iter().copied().filter_map(process_of).collect(),
            Targets::Service(pids) => pids.clone(),
            Targets::Cgroup(folder) => processes_in(&path_of(folder)),
            Targets::Command => Vec::new(),
            Targets::Host => proc::all_processes(),
        };
        // Read here rather than on the openers, so that a process with a pending stack does not
        // queue behind these.
        for pid in pids {
            // A thread's records do not show what the other threads of its process map.
            let is_whole = !matches!(targets, Targets::Pids(ids) if !ids.contains(&pid));
            let (is_followed, now_ns) = (self.failure.is_none() && is_whole, self.clock.now());
            self.state().processes.program(pid, now_ns).is_followed = is_followed;
            self.read_mappings(pid, now_ns);
            if self.has_samples {
                self.read_facts(pid, now_ns);
                self.state().processes.comm(Thread { pid, tid: pid }, now_ns);
            }
        }
    }
}

fn follow(watch: &Weak<Watch>, wakers: &Epoll) {
    loop {
        let _ = wakers.wait(&mut [EpollEvent::empty(); 64], MAX_WAIT_MS);
        match watch.upgrade() {
            Some(watch) => drop(watch.catch_up()),
            None => return,
        }
        thread::sleep(REST);
    }
}
