//! Draws `events` a row at a time, since there can be more than memory holds.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::Result;
use iotape_format::errno;
use serde::Serialize;

use super::escape::printable;
use super::flame::folded_stack;
use super::pages::{duration, elapsed, or_absent};
use super::{Format, Printer, json};
use crate::analyse::Answer;
use crate::analyse::events::{Event, Events};
use crate::load::stacks::{Frame, NO_STACK};
use crate::load::{Fleet, Name, RowState};
use crate::units;

#[derive(Serialize)]
struct Row<'a, S> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack: Option<S>,
}

impl Printer {
    pub fn list(&mut self, answer: &Answer<Events>) -> Result<()> {
        let events = &answer.view;
        match self.format {
            Format::Json => {
                let mut object = json::Unclosed::new(answer, self.is_following, &mut self.out)?;
                events.each(|event, stack| Ok(object.add_row(&Row { event, stack })?))?;
                object.close()?;
            }
            Format::Csv => {
                self.warn(answer)?;
                let mut csv = self.csv(&Row {
                    event: &Event {
                        host: events.fleet.is_several().then(Name::default),
                        ..Event::default()
                    },
                    stack: events.shows_stacks().then_some(""),
                })?;
                events.each(|event, frames| {
                    let row = Row { event, stack: frames.map(folded_stack) };
                    Ok(csv.row(&serde_json::to_value(row)?)?)
                })?;
                csv.close()?;
            }
            Format::Table => {
                let layout = Layout::new(events.fleet);
                if events.matches > 0 && self.begins() {
                    let mut headings = HEADINGS.map(String::from);
                    let zones = events.fleet.tapes.iter().map(|it| units::zone(it.extent().start));
                    let zones = Vec::from_iter(BTreeSet::from_iter(zones));
                    headings[0] += &format!(" ({})", zones.join(" or "));
                    layout.write("host", headings, &mut self.out)?;
                }
                events.each(|event, frames| {
                    layout.write(
                        event.host.map_or("", Name::as_str),
                        cells(event),
                        &mut self.out,
                    )?;
                    Ok(frames.map_or(Ok(()), |frames| write_stack(frames, &mut self.out))?)
                })?;
                self.conclude(answer, events.matches > 0)?;
            }
        }
        Ok(self.out.flush()?)
    }
}

const HEADINGS: [&str; 12] = [
    "time", "comm", "pid", "disk", "op", "sector", "bytes", "queue", "device", "flush", "total", "",
];

/// Column widths, which are fixed before the first row.
struct Layout {
    /// The host column is shown only for several recordings.
    host_width: Option<usize>,
    disk_width: usize,
}

impl Layout {
    fn new(fleet: Fleet) -> Self {
        let disks = fleet.tapes.iter().flat_map(|tape| &tape.manifest().disks);
        let disk_width = disks.map(|disk| disk.name.len()).max().unwrap_or(0).clamp(4, 32);
        let longest = fleet.hosts().iter().map(|host| host.as_str().len()).max().unwrap_or(0);
        Self { host_width: fleet.is_several().then_some(longest.clamp(4, 64)), disk_width }
    }

    fn write(&self, host: &str, cells: [String; 12], out: &mut impl Write) -> io::Result<()> {
        if let Some(width) = self.host_width {
            write!(out, "{:width$}  ", printable(host))?;
        }
        let [time, comm, pid, disk, op, sector, bytes, queue, device, flush, total, remarks] =
            cells;
        let disk_width = self.disk_width;
        let line = format!(
            "{time:15}  {comm:15} {pid:>7}  {disk:disk_width$}  {op:12} {sector:>11} {bytes:>7}  \
             {queue:>7}  {device:>7}  {flush:>7} {total:>8}  {remarks}"
        );
        writeln!(out, "{}", line.trim_end())
    }
}

fn write_stack(frames: &[Frame], out: &mut impl Write) -> io::Result<()> {
    if frames.is_empty() {
        writeln!(out, "    {NO_STACK}")?;
    }
    for frame in frames {
        let binary = frame.function.and(frame.binary_name()).map(String::from);
        let source = frame.file.zip(frame.line).map(|(file, line)| format!("{file}:{line}"));
        let words =
            Vec::from_iter([frame.name().to_string()].into_iter().chain(binary).chain(source));
        writeln!(out, "    {}", printable(&words.join("  ")))?;
    }
    Ok(())
}

fn cells(event: &Event) -> [String; 12] {
    let state = match event.state {
        RowState::Done => None,
        RowState::Partial => Some("start not seen".into()),
        RowState::Unfinished => Some("unfinished".into()),
        RowState::LastSeen => Some("last seen hanging".into()),
        RowState::Unknown => Some("unknown state".into()),
    };
    let error = event.error.filter(|error| *error != 0).map(errno::describe);
    let remarks = [error, state, event.file.map(|file| file.to_string())];
    [
        units::precise_time_of_day(event.time_ns),
        printable(&or_absent(event.comm)),
        or_absent(event.pid),
        printable(event.disk.as_str()),
        printable(event.op.as_str()),
        or_absent(event.sector),
        or_absent(event.bytes),
        duration(event.queue_ns),
        duration(event.device_ns),
        duration(event.flush_ns),
        elapsed(event.elapsed_ns, event.lower_bound),
        printable(&Vec::from_iter(remarks.into_iter().flatten()).join(", ")),
    ]
}
