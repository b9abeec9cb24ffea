//! Rebuilds flushes and passthrough commands. They have no sectors, so they are paired in order.

use iotape_format::{Diagnostic, Op};

use super::pending::Tie;
use super::request::{Place, Request};
use super::{Device, Rows};
use crate::blktrace::event::{Action, Event};
use crate::flags::Flags;

/// How many writes are remembered in case a second completion follows.
const MAX_RECENT: usize = 256;

impl Device {
    pub(super) fn follow_command(&mut self, event: &Event, rows: &mut Rows) {
        let is_command = event.is_passthrough() || event.is_empty_flush();
        let place = if event.is_passthrough() { Place::Passthrough } else { Place::FlushCommand };
        let find = |is_issued: bool| {
            self.pending.find(place, self.tie(), |it| {
                (it.is_issued() == is_issued)
                    .then_some(it.flags.direction() == event.flags.direction())
            })
        };
        match event.action {
            Action::Queue if is_command && !event.is_passthrough() => {
                self.pending.insert(Request::new(event, Place::EmptyFlush));
            }
            Action::Allocate if is_command => {
                let fit = |it: &Request| it.is_bare().then_some(it.tid == Some(event.tid));
                if let Some(id) = self.pending.find(Place::EmptyFlush, Tie::Newest, fit) {
                    self.pending[id].life.allocated = Some(event.time_ns);
                }
            }
            Action::Issue if is_command => {
                let id =
                    find(false).unwrap_or_else(|| self.pending.insert(Request::new(event, place)));
                let is_end_traced = self.observed.completes
                    && (event.is_passthrough() || self.observed.completes_flush_commands);
                self.mark_issued(id, event, is_end_traced, rows);
            }
            Action::Requeue if is_command => self.requeue(find(true).or(find(false)), event, place),
            Action::Complete if is_command => {
                let found = find(true)
                    .or(find(false))
                    .map(|id| self.take_completed(id, event.time_ns, rows));
                if place == Place::FlushCommand {
                    self.flushed_ns = event.time_ns;
                    if found.is_none() && self.observed.issues {
                        self.note_startless(place, event.time_ns, event);
                    }
                }
                let request = found.unwrap_or_else(|| Request::new(event, place));
                self.write_completed(request, event, rows);
            }
            Action::Complete if event.flags.contains(Flags::WRITE) => {
                self.complete_empty(event, rows);
            }
            _ => {}
        }
    }

    /// Keeps a write whose data has just completed, if the kernel will complete it a second time.
    pub(super) fn continues_in_sequence(&mut self, request: &mut Request, event: &Event) -> bool {
        if request.op != Op::Write {
            return false;
        }
        if request.life.queued.is_none() {
            self.recent_writes.truncate(MAX_RECENT);
            self.recent_writes.push_front([request.sector, request.end()]);
            return false;
        }
        // If the disk lacks FUA, the kernel clears that flag on the request and sends a flush after
        // it instead.
        let is_fua_emulated =
            request.flags.contains(Flags::FUA) && !event.flags.contains(Flags::FUA);
        let has_failed_early = request.error != 0 && !request.is_issued();
        // A flush sequence takes the flag off the write. An old kernel's barrier keeps it to the end.
        let was_preflushed =
            request.flags.contains(Flags::FLUSH) && !event.flags.contains(Flags::FLUSH);
        let continues = (was_preflushed || is_fua_emulated) && !has_failed_early;
        if continues {
            request.life.data_done = Some(event.time_ns);
            request.awaits_flush_since =
                request.life.data_done.filter(|_| is_fua_emulated && request.error == 0);
            self.pending.insert(Request { place: Place::Sequence, ..*request });
        }
        continues
    }

    /// A completion of no bytes ends an empty flush, or a write's flush sequence. In the second
    /// case it gives the write's first sector or, from Linux 6.10, its end.
    fn complete_empty(&mut self, event: &Event, rows: &mut Rows) {
        // dm-multipath ends every request with such a completion, which must not end a pending
        // flush or flush sequence early.
        let flushed_ns =
            if self.observed.completes_flush_commands { self.flushed_ns } else { i64::MAX };
        let may_end = |it: &Request| it.awaits_flush_since <= Some(flushed_ns);
        // Where one write ends at the next one's start, the sector is ambiguous. Prefer the
        // convention that the kernel last used.
        let named = self.pending.find(Place::Sequence, self.tie(), |it| {
            let is_end = it.end() == event.sector;
            (may_end(it) && (is_end || it.sector == event.sector))
                .then_some(is_end == self.names_ends)
        });
        if let Some(id) = named {
            self.names_ends = self.pending[id].sector != event.sector;
        }
        let recent = self.recent_writes.iter().rposition(|ends| ends.contains(&event.sector));
        if let (None, Some(index)) = (named, recent) {
            self.recent_writes.remove(index);
            return;
        }
        let next =
            |place| self.pending.find(place, self.tie(), |it| may_end(it).then_some(!it.is_bare()));
        let request =
            match named.or_else(|| next(Place::EmptyFlush)).or_else(|| next(Place::Sequence)) {
                Some(id) => self.take_completed(id, event.time_ns, rows),
                None if self.observed.queues => {
                    rows.diagnose(Diagnostic::UnpairedCompletions);
                    return;
                }
                None => Request::new(event, Place::EmptyFlush),
            };
        self.write_completed(request, event, rows)
    }
}
