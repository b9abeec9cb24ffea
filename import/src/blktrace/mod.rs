//! Imports the block layer's events by rebuilding them into requests. They come from blktrace, in
//! binary or as blkparse prints them, or from the tracepoints that blktrace itself is built on.

mod ahead;
mod binary;
mod blkparse;
mod describe;
mod entry;
mod event;
mod event_counts;
mod first_pass;
mod line;
mod notes;
mod order;
mod reader;
mod rebuild;
mod text;
mod tracepoint;

use std::path::Path;

use anyhow::{Result, ensure};
use iotape_format::{Diagnostic, LossCause, Manifest};

use crate::Options;
use crate::input::Input;
use crate::output::Output;
use crate::tape::Tape;
use ahead::BATCH_ITEMS;
pub use binary::is_binary;
use entry::Entry;
use event::Event;
use event_counts::Gap;
use first_pass::FirstPass;
use rebuild::{Device, Hindsight, ObservedFields, Rows};
pub use text::format_of_line;

pub fn import(
    inputs: &[Input],
    left_out: Option<String>,
    options: &Options,
    output: &mut Output,
) -> Result<Manifest> {
    let first_pass = FirstPass::run(inputs, left_out)?;
    let observed_fields = ObservedFields::of_each(&first_pass, options.has_all_cpus);
    ensure!(
        observed_fields
            .iter()
            .any(|observed| observed.queues || observed.issues || observed.completes),
        "there is nothing to import: the capture has no Q, D or C event{}",
        first_pass.flaws.first().map_or_else(String::new, |flaw| format!(" ({flaw})"))
    );
    let scratch = output.scratch().to_owned();
    let mut hindsights = vec![Hindsight::default(); observed_fields.len()];
    loop {
        let outline = describe::outline(&first_pass, &observed_fields, inputs);
        let mut tape = Tape::new(outline, options, output)?;
        let devices = observed_fields.iter().zip(hindsights).enumerate();
        let devices =
            devices.map(|(place, (observed, known))| Device::new(place, *observed, known));
        let mut devices = Vec::from_iter(devices);
        if rebuild(inputs, &first_pass, &scratch, &mut devices, &mut tape)? {
            return tape.finish();
        }
        hindsights = devices.into_iter().map(|device| device.hindsight).collect();
        drop(tape);
        output.clear()?;
    }
}

/// Returns whether the rows stand. If not, some device has new hindsight, which is so at most three
/// times.
fn rebuild(
    inputs: &[Input],
    first_pass: &FirstPass,
    scratch: &Path,
    devices: &mut [Device],
    tape: &mut Tape,
) -> Result<bool> {
    tape.diagnose(Diagnostic::UnreadableLines, first_pass.unreadable_lines);
    if first_pass.is_holed && !first_pass.is_filtered {
        devices.iter_mut().for_each(|device| device.doubt_until(i64::MAX));
    }
    let mut rows = Rows::new(first_pass.span.start);
    ahead::each(
        |hand| follow_all(inputs, first_pass, scratch, devices, &mut rows, hand),
        |entries| entry::write_all(entries, &first_pass.comms, tape),
    )?;
    let (end_ns, mut is_final) = (first_pass.span.end, true);
    for device in devices {
        if first_pass.is_filtered {
            device.doubt_until(end_ns);
        }
        is_final &= device.finish(end_ns, &mut rows, tape);
        entry::write_all(&std::mem::take(&mut rows.entries), &first_pass.comms, tape)?;
    }
    if rows.unpaired > 0 && first_pass.event_counts.gaps.is_empty() && !first_pass.is_holed {
        tape.add_flaw(format!(
            "requests lack their start or their end ({} in all), as when blktrace drops events",
            rows.unpaired
        ));
    }
    Ok(is_final)
}

/// Gives each device its events and gaps, in order of time, and hands over the entries that result.
fn follow_all(
    inputs: &[Input],
    first_pass: &FirstPass,
    scratch: &Path,
    devices: &mut [Device],
    rows: &mut Rows,
    hand: &dyn Fn(&mut Vec<Entry>) -> Result<()>,
) -> Result<()> {
    let enter = |gap: &Gap, devices: &mut [Device], rows: &mut Rows| {
        devices[gap.device].doubt_until(gap.span.end);
        let span = gap.span.start..gap.span.end.min(first_pass.span.end);
        rows.lose(gap.device, LossCause::DroppedEvents, gap.events, span);
    };
    let mut gaps = &first_pass.event_counts.gaps[..];
    let follow = |events: &[Event]| {
        for event in events {
            rows.reached_ns = event.time_ns;
            while let [gap, later @ ..] = gaps
                && gap.span.start < event.time_ns
            {
                enter(gap, devices, rows);
                gaps = later;
            }
            // A remap may be printed under a partition.
            if let Some(place) = first_pass.event_counts.places.get(&event.device) {
                devices[*place].follow(event, rows);
            }
        }
        if rows.entries.len() < BATCH_ITEMS / 2 { Ok(()) } else { hand(&mut rows.entries) }
    };
    ahead::each(|hand| order::each(inputs, first_pass.each_is_ordered, scratch, hand), follow)?;
    gaps.iter().for_each(|gap| enter(gap, devices, rows));
    Ok(())
}
