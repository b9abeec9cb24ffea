//! The `cpu` source: one row for each sample of a running thread.

mod open;
mod sample;

use std::os::fd::BorrowedFd;

use anyhow::Result;
use iotape_format::tables::CPU;
use iotape_format::{Diagnostic, LossCause, Manifest, Span, manifest};
use perf_event_open_sys::bindings::{PERF_RECORD_LOST, PERF_RECORD_SAMPLE, PERF_RECORD_THROTTLE};

use crate::clock::Clock;
use crate::config::Config;
use crate::config::Unwind;
use crate::interval::PendingInterval;
use crate::loss::{Losses, Reason};
use crate::perf::{Fields, Stream};
use crate::source::{ByteBudget, Source};
use crate::sources::shared::Shared;
use crate::symbols::Namer;
use crate::terminal;

/// The approximate size of a row in a file.
const ROW_BYTES: u64 = 16;
const UNCOUNTED: &str = "a ring was full at the end, and this kernel does not say how many more \
    samples it lost: record with a larger --buffer";

struct Sampler {
    stream: Stream,
    namer: Namer,
    clock: Clock,
    unwind: Unwind,
    /// The IDs given to --pid. perf also follows their children, which the other sources do not, so
    /// samples are filtered by these.
    pids: Vec<u32>,
    entry: manifest::Source,
    rows: u64,
    open_rows: u64,
    ring_lost: u64,
    started_ns: i64,
    /// When the last two drains began. A ring reports its loss only after it has been drained.
    drained_ns: [i64; 2],
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    // Create the namer's small rings first, since the sample rings can shrink to fit the limit on
    // locked memory.
    let namer = shared.namer(config)?.clone();
    let (stream, entry) = open::open(config)?;
    Ok(Box::new(Sampler {
        stream,
        namer,
        clock: shared.clock,
        unwind: config.cpu.unwind,
        pids: config.pids.clone(),
        entry,
        rows: 0,
        open_rows: 0,
        ring_lost: 0,
        started_ns: 0,
        drained_ns: [0; 2],
    }))
}

impl Source for Sampler {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.stream.fds()
    }

    fn start(&mut self) -> Result<()> {
        self.entry.warnings.iter().for_each(|text| terminal::say(&format!("warning: {text}")));
        self.started_ns = self.clock.now();
        self.drained_ns = [self.started_ns; 2];
        self.stream.event.enable()
    }

    fn drain(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        let [start_ns, last_ns] = self.drained_ns;
        self.drained_ns = [last_ns, self.clock.now()];
        let (mut samples, mut lost, mut throttled, mut reaped) = (Vec::new(), 0, 0, 0);
        self.stream.drain(|record| match record.kind {
            PERF_RECORD_SAMPLE => samples.extend(sample::parse(&record, self.unwind, self.clock)),
            PERF_RECORD_LOST => {
                lost += Fields(record.body).words(2).and_then(Iterator::last).unwrap_or(0)
            }
            PERF_RECORD_THROTTLE => throttled += 1,
            _ => {}
        });
        samples.retain(|(stack, sample)| match (stack.pid.unwrap_or(0), sample.tid) {
            // The idle task, or a task outside this PID namespace.
            (0, _) => false,
            // A thread that is exiting has no ID once it has been reaped.
            (u32::MAX, _) | (_, u32::MAX) => {
                reaped += 1;
                false
            }
            (pid, tid) => {
                self.pids.is_empty() || self.pids.contains(&pid) || self.pids.contains(&tid)
            }
        });
        *self.entry.diagnostics.entry(Diagnostic::SamplesOfReapedThreads.into()).or_default() +=
            reaped;

        let found = samples.len() as u64;
        let fitting = found.min((room.bytes / ROW_BYTES).saturating_sub(self.open_rows));
        samples.truncate(fitting as usize);
        let refused = self.namer.add_samples(samples);
        self.rows += fitting - refused;
        self.open_rows += fitting - refused;
        self.ring_lost += lost;
        let span = Span { start_ns, end_ns: self.clock.now() };
        let causes = [
            (LossCause::RingFull, lost),
            (LossCause::Throttled, throttled),
            (room.cause, found - fitting),
            (LossCause::NamingBacklog, refused),
        ];
        for (cause, count) in causes {
            losses.add(Reason::new(CPU.name, cause), span, count);
        }
        Ok(())
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn open_bytes(&self) -> u64 {
        self.open_rows * ROW_BYTES
    }

    /// The namer writes the `cpu` segment, together with that of `stacks`.
    fn close_segments(&mut self, _: &mut PendingInterval, manifest: &mut Manifest) -> Result<()> {
        self.open_rows = 0;
        manifest.sources.insert(CPU.name.into(), self.entry.clone());
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.stream.event.disable()
    }

    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        self.drain(room, losses)?;
        let untold = match self.stream.lost()? {
            Some(all) => all.saturating_sub(self.ring_lost),
            None if self.stream.was_left_full(self.unwind.record_bytes()) => {
                self.entry.warnings.push(UNCOUNTED.into());
                1
            }
            None => 0,
        };
        let span = Span { start_ns: self.started_ns, end_ns: self.clock.now() };
        losses.add(Reason::new(CPU.name, LossCause::RingFull), span, untold);
        Ok(())
    }
}
