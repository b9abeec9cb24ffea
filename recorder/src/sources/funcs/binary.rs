//! Reads an ELF file's function symbols, code and relocations.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::STT_GNU_IFUNC;
use object::read::elf::ElfFile64;
use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable};
use object::{LittleEndian, RelocationTarget, SectionKind, SymbolIndex, SymbolKind};

const GO_SECTIONS: [&str; 3] = [".go.buildinfo", ".gopclntab", ".note.go.buildid"];
const OWN_ARCHITECTURE: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

pub struct Binary<'a> {
    elf: ElfFile64<'a, LittleEndian>,
    /// Whether it has no symbols but those that it exports.
    pub is_stripped: bool,
    /// The function symbols, sorted by address.
    pub symbols: Vec<Symbol<'a>>,
    /// Each section of code: its address, its bytes, and whether it is a table of stubs for imports.
    code: Vec<(u64, &'a [u8], bool)>,
    /// The dynamic relocations by slot address: each one's symbol, if it has one, and its addend.
    slots: OnceCell<HashMap<u64, (Option<SymbolIndex>, i64)>>,
}

#[derive(Clone, Copy)]
pub enum Callee<'a> {
    /// An address in the same binary.
    At(u64),
    Imported(&'a str),
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    /// The symbol is an IFUNC: its address is that of a resolver, which runs once to pick an
    /// implementation.
    pub is_ifunc: bool,
}

impl Symbol<'_> {
    pub fn cold_part_of(&self) -> Option<&str> {
        self.name
            .split_once(".cold")
            .filter(|(_, rest)| !rest.contains(char::is_alphabetic))
            .map(|it| it.0)
    }

    pub fn extent(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl<'a> Binary<'a> {
    /// `debug_file` has the symbols that were stripped from it.
    pub fn parse(bytes: &'a [u8], debug_file: Option<&'a [u8]>) -> Result<Self> {
        let elf = ElfFile64::<LittleEndian>::parse(bytes)
            .ok()
            .filter(|elf| elf.architecture() == OWN_ARCHITECTURE)
            .context("it is not a 64-bit ELF program or library for this machine")?;
        ensure!(
            !GO_SECTIONS.iter().any(|name| elf.section_by_name(name).is_some()),
            "it is a Go binary. Go moves its stacks and hands calls from thread to thread, so a \
             return probe would crash it, and calls cannot be paired; use Go's own tracer"
        );
        let debug_file = debug_file.and_then(|bytes| ElfFile64::<LittleEndian>::parse(bytes).ok());
        let is_stripped = elf.symbol_table().is_none() && debug_file.is_none();
        let stripped = debug_file.iter().flat_map(|file| file.symbols());
        let functions = (elf.symbols().chain(elf.dynamic_symbols()).chain(stripped))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.section_index().is_some());
        let mut symbols = Vec::from_iter(functions.filter_map(|symbol| {
            Some(Symbol {
                name: symbol.name().ok()?.split('@').next()?,
                address: symbol.address(),
                size: symbol.size(),
                is_ifunc: symbol.elf_symbol().st_type() == STT_GNU_IFUNC,
            })
        }));
        symbols.sort_by_key(|symbol| (symbol.address, symbol.size));
        let code = elf.sections().filter(|section| section.kind() == SectionKind::Text);
        let code = Vec::from_iter(code.filter_map(|section| {
            let is_stubs =
                section.name().is_ok_and(|name| name.starts_with(".plt") || name == ".iplt");
            Some((section.address(), section.data().ok()?, is_stubs))
        }));
        Ok(Self { elf, is_stripped, symbols, code, slots: OnceCell::new() })
    }

    /// Whether this is what is left of a library, such as libpthread, that glibc 2.34 took into libc.
    pub fn is_placeholder(&self) -> bool {
        self.symbols
            .iter()
            .any(|it| it.name.starts_with("__lib") && it.name.ends_with("_version_placeholder"))
    }

    pub fn imports(&self, name: &str) -> bool {
        self.elf.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name() == Ok(name))
    }

    /// The section's address and bytes.
    pub fn section(&self, name: &str) -> Option<(u64, &'a [u8])> {
        let section = self.elf.section_by_name(name)?;
        Some((section.address(), section.data().ok()?))
    }

    /// The address and bytes of each section of code.
    pub fn code(&self) -> impl Iterator<Item = (u64, &'a [u8])> {
        self.code.iter().map(|(start, bytes, _)| (*start, *bytes))
    }

    /// The code from `address` to the end of its section, and whether that section holds PLT stubs.
    pub fn code_at(&self, address: u64) -> Option<(&'a [u8], bool)> {
        self.code.iter().find_map(|(start, bytes, is_stubs)| {
            let rest = bytes.get(address.checked_sub(*start)? as usize..)?;
            (!rest.is_empty()).then_some((rest, *is_stubs))
        })
    }

    pub fn symbol_around(&self, address: u64) -> Option<&Symbol<'a>> {
        let before = &self.symbols[..self.symbols.partition_point(|it| it.address <= address)];
        before.last().filter(|symbol| symbol.extent().contains(&address))
    }

    pub fn file_offset(&self, address: u64) -> Result<u64> {
        let offset = self.elf.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            start.checked_add(address.checked_sub(segment.address()).filter(|it| *it < size)?)
        });
        offset.context("its code is not in the file")
    }

    /// What the loader would put at `slot`.
    pub fn slot_target(&self, slot: u64) -> Option<Callee<'a>> {
        let slots = self.slots.get_or_init(|| {
            let relocations = self.elf.dynamic_relocations().into_iter().flatten();
            HashMap::from_iter(relocations.map(|(slot, relocation)| match relocation.target() {
                RelocationTarget::Symbol(index) => (slot, (Some(index), relocation.addend())),
                _ => (slot, (None, relocation.addend())),
            }))
        });
        let &(index, addend) = slots.get(&slot)?;
        let Some(index) = index else { return Some(Callee::At(addend as u64)) };
        let symbol = self.elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
        Some(match symbol.section_index() {
            Some(_) => Callee::At(symbol.address().wrapping_add_signed(addend)),
            None => Callee::Imported(symbol.name().ok()?),
        })
    }
}
