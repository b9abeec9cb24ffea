//! The thread that owns the probes. It opens them for processes that come into scope, and removes
//! them on request, which is too slow for the thread that drains the rings.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use libbpf_rs::{MapHandle, RingBufferBuilder};

use super::Newcomer;
use super::plan::FunctionSet;
use super::probes::Probes;
use crate::bpf::from_bytes;
use crate::host::proc::exists;

const MAX_WAIT: Duration = Duration::from_millis(25);
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(1);

pub enum Report {
    /// A process got its probes only after it may have made calls.
    Late,
    /// The thread failed, and all the probes have been removed.
    Failed(anyhow::Error),
}

pub struct Follower {
    removals: Sender<FunctionSet>,
    /// The thread drops each sender once it has admitted the processes that arrived before it.
    barriers: Sender<Sender<()>>,
    pub reports: Receiver<Report>,
    thread: Option<JoinHandle<()>>,
}

impl Follower {
    /// `newcomers` is the ring of bpf/funcs/newcomers.h.
    pub fn start(probes: Probes, newcomers: MapHandle) -> Result<Self> {
        let ((removals, requests), (report, reports)) = (channel(), channel());
        let (barriers, waiting) = channel();
        let thread = thread::Builder::new().name("iotape-uprobes".into()).spawn(move || {
            if let Err(error) = follow(probes, &newcomers, &requests, &waiting, &report) {
                let _ = report.send(Report::Failed(error));
            }
        })?;
        Ok(Self { removals, barriers, reports, thread: Some(thread) })
    }

    /// Removes the probes that only these functions need. The set must include every function
    /// removed before.
    pub fn remove(&self, functions: FunctionSet) {
        let _ = self.removals.send(functions);
    }

    /// Waits for the reports of all the processes that have arrived so far. Opening a process's
    /// events can take longer than the process lives.
    pub fn catch_up(&self) {
        let (barrier, passed) = channel();
        drop(self.barriers.send(barrier));
        let _ = passed.recv();
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.remove(FunctionSet::MAX);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn follow(
    mut probes: Probes,
    ring: &MapHandle,
    removals: &Receiver<FunctionSet>,
    barriers: &Receiver<Sender<()>>,
    report: &Sender<Report>,
) -> Result<()> {
    let newcomers = RefCell::new(Vec::new());
    let mut builder = RingBufferBuilder::new();
    builder.add(ring, |record| {
        newcomers.borrow_mut().push(from_bytes::<Newcomer>(record));
        0
    })?;
    let (ring, mut pruned) = (builder.build()?, Instant::now());
    while !probes.is_empty() {
        // An ended thread's events are closed only once all its children have their own.
        let mut ended = BTreeSet::new();
        if pruned.elapsed() >= BETWEEN_PRUNINGS {
            ended.extend(probes.threads().filter(|tid| !exists(*tid as u32)));
            pruned = Instant::now();
        }
        let reached = Vec::from_iter(barriers.try_iter());
        // A signal ends the wait early, with an error.
        let _ = if reached.is_empty() { ring.poll(MAX_WAIT) } else { ring.consume() };
        for newcomer in newcomers.take() {
            ended.remove(&(newcomer.id as i32));
            if probes.admit(newcomer)? {
                let _ = report.send(Report::Late);
            }
        }
        drop(reached);
        ended.into_iter().for_each(|tid| probes.forget(tid));
        match removals.try_iter().last() {
            Some(FunctionSet::MAX) => break,
            Some(removed) => probes.remove(removed)?,
            None => {}
        }
    }
    Ok(())
}
