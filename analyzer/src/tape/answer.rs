//! A result, with how far it can be trusted.

use super::Completeness;
use crate::caveat::{Caveat, Caveats};

pub struct Answer<V> {
    pub recording: Completeness,
    pub view: V,
    pub notes: Caveats,
}

impl<V> Answer<V> {
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> Answer<W> {
        Answer { recording: self.recording, view: convert(self.view), notes: self.notes }
    }

    /// Adds the caveats of `base`: a difference is only as complete as both its sides.
    pub fn add_caveats_of_base<B>(&mut self, base: &Answer<B>) {
        let reasons = base.recording.reasons.iter().map(|it| format!("in the base, {it}"));
        self.recording.add_as(&base.recording, reasons);
        let own = Vec::from_iter(base.notes.iter().filter(|note| !self.notes.contains(note)));
        self.notes.extend(own.into_iter().map(|note| Caveat::OfBase(Box::new(note.clone()))));
    }
}
