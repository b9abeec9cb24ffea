//! The thread that owns the open probes. It opens them for processes that come into scope, and closes
//! them when asked, which takes too long for the thread that drains the rings.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use libbpf_rs::{MapHandle, RingBufferBuilder};

use super::event::ProbeEvent;
use super::plan::FunctionSet;
use super::tracefs::UprobeEvents;
use crate::bpf::from_bytes;
use crate::host::proc::exists;
use crate::perf::threads_of;

const LONGEST_WAIT: Duration = Duration::from_millis(25);
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(1);

pub struct Follower {
    removals: Sender<FunctionSet>,
    failures: Receiver<anyhow::Error>,
    thread: Option<JoinHandle<()>>,
}

impl Follower {
    /// `newcomers` is the ring in which the programs name new processes.
    pub fn start(
        events: Vec<ProbeEvent>,
        definitions: UprobeEvents,
        newcomers: MapHandle,
    ) -> Result<Self> {
        let ((removals, requests), (report, failures)) = (channel(), channel());
        let thread = thread::Builder::new().name("iotape-uprobes".into()).spawn(move || {
            if let Err(error) = follow(events, &newcomers, &requests) {
                let _ = report.send(error);
            }
            drop(definitions);
        })?;
        Ok(Self { removals, failures, thread: Some(thread) })
    }

    /// Takes out the probes that only these functions need. They include all that were removed before.
    pub fn remove(&self, functions: FunctionSet) {
        let _ = self.removals.send(functions);
    }

    /// Why all the probes have been taken out, if they have.
    pub fn failure(&self) -> Option<anyhow::Error> {
        self.failures.try_recv().ok()
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.remove(FunctionSet::MAX);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn follow(
    mut events: Vec<ProbeEvent>,
    ring: &MapHandle,
    removals: &Receiver<FunctionSet>,
) -> Result<()> {
    let newcomers = RefCell::new(Vec::new());
    let mut builder = RingBufferBuilder::new();
    builder.add(ring, |record| {
        newcomers.borrow_mut().push(from_bytes::<u32>(record));
        0
    })?;
    let (ring, mut pruned) = (builder.build()?, Instant::now());
    while let Some(event) = events.first() {
        // An ended task's events are closed only once all its children have their own.
        let mut ended = BTreeSet::new();
        if pruned.elapsed() >= BETWEEN_PRUNINGS {
            ended.extend(event.tasks().filter(|tid| !exists(*tid as u32)));
            pruned = Instant::now();
        }
        // A signal ends the wait early, with an error.
        let _ = ring.poll(LONGEST_WAIT);
        for tid in newcomers.take().into_iter().flat_map(|pid| threads_of(&[pid])).flatten() {
            ended.remove(&tid);
            events.iter_mut().try_for_each(|event| event.open_for_task(tid))?;
        }
        for event in &mut events {
            ended.iter().for_each(|tid| event.close_for_task(*tid));
        }
        if let Some(removed) = removals.try_iter().last() {
            events.retain(|event| event.users & !removed != 0);
        }
    }
    Ok(())
}
