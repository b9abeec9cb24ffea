//! Imports the block layer's events by rebuilding them into requests. They come from blktrace, in
//! binary or as blkparse prints them, or from the tracepoints that blktrace itself is built on.

mod ahead;
mod binary;
mod blkparse;
mod describe;
mod event;
mod event_counts;
mod first_pass;
mod notes;
mod order;
mod reader;
mod rebuild;
mod text;
mod tracepoint;

use anyhow::{Result, ensure};
use iotape_format::{Diagnostic, LossCause, Manifest};

use crate::Options;
use crate::input::Input;
use crate::output::Output;
use crate::tape::Tape;
pub use binary::is_binary;
use event::Event;
use event_counts::Gap;
use first_pass::FirstPass;
use rebuild::{Device, ObservedFields, Rows};
pub use text::format_of_line;

pub fn import(
    inputs: &[Input],
    left_out: Option<String>,
    options: &Options,
    output: &mut Output,
) -> Result<Manifest> {
    let first_pass = FirstPass::run(inputs, left_out)?;
    let observed_fields = ObservedFields::of_each(&first_pass);
    ensure!(
        observed_fields
            .iter()
            .any(|observed| observed.queues || observed.issues || observed.completes),
        "there is nothing to import: the capture has no Q, D or C event{}",
        first_pass.flaws.first().map_or_else(String::new, |flaw| format!(" ({flaw})"))
    );
    let scratch = output.scratch().to_owned();
    let tape =
        Tape::new(describe::outline(&first_pass, &observed_fields, inputs), options, output)?;
    let mut rows = Rows { tape, comms: &first_pass.comms, unpaired: 0 };
    rows.tape.diagnose(Diagnostic::UnreadableLines, first_pass.unreadable_lines);
    let mut devices = Vec::from_iter(observed_fields.into_iter().enumerate().map(Device::new));

    if first_pass.is_holed && !first_pass.is_filtered {
        devices.iter_mut().for_each(|device| device.doubt_until(i64::MAX));
    }

    let end_ns = first_pass.span.end;
    let enter = |gap: &Gap, devices: &mut [Device], rows: &mut Rows| {
        devices[gap.device].doubt_until(gap.span.end);
        let span = gap.span.start..gap.span.end.min(end_ns);
        rows.tape.lose(Some(gap.device), LossCause::DroppedEvents, gap.events, span)
    };
    let mut gaps = first_pass.event_counts.gaps.iter().peekable();
    let follow = |event: &Event| {
        rows.tape.reach(event.time_ns);
        while let Some(gap) = gaps.next_if(|gap| gap.span.start < event.time_ns) {
            enter(gap, &mut devices, &mut rows)?;
        }
        // A remap may be printed under a partition.
        let place = first_pass.event_counts.places.get(&event.device);
        place.map_or(Ok(()), |place| devices[*place].follow(event, &mut rows))
    };
    ahead::each(|hand| order::each(inputs, first_pass.each_is_ordered, &scratch, hand), follow)?;
    gaps.try_for_each(|gap| enter(gap, &mut devices, &mut rows))?;
    for mut device in devices {
        if first_pass.is_filtered {
            device.doubt_until(end_ns);
        }
        device.finish(end_ns, &mut rows)?;
    }
    if rows.unpaired > 0 && first_pass.event_counts.gaps.is_empty() && !first_pass.is_holed {
        rows.tape.add_flaw(format!(
            "requests lack their start or their end ({} in all), as when blktrace drops events",
            rows.unpaired
        ));
    }
    rows.tape.finish()
}
