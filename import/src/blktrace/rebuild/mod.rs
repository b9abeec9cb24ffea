//! Follows one device's events, and writes a row for each request.

mod bios;
mod commands;
mod data;
mod holes;
mod observed;
mod pending;
mod request;
mod rows;

use std::collections::VecDeque;

use anyhow::Result;
use iotape_format::{Diagnostic, LossCause, Op};

use super::event::{Action, Event};
use crate::flags::Flags;
pub use observed::ObservedFields;
use pending::{Id, Pending, Tie};
use request::{Place, Request};
use rows::End;
pub use rows::Rows;

/// A request seldom stays in flight while requests that began this much later complete.
const OVERTAKEN_NS: i64 = 1_000_000_000;

pub struct Device {
    /// The device's index among the capture's devices.
    place: usize,
    observed: ObservedFields,
    pending: Pending,
    /// The first and last sector of the latest writes whose Q was not seen, newest first.
    recent_writes: VecDeque<[u64; 2]>,
    /// Whether the last flush sequence's final completion gave its write's end sector, not its
    /// first.
    names_ends: bool,
    /// The end of the current gap in the device's events, if there is one.
    doubt_until_ns: Option<i64>,
    /// The latest start of any request that has completed.
    served_ns: i64,
    /// The longest latency of any request that was seen from start to end.
    longest_ns: Option<i64>,
    /// The latest time at which a request appeared without its earlier events.
    startless_ns: i64,
    /// When the device last completed a flush.
    flushed_ns: i64,
    /// The value of `served_ns` at which to look for abandoned requests again.
    next_search_ns: i64,
}

impl Device {
    pub fn new((place, observed): (usize, ObservedFields)) -> Self {
        let (pending, recent_writes, names_ends) = Default::default();
        Self {
            place,
            observed,
            pending,
            recent_writes,
            names_ends,
            doubt_until_ns: None,
            served_ns: i64::MIN,
            longest_ns: None,
            startless_ns: i64::MIN,
            flushed_ns: i64::MIN,
            next_search_ns: i64::MIN,
        }
    }

    /// Marks events as missing from now until `time_ns`. A request in flight at that time may have
    /// completed unseen, and would be paired with a later request's completion, so it is forgotten.
    pub fn doubt_until(&mut self, time_ns: i64) {
        self.doubt_until_ns = self.doubt_until_ns.max(Some(time_ns));
    }

    #[inline]
    pub fn follow(&mut self, event: &Event, rows: &mut Rows) -> Result<()> {
        if self.doubt_until_ns.take_if(|until_ns| *until_ns <= event.time_ns).is_some() {
            self.forget(rows)?;
        }
        self.allow_for_holes(event.time_ns, rows);
        if self.pending.is_crowded() {
            let all = self.pending.take_all();
            let since_ns = all.iter().map(|it| it.first_ns).min().unwrap_or(event.time_ns);
            let span = since_ns..event.time_ns;
            rows.tape.lose(Some(self.place), LossCause::StateFull, all.len() as u64, span)?;
        }
        if !self.observed.completes && !self.observed.issues {
            // Nothing shows what became of a bio, so each is a row.
            return match event.action {
                Action::Queue => {
                    self.write(&Request::new(event, Place::Sector(0)), End::Unseen, rows)
                }
                _ => Ok(()),
            };
        }
        let has_sectors = event.sectors() > 0 || event.flags.contains(Flags::OTHER);
        if self.observed.is_bio_based {
            self.follow_bio(event, rows)
        } else if has_sectors && !event.is_passthrough() {
            self.follow_data(event, rows)
        } else {
            self.follow_command(event, rows)
        }
    }

    pub fn finish(mut self, end_ns: i64, rows: &mut Rows) -> Result<()> {
        if self.doubt_until_ns.is_some() {
            return self.forget(rows);
        }
        let mut left = self.pending.take_all();
        left.dedup_by(|next, front| {
            let has_merged =
                next.merge == Some(Action::BackMerge) || front.merge == Some(Action::FrontMerge);
            let joins = has_merged && front.end() == next.sector && front.op == next.op;
            if joins {
                front.append(next);
                front.merge = next.merge;
            }
            joins
        });
        let end = if self.observed.completes { End::Never(end_ns) } else { End::Unseen };
        let is_overtaken = |it: &Request| it.first_ns < self.served_ns.saturating_sub(OVERTAKEN_NS);
        let has_left_unseen = |it: &Request| {
            it.is_stale || is_overtaken(it) && it.is_bare() && self.observed.allocates
        };
        // Discards of distant ranges merge without any event, so one that seems left over was
        // merged.
        left.retain(|it| it.op != Op::Discard || !has_left_unseen(it));
        // If events were dropped, a missing completion is more likely lost than hung.
        let has_drops = rows.unpaired > 0 || left.iter().any(has_left_unseen);
        for request in &left {
            let has_lost_end = has_drops && is_overtaken(request) || self.mirrors_a_loss(request);
            match has_left_unseen(request) || has_lost_end {
                true => rows.unpaired += 1,
                false => self.write(request, end, rows)?,
            }
        }
        Ok(())
    }

    fn note_completion(&mut self, request: &Request, now_ns: i64) {
        let lacks_issue = self.observed.issues && !request.is_issued() && request.error == 0;
        if lacks_issue || self.is_partial(request) {
            self.startless_ns = self.startless_ns.max(request.first_ns);
        } else {
            self.longest_ns = self.longest_ns.max(Some(now_ns.saturating_sub(request.first_ns)));
        }
        self.served_ns = self.served_ns.max(request.first_ns);
    }

    fn forget(&mut self, rows: &mut Rows) -> Result<()> {
        for request in self.pending.take_all() {
            match request.place {
                Place::Sequence => self.write(&request, End::Unseen, rows)?,
                _ => rows.tape.diagnose(Diagnostic::ForgottenInGaps, 1),
            }
        }
        Ok(())
    }

    /// Removes the flush or command that has completed. Slow ones do overlap, so the oldest is
    /// skipped as stale only if there are other signs of dropped events.
    fn take_completed(&mut self, id: Id, now_ns: i64, rows: &Rows) -> Request {
        let id = if rows.unpaired > 0 { self.pending.pass_over_stale(id, now_ns) } else { id };
        self.pending.remove(id)
    }

    /// Which of two equal matches to take. In a gap, the older has probably completed unseen.
    fn tie(&self) -> Tie {
        if self.doubt_until_ns.is_some() { Tie::Newest } else { Tie::Oldest }
    }

    /// Records an issue. If completions are not traced, the row is written now, since the first
    /// issue is the last event that is sure to be seen.
    fn mark_issued(
        &mut self,
        id: Id,
        event: &Event,
        is_end_traced: bool,
        rows: &mut Rows,
    ) -> Result<()> {
        self.pending[id].life.issued = Some(event.time_ns);
        if is_end_traced {
            return Ok(());
        }
        let request = self.pending.remove(id);
        self.write(&request, End::Unseen, rows)
    }

    fn requeue(&mut self, found: Option<Id>, event: &Event, place: Place) {
        // If completions are not traced, an issued request already has its row and is no longer
        // pending.
        let has_row = !self.observed.completes;
        let unseen = || Request { has_row, ..Request::new(event, place) };
        let id = found.unwrap_or_else(|| self.pending.insert(unseen()));
        let request = &mut self.pending[id];
        request.life.issued = None;
        request.requeues = request.requeues.saturating_add(1);
    }

    fn write_completed(
        &mut self,
        mut request: Request,
        end: &Event,
        rows: &mut Rows,
    ) -> Result<()> {
        if request.error == 0 {
            request.error = end.error;
        }
        self.write(&request, End::At(end.time_ns), rows)
    }
}
