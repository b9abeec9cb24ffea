//! blktrace's events, binary or as blkparse prints them, rebuilt into requests.

mod ahead;
mod binary;
mod census;
mod describe;
mod event;
mod notes;
mod order;
mod reader;
mod rebuild;
mod survey;
mod text;

use anyhow::{Result, ensure};
use iotape_format::{Diagnostic, LossCause, Manifest};

use crate::Options;
use crate::input::Input;
use crate::output::Output;
use crate::tape::Tape;
pub use binary::is_binary;
use census::Gap;
use event::Event;
use rebuild::{Device, Rows, Sight};
use survey::Survey;
pub use text::is_event_line;

pub fn import(
    inputs: &[Input],
    left_out: Option<String>,
    options: &Options,
    output: &mut Output,
) -> Result<Manifest> {
    let survey = Survey::of(inputs, left_out)?;
    let sights = Sight::of_each(&survey);
    ensure!(
        sights.iter().any(|sight| sight.queues || sight.issues || sight.completes),
        "there is nothing to import: the capture has no Q, D or C event{}",
        survey.flaws.first().map_or_else(String::new, |flaw| format!(" ({flaw})"))
    );
    let scratch = output.scratch().to_owned();
    let tape = Tape::new(describe::outline(&survey, &sights, inputs), options, output)?;
    let mut rows = Rows { tape, comms: &survey.comms, unpaired: 0 };
    rows.tape.diagnose(Diagnostic::UnreadableLines, survey.unreadable_lines);
    let mut devices = Vec::from_iter(sights.into_iter().enumerate().map(Device::new));

    let end_ns = survey.span.end;
    let enter = |gap: &Gap, devices: &mut [Device], rows: &mut Rows| {
        devices[gap.device].doubt_until(gap.span.end);
        let span = gap.span.start..gap.span.end.min(end_ns);
        rows.tape.lose(Some(gap.device), LossCause::DroppedEvents, gap.events, span)
    };
    let mut gaps = survey.census.gaps.iter().peekable();
    let follow = |event: &Event| {
        rows.tape.reach(event.time_ns);
        while let Some(gap) = gaps.next_if(|gap| gap.span.start < event.time_ns) {
            enter(gap, &mut devices, &mut rows)?;
        }
        // A remap may be printed under a partition.
        let place = survey.census.places.get(&event.device);
        place.map_or(Ok(()), |place| devices[*place].follow(event, &mut rows))
    };
    ahead::each(|hand| order::each(inputs, survey.each_is_ordered, &scratch, hand), follow)?;
    gaps.try_for_each(|gap| enter(gap, &mut devices, &mut rows))?;
    for mut device in devices {
        if survey.is_holed {
            device.doubt_until(end_ns);
        }
        device.finish(end_ns, &mut rows)?;
    }
    if rows.unpaired > 0 && survey.census.gaps.is_empty() && !survey.is_holed {
        rows.tape.add_flaw(format!(
            "requests lack their start or their end ({} in all), as when blktrace drops events",
            rows.unpaired
        ));
    }
    rows.tape.finish()
}
