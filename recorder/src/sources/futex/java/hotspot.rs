//! Reads a HotSpot JVM's variables and structures from its memory, without stopping it.
//!
//! The JVM describes its structures for debuggers in the table `gHotSpotVMStructs`. The process can put
//! anything there, so each walk is bounded and no sum may overflow.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use blazesym::inspect::Inspector;
use blazesym::inspect::source::{Elf, Source};
use procfs::process::{MMapPath, MemoryMaps};
use rustc_hash::FxHashMap;

use crate::bpf::{Plain, from_bytes, text_of};
use crate::host::proc::{parsed, path_of};
use crate::host::untrusted::open_regular;

const MAX_FIELDS: u64 = 4096;
const MAX_NAME: usize = 64;

pub struct Memory(File);

impl Memory {
    pub fn open(tid: u32) -> Option<Self> {
        File::open(format!("/proc/{tid}/mem")).ok().map(Self)
    }

    pub fn read<T: Plain>(&self, address: u64, offset: u64) -> Option<T> {
        let bytes = &mut [0; 8][..size_of::<T>()];
        self.0.read_exact_at(bytes, address.checked_add(offset)?).ok()?;
        Some(from_bytes(bytes))
    }

    /// As many of the first bytes as could be read, up to a NUL.
    pub fn text(&self, address: u64) -> Option<String> {
        let mut bytes = [0; MAX_NAME];
        self.0.read_at(&mut bytes, address).ok()?;
        Some(text_of(&bytes).into_owned())
    }
}

/// The symbols of a process's libjvm.so.
pub struct Library {
    file: File,
    start: u64,
    inspector: Inspector,
}

impl Library {
    pub fn open(tid: u32) -> Option<Self> {
        let maps: MemoryMaps = parsed(format!("/proc/{tid}/maps"))?;
        let is_jvm = |path: &Path| path.to_string_lossy().contains("/libjvm.so");
        let first =
            maps.iter().find(|it| matches!(&it.pathname, MMapPath::Path(path) if is_jvm(path)))?;
        let (start, end) = first.address;
        let file = open_regular(Path::new(&format!("/proc/{tid}/map_files/{start:x}-{end:x}")), 0)?;
        Some(Self { file, start, inspector: Inspector::new() })
    }

    /// A variable's address and size.
    pub fn variable(&self, symbol: &str) -> Option<(u64, usize)> {
        let source = Source::Elf(Elf { debug_syms: false, ..Elf::new(path_of(&self.file)) });
        let found = self.inspector.lookup(&source, &[symbol]).ok()?.pop()?.pop()?;
        Some((self.start.checked_add(found.addr)?, found.size?))
    }
}

/// The offset of each field, and the address of each static one, by `Type::field`.
pub struct Fields(FxHashMap<String, u64>);

impl Fields {
    pub fn read(library: &Library, memory: &Memory) -> Option<Self> {
        let global = |name: &str| memory.read::<u64>(library.variable(name)?.0, 0);
        let part = |name| global(&format!("gHotSpotVMStructEntry{name}"));
        let (table, stride) = (global("gHotSpotVMStructs")?, part("ArrayStride")?);
        let (kind, name) = (part("TypeNameOffset")?, part("FieldNameOffset")?);
        let (offset, address) = (part("OffsetOffset")?, part("AddressOffset")?);
        let field = |index: u64| {
            let entry = table.checked_add(index.checked_mul(stride)?)?;
            let word = |part| memory.read::<u64>(entry, part);
            let name = format!("{}::{}", memory.text(word(kind)?)?, memory.text(word(name)?)?);
            // An entry has one of the two, and 0 for the other.
            Some((name, word(offset)? | word(address)?))
        };
        Some(Self((0..MAX_FIELDS).map_while(field).collect()))
    }

    /// `names` are those that one field has had in different releases.
    pub fn get(&self, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.0.get(*name).copied())
    }
}
