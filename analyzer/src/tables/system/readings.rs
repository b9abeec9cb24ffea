//! Reads the `system` and `processes` tables, as steps from each reading to the next.

use anyhow::Result;
use iotape_format::read::Segment;
use iotape_format::tables::{PROCESSES, SYSTEM, SYSTEM_PERIOD_NS};

use super::decode;
use super::reading::{Lane, Reading, Step};
use crate::caveat::Caveats;
use crate::query::{Filter, Filters};
use crate::tape::Tape;

/// The readings at a window's edges lie within this margin of the window.
const MARGIN_NS: i64 = 10 * SYSTEM_PERIOD_NS;

pub struct Readings<'a> {
    tape: &'a Tape,
    pub filter: Filter,
}

impl<'a> Readings<'a> {
    /// [`Readings`] applies no filter but the time window, and that only roughly.
    pub fn new(tape: &'a Tape, filters: &Filters, notes: &mut Caveats) -> Result<Self> {
        Ok(Self { tape, filter: Filter::resolve(filters, tape, PROCESSES.name, notes)? })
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
