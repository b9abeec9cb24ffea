//! One binary's symbol and line tables.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, Input, Sym, Symbolizer};
use iotape_format::demangle;

use super::elf::Sections;
use super::go::GoFunctions;
use super::open::Opened;
use crate::host::proc::path_of;
use crate::symbols::description::{Inlined, Line};

pub struct Tables {
    symbolizer: Symbolizer,
    binary: PathBuf,
    debug_file: Option<File>,
    /// Only for a stripped program.
    go_functions: Option<GoFunctions>,
    /// The PLT sections. They have no symbols, and would get the name of whatever lies before them.
    stubs: Vec<Range<u64>>,
}

// SAFETY: a symbolizer shares its `Rc`s with nothing outside it, so they all move together.
unsafe impl Send for Tables {}

impl Tables {
    pub fn new(opened: &Opened) -> Self {
        let sections = Sections::read(&opened.file);
        let stubs = sections.all.iter().filter(|section| section.name.starts_with(b".plt"));
        let is_stripped = sections.find(".symtab").is_none();
        let builder = Symbolizer::builder().enable_auto_reload(false).enable_demangling(false);
        Self {
            symbolizer: builder.build(),
            binary: path_of(&opened.file),
            debug_file: opened.debug_file(),
            go_functions: is_stripped.then(|| GoFunctions::read(&sections)).flatten(),
            stubs: stubs.map(|section| section.addresses.clone()).collect(),
        }
    }

    /// The binary's own symbols come first: they are the public names, and DWARF is slow to read.
    pub fn function(&self, address: u64) -> Option<(Box<str>, u64)> {
        if self.stubs.iter().any(|stubs| stubs.contains(&address)) {
            return None;
        }
        if let Some(function) = self.go_functions.as_ref().and_then(|all| all.find(address)) {
            return Some(function);
        }
        let symbol = (self.find(&self.binary, address, false))
            .or_else(|| self.find(&path_of(self.debug_file.as_ref()?), address, false))?;
        let name = symbol.name.split_once("@@").map_or(&*symbol.name, |(name, _version)| name);
        (!name.is_empty()).then(|| (demangle(name).into(), symbol.offset as u64))
    }

    /// The function's own line, and the calls that were inlined there, from the innermost outwards.
    pub fn source(&self, address: u64) -> Option<(Option<Line>, Vec<Inlined>)> {
        let file = self.debug_file.as_ref().map_or_else(|| self.binary.clone(), path_of);
        let symbol = self.find(&file, address, true)?;
        let inlined =
            symbol.inlined.iter().rev().filter(|it| !it.name.is_empty()).map(|it| Inlined {
                function: demangle(&it.name).into(),
                source: it.code_info.as_ref().and_then(line),
            });
        Some((symbol.code_info.as_deref().and_then(line), inlined.collect()))
    }

    fn find(&self, file: &Path, address: u64, debug_syms: bool) -> Option<Sym<'_>> {
        let source = Source::Elf(Elf { debug_syms, ..Elf::new(file) });
        self.symbolizer.symbolize_single(&source, Input::VirtOffset(address)).ok()?.into_sym()
    }
}

fn line(code: &CodeInfo) -> Option<Line> {
    Some((code.to_path().to_string_lossy().into(), code.line.filter(|line| *line > 0)?))
}
