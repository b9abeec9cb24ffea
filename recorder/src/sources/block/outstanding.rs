//! Reads the requests that are in flight from the BPF programs' table of states.

use std::collections::{HashMap, HashSet};
use std::os::fd::AsFd;

use anyhow::Result;
use libbpf_rs::MapCore;
use memmap2::{MmapOptions, MmapRaw};

use super::wire::{BlockSkel, Event, Flag, Slot};
use crate::bpf::{from_bytes, lookup, run_once};

/// A bio, or a request without one, that the kernel confirmed to be in flight.
struct Out {
    event: Event,
    next_bio: u64,
}

/// The keys that were confirmed to be in flight.
pub struct Audit(HashMap<u64, Out>);

pub struct StateTable {
    slots: MmapRaw,
}

impl StateTable {
    pub fn map(skel: &BlockSkel<'_>) -> Result<Self> {
        let bytes = skel.maps.slots.max_entries() as usize * size_of::<Slot>();
        Ok(Self {
            slots: MmapOptions::new().len(bytes).map_raw_read_only(&skel.maps.slots.as_fd())?,
        })
    }

    /// Every state, by key. While the programs run, a state may be read half written.
    pub fn read(&self, skel: &BlockSkel<'_>) -> Result<Vec<(u64, Event)>> {
        let mut states = Vec::new();
        let mut has_spilled = false;
        for index in 0..self.slots.len() / size_of::<Slot>() {
            // SAFETY: the slot lies within the mapping and holds only integers. The kernel writes
            // it at any time, so it is read through volatile copies and never borrowed.
            unsafe {
                let slot = self.slots.as_ptr().cast::<Slot>().add(index);
                has_spilled |= (&raw const (*slot).spilled).read_volatile() != 0;
                let key = (&raw const (*slot).key).read_volatile();
                if key != 0 {
                    states.push((key, (&raw const (*slot).event).read_volatile()));
                }
            }
        }
        if has_spilled {
            // Iteration restarts if the current key is deleted, so it is bounded and duplicates are
            // dropped.
            let keys = skel.maps.spill.keys().take(2 * skel.maps.spill.max_entries() as usize);
            for key in keys.map(|key| from_bytes::<u64>(&key)).collect::<HashSet<_>>() {
                states.extend(lookup(&skel.maps.spill, key)?.map(|event| (key, event)));
            }
        }
        states.retain(|(_, event)| event.began().is_some() && !event.has(Flag::EVENT_SETTLED));
        Ok(states)
    }

    /// The states that began before this time.
    pub fn older_than(&self, skel: &BlockSkel<'_>, time: u64) -> Result<Vec<Event>> {
        Ok(self
            .read(skel)?
            .into_iter()
            .map(|(_, event)| event)
            .filter(|event| event.began() < Some(time))
            .collect())
    }

    /// Asks the kernel which states are really in flight. A state that is not, and that began
    /// before `time`, had its completion missed, and gets its row.
    pub fn audit(&self, skel: &BlockSkel<'_>, time: u64) -> Result<Audit> {
        let states = self.read(skel)?;
        let mut out = HashMap::new();
        if states.iter().any(|(_, event)| event.began() < Some(time)) {
            // Younger bios are needed too, since they may have been merged into an old request.
            for (key, event) in states {
                if run_once(&skel.progs.audit_state, &[key, time])? != 0 {
                    let variables =
                        skel.maps.bss_data.as_deref().expect("the programs have variables");
                    // SAFETY: the variable is a live integer, which the program has just written.
                    let next_bio =
                        unsafe { (&raw const variables.audited_next_bio).read_volatile() };
                    out.insert(key, Out { event, next_bio });
                }
            }
        }
        Ok(Audit(out))
    }

    /// One event for each request of the audit that began before `time` and has not ended since.
    pub fn requests(&self, skel: &BlockSkel<'_>, audit: Audit, time: u64) -> Result<Vec<Event>> {
        let Audit(mut audited) = audit;
        if audited.is_empty() {
            return Ok(Vec::new());
        }
        let still_out = self.read(skel)?.into_iter().filter_map(|(key, event)| {
            let before = audited.remove(&key)?;
            // A later start means that the address has been reused by another bio.
            (event.began() <= before.event.began()).then_some((key, Out { event, ..before }))
        });
        let mut requests = into_requests(still_out.collect());
        requests.retain(|event| event.began() < Some(time));
        requests.sort_by_key(Event::began);
        Ok(requests)
    }
}

/// Groups chains of bios into requests. Bios are also chained on other waiting lists, so a chain is
/// a request only if one of its bios was given a request.
fn into_requests(mut states: HashMap<u64, Out>) -> Vec<Event> {
    let followers: HashSet<_> = states.values().map(|state| state.next_bio).collect();
    let heads: Vec<_> = states.keys().copied().filter(|key| !followers.contains(key)).collect();
    let mut requests = Vec::new();
    for mut key in heads {
        let mut chain = Vec::new();
        while let Some(state) = states.remove(&key) {
            chain.push(state.event);
            key = state.next_bio;
        }
        let is_request = chain.iter().any(|bio| bio.has_request() && !bio.has(Flag::EVENT_BIO));
        if is_request {
            requests.extend(chain.into_iter().reduce(merge));
        } else {
            requests.extend(chain);
        }
    }
    requests.extend(states.into_values().map(|state| state.event));
    requests
}

/// Merges two bios of an unfinished request, as bpf/block/fold.h does at completion.
fn merge(front: Event, back: Event) -> Event {
    let earliest = |a: u64, b: u64| if a == 0 || b == 0 { a | b } else { a.min(b) };
    let rank = |bio: &Event| (bio.has(Flag::EVENT_UNWANTED), bio.queued.wrapping_sub(1));
    let submitter = if rank(&back) < rank(&front) { back } else { front };
    let its_own =
        (Flag::EVENT_UNWANTED.0 | Flag::EVENT_WRITEBACK.0 | Flag::EVENT_THROTTLED.0) as u16;
    Event {
        queued: earliest(front.queued, back.queued),
        allocated: earliest(front.allocated, back.allocated),
        inserted: earliest(front.inserted, back.inserted),
        issued: front.issued.max(back.issued),
        sector: front.sector.min(back.sector),
        bytes: if back.has(Flag::EVENT_SIZED_AT_ISSUE) {
            back.bytes
        } else {
            front.bytes.saturating_add(back.bytes)
        },
        bios: front.bios.saturating_add(back.bios),
        requeues: front.requeues.saturating_add(back.requeues),
        flags: (front.flags | back.flags) & !its_own | submitter.flags & its_own,
        ..submitter
    }
}
