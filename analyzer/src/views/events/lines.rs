//! Writes `events` as text, a row at a time, since there can be more than memory holds.

use std::collections::BTreeSet;
use std::io::{self, Write};

use iotape_format::errno;

use crate::output::text::Layout;
use crate::output::{duration, elapsed, or_absent, printable};
use crate::tables::block::{Io, Part};
use crate::tables::stacks::{Frame, NO_STACK};
use crate::tape::{Fleet, RowState};
use crate::units;

/// Each column's heading, its width, and whether it is aligned to the right.
const COLUMNS: [(&str, usize, bool); 12] = [
    ("time", 15, false),
    ("comm", 15, false),
    ("pid", 7, true),
    ("disk", 4, false),
    ("op", 12, false),
    ("sector", 10, true),
    ("bytes", 7, true),
    ("queue", 7, true),
    ("device", 7, true),
    ("flush", 7, true),
    ("total", 8, true),
    ("", 0, false),
];
const DISK_COLUMN: usize = 3;

/// Column widths are fixed before the first row. There is one for the host only if there are several
/// recordings.
pub struct Lines<'a> {
    fleet: Fleet<'a>,
    layout: Layout,
}

impl<'a> Lines<'a> {
    pub fn new(fleet: Fleet<'a>) -> Self {
        let mut columns = Vec::from(COLUMNS.map(|(_, width, is_numeric)| (width, is_numeric)));
        let disks = fleet.tapes.iter().flat_map(|tape| &tape.manifest().disks);
        columns[DISK_COLUMN].0 = disks.map(|disk| disk.name.len()).max().unwrap_or(0).clamp(4, 32);
        if fleet.is_several() {
            let longest = fleet.hosts().iter().map(|host| host.as_str().len()).max().unwrap_or(0);
            columns.insert(0, (longest.clamp(4, 64), false));
        }
        Self { fleet, layout: Layout { indent: 0, columns } }
    }

    pub fn write_headings(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut headings = COLUMNS.map(|(heading, ..)| heading.to_owned());
        let zones =
            BTreeSet::from_iter(self.fleet.tapes.iter().map(|it| units::zone(it.extent().start)));
        headings[0] += &format!(" ({})", Vec::from_iter(zones).join(" or "));
        self.layout
            .write(self.fleet.is_several().then(|| "host".into()).into_iter().chain(headings), out)
    }

    pub fn write(&self, io: &Io, frames: Option<&[Frame]>, out: &mut dyn Write) -> io::Result<()> {
        let host = self.fleet.is_several().then(|| io.origin.host.to_string());
        self.layout.write(host.into_iter().chain(cells(io)), out)?;
        frames.map_or(Ok(()), |frames| write_stack(frames, out))
    }
}

fn write_stack(frames: &[Frame], out: &mut dyn Write) -> io::Result<()> {
    if frames.is_empty() {
        writeln!(out, "    {NO_STACK}")?;
    }
    for frame in frames {
        let binary = frame.function.and(frame.binary_name()).filter(|_| !frame.is_truncation());
        let binary = binary.map(String::from);
        let source = frame.file.zip(frame.line).map(|(file, line)| format!("{file}:{line}"));
        let words =
            Vec::from_iter([frame.name().to_string()].into_iter().chain(binary).chain(source));
        writeln!(out, "    {}", printable(&words.join("  ")))?;
    }
    Ok(())
}

fn cells(event: &Io) -> [String; 12] {
    let state = match event.state {
        RowState::Done => None,
        RowState::Partial => Some("start not seen".into()),
        RowState::EndUnseen => Some("end not seen".into()),
        RowState::Unfinished => Some("unfinished".into()),
        RowState::LastSeen => Some("last seen hanging".into()),
        RowState::Unknown => Some("unknown state".into()),
    };
    let error = event.observed_error().filter(|error| *error != 0).map(errno::describe);
    let remarks = [error, state, event.file.map(|file| file.to_string())];
    [
        units::precise_time_of_day(event.time_ns),
        or_absent(event.comm),
        or_absent(event.pid),
        event.disk.to_string(),
        event.op.to_string(),
        or_absent(event.sector),
        or_absent(event.bytes),
        duration(event.queue_ns),
        duration(event.device_ns),
        duration(event.part_ns(Part::Flush)),
        elapsed(event.elapsed_ns(), event.is_lower_bound()),
        Vec::from_iter(remarks.into_iter().flatten()).join(", "),
    ]
}
