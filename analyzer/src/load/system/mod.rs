//! Reads the `system` and `processes` tables, as steps from each reading to the next.

mod decode;

use std::ops::Range;

use anyhow::Result;
use iotape_format::read::Segment;
use iotape_format::tables::{PROCESSES, SYSTEM, SYSTEM_PERIOD_NS};
use rustc_hash::FxHashMap;

use super::filter::Filter;
use super::{Filters, Name, Tape};

/// The `file` of the [`CounterKey`]s that come from the `processes` table.
pub const PROCESS: &str = "process";
/// The readings at a window's edges lie within this margin of the window.
const MARGIN_NS: i64 = 10 * SYSTEM_PERIOD_NS;

/// What counters are about. With nothing set, it is the host.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    pub cgroup: Option<Name>,
    pub device: Option<Name>,
    pub process: Option<ProcessId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId {
    pub pid: u64,
    pub started_ns: i64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CounterKey {
    pub file: Name,
    pub object: Object,
}

/// The attributes of a process that can change during its life.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub comm: Name,
    pub cgroup: Option<Name>,
    pub state: Name,
    pub in_command: bool,
}

/// Counters by name. `None` is a limit that is not set.
pub type Values = Vec<(Name, Option<i64>)>;

#[derive(Default)]
pub struct Reading {
    pub values: FxHashMap<CounterKey, Values>,
    pub tasks: FxHashMap<ProcessId, Task>,
}

/// Two consecutive readings: of the host, of cgroups, or of processes.
pub struct Step<'a> {
    pub span: Range<i64>,
    pub before: &'a Reading,
    pub after: &'a Reading,
}

/// The kinds of reading, which are taken at different times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Host,
    Cgroups,
    Processes,
}

pub struct Readings<'a> {
    tape: &'a Tape,
    pub filter: Filter,
}

impl<'a> Readings<'a> {
    /// [`Readings`] applies no filter but the time window, and that only roughly.
    pub fn new(tape: &'a Tape, filters: &Filters, notes: &mut Vec<String>) -> Result<Self> {
        let filters = Filters { in_command: false, ..filters.clone() };
        Ok(Self { tape, filter: Filter::resolve(&filters, tape, PROCESSES.name, notes)? })
    }

    /// Visits the host's steps in order, and the cgroups' too. `wants` takes a file and a counter.
    pub fn counters(
        &self,
        wants: impl Fn(&str, &str) -> bool,
        visit: impl FnMut(&Step) -> Result<()>,
    ) -> Result<()> {
        self.steps(SYSTEM.name, |segment| decode::counters(segment, &wants), visit)
    }

    pub fn processes(&self, visit: impl FnMut(&Step) -> Result<()>) -> Result<()> {
        self.steps(PROCESSES.name, decode::processes, visit)
    }

    fn steps(
        &self,
        table: &str,
        decode: impl Fn(&Segment) -> Result<decode::Decoded>,
        mut visit: impl FnMut(&Step) -> Result<()>,
    ) -> Result<()> {
        let (none, start_ns) = (Reading::default(), self.tape.manifest().start_ns);
        let mut latest: [Option<(i64, Reading)>; 3] = Default::default();
        let mut next_number = None;
        for segment in self.tape.segments(table).iter().filter(|segment| self.is_near(segment)) {
            // A reset may hide in a missing segment, so no step spans one.
            if next_number != Some(segment.number) {
                latest = Default::default();
            }
            next_number = segment.number.checked_add(1);
            for ((time_ns, lane), after) in decode(segment)? {
                let latest = &mut latest[lane as usize];
                let goes_on = |(_, before): &&(i64, Reading)| {
                    lane == Lane::Host
                        || after.values.keys().any(|it| before.values.contains_key(it))
                };
                let before = match latest.as_ref().filter(goes_on) {
                    Some((before_ns, before)) => Some((*before_ns, before)),
                    // A reading that found no process left no row.
                    None if lane == Lane::Processes => {
                        Some((time_ns.saturating_sub(SYSTEM_PERIOD_NS).max(start_ns), &none))
                    }
                    None => None,
                };
                if let Some((before_ns, before)) = before.filter(|(ns, _)| *ns < time_ns) {
                    visit(&Step { span: before_ns..time_ns, before, after: &after })?;
                }
                *latest = Some((time_ns, after));
            }
        }
        Ok(())
    }

    fn is_near(&self, segment: &Segment) -> bool {
        let window = &self.filter.window;
        segment.span().is_none_or(|span| {
            span.start_ns < window.end.saturating_add(MARGIN_NS)
                && span.end_ns >= window.start.saturating_sub(MARGIN_NS)
        })
    }
}

impl Step<'_> {
    pub fn length_ns(&self) -> u64 {
        self.span.end.abs_diff(self.span.start)
    }

    /// Whether at least half of the step lies in `window`, or half of a shorter window in the step.
    pub fn belongs_to(&self, window: &Range<i64>) -> bool {
        let (start, end) = (self.span.start.max(window.start), self.span.end.min(window.end));
        let shorter_ns = self.length_ns().min(window.end.abs_diff(window.start));
        start < end && end.abs_diff(start) >= shorter_ns / 2
    }
}
