//! Reads the names that a JIT runtime gives its compiled code from /tmp/perf-PID.map.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use procfs::process::Status;

use crate::host::proc::{parsed, path_of};
use crate::host::untrusted::{open_handle, open_regular};
use crate::symbols::description::{Description, JIT};
use crate::symbols::lock;
use crate::symbols::workers::Workers;

const MAX_LINE: u64 = 4096;
/// The memory limit for one process's names. Beyond it, the names read so far are dropped.
const MAX_BYTES: usize = 64 << 20;
const ENTRY_BYTES: usize = 64;

pub struct JitMap {
    pub pid: u32,
    /// When the process started. An older map file belongs to an earlier process with the same PID.
    pub started_ns: i64,
    home: OnceLock<Option<Home>>,
    state: Mutex<State>,
    readers: Workers,
}

/// The process's /tmp, held open because a container's /tmp cannot be reached once its processes
/// have ended.
struct Home {
    tmp: File,
    ns_pid: i32,
    owner: Option<u32>,
}

#[derive(Default)]
struct State {
    /// Each function's end address and name, by its start address.
    functions: BTreeMap<u64, (u64, Box<str>)>,
    bytes: usize,
    /// The file's inode, and how far it has been read.
    position: (u64, u64),
    /// The last interval after whose end the file was read.
    read_for: Option<u64>,
    is_reading: bool,
}

impl JitMap {
    pub fn new(pid: u32, started_ns: i64, openers: &Workers, readers: &Workers) -> Arc<Self> {
        let (home, state) = Default::default();
        let map = Arc::new(Self { pid, started_ns, home, state, readers: readers.clone() });
        let early = map.clone();
        openers.run(move || _ = early.home());
        map
    }

    /// `None` until the file has been read for `interval`, which has ended.
    pub fn describe(self: &Arc<Self>, address: u64, interval: u64) -> Option<Arc<Description>> {
        let mut state = lock(&self.state);
        if state.read_for >= Some(interval) {
            return Some(state.describe(address));
        }
        if !mem::replace(&mut state.is_reading, true) {
            let this = self.clone();
            self.readers.run(move || {
                this.read();
                let mut state = lock(&this.state);
                (state.read_for, state.is_reading) = (Some(interval), false);
            });
        }
        None
    }

    pub fn describe_so_far(&self, address: u64) -> Arc<Description> {
        lock(&self.state).describe(address)
    }

    fn home(&self) -> Option<&Home> {
        let pid = self.pid as i32;
        let inside = || {
            let status: Status = parsed(format!("/proc/{pid}/status"))?;
            let tmp = open_handle(Path::new(&format!("/proc/{pid}/root/tmp")), libc::O_DIRECTORY)?;
            Some(Home {
                tmp,
                ns_pid: status.nspid.and_then(|mut all| all.pop()).unwrap_or(pid),
                owner: Some(status.fuid),
            })
        };
        let here =
            || Some(Home { tmp: open_handle(Path::new("/tmp"), 0)?, ns_pid: pid, owner: None });
        self.home.get_or_init(|| inside().or_else(here)).as_ref()
    }

    fn read(&self) -> Option<()> {
        let Home { tmp, ns_pid, owner } = self.home()?;
        let mut file =
            open_regular(&path_of(tmp).join(format!("perf-{ns_pid}.map")), libc::O_NOFOLLOW)?;
        let about = file.metadata().ok()?;
        let is_own = about.uid() == 0 || owner.is_none_or(|owner| owner == about.uid());
        // File times are coarse, so allow a second.
        if !is_own || about.mtime().saturating_add(1) < self.started_ns / 1_000_000_000 {
            return None;
        }
        let (inode, read) = lock(&self.state).position;
        let mut at = if inode == about.ino() && read <= about.len() { read } else { 0 };
        file.seek(SeekFrom::Start(at)).ok()?;
        let (mut lines, mut line) = (BufReader::new(file), Vec::new());
        loop {
            line.clear();
            let mut bytes = (&mut lines).take(MAX_LINE).read_until(b'\n', &mut line).ok()?;
            if line.pop_if(|last| *last == b'\n').is_none() {
                // A short line with no end is still being written, and is read again next time.
                if (bytes as u64) < MAX_LINE {
                    return None;
                }
                bytes += lines.skip_until(b'\n').ok().filter(|rest| *rest > 0)?;
            }
            at += bytes as u64;
            let mut state = lock(&self.state);
            state.position = (about.ino(), at);
            state.add(&String::from_utf8_lossy(&line));
        }
    }
}

impl State {
    /// A line is `START SIZE NAME`. Later code takes the place of what it overlaps.
    fn add(&mut self, line: &str) -> Option<()> {
        let mut words = line.splitn(3, ' ');
        let mut number = || u64::from_str_radix(words.next()?.trim_start_matches("0x"), 16).ok();
        let (start, size) = (number()?, number().filter(|size| *size > 0)?);
        let (end, name) = (start.checked_add(size)?, words.next()?.trim());
        while let Some((&other, (other_end, name))) = self.functions.range(..end).next_back()
            && *other_end > start
        {
            self.bytes -= name.len() + ENTRY_BYTES;
            self.functions.remove(&other);
        }
        if self.bytes >= MAX_BYTES {
            (self.functions, self.bytes) = Default::default();
        }
        self.bytes += name.len() + ENTRY_BYTES;
        self.functions.insert(start, (end, name.into()));
        Some(())
    }

    fn describe(&self, address: u64) -> Arc<Description> {
        let found =
            self.functions.range(..=address).next_back().filter(|(_, (end, _))| address < *end);
        let function = found.map(|(start, (_, name))| (name.clone(), address - start));
        Arc::new(Description { binary: Some(JIT.into()), function, ..Description::default() })
    }
}
