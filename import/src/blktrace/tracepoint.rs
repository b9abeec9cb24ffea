//! Parses the block tracepoints, as `perf script`, ftrace and `trace-cmd report` print them. Each
//! tool has its own way to begin a line. What follows the event's name is the kernel's.

use super::blkparse::{read_extent, with_last_column};
use super::event::{Action, Event, parse_device};
use super::line::Line;
use crate::flags::Flags;
use crate::lines::{first_word, is_comment, scaled};

/// The time ends at a colon, and only the thread's name can hold earlier ones.
const MAX_COLONS: usize = 16;

pub fn resembles_event(line: &str) -> bool {
    line.contains("block_") && line.ends_with(']')
}

pub fn parse(line: &str) -> Option<Line<'_>> {
    if let Some(count) = dropped(line) {
        return Some(Line::Dropped(count));
    } else if is_comment(line) && line.contains("buffer started") {
        return Some(Line::Overwritten);
    } else if is_comment(line) || is_frame(line) {
        return Some(Line::Other);
    }
    let (mut event, rest) = line
        .match_indices(':')
        .take(MAX_COLONS)
        .find_map(|(at, _)| Some((read_context(&line[..at])?, &line[at + 1..])))?;
    // perf may print a sample's period before the name.
    let (name, fields) =
        first_word(rest.trim_start().trim_start_matches(|it: char| it.is_ascii_digit()));
    event.action = match name.strip_suffix(':')?.trim_start_matches("block:") {
        "block_bio_remap" | "block_rq_remap" => Action::Remap,
        "block_bio_queue" => Action::Queue,
        "block_split" => Action::Split,
        "block_bio_backmerge" | "block_rq_merge" => Action::BackMerge,
        "block_bio_frontmerge" => Action::FrontMerge,
        "block_getrq" => Action::Allocate,
        "block_rq_insert" => Action::Insert,
        "block_rq_issue" => Action::Issue,
        "block_rq_requeue" => Action::Requeue,
        "block_rq_complete" | "block_bio_complete" => Action::Complete,
        _ => return Some(Line::Other),
    };
    read_fields(fields, event)
}

/// Reads perf's `app 500 [001] 9.000001` or ftrace's `app-500 (499) [001] d.s. 9.000001`.
fn read_context(text: &str) -> Option<Event> {
    let (before, time) = text.rsplit_once(char::is_whitespace)?;
    let time_ns = i64::try_from(scaled(time, 9)?).ok().filter(|ns| (0..1 << 62).contains(ns))?;
    // perf leaves out the CPU when it follows one command.
    let task = before.rsplit_once('[').map_or(before, |(task, _)| task).trim_end();
    let task = task.strip_suffix(')').and_then(|it| it.rsplit_once('(')).map_or(task, |it| it.0);
    let tid = task.trim_end().rsplit(|it: char| !it.is_ascii_digit()).next()?.parse().ok()?;
    Some(Event { time_ns, tid, ..Event::default() })
}

/// Reads `8,0 WS 4096 () 8000 + 8 be,0,4 [app]`. Only requests have a command in parentheses, and
/// only some of their events the size before it and the priority after.
fn read_fields(fields: &str, mut event: Event) -> Option<Line<'_>> {
    let (device, rest) = first_word(fields);
    let (letters, rest) = first_word(rest);
    event.device = parse_device(device)?;
    // A command to a controller belongs to no disk.
    if event.device == 0 {
        return Some(Line::Other);
    }
    let Some(flags) = Flags::parse(letters) else { return Line::unknown(letters) };
    event.flags = flags;
    if let (Action::Remap, Some((extent, source))) = (event.action, rest.split_once("<-")) {
        read_extent(extent, &mut event)?;
        event.origin = parse_device(source.trim().strip_prefix('(')?.split_once(')')?.0)?;
        return Some(Line::Event(event, None));
    }
    let (numbers, last) = rest.split_once('[')?;
    let (size, command, extent) = match numbers.split_once('(') {
        Some((size, rest)) => {
            rest.split_once(')').map(|(command, it)| (size, Some(command), it))?
        }
        None => ("", None, numbers),
    };
    let has_priority = extent.contains(',');
    let extent =
        if has_priority { extent.trim_end().rsplit_once(char::is_whitespace)?.0 } else { extent };
    read_extent(extent, &mut event)?;
    // The kernel prints N for whatever is not a read, write, discard or flush.
    let is_other = letters.starts_with('N');
    let has_no_place = event.sectors() == 0 || event.sector == u64::MAX;
    if command.is_some_and(|command| !command.is_empty() || is_other && has_no_place) {
        event.flags |= Flags::PASSTHROUGH;
        event.bytes = size.trim().parse().unwrap_or(event.bytes);
    } else if is_other && !has_no_place {
        event.flags |= Flags::OTHER;
    }
    with_last_column(event, last)
}

/// The count in ftrace's `CPU:1 [LOST 5 EVENTS]` and `entries-in-buffer/entries-written: 10/15`,
/// trace-cmd's `CPU:1 [5 EVENTS DROPPED]`, or perf's `PERF_RECORD_LOST lost 5`.
fn dropped(line: &str) -> Option<u64> {
    if let Some((_, counts)) = line.split_once("entries-in-buffer/entries-written:") {
        let (kept, written) = first_word(counts).0.split_once('/')?;
        return written.parse::<u64>().ok()?.checked_sub(kept.parse().ok()?);
    }
    let count = match line.strip_prefix("CPU:") {
        Some(rest) => rest.split_once('[')?.1.trim_start_matches("LOST"),
        None => line.split_once("PERF_RECORD_LOST lost")?.1,
    };
    first_word(count).0.parse().ok()
}

/// Whether a line is part of a stack: ftrace's `=> submit_bio`, or perf's `ffffffff81 submit_bio
/// (vmlinux)`.
fn is_frame(line: &str) -> bool {
    line.starts_with("=>")
        || line.ends_with("<stack trace>")
        || line.ends_with(')') && u64::from_str_radix(first_word(line).0, 16).is_ok()
}
