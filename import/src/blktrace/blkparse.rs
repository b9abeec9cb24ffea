//! Parses the lines of blkparse's default output.

use super::event::{Action, Event, errno, front_bytes, parse_device};
use super::line::Line;
use crate::flags::Flags;
use crate::lines::{first_word, is_comm, is_comment, scaled};

/// How the lines of blkparse's and blktrace's summaries begin.
const SUMMARY: [&str; 16] = [
    "You have ",
    "Consider using ",
    "CPU",
    "Total",
    "Read ",
    "Reads ",
    "PC Read",
    "IO unplugs",
    "Throughput",
    "Events (",
    "Skips",
    "Input file",
    "Allocation wait",
    "Dispatch wait",
    "Completion wait",
    "=== ",
];

/// blkparse prints a time before the first event's as this much more, because of two integer
/// overflows.
const WRAPPED_NS: i128 = 1_266_874_889_709_551_616;
const DAY_NS: i128 = 86_400_000_000_000;

pub fn parse(line: &str) -> Option<Line<'_>> {
    if is_comment(line) {
        return Some(Line::Other);
    }
    parse_event(line).or_else(|| parse_summary(line))
}

fn parse_event(line: &str) -> Option<Line<'_>> {
    let mut rest = line;
    let [device, cpu, sequence, time, tid, action, rwbs] = std::array::from_fn(|_| {
        let word;
        (word, rest) = first_word(rest);
        word
    });
    let mut event = Event {
        device: parse_device(device)?,
        cpu: cpu.parse().ok()?,
        // The sequence number is printed with a sign.
        sequence: sequence.parse::<i64>().ok()? as u32,
        time_ns: time_ns(time)?,
        tid: tid.parse().ok()?,
        ..Event::default()
    };
    event.action = match action {
        "m" => return Some(Line::Other),
        "Q" => Action::Queue,
        "X" => Action::Split,
        "M" => Action::BackMerge,
        "F" => Action::FrontMerge,
        "G" => Action::Allocate,
        "I" => Action::Insert,
        "D" => Action::Issue,
        "R" => Action::Requeue,
        "C" => Action::Complete,
        "A" => Action::Remap,
        "P" | "U" | "UT" | "T" | "S" | "B" | "Z" | "ZP" | "ZU" => {
            return Some(Line::Event(event, None));
        }
        _ => return Line::unknown(action),
    };
    let Some(flags) = Flags::parse(rwbs) else { return Line::unknown(rwbs) };
    event.flags = flags;
    if event.action == Action::Remap {
        let (extent, source) = rest.split_once("<-")?;
        read_extent(extent, &mut event)?;
        let (origin, _) = source.trim().strip_prefix('(')?.split_once(')')?;
        event = Event { origin: parse_device(origin)?, is_stray: true, ..event };
        return Some(Line::Event(event, None));
    }
    let (numbers, last) = rest.split_once('[').map_or((rest, None), |(a, b)| (a, Some(b)));
    // In parentheses is a command's bytes, or with -t the time since the stage before.
    read_extent(numbers.split('(').next()?, &mut event)?;
    match last {
        Some(last) => with_last_column(event, last),
        None => Some(Line::Short(event)),
    }
}

/// `last` is what follows the opening bracket: the error of a completion or requeue, and otherwise
/// the thread's name.
pub fn with_last_column(mut event: Event, last: &str) -> Option<Line<'_>> {
    let last = last.trim_end().strip_suffix(']').filter(|last| is_comm(last))?;
    if matches!(event.action, Action::Complete | Action::Requeue) {
        event.error = errno(last.parse::<i32>().ok()? as u16);
        return Some(Line::Event(event, None));
    }
    Some(Line::Event(event, Some(last).filter(|comm| *comm != "(null)")))
}

pub fn read_extent(text: &str, event: &mut Event) -> Option<()> {
    let is_end = matches!(event.action, Action::Complete | Action::Requeue);
    let mut words = text.split_whitespace();
    match std::array::from_fn(|_| words.next()) {
        [Some(sector), Some("+"), Some(sectors), None] => {
            event.sector = sector.parse().ok()?;
            event.bytes = sectors.parse::<u32>().ok()?.checked_mul(512)?;
        }
        [Some(sector), Some("/"), Some(rest), None] if event.action == Action::Split => {
            event.sector = sector.parse().ok()?;
            event.bytes = front_bytes(event.sector, rest.parse().ok()?);
        }
        // A lone number is a sector in a completion or requeue without data, and a command's size
        // in any other event.
        [Some(sector), None, ..] if is_end => event.sector = sector.parse().ok()?,
        [Some(bytes), None, ..] => {
            event.bytes = bytes.parse().ok()?;
            event.flags |= Flags::PASSTHROUGH;
        }
        [None, ..] => event.flags.set(Flags::PASSTHROUGH, is_end),
        _ => return None,
    }
    Some(())
}

fn time_ns(text: &str) -> Option<i64> {
    let ns = scaled(text, 9)?;
    let ns = if (WRAPPED_NS - DAY_NS..WRAPPED_NS).contains(&ns) { ns - WRAPPED_NS } else { ns };
    i64::try_from(ns).ok().filter(|ns| ns.unsigned_abs() < 1 << 62)
}

pub fn resembles_event(line: &str) -> bool {
    parse_device(first_word(line).0).is_some()
        || line.starts_with(|first: char| first.is_ascii_digit()) && line.ends_with(']')
}

fn parse_summary(line: &str) -> Option<Line<'_>> {
    let figure = || dropped(line).map(Line::Dropped).or_else(|| total(line).map(Line::Total));
    is_summary(line).then(|| figure().unwrap_or(Line::Other))
}

fn is_summary(line: &str) -> bool {
    // With -s, each program's summary is headed `fio (1234)` or `fio (1234, ...)`.
    let in_parentheses = line.strip_suffix(')').and_then(|line| line.rsplit_once(" ("));
    SUMMARY.iter().any(|start| line.starts_with(start))
        || in_parentheses.is_some_and(|(_, id)| id.trim_end_matches(", ...").parse::<u32>().is_ok())
}

/// Parses `Events (sda): 1,364 entries`. Without a name, blkparse gives the device's number.
fn total(line: &str) -> Option<(String, u64)> {
    let (path, count) = line.strip_prefix("Events (")?.rsplit_once("):")?;
    let name = path.rsplit('/').next().filter(|name| parse_device(name).is_none())?;
    let digits = String::from_iter(count.chars().filter(char::is_ascii_digit));
    Some((name.into(), digits.parse().ok()?)).filter(|_| !name.is_empty())
}

/// Parses the dropped count in `Total: 2769 events (dropped 917), 130 KiB data`.
fn dropped(line: &str) -> Option<u64> {
    line.split_once("(dropped ")?.1.split_once(')')?.0.parse().ok()
}
