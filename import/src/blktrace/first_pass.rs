//! The first pass: which devices, stages and times a capture holds, and what is wrong with it.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::event_counts::EventCounts;
use super::notes::{Comms, Notes};
use super::reader::Reader;
use crate::files::base_and_cpu;
use crate::input::{Format, Input};

/// How far two readings of the wall clock can disagree, and an event precede the first of them.
const CLOCK_SLACK_NS: i64 = 1_000_000_000;

/// The kernel drops events only when a whole buffer is full, so its gaps lie hundreds of events
/// apart. Gaps as dense as this were made by a filter, such as `blkparse -a` or grep.
const FILTERED_EVENTS_PER_GAP: u64 = 20;
/// A few gaps in a short binary capture may be real. Short text is an excerpt.
const MIN_FILTERED_GAPS: u64 = 8;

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
    /// The capture has no way to show that it lacks all the events of some CPU or task.
    pub may_hide_a_hole: bool,
    pub lacks_errors: bool,
    pub unreadable_lines: u64,
    pub flaws: Vec<String>,
}

impl FirstPass {
    pub fn run(inputs: &[Input], left_out: Option<String>) -> Result<Self> {
        let mut first_pass = Self {
            span: Range { start: i64::MAX, end: i64::MIN },
            each_is_ordered: true,
            is_holed: left_out.is_some(),
            flaws: Vec::from_iter(left_out),
            ..Self::default()
        };
        let (mut comms, mut offsets) = (Vec::new(), Vec::new());
        for (index, input) in inputs.iter().enumerate() {
            let (notes, first_ns) = first_pass.read(input, index)?;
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
        // An idle CPU has an empty file. In any other form, it looks like one that was left out.
        let has_cpu_files = inputs.iter().all(|input| base_and_cpu(&input.name).is_some());
        first_pass.may_hide_a_hole = inputs[0].format == Format::Tracepoints
            || !has_cpu_files && !first_pass.is_filtered && first_pass.event_counts.skips_a_cpu();
        Ok(first_pass)
    }

    /// Counts one file's events. Returns its notes, and the time of its first event.
    fn read(&mut self, input: &Input, index: usize) -> Result<(Notes, Option<i64>)> {
        let mut reader = Reader::new(input)?;
        let (mut first_ns, mut last_ns) = (None, None);
        reader.each(|event| {
            first_ns.get_or_insert(event.time_ns);
            self.each_is_ordered &= last_ns.replace(event.time_ns) <= Some(event.time_ns);
            self.span = self.span.start.min(event.time_ns)..self.span.end.max(event.time_ns);
            self.event_counts.count(event, index)
        })?;
        if let Some(lines) = reader.lines() {
            self.unreadable_lines += lines.unreadable;
            self.flaws.extend(lines.flaws(&input.name));
        }
        if let dropped @ 1.. = reader.notes.dropped {
            self.is_holed = true;
            let tool = if input.format == Format::Tracepoints { "the tracer" } else { "blktrace" };
            self.flaws.push(format!("{tool} says that it dropped {dropped} events"));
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
