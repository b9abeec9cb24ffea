//! Sets the probes of bpf/futex/go.h in the Go programs that are followed.

mod sites;
pub mod waits;

use std::ffi::CString;
use std::fs::{File, Metadata};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use libbpf_rs::{MapCore, MapFlags, MapHandle, Object};
use perf_event_open_sys::ioctls;
use rustc_hash::{FxHashMap, FxHashSet};
use sites::Sites;

use super::ListedThread;
use super::listing::Threads;
use crate::bpf::{bytes_of, map_named};
use crate::host::proc::{exists, path_of, text_of};
use crate::host::untrusted::open_regular;
use crate::perf::{self, ANY};
use crate::symbols::{Sections, is_go};

/// Removing a process's probes takes a fifth of a second, for which the recorder's exit has to wait.
const MAX_PROBED: usize = 16;
/// A process that ends just as it is probed leaves its entry in the map.
pub const MAX_ENTRIES: u32 = 1024;

const UPROBE_TYPE: &str = "/sys/bus/event_source/devices/uprobe/type";

const UNPROBED: &str = "The waits for a Go program's locks are missing: use Go's mutex profile. \
    Recording them needs root and Go 1.18 or later on x86-64. It covers 16 processes at a time, and \
    not every build with cgo or PGO.";

pub struct GoPrograms {
    /// The loaded BPF programs.
    go_queue: OwnedFd,
    go_ready: OwnedFd,
    map: MapHandle,
    /// The probes of each process that has been looked at, by its PID and program.
    seen: FxHashMap<(u32, u64), Option<Probes>>,
    /// The threads that remove the probes of ended processes, each with its binary.
    removals: Vec<(Metadata, JoinHandle<()>)>,
}

struct Probes {
    binary: Metadata,
    events: [File; 2],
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
            removals: Vec::new(),
        })
    }

    /// Gives a warning if a new program could not be probed.
    pub fn update(&mut self, threads: &Threads) -> Option<&'static str> {
        let leaders = threads.leaders();
        self.remove_all_but(&leaders.iter().map(|it| (it.pid, it.program)).collect());
        let mut warning = None;
        for leader in leaders {
            let key = (leader.pid, leader.program);
            if self.seen.contains_key(&key) {
                continue;
            }
            let binary = open_regular(Path::new(&format!("/proc/{}/exe", leader.seen_tid)), 0);
            let Some(binary) = binary.filter(|it| is_go(&Sections::read(it))) else {
                self.seen.insert(key, None);
                continue;
            };
            let has_room = self.seen.values().flatten().count() + self.removals.len() < MAX_PROBED;
            let probes = has_room.then(|| self.probe(leader, &binary)).flatten();
            warning = warning.or((probes.is_none() && exists(leader.seen_tid)).then_some(UNPROBED));
            // One that found no room is tried again.
            self.seen.extend(has_room.then_some((key, probes)));
        }
        warning
    }

    fn remove_all_but(&mut self, running: &FxHashSet<(u32, u64)>) {
        self.removals.retain(|(_, thread)| !thread.is_finished());
        let ended = self.seen.extract_if(|key, _| !running.contains(key));
        for Probes { binary, events } in ended.filter_map(|(_, probes)| probes) {
            let thread =
                thread::Builder::new().name("iotape-unprobe".into()).spawn(|| drop(events));
            self.removals.extend(thread.ok().map(|thread| (binary, thread)));
        }
    }

    fn probe(&mut self, leader: &ListedThread, file: &File) -> Option<Probes> {
        let (Sites { queue, ready, program }, binary) = (Sites::find(file)?, file.metadata().ok()?);
        // While a file has a probe, the kernel keeps the instruction that was there.
        let is_overwritten = |old: &Metadata| {
            (old.dev(), old.ino()) == (binary.dev(), binary.ino())
                && (old.ctime(), old.ctime_nsec()) != (binary.ctime(), binary.ctime_nsec())
        };
        for (_, removal) in self.removals.extract_if(.., |(old, _)| is_overwritten(old)) {
            removal.join().ok()?;
        }
        let events = [
            attach(&self.go_ready, file, ready, leader.seen_tid)?,
            attach(&self.go_queue, file, queue, leader.seen_tid)?,
        ];
        // Only now can a wait begin, so none lacks its end.
        self.map.update(bytes_of(&leader.pid), bytes_of(&program), MapFlags::ANY).ok()?;
        Some(Probes { binary, events })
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
