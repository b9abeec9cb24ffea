//! Follows one device's events, and writes a row for each request.
//!
//! A trace has no pointers, so like requests that are in flight together are taken to complete in
//! order. Where an old kernel inserts a write before its preflush, flush time runs from G to D.
//! tests/tests/import checks the rows against a recording of the same run.

mod bios;
mod commands;
mod data;
mod holes;
mod long_waits;
mod observed;
mod pending;
mod request;
mod rows;

use std::collections::VecDeque;

use iotape_format::{Diagnostic, LossCause, MissingField, Op};

use super::event::{Action, Event};
use crate::flags::Flags;
use crate::tape::Tape;
pub use holes::Hindsight;
use long_waits::LongWaits;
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
    pub hindsight: Hindsight,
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
    /// The longest latency of any request that was seen from start to end, and was not slow.
    longest_ns: Option<i64>,
    /// The latest time at which a request appeared without its earlier events.
    startless_ns: i64,
    /// When the device last completed a flush.
    flushed_ns: i64,
    /// When requests that took longer than [`OVERTAKEN_NS`] completed: at how many separate moments,
    /// and at which last.
    slow_moments: usize,
    slow_moment_ns: i64,
    long_waits: LongWaits,
}

impl Device {
    pub fn new(place: usize, observed: ObservedFields, hindsight: Hindsight) -> Self {
        let (pending, recent_writes, names_ends, long_waits) = Default::default();
        Self {
            place,
            observed,
            pending,
            recent_writes,
            names_ends,
            doubt_until_ns: (hindsight.abandoned > 0).then_some(i64::MAX),
            hindsight,
            served_ns: i64::MIN,
            longest_ns: None,
            startless_ns: i64::MIN,
            flushed_ns: i64::MIN,
            slow_moments: 0,
            slow_moment_ns: i64::MIN,
            long_waits,
        }
    }

    /// Marks events as missing from now until `time_ns`. A request in flight at that time may have
    /// completed unseen, and would be paired with a later request's completion, so it is forgotten.
    pub fn doubt_until(&mut self, time_ns: i64) {
        self.doubt_until_ns = self.doubt_until_ns.max(Some(time_ns));
    }

    #[inline]
    pub fn follow(&mut self, event: &Event, rows: &mut Rows) {
        match self.doubt_until_ns {
            Some(until_ns) if until_ns <= event.time_ns => self.forget(rows),
            Some(_) => self.allow_for_holes(event),
            None => {}
        }
        if self.pending.is_crowded() {
            let all = self.pending.take_all();
            let since_ns = all.iter().map(|it| it.first_ns).min().unwrap_or(event.time_ns);
            let span = since_ns..event.time_ns;
            rows.lose(self.place, LossCause::StateFull, all.len() as u64, span);
        }
        if !self.observed.completes && !self.observed.issues {
            // Nothing shows what became of a bio, so each is a row.
            if event.action == Action::Queue {
                self.write(&Request::new(event, Place::Sector(0)), End::Unseen, rows);
            }
            return;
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

    /// Returns whether the device's rows stand. If not, it has new hindsight.
    pub fn finish(&mut self, end_ns: i64, rows: &mut Rows, tape: &mut Tape) -> bool {
        let unproven = self.count_unproven_hangs(end_ns).filter(|_| self.hindsight.abandoned == 0);
        if self.doubt_until_ns.is_some() {
            self.forget(rows);
        }
        let left = self.pending.take_all();
        if let Some(abandoned) =
            unproven.or_else(|| self.count_abandoned(&left)).filter(|_| !self.observed.has_all_cpus)
        {
            self.hindsight = Hindsight { abandoned, stalls: Vec::new() };
            return false;
        }
        let stalls = self.long_waits.take_stalls(self.has_lost_a_start());
        if self.hindsight.stalls.is_empty() && !stalls.is_empty() {
            self.hindsight.stalls = stalls;
            return false;
        }
        self.warn_of_holes(tape);
        self.write_left(left, end_ns, rows, tape);
        true
    }

    fn write_left(&self, mut left: Vec<Request>, end_ns: i64, rows: &mut Rows, tape: &mut Tape) {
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
            if has_left_unseen(request) || has_lost_end {
                rows.unpaired += 1;
                continue;
            }
            if end != End::Unseen && self.seems_hung(request, end_ns) && !self.observed.has_all_cpus
            {
                tape.add_lack(MissingField::CpuCount);
            }
            self.write(request, end, rows);
        }
    }

    #[inline]
    fn note_completion(&mut self, request: &Request, end: &Event) {
        let lacks_issue = self.observed.issues && !request.is_issued() && request.error == 0;
        if lacks_issue || self.is_partial(request) {
            self.note_startless(request.place, request.first_ns, end);
        } else if !self.is_in_stall(end.time_ns) {
            self.note_latency(request.first_ns, end.time_ns);
            self.long_waits.whole += u64::from(self.doubt_until_ns.is_some());
        }
        self.served_ns = self.served_ns.max(request.first_ns);
    }

    /// Ends a gap.
    fn forget(&mut self, rows: &mut Rows) {
        self.doubt_until_ns = None;
        // Only these would have been taken by a completion of their own.
        let is_due = |it: &Request| {
            it.merge.is_none() && matches!(it.place, Place::Sector(_) | Place::FlushCommand)
        };
        self.long_waits.has_lost_an_end |= self.pending.given_up().any(is_due);
        for request in self.pending.take_all() {
            match request.place {
                Place::Sequence => self.write(&request, End::Unseen, rows),
                _ => rows.diagnose(Diagnostic::ForgottenInGaps),
            }
        }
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
    fn mark_issued(&mut self, id: Id, event: &Event, is_end_traced: bool, rows: &mut Rows) {
        self.pending[id].life.issued = Some(event.time_ns);
        if !is_end_traced {
            let request = self.pending.remove(id);
            self.write(&request, End::Unseen, rows);
        }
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

    fn write_completed(&mut self, mut request: Request, end: &Event, rows: &mut Rows) {
        if request.error == 0 {
            request.error = end.error;
        }
        self.write(&request, End::At(end.time_ns), rows)
    }
}
