//! Pairs the Q and C of bios on a device without requests, such as dm or md.

use iotape_format::Diagnostic;

use super::request::{Place, Request};
use super::{Device, Rows};
use crate::blktrace::event::{Action, Event};

impl Device {
    pub(super) fn follow_bio(&mut self, event: &Event, rows: &mut Rows) {
        // Drivers cut pieces off a bio's front, so only its end is the same at Q and at C.
        let place = match event.is_empty_flush() {
            true => Place::EmptyFlush,
            false => Place::Sector(event.sector.wrapping_add(event.sectors().into())),
        };
        match event.action {
            Action::Queue => drop(self.pending.insert(Request::new(event, place))),
            Action::Complete => {
                let found = self.pending.find(place, self.tie(), |it| {
                    (it.flags.direction() == event.flags.direction() && it.bytes >= event.bytes)
                        .then_some(it.bytes == event.bytes)
                });
                match found {
                    Some(id) => {
                        let bio = self.take_completed(id, event.time_ns, rows);
                        self.note_completion(&bio, event);
                        self.write_completed(bio, event, rows);
                    }
                    // The completion is for a piece split off a bio, or for a bio queued before the
                    // capture began.
                    None => {
                        self.note_startless(place, event.time_ns, event);
                        rows.diagnose(Diagnostic::UnpairedCompletions);
                    }
                }
            }
            _ => {}
        }
    }
}
