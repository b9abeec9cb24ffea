//! Rebuilds requests that carry data, matching events by sector.
//!
//! A bio is tracked alone until an event names a whole request. Then the bios that cover those
//! sectors are joined, however they came to be merged.

use iotape_format::Diagnostic;

use super::pending::{Id, Tie};
use super::request::{Place, Request};
use super::{Device, End, OVERTAKEN_NS, Rows};
use crate::blktrace::event::{Action, Event};
use crate::flags::Flags;

/// 4 MiB, which few merged requests exceed.
const MAX_SEARCHED_SECTORS: usize = 1 << 13;

impl Device {
    pub(super) fn follow_data(&mut self, event: &Event, rows: &mut Rows) {
        let now = Some(event.time_ns);
        match event.action {
            Action::Remap if self.observed.is_path => {
                let mut clone = Request::new(event, Place::Sector(event.sector));
                clone.life.queued = now;
                self.pending.insert(clone);
            }
            Action::Remap => {}
            Action::Queue => self.queue(event),
            Action::Split => {
                if let Some(id) = self.latest_bio(event, Request::is_bare) {
                    self.trim(id, event.sectors());
                }
            }
            Action::BackMerge | Action::FrontMerge => {
                if let Some(id) = self.latest_bio(event, |it| !it.is_issued()) {
                    self.pending[id].merge = Some(event.action);
                }
            }
            Action::Allocate => {
                let found = self.latest_bio(event, Request::is_bare);
                let id = self.claim(found, event);
                self.pending[id].life.allocated = now;
            }
            Action::Insert => {
                let found = self.request_at(event, |it| {
                    (!it.is_issued()).then_some(it.life.inserted.is_none())
                });
                let id = self.claim(found, event);
                let request = &mut self.pending[id];
                request.life.inserted = request.life.inserted.or(now);
                request.was_inserted_unflushed |= event.flags.contains(Flags::FLUSH);
            }
            Action::Issue => self.issue(event, rows),
            Action::Requeue => {
                let found = self.request_at(event, |it| Some(it.is_issued()));
                self.requeue(found, event, Place::Sector(event.sector));
            }
            _ => self.complete(event, rows),
        }
    }

    fn queue(&mut self, event: &Event) {
        // Before Linux 4.12, the rest of a split bio was queued again.
        let is_rest = |it: &Request| {
            it.is_split && it.is_bare() && (it.tid, it.left) == (Some(event.tid), event.sectors())
        };
        if self.latest_bio(event, is_rest).is_none() {
            self.pending.insert(Request::new(event, Place::Sector(event.sector)));
        }
    }

    fn issue(&mut self, event: &Event, rows: &mut Rows) {
        let found = self.request_at(event, |it| {
            let is_again = self.observed.reissues && it.left == event.sectors();
            (!it.is_issued() || is_again).then_some(!it.is_issued())
        });
        let id = self.claim(found, event);
        let request = &mut self.pending[id];
        request.requeues = request.requeues.saturating_add(request.is_issued().into());
        self.mark_issued(id, event, self.observed.completes, rows)
    }

    fn complete(&mut self, event: &Event, rows: &mut Rows) {
        let found = self.request_at(event, |it| Some(it.is_issued()));
        let is_bare = found.is_some_and(|id| self.pending[id].is_bare());
        if let Some(id) = found.filter(|_| is_bare && event.error != 0 && self.observed.allocates) {
            // The bio failed before it got a request, as io_uring's first attempt can. diskstats
            // omits it too.
            self.pending.remove(id);
            rows.diagnose(Diagnostic::BiosFailedWithoutRequest);
            return;
        }
        let is_issued = found.is_some_and(|id| self.pending[id].is_issued());
        let id = match found.filter(|_| is_issued) {
            Some(id) => self.pending.pass_over_stale(id, event.time_ns),
            None => self.claim(found, event),
        };
        let mut request = self.pending.remove(id);
        if request.error == 0 {
            request.error = event.error;
        }
        request.left = request.left.saturating_sub(event.sectors());
        if request.left > 0 {
            request.place = Place::Sector(event.sector.wrapping_add(event.sectors().into()));
            self.pending.insert(request);
            return;
        }
        let is_late = request.first_ns > self.observed.start_ns.saturating_add(OVERTAKEN_NS);
        rows.unpaired += u64::from(is_late && self.is_partial(&request));
        self.note_completion(&request, event);
        if self.continues_in_sequence(&mut request, event) {
            return;
        }
        self.write(&request, End::At(event.time_ns), rows)
    }

    /// The bio that an event is about. A thread handles one bio at a time, so it is the last one
    /// that the thread queued at that sector.
    #[inline]
    fn latest_bio(&self, event: &Event, fits: impl Fn(&Request) -> bool) -> Option<Id> {
        self.pending.find(Place::Sector(event.sector), Tie::Newest, |it| {
            (it.flags.direction() == event.flags.direction() && fits(it))
                .then_some((it.tid == Some(event.tid), it.merge.is_none()))
        })
    }

    /// The first bio of the request that an event names.
    #[inline]
    fn request_at(&self, event: &Event, fit: impl Fn(&Request) -> Option<bool>) -> Option<Id> {
        self.pending.find(Place::Sector(event.sector), self.tie(), |it| {
            let fit = fit(it).filter(|_| it.flags.direction() == event.flags.direction())?;
            let is_front = it.merge != Some(Action::BackMerge) && !it.is_bare();
            Some((fit, is_front, it.left == event.sectors()))
        })
    }

    /// Gives `front` the event's size, by splitting it or by joining the bios behind it.
    #[inline]
    fn claim(&mut self, front: Option<Id>, event: &Event) -> Id {
        let id = front.unwrap_or_else(|| {
            self.drop_merged(event, 0);
            self.pending.insert(Request::new(event, Place::Sector(event.sector)))
        });
        if self.pending[id].left != event.sectors() {
            self.trim(id, event.sectors());
            self.extend(id, event);
        }
        self.pending[id].merge = None;
        id
    }

    fn extend(&mut self, id: Id, event: &Event) {
        let mut covered = self.pending[id].left;
        while let wanted @ 1.. = event.sectors() - covered {
            let place = Place::Sector(event.sector.wrapping_add(covered.into()));
            let next = self.pending.find(place, self.tie(), |it| {
                (it.flags.direction() == event.flags.direction() && !it.is_issued() && it.left > 0)
                    .then_some((it.merge == Some(Action::BackMerge), it.left <= wanted))
            });
            let Some(next) = next.filter(|next| *next != id) else {
                self.drop_merged(event, covered);
                return self.pending[id].append_unseen(wanted);
            };
            self.trim(next, wanted);
            let next = self.pending.remove(next);
            self.pending[id].append(&next);
            covered += next.left;
        }
    }

    /// Drops the bios that merged behind an unseen bio, since they would otherwise seem to hang.
    fn drop_merged(&mut self, event: &Event, unseen_offset: u32) {
        if !self.observed.queues || event.flags.contains(Flags::DISCARD) {
            return;
        }
        for offset in (unseen_offset + 1..event.sectors()).take(MAX_SEARCHED_SECTORS) {
            let place = Place::Sector(event.sector.wrapping_add(offset.into()));
            let has_merged = |it: &Request| it.merge.filter(|_| !it.is_issued());
            if let Some(id) = self.pending.find(place, Tie::Oldest, has_merged) {
                self.pending.remove(id);
            }
        }
    }

    fn trim(&mut self, id: Id, sectors: u32) {
        if (1..self.pending[id].left).contains(&sectors) {
            let rest = self.pending[id].split_off(sectors);
            self.pending.insert(rest);
        }
    }
}
