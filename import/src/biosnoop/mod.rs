//! Imports the text of biosnoop and iosnoop: one line for each request that completed.

mod bpftrace;
mod iosnoop;
mod layout;
mod line;
mod reader;

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use iotape_format::manifest::{Disk, Import};
use iotape_format::tables::Block;
use iotape_format::{Diagnostic, LossCause, Manifest, MissingField, Op, Parts, State};

use crate::input::Input;
use crate::lines::Lines;
use crate::outline::Outline;
use crate::output::Output;
use crate::tape::{Kind, Tape};
use crate::{MAX_DISKS, Options};
use layout::Layout;
use line::Line;
use reader::{Item, Reader};

const UNKNOWN_DISK: &str = "?";

pub fn is_header_or_row(line: &str) -> bool {
    Layout::from_header(line).or_else(|| Layout::from_row(line)).is_some()
}

pub fn is_untimed_header(line: &str) -> bool {
    line.split_whitespace().eq(iosnoop::COLUMNS)
}

pub fn import(input: &Input, options: &Options, output: &mut Output) -> Result<Manifest> {
    let (outline, unreadable) = first_pass(input).with_context(|| input.cannot_read())?;
    let disks = Vec::from_iter(outline.disks.iter().map(|disk| disk.name.clone()));
    let (mut reached_ns, end_ns) = (outline.span.start, outline.span.end);
    let mut tape = Tape::new(outline, options, output)?;
    tape.diagnose(Diagnostic::UnreadableLines, unreadable);
    // Samples went missing between the rows on either side of the message.
    let mut lost = 0u64;
    Reader::new(Lines::new(Box::new(input.read()?))).each(|item| {
        let line = match item {
            Item::Lost(count) => {
                lost = lost.saturating_add(count);
                return Ok(());
            }
            Item::Row(line) => line,
        };
        let span = reached_ns..reached_ns.max(line.time_ns);
        reached_ns = span.end;
        tape.reach(reached_ns);
        if lost > 0 {
            tape.lose(None, LossCause::DroppedEvents, std::mem::take(&mut lost), span)?;
        }
        let disk = disks.binary_search_by(|name| name.as_str().cmp(disk_of(&line)));
        write(&line, disk.ok().context("the file changed while it was being read")?, &mut tape)
    })?;
    if lost > 0 {
        tape.lose(None, LossCause::DroppedEvents, lost, reached_ns..end_ns)?;
    }
    tape.finish()
}

/// Reads the file once for its outline, and also returns how many lines cannot be read.
fn first_pass(input: &Input) -> Result<(Outline, u64)> {
    let mut reader = Reader::new(Lines::new(Box::new(input.read()?)));
    let (mut disks, mut first_ns) = (BTreeSet::<String>::new(), None);
    let mut span = Range { start: i64::MAX, end: i64::MIN };
    reader.each(|item| {
        let Item::Row(line) = item else { return Ok(()) };
        first_ns.get_or_insert(line.time_ns);
        span = span.start.min(start_of(&line))..span.end.max(line.time_ns);
        if !disks.contains(disk_of(&line)) {
            ensure!(disks.len() < MAX_DISKS, "it names more than {MAX_DISKS} disks");
            disks.insert(disk_of(&line).into());
        }
        Ok(())
    })?;
    let flaws = reader.lines.flaws(&input.name);
    let (first_ns, layout) = first_ns.zip(reader.layout).with_context(|| {
        let cause = flaws.first().map_or_else(String::new, |flaw| format!(" ({flaw})"));
        format!("it has a header, but no I/O{cause}")
    })?;
    let queue =
        if layout.has_queue() { MissingField::EarlyQueueTime } else { MissingField::QueueTime };
    let always = [
        MissingField::FlushTime,
        MissingField::Merges,
        MissingField::ThreadIds,
        MissingField::Cgroups,
        MissingField::Errors,
    ];
    let ops = matches!(layout, Layout::Bpftrace(_)).then_some(MissingField::OpsAndSizes);
    let outline = Outline {
        import: Import {
            tool: layout.tool().into(),
            files: vec![input.name.clone()],
            time_of_day: reader.first_time.filter(|_| layout.has_time_of_day()),
            flaws,
            ..Import::default()
        },
        lacks: always.into_iter().chain([queue, MissingField::Unfinished]).chain(ops).collect(),
        disks: disks.into_iter().map(|name| Disk { name, ..Disk::default() }).collect(),
        span,
        first_ns,
        wall_clock_ns: None,
    };
    Ok((outline, reader.lines.unreadable))
}

fn disk_of<'a>(line: &'a Line) -> &'a str {
    line.disk.as_deref().unwrap_or(UNKNOWN_DISK)
}

fn op_of(line: &Line) -> Op {
    line.flags.op(line.bytes > Some(0))
}

fn parts_of(line: &Line) -> Parts {
    let parts = Parts::only_device(Some(0), Some(line.device_ns));
    match (op_of(line), line.queue_ns) {
        (Op::DeviceFlush, _) => parts,
        // A write without a queue time has an unknown flush time too. With a queue time, any wait
        // for a flush counts as part of it, so that the row has a total.
        (Op::Write, None) => Parts { device: parts.device, ..Parts::default() },
        (_, queue) => Parts { queue, ..parts },
    }
}

fn start_of(line: &Line) -> i64 {
    line.time_ns.saturating_sub(line.device_ns).saturating_sub(parts_of(line).queue.unwrap_or(0))
}

fn write(line: &Line, disk: usize, tape: &mut Tape) -> Result<()> {
    let (op, has_data) = (op_of(line), line.bytes > Some(0));
    let task = line.task.filter(|_| op != Op::DeviceFlush);
    let kind = Kind { disk, op, flags: line.flags, has_data, state: State::Done };
    let comm = task.map(|(_, comm)| comm).filter(|comm| *comm != iosnoop::UNKNOWN_COMM);
    let row = tape.begin_row(kind, comm, parts_of(line));
    tape.push(Block {
        time_ns: start_of(line),
        sector: line.sector.filter(|_| !matches!(op, Op::Flush | Op::DeviceFlush)),
        bytes: line.bytes.map(Into::into),
        pid: task.map(|(pid, _)| pid.into()),
        ..row
    })
}
