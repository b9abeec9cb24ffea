//! Sets the probes of bpf/futex/go.h in the Go programs that are followed.

mod sites;

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use anyhow::{Context, Result};
use libbpf_rs::{MapCore, MapFlags, MapHandle, Object};
use perf_event_open_sys::ioctls;
use rustc_hash::{FxHashMap, FxHashSet};
use sites::Sites;

use super::listing::Threads;
use super::{Call, GoWaiter, ListedThread};
use crate::bpf::{bytes_of, from_bytes, map_named};
use crate::host::proc::{exists, path_of, text_of};
use crate::host::untrusted::open_regular;
use crate::perf::{self, ANY};
use crate::symbols::{Sections, is_go};

/// Removing a process's probes holds up the recorder's exit by a fifth of a second.
pub const MAX_PROGRAMS: u32 = 16;

const UPROBE_TYPE: &str = "/sys/bus/event_source/devices/uprobe/type";

const UNPROBED: &str = "The waits for a Go program's locks are missing: use Go's mutex profile. \
    Recording them needs root, Go 1.18 or later on x86-64, and at most 16 such processes.";

pub struct GoPrograms {
    /// The loaded BPF programs.
    go_queue: OwnedFd,
    go_ready: OwnedFd,
    map: MapHandle,
    /// The probes of each process that has been looked at, by its PID and program.
    seen: FxHashMap<(u32, u64), Option<[File; 2]>>,
}

impl GoPrograms {
    pub fn new(object: &Object) -> Result<Self> {
        let program = |name: &str| -> Result<OwnedFd> {
            let found = object.progs().find(|it| it.name() == name);
            Ok(found.context("a program for Go is missing")?.as_fd().try_clone_to_owned()?)
        };
        Ok(Self {
            go_queue: program("go_queue")?,
            go_ready: program("go_ready")?,
            map: map_named(object, "go_programs")?,
            seen: FxHashMap::default(),
        })
    }

    /// Gives a warning if a new program could not be probed.
    pub fn update(&mut self, threads: &Threads) -> Option<&'static str> {
        let leaders = threads.leaders();
        let running = FxHashSet::from_iter(leaders.iter().map(|it| (it.pid, it.program)));
        // Their probes are removed last, since that is slow.
        let ended = Vec::from_iter(self.seen.extract_if(|key, _| !running.contains(key)));
        for ((pid, _), _) in ended.iter().filter(|(_, probes)| probes.is_some()) {
            let _ = self.map.delete(bytes_of(pid));
        }
        let mut warning = None;
        for leader in leaders {
            let key = (leader.pid, leader.program);
            if self.seen.contains_key(&key) {
                continue;
            }
            let binary = open_regular(Path::new(&format!("/proc/{}/exe", leader.seen_tid)), 0);
            let binary = binary.filter(|it| is_go(&Sections::read(it)));
            let probes = binary.as_ref().and_then(|it| self.probe(leader, it));
            if binary.is_some() && probes.is_none() && exists(leader.seen_tid) {
                warning = Some(UNPROBED);
            }
            self.seen.insert(key, probes);
        }
        warning
    }

    fn probe(&self, leader: &ListedThread, binary: &File) -> Option<[File; 2]> {
        let has_room = self.seen.values().flatten().count() < MAX_PROGRAMS as usize;
        let Sites { queue, ready, program } = has_room.then(|| Sites::find(binary))??;
        let probes = [
            attach(&self.go_ready, binary, ready, leader.seen_tid)?,
            attach(&self.go_queue, binary, queue, leader.seen_tid)?,
        ];
        // Only now can a wait begin, so none lacks its end.
        self.map.update(bytes_of(&leader.pid), bytes_of(&program), MapFlags::ANY).ok()?;
        Some(probes)
    }
}

/// The breakpoint is in that one process, until the result is closed.
fn attach(program: &OwnedFd, binary: &File, offset: u64, pid: u32) -> Option<File> {
    let kind = text_of(Path::new(UPROBE_TYPE)).ok()?.trim().parse().ok()?;
    let path = CString::new(path_of(binary).into_os_string().into_vec()).ok()?;
    let mut attributes = perf::attributes(kind, 0);
    attributes.__bindgen_anon_3.uprobe_path = path.as_ptr() as u64;
    attributes.__bindgen_anon_4.probe_offset = offset;
    // The program runs whether or not the event counts.
    attributes.set_disabled(1);
    let event = perf::open_for(attributes, pid as i32, ANY).ok()?;
    // SAFETY: the request takes a descriptor, and both are open.
    (unsafe { ioctls::SET_BPF(event.as_raw_fd(), program.as_raw_fd() as u32) } == 0)
        .then_some(event)
}

/// Removes the waits that an ended process left in `go_waits`, and returns them.
pub fn take_waits(map: &impl MapCore, pid: u64) -> Result<Vec<Call>> {
    let keys = Vec::from_iter(map.keys().filter(|key| from_bytes::<GoWaiter>(key).pid == pid));
    let mut waits = Vec::new();
    for key in keys {
        waits.extend(map.lookup(&key, MapFlags::ANY)?.map(|it| from_bytes::<Call>(&it)));
        let _ = map.delete(&key);
    }
    Ok(waits)
}
