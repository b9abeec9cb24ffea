//! A device's bios and requests that have not completed.

use std::collections::hash_map::Entry;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::request::{Place, Request};
use crate::flags::Flags;

/// Limits in total and at one place, far above what a real device has in flight.
const MAX_PENDING: usize = 1 << 18;
const MAX_AT_ONE_PLACE: usize = 1 << 12;

/// Similar requests to one place are seldom in flight together, and then not this far apart in
/// time.
const STALE_NS: i64 = 100_000_000;

pub type Id = usize;

/// Which to take where several fit equally well.
#[derive(Clone, Copy, PartialEq)]
pub enum Tie {
    Oldest,
    Newest,
}

#[derive(Default)]
pub struct Pending {
    requests: Slab<Request>,
    /// The requests at each place, oldest first.
    places: FxHashMap<Place, SmallVec<[Id; 2]>>,
    is_crowded: bool,
    /// Requests that began before this time are no longer found.
    horizon_ns: Option<i64>,
}

impl Pending {
    #[inline(always)]
    pub fn insert(&mut self, request: Request) -> Id {
        let here = self.places.entry(request.place).or_default();
        let id = self.requests.insert(request);
        here.push(id);
        self.is_crowded |= here.len() > MAX_AT_ONE_PLACE || self.requests.len() > MAX_PENDING;
        id
    }

    #[inline]
    pub fn remove(&mut self, id: Id) -> Request {
        let request = self.requests.remove(id);
        if let Entry::Occupied(mut here) = self.places.entry(request.place) {
            match here.get().len() {
                1 => drop(here.remove()),
                _ => here.get_mut().retain(|other| *other != id),
            }
        }
        request
    }

    /// The request at `place` that `fit` ranks highest. `None` from `fit` rules a request out.
    #[inline]
    pub fn find<R: Ord>(
        &self,
        place: Place,
        tie: Tie,
        fit: impl Fn(&Request) -> Option<R>,
    ) -> Option<Id> {
        let here = self.places.get(&place)?;
        let fit = |it: &Request| fit(it).filter(|_| !self.is_given_up(it));
        if let [only] = here[..] {
            return fit(&self[only]).map(|_| only);
        }
        let ranked = here.iter().filter_map(|id| Some((fit(&self[*id])?, *id)));
        let by_rank = |a: &(R, Id), b: &(R, Id)| a.0.cmp(&b.0);
        // `max_by` returns the last of equal elements.
        let best =
            if tie == Tie::Newest { ranked.max_by(by_rank) } else { ranked.rev().max_by(by_rank) };
        best.map(|(_, id)| id)
    }

    /// The request that a completion ends, given the oldest candidate. If that candidate's own
    /// completion was dropped, taking it would shift every later pairing at its place.
    #[inline]
    pub fn pass_over_stale(&mut self, mut id: Id, now_ns: i64) -> Id {
        if now_ns.saturating_sub(self[id].due_since_ns()) <= STALE_NS {
            return id;
        }
        let kind = |it: &Request| (it.op, it.left, it.is_issued());
        for &other in &self.places[&self.requests[id].place] {
            let [older, newer] = [id, other].map(|id| &self.requests[id]);
            let apart_ns = newer.due_since_ns().saturating_sub(older.due_since_ns());
            if kind(older) == kind(newer) && apart_ns > STALE_NS {
                self.requests[id].is_stale = true;
                id = other;
            }
        }
        id
    }

    pub fn give_up_before(&mut self, time_ns: i64) {
        self.horizon_ns = self.horizon_ns.max(Some(time_ns));
    }

    #[inline]
    fn is_given_up(&self, request: &Request) -> bool {
        Some(request.first_ns) < self.horizon_ns
    }

    /// Removes the latest request at `place` that was given up, and goes the same way as `flags`.
    pub fn take_given_up(&mut self, place: Place, flags: Flags) -> Option<Request> {
        let fits = |it: &Request| self.is_given_up(it) && it.flags.direction() == flags.direction();
        let id = *self.places.get(&place)?.iter().rfind(|id| fits(&self[**id]))?;
        Some(self.remove(id))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().map(|(_, request)| request)
    }

    pub fn given_up(&self) -> impl Iterator<Item = &Request> {
        self.iter().filter(|it| self.is_given_up(it))
    }

    pub fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    /// Removes and returns all the requests, in order of place.
    pub fn take_all(&mut self) -> Vec<Request> {
        let mut all = Vec::from_iter(std::mem::take(self).requests.drain());
        all.sort_by_key(|request| (request.place, request.first_ns));
        all
    }
}

impl Index<Id> for Pending {
    type Output = Request;

    fn index(&self, id: Id) -> &Request {
        &self.requests[id]
    }
}

impl IndexMut<Id> for Pending {
    fn index_mut(&mut self, id: Id) -> &mut Request {
        &mut self.requests[id]
    }
}
