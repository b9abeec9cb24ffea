//! What the sources that perf samples for share. The namer makes their rows, since perf gives neither a
//! thread's name nor its callers.

mod layout;

use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use iotape_format::{Diagnostic, LossCause, Manifest, Span, manifest};
use perf_event_open_sys::bindings::{PERF_RECORD_LOST, PERF_RECORD_SAMPLE, PERF_RECORD_THROTTLE};

use crate::clock::Clock;
use crate::config::Config;
use crate::host::proc::HOST_PID_NAMESPACE;
use crate::interval::PendingInterval;
use crate::loss::{Losses, Reason};
use crate::perf::{Fields, Stream};
use crate::source::{ByteBudget, Source};
use crate::symbols::{Namer, RawSample};
use crate::terminal;
pub use layout::Layout;

/// The approximate size of a row in a file, without a tracepoint's fields.
const ROW_BYTES: u64 = 16;
/// About how much smaller those fields are in a file.
const COMPRESSION: u64 = 4;
const UNCOUNTED: &str = "a ring was full at the end, and this kernel does not say how many more \
    samples it lost: record with a larger --buffer";

pub struct Sampled {
    name: &'static str,
    stream: Stream,
    namer: Namer,
    clock: Clock,
    layout: Layout,
    /// The IDs given to --pid. perf also follows their children, which the other sources do not, so
    /// samples are filtered by these.
    pids: Vec<u32>,
    entry: manifest::Source,
    rows: u64,
    open_bytes: u64,
    ring_lost: u64,
    started_ns: i64,
    /// When the last two drains began. A ring reports its loss only after it has been drained.
    drained_ns: [i64; 2],
}

impl Sampled {
    pub fn source(
        name: &'static str,
        stream: Stream,
        layout: Layout,
        mut entry: manifest::Source,
        config: &Config,
        clock: Clock,
        namer: Namer,
    ) -> Box<dyn Source> {
        if fs::metadata("/proc/self/ns/pid").is_ok_and(|own| own.ino() != HOST_PID_NAMESPACE) {
            entry.warnings.push(format!(
                "this is a child PID namespace, so {name} numbers tasks differently from the BPF \
                 sources and leaves out those outside it: run in the host's PID namespace"
            ));
        }
        let (pids, (rows, open_bytes, ring_lost, started_ns, drained_ns)) =
            (config.pids.clone(), Default::default());
        Box::new(Self {
            name,
            stream,
            namer,
            clock,
            layout,
            pids,
            entry,
            rows,
            open_bytes,
            ring_lost,
            started_ns,
            drained_ns,
        })
    }
}

impl Source for Sampled {
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.stream.fds()
    }

    fn start(&mut self) -> Result<()> {
        self.entry.warnings.iter().for_each(|text| terminal::say(&format!("warning: {text}")));
        self.started_ns = self.clock.now();
        self.drained_ns = [self.started_ns; 2];
        self.stream.enable()
    }

    fn drain(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        let [start_ns, last_ns] = self.drained_ns;
        self.drained_ns = [last_ns, self.clock.now()];
        let (mut samples, mut lost, mut throttled, mut reaped) = (Vec::new(), 0, 0, 0);
        self.stream.drain(|record| match record.kind {
            PERF_RECORD_SAMPLE => samples.extend(layout::parse(&record, self.layout, self.clock)),
            PERF_RECORD_LOST => {
                lost += Fields(record.body).words(2).and_then(Iterator::last).unwrap_or(0)
            }
            PERF_RECORD_THROTTLE => throttled += 1,
            _ => {}
        });
        samples.retain_mut(|(stack, sample)| {
            // A thread that is exiting has no ID once it has been reaped.
            let is_reaped = stack.pid == Some(u32::MAX) || sample.tid == u32::MAX;
            if is_reaped {
                (stack.pid, sample.tid) = (Some(0), 0);
            }
            reaped += u64::from(is_reaped);
            // PID 0 is also the idle task, whose interrupts fire tracepoints, and any task outside
            // this PID namespace.
            let pid = stack.pid.unwrap_or(0);
            (pid != 0 || self.layout.has_fields)
                && (self.pids.is_empty()
                    || self.pids.contains(&pid)
                    || self.pids.contains(&sample.tid))
        });
        *self.entry.diagnostics.entry(Diagnostic::SamplesOfReapedThreads.into()).or_default() +=
            reaped;

        let found = samples.len() as u64;
        let bytes = |sample: &RawSample| ROW_BYTES + sample.record.len() as u64 / COMPRESSION;
        samples.retain(|(_, sample)| {
            let fits = self.open_bytes + bytes(sample) <= room.bytes;
            self.open_bytes += if fits { bytes(sample) } else { 0 };
            fits
        });
        let fitting = samples.len() as u64;
        let refused = self.namer.add_samples(samples);
        self.rows += fitting - refused;
        self.ring_lost += lost;
        let span = Span { start_ns, end_ns: self.clock.now() };
        let causes = [
            (LossCause::RingFull, lost),
            (LossCause::Throttled, throttled),
            (room.cause, found - fitting),
            (LossCause::NamingBacklog, refused),
        ];
        for (cause, count) in causes {
            losses.add(Reason::new(self.name, cause), span, count);
        }
        Ok(())
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn open_bytes(&self) -> u64 {
        self.open_bytes
    }

    /// The namer writes the segments, together with that of `stacks`.
    fn close_segments(&mut self, _: &mut PendingInterval, manifest: &mut Manifest) -> Result<()> {
        self.open_bytes = 0;
        manifest.sources.insert(self.name.into(), self.entry.clone());
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.stream.disable()
    }

    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        self.drain(room, losses)?;
        let untold = match self.stream.lost()? {
            Some(all) => all.saturating_sub(self.ring_lost),
            None if self.stream.was_left_full(self.layout.record_bytes()) => {
                self.entry.warnings.push(UNCOUNTED.into());
                1
            }
            None => 0,
        };
        let span = Span { start_ns: self.started_ns, end_ns: self.clock.now() };
        losses.add(Reason::new(self.name, LossCause::RingFull), span, untold);
        Ok(())
    }
}
