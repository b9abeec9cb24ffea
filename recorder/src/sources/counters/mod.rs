//! The `counters` source: perf's counters, read once a second and as each interval closes.

mod events;
mod scaling;

use std::mem;

use anyhow::{Result, ensure};
use iotape_format::tables::{COUNTERS, Count};
use iotape_format::{Manifest, SegmentWriter, manifest};

use crate::clock::Clock;
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::loss::Losses;
use crate::perf::{Event, OpenError, Reading, Targets, attributes};
use crate::source::{ByteBudget, Source};
use crate::sources::shared::Shared;
use crate::terminal;
pub use events::KINDS;
use events::Kind;

const PERIOD_NS: i64 = 1_000_000_000;

struct Counter {
    name: &'static str,
    event: Event,
    last: Vec<Reading>,
}

struct Counters {
    clock: Clock,
    counters: Vec<Counter>,
    description: manifest::Source,
    segment: SegmentWriter<Count>,
    read_ns: i64,
    is_stopped: bool,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let (kinds, targets) = (chosen(&config.counters), Targets::from_config(config)?);
    let mut description = manifest::Source::recorded();
    let (counters, unavailable) = match open(&kinds, &targets, true) {
        Err(OpenError::Refused) => {
            let counted = open(&kinds, &targets, false)?;
            description
                .warnings
                .push(format!("Only user code was counted, since {}.", OpenError::Refused));
            counted
        }
        opened => opened?,
    };
    let why = why_unavailable(&unavailable);
    let unavailable = Vec::from_iter(unavailable.iter().map(|kind| kind.name));
    ensure!(!counters.is_empty(), "none of {} can be counted here.{why}", unavailable.join(", "));
    if !unavailable.is_empty() {
        description.warnings.push(format!("Unavailable: {}.{why}", unavailable.join(", ")));
    }
    let names = Vec::from_iter(kinds.iter().map(|kind| kind.name));
    description.settings.insert("events".into(), names.join(","));
    description.settings.insert("unavailable".into(), unavailable.join(","));
    Ok(Box::new(Counters {
        clock: shared.clock,
        counters,
        description,
        segment: SegmentWriter::new(&COUNTERS)?,
        read_ns: 0,
        is_stopped: false,
    }))
}

/// Each named event once, in the order of [`KINDS`]. No names means the default events.
fn chosen(names: &[String]) -> Vec<Kind> {
    let names = if names.is_empty() { events::DEFAULT } else { &names.join(",") };
    KINDS.iter().copied().filter(|kind| names.split(',').any(|it| it == kind.name)).collect()
}

fn why_unavailable(kinds: &[Kind]) -> String {
    let mut why = String::new();
    if kinds.iter().any(|kind| kind.happens_only_in_kernel()) {
        why += " Switches and migrations need root, or kernel.perf_event_paranoid at 1.";
    }
    if kinds.iter().any(|kind| kind.is_hardware()) {
        why += " Hardware counters need a PMU, which a virtual machine has only if its host passes one on.";
    }
    why
}

/// Opens a counter of each kind, and also returns the kinds that are unavailable.
fn open(
    kinds: &[Kind],
    targets: &Targets,
    with_kernel: bool,
) -> Result<(Vec<Counter>, Vec<Kind>), OpenError> {
    let (mut counters, mut unavailable) = (Vec::new(), Vec::new());
    for kind in kinds {
        let mut wanted = attributes(kind.family, kind.config);
        wanted.set_exclude_kernel((!with_kernel).into());
        match Event::counting(wanted, targets) {
            Ok(_) if kind.happens_only_in_kernel() && !with_kernel => unavailable.push(*kind),
            Ok(event) => counters.push(Counter { name: kind.name, event, last: Vec::new() }),
            Err(OpenError::Unsupported(_)) => unavailable.push(*kind),
            Err(error) => return Err(error),
        }
    }
    Ok((counters, unavailable))
}

impl Counters {
    fn read(&mut self) -> Result<()> {
        let end_ns = self.clock.now();
        let time_ns = mem::replace(&mut self.read_ns, end_ns);
        for counter in &mut self.counters {
            let before = mem::replace(&mut counter.last, counter.event.read()?);
            let event = self.segment.text(counter.name);
            let counted = scaling::between(&before, &counter.last);
            self.segment.push(&Count { time_ns, end_ns, event, ..counted })?;
        }
        Ok(())
    }
}

impl Source for Counters {
    fn start(&mut self) -> Result<()> {
        self.description.warnings.iter().for_each(|it| terminal::say(&format!("warning: {it}")));
        for counter in &mut self.counters {
            counter.last = counter.event.read()?;
        }
        self.read_ns = self.clock.now();
        self.counters.iter().try_for_each(|counter| counter.event.enable())
    }

    /// If there is no room, the reading is postponed, not lost: the next reading covers its time.
    fn drain(&mut self, room: ByteBudget, _: &mut Losses) -> Result<()> {
        let is_due = self.clock.now() - self.read_ns >= PERIOD_NS;
        if is_due && !self.is_stopped && self.segment.bytes() < room.bytes {
            self.read()?;
        }
        Ok(())
    }

    fn rows(&self) -> u64 {
        0
    }

    fn open_bytes(&self) -> u64 {
        self.segment.bytes()
    }

    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()> {
        if closing.interval.number > 0 && !self.is_stopped {
            self.read()?;
        }
        let segment = mem::replace(&mut self.segment, SegmentWriter::new(&COUNTERS)?);
        closing.segments.push(segment.finish(closing.interval)?);
        manifest.sources.insert(COUNTERS.name.into(), self.description.clone());
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.is_stopped = true;
        self.read()?;
        self.counters.iter().try_for_each(|counter| counter.event.disable())
    }
}
