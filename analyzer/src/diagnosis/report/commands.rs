//! The commands that dig further into a finding, ready to paste into a shell.

use std::ops::Range;

use crate::diagnosis::stalls::{Cause, Ceiling, Stall, Victim};
use crate::tables::WAITS;
use crate::tape::{Name, Tape};

const MS: i64 = 1_000_000;

pub struct Commands<'a> {
    pub tape: &'a Tape,
}

impl Commands<'_> {
    pub fn of_tape(&self, view: &str) -> String {
        format!("iotape {view} {}", quoted(&self.tape.path.to_string_lossy()))
    }

    pub fn of_disk(&self, view: &str, disk: Name, options: &str) -> String {
        let command = format!("{} --disk {} {options}", self.of_tape(view), quoted(disk.as_str()));
        command.trim_end().into()
    }

    /// Each shows something that the finding does not say.
    pub fn of_stall(&self, stall: &Stall) -> String {
        let (has_waits, has_files) = (WAITS.is_in(self.tape), self.tape.manifest().options.files);
        let by_count = matches!(stall.ceiling, Some(Ceiling::Iops(_)));
        let by = if has_files { "--by comm,cgroup,file" } else { "--by comm,cgroup" };
        let top = format!("{by} --sort {}", if by_count { "ios" } else { "bytes" });
        let victim = stall.victims.iter().find_map(|it| it.call.and(it.party.comm));
        let slowest = victim.map(|comm| format!("--comm {} --slowest 3", quoted(comm.as_str())));
        let (view, options) = match stall.cause {
            Cause::Cpu if stall.culprit_cgroup.is_some() => ("system", "--show cgroups"),
            Cause::Memory if stall.victims.iter().any(Victim::reclaimed_for_cgroup) => {
                ("system", "--show cgroups")
            }
            Cause::CgroupLimit if !has_waits => ("system", "--show cgroup-io"),
            Cause::Saturated | Cause::HeavyWriter | Cause::Queue | Cause::DirtyThrottling => {
                ("top", &*top)
            }
            Cause::SlowDevice => ("latency", "--by op,size --part device"),
            Cause::Flush => ("latency", "--by op,comm"),
            _ if let Some(slowest) = &slowest => ("waits", &**slowest),
            _ => ("events", "--sort total -n 20"),
        };
        let other = stall.shared_with.map(|it| format!("--disk {} ", quoted(it.as_str())));
        match stall.disk {
            Some(disk) => {
                let window = self.window(&stall.span());
                self.of_disk(
                    view,
                    disk,
                    &format!("{}{window} {options}", other.unwrap_or_default()),
                )
            }
            None => self.during(view, &stall.span(), options),
        }
    }

    pub fn during(&self, view: &str, span: &Range<i64>, options: &str) -> String {
        format!("{} {} {options}", self.of_tape(view), self.window(span)).trim_end().into()
    }

    /// The window of whole milliseconds into the recording that a command gives for `span`.
    pub fn rounded(&self, span: &Range<i64>) -> Range<i64> {
        let origin_ns = self.tape.extent().start;
        let floor = |ns: i64| origin_ns + ns.saturating_sub(origin_ns).max(0) / MS * MS;
        floor(span.start)..floor(span.end).saturating_add(MS)
    }

    fn window(&self, span: &Range<i64>) -> String {
        let Range { start, end } = self.rounded(span);
        let [from, to] = [start, end].map(|ns| ns.abs_diff(self.tape.extent().start) / MS as u64);
        format!("--from {}.{:03}s --to {}.{:03}s", from / 1000, from % 1000, to / 1000, to % 1000)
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
