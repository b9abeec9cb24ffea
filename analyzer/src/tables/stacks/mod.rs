//! Loads the frames of the stacks that a view's rows refer to.

mod build;
mod frame;
mod layout;
mod place;
mod read;

mod symbols;

use anyhow::{Result, ensure};
pub use build::{Build, is_plain_file};
pub use frame::Frame;
use iotape_format::tables::STACKS;
pub use place::{Place, in_program};
use rustc_hash::FxHashMap;
pub use symbols::Symbols;

use crate::caveat::Caveats;
use crate::tape::{Name, Tape};
use crate::units;

/// Stands in for the frames of a row that has none.
pub const NO_STACK: &str = "[no stack]";

#[derive(Default)]
pub struct Stacks {
    frames: FxHashMap<i64, Vec<Frame>>,
    /// Caveats to show with these stacks.
    pub notes: Caveats,
}

impl Stacks {
    /// Whether the recorder took stacks for this source's rows.
    pub fn were_taken(tape: &Tape, source: &str) -> bool {
        tape.setting(STACKS.name, "of").is_some_and(|of| of.split(',').any(|it| it == source))
    }

    pub fn require(tape: &Tape, source: &str) -> Result<()> {
        tape.require(source)?;
        let path = tape.path.display();
        ensure!(
            Self::were_taken(tape, source),
            "{path} has no stacks for its {source} rows: record with --with stacks"
        );
        Ok(())
    }

    pub fn load(
        tape: &Tape,
        ids: impl IntoIterator<Item = i64>,
        symbols: &Symbols,
    ) -> Result<Self> {
        let mut frames = read::best_copies(tape, &ids.into_iter().collect())?;
        let mut warnings = tape.warnings(STACKS.name);
        if symbols.is_given() {
            // The recorder's warning advises `--symbols`. That was given, so the warning's count of
            // unnamed frames is out of date.
            warnings.retain(|warning| !warning.contains("--symbols"));
            warnings.extend(symbols.name(&mut frames)?);
            warnings.extend(still_unnamed(frames.values().flatten()));
        }
        Ok(Self { frames, notes: warnings.into_iter().collect() })
    }

    /// A stack's frames, innermost first. Empty for a row without a stack, or whose stack was lost.
    pub fn frames(&self, id: Option<i64>) -> &[Frame] {
        id.and_then(|id| self.frames.get(&id)).map_or(&[], Vec::as_slice)
    }

    /// The innermost `depth` functions of the program, without the C library's, such as `commit ← main`.
    pub fn path(&self, id: Option<i64>, depth: usize) -> Option<Name> {
        let own = self.frames(id).iter().filter(|it| !it.kernel && place::is_outside_libc(it));
        // An offset differs from build to build.
        let name = |frame: &Frame| frame.function.map(Name::as_str).or(frame.binary_name());
        let mut names = Vec::from_iter(own.filter_map(name));
        names.dedup();
        names.truncate(depth);
        (!names.is_empty()).then(|| Name::new(&names.join(" ← ")))
    }

    pub fn place(&self, id: Option<i64>) -> Place {
        Place::from_frames(self.frames(id))
    }
}

fn still_unnamed<'a>(frames: impl Iterator<Item = &'a Frame> + Clone) -> Option<String> {
    let user = frames.filter(|frame| !frame.kernel);
    let unnamed = user.clone().filter(|frame| frame.function.is_none()).count();
    let share = units::percent(unnamed as f64 / user.count() as f64);
    (unnamed > 0).then(|| format!("Even with --symbols, {share} of user frames have no name."))
}
