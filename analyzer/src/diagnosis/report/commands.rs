//! The commands that dig further into a finding, ready to paste into a shell.

use crate::diagnosis::stalls::{Cause, Stall};
use crate::tape::{Name, Tape};

const MS: i64 = 1_000_000;

pub struct Commands<'a>(pub &'a Tape);

impl Commands<'_> {
    pub fn of_tape(&self, view: &str) -> String {
        format!("iotape {view} {}", quoted(&self.0.path.to_string_lossy()))
    }

    pub fn of_disk(&self, view: &str, disk: Name, options: &str) -> String {
        let command = format!("{} --disk {} {options}", self.of_tape(view), quoted(disk.as_str()));
        command.trim_end().into()
    }

    pub fn of_stall(&self, stall: &Stall) -> String {
        let (view, options) = match stall.cause {
            Cause::HeavyWriter => ("top", "--sort bytes"),
            Cause::Queue => ("stages", ""),
            Cause::Flush => ("latency", "--by op,comm"),
            _ => ("events", "--sort total -n 20"),
        };
        let offset = |time_ns: i64, rounding: i64| {
            let ms = time_ns.saturating_sub(self.0.extent().start).max(0) / MS + rounding;
            format!("{}.{:03}s", ms / 1000, ms % 1000)
        };
        let window =
            format!("--from {} --to {}", offset(stall.start_ns, 0), offset(stall.end_ns, 1));
        self.of_disk(view, stall.disk, &format!("{window} {options}"))
    }
}

/// Quotes a word for a shell. A disk's name comes from the recording, so it must not be able to run
/// anything.
fn quoted(word: &str) -> String {
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-_./:".contains(character);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
