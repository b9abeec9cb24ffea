//! `--symbols`: names frames from files that the recorded host lacked.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use blazesym::helper::read_elf_build_id;
use blazesym::symbolize::source::{Elf, Source};
use blazesym::symbolize::{CodeInfo, InlinedFn, Input, Sym, Symbolizer};
use iotape_format::demangle;
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::Frame;
use super::layout::Layout;
use crate::tape::Name;
use crate::units;

/// The calls that were inlined into each frame, from the innermost outwards.
pub(super) type Inlined = FxHashMap<Frame, Vec<Frame>>;

/// The folders in which to look for binaries and debug files.
#[derive(Clone, Default)]
pub struct Symbols {
    pub folders: Vec<PathBuf>,
}

impl Symbols {
    pub(super) fn is_given(&self) -> bool {
        !self.folders.is_empty()
    }

    /// Fills in the functions, source lines and inlined calls that `stacks` lack, and returns notes.
    pub(super) fn name(&self, stacks: &mut FxHashMap<i64, Vec<Frame>>) -> Result<Vec<String>> {
        let mut lacking = BTreeMap::<Name, Vec<&mut Frame>>::new();
        let frames = stacks.values_mut().flatten().filter(|frame| !frame.is_inlined());
        for frame in frames.filter(|frame| frame.function.is_none() || frame.line.is_none()) {
            if let (Some(build_id), Some(_)) = (frame.build_id, frame.offset) {
                lacking.entry(build_id).or_default().push(frame);
            }
        }
        let files = self.files_by_build_id()?;
        let (mut notes, mut unmatched, mut inlined) = (Vec::new(), Vec::new(), Inlined::default());
        for (build_id, mut frames) in lacking {
            let files = files.get(build_id.as_str()).map_or(&[][..], Vec::as_slice);
            if let Some(layout) = Layout::from_files(files) {
                let failures = files.iter().filter_map(|file| {
                    let error = name_from(file, &layout, &mut frames, &mut inlined).err()?;
                    Some(format!("The symbols of {} cannot be read: {error:#}.", file.display()))
                });
                notes.extend(failures);
            }
            if frames.iter().all(|frame| frame.function.is_none()) {
                let binary = frames.iter().filter_map(|frame| frame.binary_name()).min();
                unmatched.push(format!("{} (build ID {build_id})", binary.unwrap_or("a binary")));
            }
        }
        for frames in stacks.values_mut() {
            let calls = frames.split_inclusive(|it| !it.is_inlined()).flat_map(|held| {
                // The recorder may have found them already.
                let found = inlined.get(&held[0]).filter(|_| held.len() == 1);
                found.into_iter().flatten().chain(held)
            });
            *frames = calls.copied().collect();
        }
        if !unmatched.is_empty() {
            notes.push(format!(
                "No file under --symbols names the frames of {}. Add that build's unstripped \
                 binary, or both its stripped one and its debug file.",
                units::list(unmatched, 3)
            ));
        }
        Ok(notes)
    }

    /// Goes by each file's build ID note, never by its name or its place in a .build-id tree.
    pub(super) fn files_by_build_id(&self) -> Result<BTreeMap<String, Vec<PathBuf>>> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for folder in &self.folders {
            fs::metadata(folder).with_context(|| format!("--symbols {}", folder.display()))?;
            let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
            for entry in entries.into_iter().flatten().filter(|it| it.file_type().is_file()) {
                if let Some(id) = build_id_of(entry.path()) {
                    files.entry(id).or_default().push(entry.into_path());
                }
            }
        }
        Ok(files)
    }
}

pub(super) fn build_id_of(file: &Path) -> Option<String> {
    Some(read_elf_build_id(file).ok()??.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(super) fn symbolizer() -> Symbolizer {
    // Debug files are found by their build IDs, so blazesym need not look among this machine's own.
    Symbolizer::builder().set_debug_dirs(Some([""; 0])).enable_demangling(false).build()
}

pub(super) fn symbol_name(symbol: &Sym) -> String {
    demangle(symbol.name.split_once("@@").map_or(&symbol.name, |(name, _version)| name))
}

pub(super) fn name_from(
    file: &Path,
    layout: &Layout,
    frames: &mut [&mut Frame],
    inlined: &mut Inlined,
) -> Result<()> {
    let address = |frame: &Frame| layout.address(frame.offset?);
    let mut addresses = Vec::from_iter(frames.iter().filter_map(|frame| address(frame)));
    addresses.sort_unstable();
    addresses.dedup();
    let symbolizer = symbolizer();
    let source = Source::Elf(Elf::new(file));
    let found = symbolizer.symbolize(&source, Input::VirtOffset(&addresses))?;
    // The symbol table's names are preferred, as in the recorder: DWARF has only the last part of
    // some names, such as `operator()`.
    let table = Source::Elf(Elf { debug_syms: false, ..Elf::new(file) });
    let in_table = symbolizer.symbolize(&table, Input::VirtOffset(&addresses))?;
    for frame in frames {
        let index = address(frame).and_then(|address| addresses.binary_search(&address).ok());
        if let Some((index, symbol)) = index.and_then(|at| Some((at, found[at].as_sym()?))) {
            fill(frame, in_table[index].as_sym().unwrap_or(symbol), symbol);
            let call = |call: &InlinedFn| {
                let (file, line) = source_line(call.code_info.as_ref());
                let function = Some(Name::new(&demangle(&call.name)));
                Frame { function, function_offset: None, file, line, ..**frame }
            };
            if !symbol.inlined.is_empty() {
                inlined.insert(
                    **frame,
                    symbol
                        .inlined
                        .iter()
                        .rev()
                        .filter(|it| !it.name.is_empty())
                        .map(call)
                        .collect(),
                );
            }
        }
    }
    Ok(())
}

fn fill(frame: &mut Frame, symbol: &Sym, source: &Sym) {
    if frame.function.is_none() {
        frame.function = Some(Name::new(&symbol_name(symbol)));
        frame.function_offset = Some(symbol.offset as u64);
    }
    if frame.line.is_none() {
        (frame.file, frame.line) = source_line(source.code_info.as_deref());
    }
}

fn source_line(code: Option<&CodeInfo>) -> (Option<Name>, Option<u64>) {
    let file = code.map(|code| Name::new(&code.to_path().to_string_lossy()));
    (file, code.and_then(|code| code.line).filter(|line| *line > 0).map(u64::from))
}
