//! Finds the disk that a wait is about, and whether that is recorded.

use std::rc::Rc;

use anyhow::Result;
use iotape_format::tables::WaitReason;
use libbpf_rs::MapHandle;
use rustc_hash::FxHashMap;

use crate::bpf::{device_number, disk_name};
use crate::host::disks::{Choice, Mounts};
use crate::sources::scheduler::types::{wait as Record, wait_flag};

const MAX_THREADS: usize = 65_536;

#[derive(Clone)]
pub enum Place {
    Recorded(Rc<str>),
    Unrecorded,
}

pub struct Places {
    pub choice: Choice,
    /// `None` without `block`, when no sleep has a request.
    disk_notes: Option<MapHandle>,
    by_key: FxHashMap<u32, Option<Place>>,
    by_device: FxHashMap<u32, Option<Place>>,
    /// Where each thread last waited.
    by_thread: FxHashMap<u32, Place>,
}

impl Places {
    pub fn new(choice: Choice, disk_notes: Option<MapHandle>) -> Self {
        let (by_key, by_device, by_thread) = Default::default();
        Self { choice, disk_notes, by_key, by_device, by_thread }
    }

    /// `None` if the wait shows no disk, as on a filesystem that has none.
    pub fn of_wait(&mut self, wait: &Record, reason: WaitReason) -> Result<Option<Place>> {
        if reason == WaitReason::Remote {
            return Ok(None);
        }
        let of_request = self.of_key(wait.request.disk)?;
        let shown = (of_request.or_else(|| self.of_device(wait.device)))
            .or((wait.request.done != 0).then_some(Place::Unrecorded))
            .or_else(|| self.of_device(wait.waker_device));
        if let Some(place) = &shown {
            self.by_thread.insert(wait.thread.tid, place.clone());
        }
        // A file whose device has gone may have been anywhere.
        if shown.is_some() || wait.device != 0 || reason == WaitReason::Other {
            return Ok(shown);
        }
        // A journal's thread serves one disk, and most other threads keep to one too. A kworker serves any.
        let waker = (reason == WaitReason::Journal).then_some(wait.waker_tid);
        let own = (!wait.has(wait_flag::WAIT_OF_KWORKER)).then_some(wait.thread.tid);
        let mut threads = waker.into_iter().chain(own);
        Ok(threads.find_map(|tid| self.by_thread.get(&tid)).cloned())
    }

    /// Device numbers are reused, and threads end.
    pub fn end_interval(&mut self) {
        self.by_device.clear();
        if self.by_thread.len() > MAX_THREADS {
            self.by_thread.clear();
        }
    }

    fn of_key(&mut self, key: u32) -> Result<Option<Place>> {
        let Some(notes) = self.disk_notes.as_ref().filter(|_| key != 0) else { return Ok(None) };
        if let Some(known) = self.by_key.get(&key) {
            return Ok(known.clone());
        }
        let place = disk_name(notes, key)?.map(|name| Place::Recorded(name.into()));
        self.by_key.insert(key, place.clone());
        Ok(place)
    }

    fn of_device(&mut self, device: u32) -> Option<Place> {
        let find = || {
            let found = Mounts::read().device_behind(&device_number(device.into()))?;
            let is_recorded = self.choice.covers(&found);
            Some(if is_recorded { Place::Recorded(found.disk.into()) } else { Place::Unrecorded })
        };
        (device != 0).then(|| self.by_device.entry(device).or_insert_with(find).clone())?
    }
}
