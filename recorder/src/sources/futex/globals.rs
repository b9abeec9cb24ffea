//! Finds the global variable at a place in a program or library.

use std::collections::hash_map::Entry;
use std::fs::{File, Metadata};
use std::io::Read;
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{Input, Symbolizer};
use iotape_format::demangle;
use object::NativeEndian;
use object::elf::{FileHeader64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use rustc_hash::FxHashMap;

use super::{FileNote, Place};
use crate::host::proc::path_of;
use crate::host::untrusted::open_regular_if;

/// Each open binary takes a descriptor, and memory for its symbols.
const MAX_OPEN: usize = 64;

/// Linkers put the program headers first.
const HEADER_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Globals {
    by_file: FxHashMap<u64, Binary>,
}

struct Binary {
    file: File,
    loads: Vec<Load>,
    symbolizer: Symbolizer,
    was_used: bool,
}

struct Load {
    offset: u64,
    address: u64,
    /// The size in memory, which includes zero-initialised variables (.bss).
    bytes: u64,
}

impl Globals {
    /// The global's symbol and the offset within it, or else its link-time address. `None` if the
    /// place is not a global.
    pub fn find(
        &mut self,
        place: &Place,
        note: &FileNote,
        path: Option<&Path>,
    ) -> Option<(Option<String>, u64)> {
        if self.by_file.len() >= MAX_OPEN && !self.by_file.contains_key(&place.file) {
            self.by_file.clear();
        }
        let binary = match self.by_file.entry(place.file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Binary::read(find_file(place, note, path)?)?),
        };
        binary.was_used = true;
        let address = binary.loads.iter().rev().find_map(|load| {
            let within = place.offset.checked_sub(load.offset).filter(|at| *at < load.bytes)?;
            load.address.checked_add(within)
        })?;
        Some(binary.symbol(address).map_or((None, address), |(name, at)| (Some(name), at)))
    }

    /// Closes the binaries not used since the last call, since an open file keeps its filesystem
    /// from being unmounted.
    pub fn close_unused(&mut self) {
        self.by_file.retain(|_, binary| mem::take(&mut binary.was_used));
    }
}

impl Binary {
    fn read(file: File) -> Option<Self> {
        let mut start = Vec::new();
        (&file).take(HEADER_BYTES).read_to_end(&mut start).ok()?;
        let header = FileHeader64::<NativeEndian>::parse(&*start).ok()?;
        let headers = header.program_headers(NativeEndian, &*start).ok()?;
        let loads = headers.iter().filter(|header| header.p_type(NativeEndian) == PT_LOAD);
        let loads = Vec::from_iter(loads.map(|header| Load {
            offset: header.p_offset(NativeEndian),
            address: header.p_vaddr(NativeEndian),
            bytes: header.p_memsz(NativeEndian),
        }));
        // blazesym's demangler would read a C name such as `rw` as a C++ type.
        let symbolizer = Symbolizer::builder().enable_demangling(false).build();
        Some(Self { file, loads, symbolizer, was_used: false })
    }

    fn symbol(&self, address: u64) -> Option<(String, u64)> {
        let source = Source::Elf(Elf { debug_syms: false, ..Elf::new(path_of(&self.file)) });
        let found = self.symbolizer.symbolize_single(&source, Input::VirtOffset(address)).ok()?;
        // Reject a symbol without a size: it is only the nearest one before the address.
        let symbol = found.into_sym().filter(|it| it.size.is_some_and(|size| it.offset < size))?;
        Some((demangle(&symbol.name), symbol.offset as u64))
    }
}

/// Opens the mapped file, through its process if that is alive, which also reaches deleted files
/// and files in containers.
fn find_file(place: &Place, note: &FileNote, path: Option<&Path>) -> Option<File> {
    let Place { pid, start, end, .. } = place;
    let mapped = PathBuf::from(format!("/proc/{pid}/map_files/{start:x}-{end:x}"));
    let beneath_root = path.and_then(|path| path.strip_prefix("/").ok());
    let in_its_root = beneath_root.map(|path| Path::new(&format!("/proc/{pid}/root")).join(path));
    let mut paths = [Some(mapped), in_its_root, path.map(Path::to_owned)].into_iter().flatten();
    let is_same = |found: &Metadata| (found.ino(), found.size()) == (note.inode, note.size);
    paths.find_map(|path| open_regular_if(&path, 0, is_same))
}
