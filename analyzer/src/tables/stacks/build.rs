//! The files of one build of a binary: its machine code, and what its addresses stand for.

use std::fs;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use blazesym::Mmap;
use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{Input, Symbolizer};
use iotape_format::demangle;
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SectionKind,
};
use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::symbols::{Inlined, build_id_of, name_from, symbol_name, symbolizer};
use super::{Frame, Symbols};

/// Where distributions install debug files, each under its build ID.
const DEBUG_FOLDER: &str = "/usr/lib/debug/.build-id";

pub struct Build {
    /// The file that has the code.
    pub path: PathBuf,
    pub architecture: Architecture,
    pub layout: Layout,
    /// The binary and its debug files.
    files: Vec<PathBuf>,
    bytes: Mmap,
    sections: Vec<CodeSection>,
    /// What the loader writes into the pointers at these addresses.
    pointers: FxHashMap<u64, Pointee>,
    symbolizer: Symbolizer,
}

struct CodeSection {
    addresses: Range<u64>,
    offset: u64,
    is_stubs: bool,
}

enum Pointee {
    Named(String),
    At(u64),
}

/// The function or variable that holds an address.
pub struct Symbol {
    pub name: String,
    pub offset: u64,
    /// 0 if that is unknown.
    pub bytes: u64,
}

impl Build {
    /// Looks where the frame's binary was, and under `symbols`. Only its build ID makes a file count.
    pub fn find(frame: &Frame, symbols: &Symbols) -> Result<Self> {
        let binary = frame.binary.unwrap_or_default();
        let id = frame.build_id.with_context(|| {
            format!(
                "the recording has no build ID for {binary}, so no file is known to be the one \
                 that ran: link it with -Wl,--build-id"
            )
        })?;
        let id = id.as_str();
        let recorded = PathBuf::from(binary.as_str());
        let found_id = local_build_id(&recorded);
        let installed = (id.split_at_checked(2))
            .map(|(folder, name)| PathBuf::from(format!("{DEBUG_FOLDER}/{folder}/{name}.debug")))
            .filter(|path| local_build_id(path).as_deref() == Some(id));
        let mut files = Vec::from_iter((found_id.as_deref() == Some(id)).then_some(recorded));
        files.extend(symbols.files_by_build_id()?.remove(id).into_iter().flatten());
        files.extend(installed);
        if let Some(build) = files.iter().find_map(|path| Self::open(path, &files)) {
            return Ok(build);
        }
        let why = match found_id {
            Some(other) if other != id => format!("{binary} is now another build ({other})"),
            _ if files.is_empty() => format!("{binary} is not on this machine"),
            _ => format!("only a debug file of {binary} is here, which has no code"),
        };
        bail!("{why}: name a folder that holds the binary with build ID {id} with --symbols")
    }

    /// `None` unless the file has code.
    fn open(path: &Path, files: &[PathBuf]) -> Option<Self> {
        let bytes = Mmap::builder().open(path).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let sections = Vec::from_iter(code.filter_map(|section| {
            let (offset, length) = section.file_range()?;
            let addresses = section.address()..section.address().checked_add(length)?;
            let is_stubs = section.name().is_ok_and(|name| name.contains("plt"));
            Some(CodeSection { addresses, offset, is_stubs })
        }));
        let (architecture, pointers) = (file.architecture(), pointers(&file));
        let layout = Layout::from_files(files).filter(|_| !sections.is_empty())?;
        let (path, files, symbolizer) = (path.into(), files.into(), symbolizer());
        Some(Self { path, architecture, layout, files, bytes, sections, pointers, symbolizer })
    }

    /// The code from `address` to the end of its section.
    pub fn code(&self, address: u64) -> Option<&[u8]> {
        let CodeSection { addresses, offset, .. } = self.section(address)?;
        let section = self.bytes.get(usize::try_from(*offset).ok()?..)?;
        section
            .get((address - addresses.start) as usize..(addresses.end - addresses.start) as usize)
    }

    /// Whether the address is in the PLT, whose stubs have no symbols and jump through pointers.
    pub fn is_stub(&self, address: u64) -> bool {
        self.section(address).is_some_and(|section| section.is_stubs)
    }

    pub fn symbol(&self, address: u64) -> Option<Symbol> {
        self.files.iter().find_map(|file| {
            let table = Source::Elf(Elf { debug_syms: false, ..Elf::new(file) });
            let found = self.symbolizer.symbolize_single(&table, Input::VirtOffset(address));
            let found = found.ok()?.into_sym()?;
            let (offset, bytes) = (found.offset as u64, found.size.unwrap_or(0) as u64);
            // A symbol without a size would lend its name to all that follows it.
            (offset == 0 || offset < bytes).then(|| Symbol {
                name: symbol_name(&found),
                offset,
                bytes,
            })
        })
    }

    /// The name of what the loader makes the pointer at `address` point to.
    pub fn pointee(&self, address: u64) -> Option<String> {
        match self.pointers.get(&address)? {
            Pointee::Named(name) => Some(demangle(name)),
            Pointee::At(target) => {
                self.symbol(*target).filter(|it| it.offset == 0).map(|it| it.name)
            }
        }
    }

    /// Gives each frame its source line, and returns the calls that were inlined into it, from the
    /// innermost outwards.
    pub fn locate(&self, frames: &mut [Frame]) -> Result<Vec<Vec<Frame>>> {
        let (mut each, mut inlined) = (Vec::from_iter(frames), Inlined::default());
        for file in &self.files {
            name_from(file, &self.layout, &mut each, &mut inlined)
                .with_context(|| format!("the symbols of {} cannot be read", file.display()))?;
        }
        Ok(each.into_iter().map(|frame| inlined.remove(frame).unwrap_or_default()).collect())
    }

    fn section(&self, address: u64) -> Option<&CodeSection> {
        self.sections.iter().find(|section| section.addresses.contains(&address))
    }
}

/// Whether a path that a recording or a binary gives is safe to open. Opening a pipe or a device can
/// block, as can reading a file of /proc, which has no size. On Windows, `//host/` goes to the network.
pub fn is_plain_file(path: &Path) -> bool {
    !matches!(path.components().next(), Some(Component::Prefix(_)))
        && fs::metadata(path).is_ok_and(|about| about.is_file() && about.len() > 0)
}

fn local_build_id(path: &Path) -> Option<String> {
    is_plain_file(path).then(|| build_id_of(path))?
}

fn pointers(file: &object::File) -> FxHashMap<u64, Pointee> {
    let (relocations, table) = (file.dynamic_relocations(), file.dynamic_symbol_table());
    let pointers = relocations.into_iter().flatten().filter_map(|(address, relocation)| {
        let pointee = match relocation.target() {
            RelocationTarget::Symbol(index) => {
                Pointee::Named(table.as_ref()?.symbol_by_index(index).ok()?.name().ok()?.into())
            }
            _ => Pointee::At(relocation.addend().cast_unsigned()),
        };
        Some((address, pointee))
    });
    pointers.collect()
}
