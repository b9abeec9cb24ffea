//! Parses the lines of BCC's and libbpf-tools' biosnoop. Columns drift when a value is wide, so they
//! are read as words, from the right.

use std::borrow::Cow;

use crate::flags::Flags;
use crate::lines::{first_word, is_comm, scaled};

const SECOND_NS: i64 = 1_000_000_000;

/// BCC prints BYTES and the number after it this wide, with nothing between them.
const GLUED_WIDTH: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub struct Columns {
    /// With `-t`, times are the local time of day.
    pub has_time_of_day: bool,
    pub has_queue: bool,
    has_pattern: bool,
}

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    /// When the request completed.
    pub time_ns: i64,
    /// `None` where biosnoop missed the request's start, or it had no task.
    pub task: Option<(u32, &'a str)>,
    pub disk: Option<Cow<'a, str>>,
    pub flags: Flags,
    pub sector: Option<i64>,
    pub bytes: Option<u32>,
    pub queue_ns: Option<i64>,
    pub device_ns: i64,
}

impl Columns {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..8).map(|bits| Self {
            has_time_of_day: bits & 1 != 0,
            has_queue: bits & 2 != 0,
            has_pattern: bits & 4 != 0,
        })
    }

    pub fn from_header(words: &[&str]) -> Option<Self> {
        let (time, words) = words.split_first()?;
        let has_time_of_day = *time == "TIMESTAMP";
        if !has_time_of_day && *time != "TIME(s)" {
            return None;
        }
        let options = words.strip_prefix(&["COMM", "PID", "DISK", "T", "SECTOR", "BYTES"])?;
        let (has_pattern, has_queue) = match options.strip_suffix(&["LAT(ms)"])? {
            [] => (false, false),
            ["P"] => (true, false),
            ["QUE(ms)"] => (false, true),
            ["P", "QUE(ms)"] => (true, true),
            _ => return None,
        };
        Some(Self { has_time_of_day, has_queue, has_pattern })
    }

    pub fn read<'a>(&self, line: &'a str) -> Option<Line<'a>> {
        let (time, rest) = first_word(line);
        let time_ns = if self.has_time_of_day { time_of_day(time) } else { elapsed(time) }?;
        let mut words = Words(rest);
        let device_ns = words.milliseconds().filter(|ns| *ns >= 0)?;
        // libbpf-tools prints -1 for a queue time that it missed.
        let queue_ns = if self.has_queue { Some(words.milliseconds()?) } else { None };
        if self.has_pattern {
            words.0 = words.0.trim_end().strip_suffix(['S', 'R', '?'])?;
        }
        let bytes: u32 = words.pop().parse().ok()?;
        let sector = sector_of(words.pop())?;
        let letters = words.pop();
        let mut flags = flags_of(letters)?;
        let (disk, pid) = match words.pop() {
            pid if pid.starts_with(|first: char| first.is_ascii_digit()) => (None, pid),
            "Unknown" | "<unknown>" => (None, words.pop()),
            disk => (Some(disk), words.pop()),
        };
        let task = Some((pid.parse().ok()?, words.0.trim())).filter(|task| *task != (0, "?"));
        // With no task, BCC leaves the disk empty, and the sector and queue time 0.
        let is_blank = task.is_none() && disk.is_none();
        flags.set(
            Flags::FLUSH,
            flags.contains(Flags::FLUSH) || is_blank && (letters, bytes) == ("R", 0),
        );
        // BCC prints a command to the drive as a read.
        let is_command =
            matches!(letters, "R" | "W") && (sector.is_none() || !bytes.is_multiple_of(512));
        flags.set(Flags::PASSTHROUGH, is_command && !flags.contains(Flags::FLUSH));
        let sector = sector.filter(|_| !is_blank && !is_command);
        let queue_ns = queue_ns.filter(|ns| *ns >= 0 && !is_blank);
        let (disk, bytes) = (disk.map(Cow::from), Some(bytes));
        let line = Line { time_ns, task, disk, flags, sector, bytes, queue_ns, device_ns };
        is_comm(words.0.trim()).then_some(line)
    }
}

/// A command has no sector: it is all ones, which is printed with or without a sign.
pub fn sector_of(word: &str) -> Option<Option<i64>> {
    Some(i64::try_from(word.parse::<i128>().ok()?).ok().filter(|it| *it >= 0))
}

pub fn flags_of(letters: &str) -> Option<Flags> {
    let other = if letters.starts_with('N') { Flags::OTHER } else { Flags::empty() };
    Some(Flags::parse(letters)? | other)
}

/// The unparsed part of a line. Words are taken off its end.
pub struct Words<'a>(pub &'a str);

impl<'a> Words<'a> {
    pub fn pop(&mut self) -> &'a str {
        let text = self.0.trim_end();
        let word;
        (self.0, word) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
        word
    }

    pub fn milliseconds(&mut self) -> Option<i64> {
        let text = self.0.trim_end();
        let mut word = self.pop();
        if word.len() == 2 * GLUED_WIDTH {
            (self.0, word) = text.split_at_checked(text.len() - GLUED_WIDTH)?;
        }
        // Anything longer is two numbers that cannot be told apart.
        scaled(word, 6).filter(|_| word.len() < 2 * GLUED_WIDTH)?.try_into().ok()
    }
}

/// libbpf-tools prints a time before the first line's as a number near 2 to the 64th.
pub fn elapsed(text: &str) -> Option<i64> {
    let ns = scaled(text, 9)?;
    let ns = if ns > i64::MAX.into() { ns - (1 << 64) } else { ns };
    i64::try_from(ns).ok().filter(|ns| ns.unsigned_abs() < 1 << 60)
}

fn time_of_day(text: &str) -> Option<i64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let [hours, minutes] = [(hours, 24), (minutes, 60)]
        .map(|(text, limit)| text.parse::<i64>().ok().filter(|it| (0..limit).contains(it)));
    let ns = elapsed(seconds).filter(|ns| (0..61 * SECOND_NS).contains(ns))?;
    Some((hours? * 60 + minutes?) * 60 * SECOND_NS + ns)
}

/// Finds `Possibly lost 3 samples` or `lost 3 events on CPU #0` at the end of a line. Returns what
/// stands before it, and the count.
pub fn lost(line: &str) -> Option<(&str, u64)> {
    let (before, after) = line.rsplit_once("lost ").or_else(|| line.rsplit_once("Lost "))?;
    let (count, what) = first_word(after);
    let is_message = what.trim() == "samples" || what.trim().starts_with("events on CPU");
    let before = before.strip_suffix("Possibly ").unwrap_or(before);
    Some((before, count.parse().ok()?)).filter(|_| is_message)
}
