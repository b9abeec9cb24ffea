//! `iotape profile --annotate`: every instruction of a function, with its source and its samples.

mod decode;
mod page;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use decode::{Instruction, disassemble};
use serde::Serialize;

use super::samples::Amount;
use super::{Profile, Samples};
use crate::caveat::Caveats;
use crate::merge::{Merge, merged};
use crate::tables::stacks::{Build, Frame, Symbols, is_plain_file};
use crate::tape::{Answer, Name};
use crate::units;

const MAX_SOURCE_BYTES: u64 = 64 << 20;
const MAX_NAMED: usize = 3;

pub struct Annotation<'a> {
    profile: Profile<'a>,
    /// One for each copy of the function, such as a generic one's, the hottest first.
    listings: Vec<Vec<Row>>,
    /// The samples of all listings.
    total: Amount,
}

pub struct Row {
    /// The frame that a sample in this instruction has.
    frame: Frame,
    instruction: Instruction,
    /// The function's own line, and then that in each call that was inlined there.
    lines: Vec<Line>,
    amount: Amount,
}

#[derive(Clone, PartialEq, Serialize)]
struct Line {
    function: Name,
    file: Option<Name>,
    line: Option<u64>,
    source: Option<String>,
}

/// The samples in one copy of the function.
struct Sampled {
    /// The frame of its first instruction.
    entry: Frame,
    by_function_offset: BTreeMap<u64, Amount>,
}

/// `addresses` is the profile of the function's addresses.
pub fn annotate<'a>(
    addresses: Answer<Profile<'a>>,
    symbols: &Symbols,
) -> Result<Answer<Annotation<'a>>> {
    let Answer { recording, view: profile, mut notes } = addresses;
    let Some(focus) = profile.focus.as_ref().filter(|_| !profile.rows.is_empty()) else {
        // The last note says why there are no addresses.
        bail!("{}", notes.last().context("there are no samples")?);
    };
    let function = focus.function;
    let (copies, holders) = copies_of(function, &profile.samples);
    let holders = units::list(holders, MAX_NAMED);
    ensure!(
        !copies.is_empty(),
        "{function} only ran inlined, so annotate a function that holds it: {holders}"
    );
    notes.push_if(
        !holders.is_empty(),
        format!("{function} also ran inlined in {holders}, which this leaves out."),
    );

    let (mut listings, mut failures) = (Vec::new(), Vec::new());
    let mut files = Files { symbols, builds: BTreeMap::new(), sources: BTreeMap::new() };
    for copy in &copies {
        match list(copy, &mut files, &mut notes) {
            Ok(rows) => listings.push(rows),
            Err(error) => failures.push(error),
        }
    }
    if listings.is_empty() {
        return Err(failures.swap_remove(0).context(format!("cannot annotate {function}")));
    }
    notes.extend(failures.iter().map(|it| format!("Another {function} is left out: {it:#}.")));
    let total = merged(listings.iter().flatten().map(|row: &Row| row.amount));
    Ok(Answer { recording, view: Annotation { profile, listings, total }, notes })
}

/// The copies of the function that ran, the hottest first, and the functions in which it ran inlined.
fn copies_of(function: Name, samples: &Samples) -> (Vec<Sampled>, BTreeSet<Name>) {
    let (mut copies, mut holders) = (BTreeMap::new(), BTreeSet::new());
    for (_, frames, amount) in samples.sites() {
        let running = super::Breakdown::Addresses.running(frames);
        let Some((frame, inlined)) = running.split_last() else { continue };
        if frame.name() == function {
            let within = frame.function_offset.unwrap_or(0);
            let offset = frame.offset.and_then(|offset| offset.checked_sub(within));
            let entry = Frame { offset, file: None, line: None, ..*frame };
            let copy = (copies.entry((frame.binary, frame.build_id, offset)))
                .or_insert(Sampled { entry, by_function_offset: BTreeMap::new() });
            copy.by_function_offset.entry(within).or_default().merge(amount);
        } else if inlined.iter().any(|call| call.name() == function) {
            holders.insert(frame.name());
        }
    }
    let mut copies = Vec::from_iter(copies.into_values());
    copies.sort_by_cached_key(|copy| {
        Reverse(copy.by_function_offset.values().map(|it| it.samples).sum::<u64>())
    });
    (copies, holders)
}

fn list(copy: &Sampled, files: &mut Files, notes: &mut Caveats) -> Result<Vec<Row>> {
    let Sampled { entry, by_function_offset } = copy;
    let (function, binary) = (entry.name(), entry.binary.unwrap_or_default());
    ensure!(!entry.kernel, "it is in the kernel, whose code a recording does not hold");
    ensure!(
        !binary.as_str().starts_with('['),
        "it is in {binary}, whose code was only ever in memory"
    );
    ensure!(
        entry.function.is_some(),
        "without a symbol, its function's start is unknown: name the debug files with --symbols"
    );
    let build = files.build(entry)?;
    let (offset, start) = (entry.offset)
        .and_then(|offset| Some((offset, build.layout.address(offset)?)))
        .with_context(|| format!("its samples lie outside the code of {binary}"))?;

    let bytes = build.symbol(start).filter(|it| it.offset == 0).map_or(0, |it| it.bytes);
    let last_sampled = by_function_offset.keys().next_back().copied().unwrap_or(0);
    notes.push_if(
        bytes <= last_sampled,
        format!("No symbol here says where {function} ends, so it is shown up to its last sample."),
    );
    let end = start.saturating_add(bytes.max(last_sampled.saturating_add(1)));
    let instructions = disassemble(build, start..end)?;
    let starts = Vec::from_iter(instructions.iter().map(|it| it.address - start));
    ensure!(!starts.is_empty(), "its samples lie outside the code of {binary}");

    // A caller's frame is not at the start of its call.
    let mut amounts = vec![Amount::default(); starts.len()];
    for (within, amount) in by_function_offset {
        amounts[starts.partition_point(|start| start <= within) - 1].merge(*amount);
    }
    let mut frames = Vec::from_iter(starts.iter().map(|&within| Frame {
        offset: offset.checked_add(within),
        function_offset: Some(within),
        ..*entry
    }));
    let inlined = build.locate(&mut frames).unwrap_or_else(|error| {
        notes.push(units::as_sentence(&format!("{error:#}")));
        vec![Vec::new(); starts.len()]
    });
    notes.push_if(
        frames.iter().all(|frame| frame.line.is_none()),
        format!(
            "There are no source lines for {binary}. Build with -g, or name the debug files with \
             --symbols."
        ),
    );
    let built = build.path.clone();
    let parts = frames.into_iter().zip(inlined).zip(instructions).zip(amounts);
    let rows = parts.map(|(((frame, inlined), instruction), amount)| {
        let outermost_first = [&frame].into_iter().chain(inlined.iter().rev());
        let lines = outermost_first.map(|it| files.line(it, &built, notes)).collect();
        Row { frame, instruction, lines, amount }
    });
    Ok(rows.collect())
}

/// The binaries and source files that have been read.
struct Files<'a> {
    symbols: &'a Symbols,
    builds: BTreeMap<Option<Name>, Build>,
    sources: BTreeMap<Name, Vec<String>>,
}

impl Files<'_> {
    fn build(&mut self, frame: &Frame) -> Result<&Build> {
        if !self.builds.contains_key(&frame.build_id) {
            self.builds.insert(frame.build_id, Build::find(frame, self.symbols)?);
        }
        Ok(&self.builds[&frame.build_id])
    }

    /// The frame must be one that `binary` gave. A recording's own could name any file.
    fn line(&mut self, frame: &Frame, binary: &Path, notes: &mut Caveats) -> Line {
        let Frame { file, line, .. } = *frame;
        let source = file.zip(line).and_then(|(file, line)| {
            let read = || read_source(Path::new(file.as_str()), binary, notes).unwrap_or_default();
            let all = self.sources.entry(file).or_insert_with(read);
            all.get(usize::try_from(line).ok()?.checked_sub(1)?).cloned()
        });
        Line { function: frame.name(), file, line, source }
    }
}

fn read_source(path: &Path, binary: &Path, notes: &mut Caveats) -> Option<Vec<String>> {
    let about = is_plain_file(path).then(|| fs::metadata(path).ok())??;
    let bytes = (about.len() <= MAX_SOURCE_BYTES).then(|| fs::read(path).ok())??;
    let built = fs::metadata(binary).and_then(|about| about.modified());
    notes.push_if(
        about.modified().is_ok_and(|changed| built.is_ok_and(|built| changed > built)),
        format!("{} is newer than its binary, so its lines may have moved.", path.display()),
    );
    let text = String::from_utf8_lossy(&bytes);
    Some(text.lines().map(|line| line.trim().replace('\t', " ")).collect())
}
