//! One binary's symbol and line tables.

use std::ops::Range;
use std::path::{Path, PathBuf};

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{Input, Sym, Symbolizer};
use iotape_format::demangle;

use super::elf::sections;
use super::open::Opened;
use crate::host::proc::path_of;

pub struct Tables {
    symbolizer: Symbolizer,
    binary: PathBuf,
    debug_file: Option<PathBuf>,
    is_stripped: bool,
    /// The PLT sections. They have no symbols, and would get the name of whatever lies before them.
    stubs: Vec<Range<u64>>,
}

// SAFETY: a symbolizer shares its `Rc`s with nothing outside it, so they all move together.
unsafe impl Send for Tables {}

impl Tables {
    pub fn new(opened: &Opened) -> Self {
        let sections = sections(&opened.file);
        let stubs = sections.iter().filter(|section| section.name.starts_with(b".plt"));
        Self {
            symbolizer: Symbolizer::builder()
                .enable_auto_reload(false)
                .enable_demangling(false)
                .enable_inlined_fns(false)
                .build(),
            binary: path_of(&opened.file),
            debug_file: opened.debug_file.as_ref().map(path_of),
            is_stripped: !sections.iter().any(|section| section.name == b".symtab"),
            stubs: stubs.map(|section| section.addresses.clone()).collect(),
        }
    }

    /// The binary's own symbols come first: they are the public names, and DWARF is slow to read.
    pub fn function(&self, address: u64) -> Option<(Box<str>, u64)> {
        if self.stubs.iter().any(|stubs| stubs.contains(&address)) {
            return None;
        }
        let symbol =
            self.find(&self.binary, address, false).or_else(|| match &self.debug_file {
                Some(debug_file) => self.find(debug_file, address, false),
                // With `debug_syms`, blazesym follows a .gnu_debuglink.
                None => self.is_stripped.then(|| self.find(&self.binary, address, true))?,
            })?;
        let name = symbol.name.split_once("@@").map_or(&*symbol.name, |(name, _version)| name);
        (!name.is_empty()).then(|| (demangle(name).into(), symbol.offset as u64))
    }

    pub fn source(&self, address: u64) -> Option<(Box<str>, u32)> {
        let code =
            self.find(self.debug_file.as_ref().unwrap_or(&self.binary), address, true)?.code_info?;
        Some((code.to_path().to_string_lossy().into(), code.line.filter(|line| *line > 0)?))
    }

    fn find(&self, file: &Path, address: u64, debug_syms: bool) -> Option<Sym<'_>> {
        let source = Source::Elf(Elf { debug_syms, ..Elf::new(file) });
        self.symbolizer.symbolize_single(&source, Input::VirtOffset(address)).ok()?.into_sym()
    }
}
