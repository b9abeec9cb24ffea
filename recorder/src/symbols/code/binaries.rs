//! Every binary that some process maps, opened as soon as it is seen.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::slice;
use std::sync::Arc;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use procfs::process::{MMapPath, MemoryMaps};
use rustc_hash::FxHashMap;

use super::open::Opened;
use super::{Binary, Identity, Place};
use crate::symbols::description::VDSO;
use crate::symbols::workers::Workers;

const MAX_OPEN: u64 = 8192;
/// Each binary takes up to five descriptors, and half of the limit is left for others.
const LIMIT_SHARE: u64 = 10;

pub struct Binaries {
    by_name: FxHashMap<(PathBuf, Identity), Arc<Binary>>,
    /// The binaries that have changed since they were opened, or were not found.
    outdated: Vec<Arc<Binary>>,
    pub vdso: Arc<Binary>,
    most_open: usize,
    /// How many times a binary was left unopened, because too many were open.
    pub turned_away: u64,
    openers: Workers,
    readers: Workers,
}

impl Binaries {
    pub fn new(openers: Workers, readers: Workers) -> Self {
        let vdso = Binary::new(VDSO, None, &readers);
        vdso.settle(own_vdso().and_then(Opened::from_file));
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(_, hard)| hard);
        let most_open = (limit / LIMIT_SHARE).min(MAX_OPEN) as usize;
        let (by_name, outdated) = Default::default();
        Self { by_name, outdated, vdso, most_open, turned_away: 0, openers, readers }
    }

    pub fn get(&mut self, path: PathBuf, identity: Identity, place: Place) -> Arc<Binary> {
        let key = (path, identity);
        if let Some(known) = self.by_name.get(&key).filter(|known| known.is_current()) {
            known.suggest(place);
            return known.clone();
        }
        let binary = Binary::new(&key.0.to_string_lossy(), Some(&key.1), &self.readers);
        if self.by_name.len() >= self.most_open {
            self.turned_away += 1;
            binary.settle(None);
            return binary;
        }
        binary.suggest(place);
        let (opening, (path, identity)) = (binary.clone(), key.clone());
        self.openers.run(move || opening.open(path, &identity));
        self.outdated.extend(self.by_name.insert(key, binary.clone()));
        binary
    }

    /// Code that has no file to open.
    pub fn without_file(&self, name: &str) -> Arc<Binary> {
        let binary = Binary::new(name, None, &self.readers);
        binary.settle(None);
        binary
    }

    /// Closes the binaries that nothing uses. Even closing a file can hang, so a worker does it.
    pub fn sweep(&mut self) {
        let is_unused = |binary: &mut Arc<Binary>| Arc::strong_count(binary) == 1;
        let mut unused = Vec::from_iter(self.outdated.extract_if(.., is_unused));
        unused.extend(
            self.by_name.extract_if(|_, binary| is_unused(binary)).map(|(_, binary)| binary),
        );
        let idle =
            Vec::from_iter(self.by_name.values().filter_map(|binary| binary.take_idle_tables()));
        if !unused.is_empty() || !idle.is_empty() {
            self.readers.run(move || drop((unused, idle)));
        }
    }
}

/// A copy of the recorder's vDSO, which is the same in all 64-bit processes.
fn own_vdso() -> Option<File> {
    let maps: MemoryMaps = crate::host::proc::parsed("/proc/self/maps")?;
    let (start, end) = maps.iter().find(|map| map.pathname == MMapPath::Vdso)?.address;
    // SAFETY: the kernel maps the vDSO readable for the life of the process, and never changes it.
    let image = unsafe { slice::from_raw_parts(start as *const u8, (end - start) as usize) };
    let mut copy = File::from(memfd_create("vdso", MFdFlags::MFD_CLOEXEC).ok()?);
    copy.write_all(image).ok().map(|()| copy)
}
