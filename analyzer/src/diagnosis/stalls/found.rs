//! All the stalls of a recording.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::SYSTEM;

use super::baseline::{SLOW_FACTOR, SLOW_FLOOR_NS};
use super::stall::{Severity, Stall};
use super::timeline::grid;
use super::verdict::Cause;
use super::{blame, blocked, chain, held, limits, victims};
use crate::caveat::Caveats;
use crate::diagnosis::host::HostTimeline;
use crate::query::{Filter, Scan};
use crate::spans::within;
use crate::tables::{BLOCK, OFFCPU, WAITS};
use crate::tape::Tape;
use crate::units::{counted, duration};

const MAX_BINS: u64 = 1 << 14;

#[derive(Default)]
pub struct Stalls {
    /// In order of time.
    pub rows: Vec<Stall>,
    /// The times in which a disk was steadily at its ceiling, and nobody but its user waited.
    pub busy: Vec<Stall>,
    /// Slow requests that pass the filters, in stalls or not, on every layer.
    pub slow: u64,
    /// What counted as slow, if not what is abnormal.
    pub slower_ns: Option<u64>,
    /// The recording can show how long requests took.
    pub has_times: bool,
    pub has_waits: bool,
    pub host: HostTimeline,
}

impl Stalls {
    /// Adds what the sources besides `block` show to the stalls `on_disks`, and weighs them all.
    /// `chosen` has the filters, and `context` is the time to look at.
    pub(super) fn complete(
        mut self,
        on_disks: Vec<Stall>,
        chosen: &Scan,
        context: &Range<i64>,
    ) -> Result<Self> {
        let (tape, Filter { typed, disks, window, .. }) = (chosen.tape, &chosen.filter);
        let (mut stalls, everything) = (on_disks, Scan::everything(&BLOCK, tape)?);
        (self.has_waits, self.host) = (WAITS.is_in(tape), HostTimeline::read(tape)?);
        let waits = self
            .has_waits
            .then(|| Scan::with_filter(&WAITS, tape, Filter::during(context.clone())));
        let waits = waits.transpose()?;
        if let Some(waits) = &waits {
            chain::add_held(
                &mut stalls,
                held::find(waits, &grid(&tape.clamp(context), MAX_BINS), &self.host)?,
            );
        }
        chain::add_limits(&mut stalls, limits::find(&self.host, tape, &chosen.filter)?);
        stalls.retain(|stall| {
            !within(&(stall.start_ns..stall.end_ns.saturating_add(1)), window).is_empty()
        });
        blame::by_writes(&mut stalls, &everything)?;
        if let Some(waits) = waits.filter(|_| !stalls.is_empty()) {
            let chosen = Scan::new(&WAITS, tape, &typed.for_table(&WAITS))?;
            loop {
                let mut named = stalls.clone();
                let activities = victims::attribute(&mut named, &waits, &chosen)?;
                named
                    .iter_mut()
                    .zip(&activities)
                    .for_each(|(stall, it)| blame::by_sleeps(stall, it));
                let passed_on = chain::passed_on(&named);
                if !passed_on.contains(&true) {
                    stalls = named;
                    break;
                }
                stalls = stalls
                    .into_iter()
                    .zip(passed_on)
                    .filter(|(_, is)| !is)
                    .map(|(it, _)| it)
                    .collect();
            }
        }
        let has_its_victims = !typed.get("op").is_empty() || chosen.filter.names_a_submitter();
        let is_named = (!typed.get("comm").is_empty()).then(|| typed.matcher("comm"));
        stalls.retain_mut(|stall| {
            let is_on_chosen = disks.is_empty() || disks.iter().any(|disk| stall.is_on(*disk));
            let harms_chosen = !stall.victims.is_empty() || !has_its_victims;
            let culprit = stall.culprit.and_then(|it| it.comm);
            let is_by_chosen = culprit.zip(is_named.as_ref()).is_some_and(|(comm, is)| is(comm));
            // One that the chosen only caused is told of as a busy disk, and is none of their stall time.
            stall.stands_out &= harms_chosen;
            stall.is_narrowed =
                chosen.filter.is_narrowed() || within(&stall.span(), window) != stall.span();
            (harms_chosen || is_by_chosen)
                && (is_on_chosen || !stall.victims.is_empty() && stall.count > 0)
        });
        chain::trace_to_memory(&mut stalls, &self.host);
        stalls.iter_mut().for_each(Stall::weigh);
        chain::join_throttling(&mut stalls);
        chain::drop_harmless_twins(&mut stalls);
        stalls.sort_by_key(|stall| (stall.start_ns, stall.disk, stall.cause));
        let is_stall = |stall: &Stall| {
            stall.stands_out
                || stall.severity != Severity::Note
                || (stall.ceiling.is_none() && stall.lost_ns() > 0)
        };
        (self.rows, self.busy) = stalls.into_iter().partition(is_stall);
        self.busy.retain(|stall| stall.ceiling.is_some());
        Ok(self)
    }

    /// Adds the threads that `offcpu` shows, and what the host showed.
    pub fn add_context(&mut self, tape: &Tape, notes: &mut Caveats) -> Result<()> {
        if OFFCPU.is_in(tape) {
            notes.extend(blocked::find(tape, &mut self.rows, self.slower_ns)?);
        }
        for stall in self.rows.iter_mut().filter(|_| tape.tables().contains_key(SYSTEM.name)) {
            stall.system = Some(stall.seen_on(&self.host, tape));
        }
        Ok(())
    }

    /// By the time lost, with those that hung before all others and notes after them.
    pub fn worst_first(&self) -> Vec<&Stall> {
        let mut ranked = Vec::from_iter(&self.rows);
        ranked.sort_by_key(|it| {
            (
                it.cause != Cause::Hung,
                it.severity == Severity::Note,
                Reverse((it.lost_ns(), it.worst_ns)),
            )
        });
        ranked
    }

    /// What to say when there are no rows.
    pub fn absence(&self) -> String {
        if !self.has_times {
            return "The capture does not show how long I/O took, so it cannot show stalls.".into();
        }
        let rule = match self.slower_ns {
            Some(ns) => format!("{} or more", duration(ns)),
            None => format!("over {} and {SLOW_FACTOR} times normal", duration(SLOW_FLOOR_NS)),
        };
        let slow = match self.slow {
            0 => format!("no request was slow ({rule})"),
            slow => format!(
                "it has {} ({rule}), but no time or place stands out",
                counted(slow, "slow request")
            ),
        };
        match self.has_waits {
            true => format!(
                "There is no stall: {slow}, and no thread was held up above the block layer."
            ),
            false => format!(
                "The block layer shows no stall: {slow}. Waits above it are not seen here: filesystem \
                 journals and locks, io.max throttling, and the throttling of dirty pages."
            ),
        }
    }
}
