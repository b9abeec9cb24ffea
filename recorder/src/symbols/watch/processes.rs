//! The processes, as their side-band records and /proc describe them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::history::History;
use super::mappings::{Code, Mapping, Mappings};
use super::proc::Facts;
use super::side_band::{Region, Thread};
use crate::symbols::code::{Binaries, JitMap, Place};
use crate::symbols::description::VDSO;
use crate::symbols::workers::Workers;

const ANONYMOUS: [&str; 8] =
    ["//anon", "[anon", "[heap]", "[stack", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"];

/// A process, from a fork or an exec to the next exec.
pub struct Program {
    pub mappings: Mappings,
    /// The mappings are known up to this time.
    pub known_until_ns: i64,
    /// Whether side-band records report this process's changes.
    pub is_followed: bool,
    pub is_being_read: bool,
    pub facts: Option<Facts>,
    /// When /proc was last asked for `facts`, and whether it has ever answered.
    pub facts_asked_ns: Option<i64>,
    pub has_read_facts: bool,
    parent: Option<u32>,
    /// When the program started, or 0 if that was before the recording.
    started_ns: i64,
    jit: Option<Arc<JitMap>>,
}

impl Program {
    fn unknown(is_followed: bool) -> Self {
        Self {
            mappings: Mappings::new(),
            known_until_ns: i64::MIN,
            is_followed,
            is_being_read: false,
            facts: None,
            facts_asked_ns: None,
            has_read_facts: false,
            parent: None,
            started_ns: 0,
            jit: None,
        }
    }
}

pub struct Processes {
    pub programs: History<Program>,
    pub comms: History<Arc<str>>,
    pub binaries: Binaries,
    /// Whether every process is followed, even one that no record has mentioned yet.
    follows_all: bool,
    /// The recorder's own facts, if every followed process descends from the recorder.
    pub ancestor: Option<Facts>,
    openers: Workers,
    readers: Workers,
}

impl Processes {
    pub fn new(follows_all: bool, openers: Workers, readers: Workers) -> Self {
        let binaries = Binaries::new(openers.clone(), readers.clone());
        Self {
            programs: History::new(),
            comms: History::new(),
            binaries,
            follows_all,
            ancestor: None,
            openers,
            readers,
        }
    }

    pub fn program(&mut self, pid: u32, time_ns: i64) -> &mut Program {
        self.programs.at_or(pid, time_ns, || Program::unknown(self.follows_all))
    }

    pub fn comm(&mut self, thread: Thread, time_ns: i64) -> Option<Arc<str>> {
        [thread.tid, thread.pid].into_iter().find_map(|tid| {
            if self.comms.at(tid, time_ns).is_none() {
                let line = fs::read(format!("/proc/{}/task/{tid}/comm", thread.pid)).ok()?;
                let comm = String::from_utf8_lossy(line.strip_suffix(b"\n")?);
                self.comms.begin(tid, i64::MIN, comm.into());
            }
            self.comms.at(tid, time_ns).cloned()
        })
    }

    pub fn fork(&mut self, pid: u32, parent: u32, time_ns: i64) {
        let from = self.program(parent, time_ns);
        let child = Program {
            mappings: from.mappings.forked(),
            known_until_ns: from.known_until_ns,
            facts: from.facts.as_ref().map(|facts| facts.of_child(pid, time_ns)),
            parent: Some(parent),
            started_ns: time_ns,
            ..Program::unknown(true)
        };
        self.programs.begin(pid, time_ns, child);
    }

    pub fn exec(&mut self, pid: u32, time_ns: i64) {
        let mut next =
            Program { known_until_ns: i64::MAX, started_ns: time_ns, ..Program::unknown(true) };
        match self.programs.at(pid, time_ns) {
            Some(last) => (next.facts, next.parent) = (last.facts.clone(), last.parent),
            None => next.facts = self.ancestor.as_ref().map(|facts| facts.of_child(pid, time_ns)),
        }
        self.programs.begin(pid, time_ns, next);
    }

    /// `time_ns` is when the region was seen.
    pub fn mapping(&mut self, pid: u32, region: Region, time_ns: i64) -> Mapping {
        let Region { addresses, offset, path, identity } = region;
        let program = self.programs.at_or(pid, time_ns, || Program::unknown(self.follows_all));
        let name = path.as_os_str().as_bytes();
        let name = name.strip_suffix(b" (deleted)").unwrap_or(name);
        let code = if name.is_empty()
            || ANONYMOUS.iter().any(|start| name.starts_with(start.as_bytes()))
        {
            let new = || JitMap::new(pid, program.started_ns, &self.openers, &self.readers);
            Code::Jit(program.jit.get_or_insert_with(new).clone())
        } else if name.starts_with(b"/") {
            let place =
                Place { pid, parent: program.parent, addresses: addresses.clone(), time_ns };
            let binary = self.binaries.get(OsStr::from_bytes(name).into(), identity, place);
            Code::File { binary, to_offset: offset.wrapping_sub(addresses.start) }
        } else {
            let binary = match name == VDSO.as_bytes() && addresses.start > u32::MAX.into() {
                true => self.binaries.vdso.clone(),
                false => self.binaries.without_file(&String::from_utf8_lossy(name)),
            };
            Code::File { binary, to_offset: addresses.start.wrapping_neg() }
        };
        Mapping { addresses, since_ns: time_ns, code }
    }

    pub fn sweep(&mut self, now_ns: i64, horizon_ns: i64) {
        self.programs.sweep(now_ns, horizon_ns);
        self.programs.all().for_each(|program| program.mappings.forget_before(horizon_ns));
        self.comms.sweep(now_ns, horizon_ns);
        self.binaries.sweep();
    }
}
