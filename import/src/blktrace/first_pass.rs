//! The first pass: which devices, stages and times a capture holds, and what is wrong with it.

use std::ops::Range;
use std::{panic, thread};

use anyhow::{Context, Result, ensure};

use super::event_counts::EventCounts;
use super::notes::{Comms, Notes};
use super::reader::Reader;
use crate::input::{Format, Input};

/// How far two readings of the wall clock can disagree, and an event precede the first of them.
const CLOCK_SLACK_NS: i64 = 1_000_000_000;

/// The kernel drops events only when a whole buffer is full, so its gaps lie hundreds of events
/// apart. Gaps as dense as this were made by a filter, such as `blkparse -a` or grep.
const FILTERED_EVENTS_PER_GAP: u64 = 20;
/// A few gaps in a short binary capture may be real. Short text is an excerpt.
const MIN_FILTERED_GAPS: u64 = 8;

/// Each thread has counts and buffers of its own.
const MAX_THREADS: usize = 8;

/// A file's notes, and the time of its first event.
type Summary = (Notes, Option<i64>);

#[derive(Default)]
pub struct FirstPass {
    pub event_counts: EventCounts,
    pub comms: Comms,
    pub span: Range<i64>,
    pub each_is_ordered: bool,
    /// The wall clock at the start of `span`.
    pub wall_clock_ns: Option<i64>,
    pub totals: Vec<(String, u64)>,
    pub is_filtered: bool,
    /// Some of the capture's events are missing, at times that no gap in sequence numbers shows.
    pub is_holed: bool,
    /// Events have no sequence numbers, so any of them can be missing without a sign.
    pub is_unnumbered: bool,
    pub lacks_errors: bool,
    pub unreadable_lines: u64,
    pub flaws: Vec<String>,
}

impl FirstPass {
    pub fn run(inputs: &[Input], left_out: Option<String>) -> Result<Self> {
        let (mut first_pass, summaries) = Self::read_all(inputs)?;
        first_pass.is_holed |= left_out.is_some();
        first_pass.flaws.splice(..0, left_out);
        let (mut comms, mut offsets) = (Vec::new(), Vec::new());
        for (input, (notes, first_ns)) in inputs.iter().zip(summaries) {
            // blkparse -d moves the events' times back to 0, but not that of the clock's note.
            let is_dump = |(noted_ns, _)| first_ns.is_some_and(|ns| ns < noted_ns - CLOCK_SLACK_NS);
            let is_dump = notes.clock.is_some_and(is_dump);
            ensure!(
                !is_dump || inputs.len() == 1,
                "{} is a dump, whose times fit no other file's: import it alone",
                input.name
            );
            offsets.extend(notes.clock.filter(|_| !is_dump).map(|(then, wall)| wall - then));
            comms.push(notes.comms);
            first_pass.totals = notes.totals;
        }
        offsets.sort_unstable();
        ensure!(
            offsets.last().is_none_or(|last| last.abs_diff(offsets[0]) < CLOCK_SLACK_NS as u64),
            "the files' clocks disagree, so they are of different captures: import each by itself"
        );
        first_pass.wall_clock_ns =
            offsets.first().and_then(|ns| ns.checked_add(first_pass.span.start));
        first_pass.comms = Comms::gather(comms);
        first_pass.judge_gaps(inputs[0].format);
        Ok(first_pass)
    }

    fn of_nothing() -> Self {
        let span = Range { start: i64::MAX, end: i64::MIN };
        Self { span, each_is_ordered: true, ..Self::default() }
    }

    /// Shares the files out among the cores.
    fn read_all(inputs: &[Input]) -> Result<(Self, Vec<Summary>)> {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let numbered = Vec::from_iter(inputs.iter().enumerate());
        let read_share = |share: &[(usize, &Input)]| {
            let mut part = Self::of_nothing();
            let summaries = share.iter().map(|(index, input)| part.read(input, *index));
            summaries.collect::<Result<Vec<_>>>().map(|summaries| (part, summaries))
        };
        thread::scope(|scope| {
            let start =
                |share| thread::Builder::new().spawn_scoped(scope, move || read_share(share));
            let shares = numbered.chunks(inputs.len().div_ceil(threads));
            let (mut all, mut all_summaries) = (Self::of_nothing(), Vec::new());
            for reading in Vec::from_iter(shares.map(start)) {
                let (part, summaries) =
                    reading?.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
                all.add(part).context("cannot import the files together")?;
                all_summaries.extend(summaries);
            }
            Ok((all, all_summaries))
        })
    }

    /// Adds what [`Self::read`] found in later files.
    fn add(&mut self, part: Self) -> Result<()> {
        self.span = self.span.start.min(part.span.start)..self.span.end.max(part.span.end);
        self.each_is_ordered &= part.each_is_ordered;
        self.is_holed |= part.is_holed;
        self.is_unnumbered |= part.is_unnumbered;
        self.lacks_errors |= part.lacks_errors;
        self.unreadable_lines += part.unreadable_lines;
        self.flaws.extend(part.flaws);
        self.event_counts.add(part.event_counts)
    }

    /// Counts one file's events.
    fn read(&mut self, input: &Input, index: usize) -> Result<Summary> {
        let mut reader = Reader::new(input)?;
        let (mut first_ns, mut last_ns) = (None, None);
        reader.each(|events| {
            first_ns.get_or_insert(events[0].time_ns);
            let (mut span, mut previous_ns) = (self.span.clone(), last_ns.unwrap_or(i64::MIN));
            for event in events {
                self.each_is_ordered &= previous_ns <= event.time_ns;
                previous_ns = event.time_ns;
                span = span.start.min(event.time_ns)..span.end.max(event.time_ns);
            }
            (self.span, last_ns) = (span, Some(previous_ns));
            self.event_counts.count(events, index)
        })?;
        if let Some(lines) = reader.lines() {
            self.unreadable_lines += lines.unreadable;
            self.flaws.extend(lines.flaws(&input.name));
            // Without sequence numbers, nothing else shows how much a line such as `...` stands for.
            if input.format == Format::Tracepoints {
                self.is_holed |= lines.has_separator || lines.unreadable > 0;
                self.is_unnumbered = true;
            }
        }
        if let dropped @ 1.. = reader.notes.dropped {
            self.is_holed = true;
            let tool = if input.format == Format::Tracepoints { "the tracer" } else { "blktrace" };
            self.flaws.push(format!("{tool} says that it dropped {dropped} events"));
        }
        if reader.notes.is_overwritten {
            self.is_holed = true;
            self.flaws.push("ftrace overwrote the first events of some CPUs".into());
        }
        for (what, count) in &reader.notes.unknown {
            self.flaws.push(format!("{}: {what} is not understood ({count} in all)", input.name));
        }
        self.lacks_errors |= reader.notes.lacks_errors;
        if let Some(breakage) = &reader.notes.breakage {
            self.flaws.push(format!("{} {breakage}", input.name));
            match last_ns {
                Some(time_ns) => self.event_counts.break_off(index, time_ns),
                None => self.is_holed = true,
            }
        }
        Ok((reader.notes, first_ns))
    }

    fn judge_gaps(&mut self, format: Format) {
        let EventCounts { devices, gaps, gap_count, .. } = &mut self.event_counts;
        let events: u64 = devices.iter().map(|device| device.events).sum();
        let min_gaps = if format == Format::Blktrace { MIN_FILTERED_GAPS } else { 1 };
        self.is_filtered = *gap_count >= min_gaps && *gap_count * FILTERED_EVENTS_PER_GAP > events;
        if self.is_filtered {
            self.is_holed = true;
            let missing: u64 = gaps.drain(..).map(|gap| gap.events).sum();
            self.flaws.push(format!(
                "{missing} events are missing all through the capture, as after blkparse -a or \
                 grep, so it cannot show what was lost"
            ));
        }
        gaps.sort_by_key(|gap| gap.span.start);
    }
}
