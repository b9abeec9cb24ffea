//! The weight of each code path.

use std::hash::Hash;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::sampling::Sampling;
use super::subject::{FlameKind, Weight};
use super::sums::Sums;
use super::{io, threads};
use crate::merge::{Merge, merged};
use crate::query::{Cells, Filters, Slices, whole};
use crate::tables::stacks::{Frame, NO_STACK, Stacks, Symbols};
use crate::tape::{Answer, Name, Tape};
use crate::units;

/// The largest total weight: four exabytes, or 146,000 years in microseconds. inferno's signed sums
/// hold twice as much.
const MAX_TOTAL: u128 = 1 << 62;

/// One frame of a path in a flame graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Step {
    pub name: Name,
    pub kernel: bool,
}

/// The weight of each path, which begins with a comm and goes inwards. Times are in nanoseconds,
/// and a sample's weight is its period.
pub type Paths = FxHashMap<Vec<Step>, u128>;

pub struct Flame<W = u128> {
    pub subject: FlameKind,
    pub paths: FxHashMap<Vec<Step>, W>,
    pub base: Option<Paths>,
    /// Only for CPU samples.
    pub sampling: Option<Sampling>,
}

impl<W> Flame<W> {
    /// How much weight is shown as 1. Times are summed in nanoseconds and shown in microseconds.
    pub fn unit(&self) -> u128 {
        match self.subject {
            FlameKind::Cpu => self.sampling.and_then(|it| it.periods.common()).unwrap_or(1).into(),
            FlameKind::Offcpu(_)
            | FlameKind::Futex(_)
            | FlameKind::Table(..)
            | FlameKind::Waits
            | FlameKind::Io(Weight::Latency) => 1_000,
            FlameKind::Io(Weight::Count | Weight::Bytes) | FlameKind::Events(_) => 1,
        }
    }

    pub fn unit_name(&self) -> &'static str {
        match self.subject {
            FlameKind::Cpu => self.sampling.map_or("samples", Sampling::unit_name),
            FlameKind::Offcpu(_)
            | FlameKind::Futex(_)
            | FlameKind::Table(..)
            | FlameKind::Waits
            | FlameKind::Io(Weight::Latency) => "µs",
            FlameKind::Io(Weight::Count) => "I/Os",
            FlameKind::Events(_) => "hits",
            FlameKind::Io(Weight::Bytes) => "bytes",
        }
    }

    /// Switches to a unit that suits the weights of both graphs. False if there is none.
    pub fn share_unit_with(&mut self, other: &Self) -> bool {
        let Some((ours, theirs)) = self.sampling.zip(other.sampling) else { return true };
        ours.and(theirs).inspect(|both| self.sampling = Some(*both)).is_some()
    }
}

impl Flame {
    pub fn check_total(&self) -> Result<()> {
        let total = |paths: &Paths| paths.values().copied().fold(0, u128::saturating_add);
        let is_drawable = |paths| total(paths) / self.unit() <= MAX_TOTAL;
        let mut sides = self.base.iter().chain([&self.paths]);
        ensure!(sides.all(is_drawable), "the recording's weights are too large to be true");
        Ok(())
    }
}

pub fn analyse(
    tape: &Tape,
    filters: &Filters,
    subject: FlameKind,
    symbols: &Symbols,
) -> Result<Answer<Flame>> {
    let slices = Slices::new(&filters.window(tape)?, []);
    let answer = sliced(tape, filters, &slices, subject, symbols)?.map(|flame| {
        let paths =
            flame.paths.into_iter().map(|(path, cells)| (path, merged(whole(&cells).copied())));
        Flame { subject, paths: paths.collect(), base: None, sampling: flame.sampling }
    });
    answer.view.check_total()?;
    Ok(answer)
}

/// Weighs each path in each of the cells of `slices`.
pub fn sliced(
    tape: &Tape,
    filters: &Filters,
    slices: &Slices,
    subject: FlameKind,
    symbols: &Symbols,
) -> Result<Answer<Flame<Cells<u128>>>> {
    Stacks::require(tape, subject.source())?;
    let mut sampling = None;
    let Answer { recording, view: Sums(sums), notes } = match subject {
        FlameKind::Io(weight) => io::weigh(tape, filters, slices, weight)?,
        FlameKind::Cpu => threads::samples(
            tape,
            filters,
            slices,
            sampling.insert(Sampling::read(tape, filters)?).periods,
        )?,
        FlameKind::Offcpu(idle) => threads::sleeps(tape, filters, slices, idle)?,
        FlameKind::Table(name, _) => threads::by_length(name, tape, filters, slices)?,
        FlameKind::Events(tracepoint) => threads::hits(tape, filters, slices, tracepoint)?,
        FlameKind::Waits => threads::waits(tape, filters, slices)?,
        FlameKind::Futex(idle) => threads::futex_waits(tape, filters, slices, idle)?,
    };
    let stacks = Stacks::load(tape, sums.keys().filter_map(|(_, id)| *id), symbols)?;
    let mut paths = FxHashMap::<_, Cells<u128>>::default();
    for ((comm, stack), weight) in sums {
        let root = Step { name: comm, kernel: false };
        let path = [root].into_iter().chain(steps(stacks.frames(stack)));
        Merge::merge(paths.entry(path.collect()).or_default(), weight);
    }
    let view = Flame { subject, paths, base: None, sampling };
    let notes = stacks.notes.into_iter().chain(notes).collect();
    Ok(Answer { recording, view, notes })
}

/// A stack's frames as steps, from the outermost inwards.
pub fn steps(frames: &[Frame]) -> impl Iterator<Item = Step> {
    let none = frames.is_empty().then(|| Step { name: Name::new(NO_STACK), kernel: false });
    frames.iter().rev().map(|frame| Step { name: frame.name(), kernel: frame.kernel }).chain(none)
}

pub fn compare(answer: &mut Answer<Flame>, mut base: Answer<Flame>, normalize: bool) -> Result<()> {
    answer.add_caveats_of_base(&base);
    let (new, old) = (&mut answer.view, &mut base.view);
    let [new_total, old_total] = [&new.paths, &old.paths].map(|it| it.values().sum::<u128>());
    let gone = old.paths.iter().filter(|(path, _)| !new.paths.contains_key(*path));
    if let gone @ 1.. = gone.map(|(_, weight)| weight).sum::<u128>() {
        answer.notes.push(format!(
            "{} of the base is in paths that are gone, and so have no width: swap the recordings \
             to draw them.",
            units::percent(gone as f64 / old_total as f64)
        ));
    }
    // Cycles and nanoseconds can be compared only as shares.
    if normalize || !new.share_unit_with(old) {
        let factor = new_total as f64 / old_total as f64;
        old.paths
            .values_mut()
            .for_each(|weight| *weight = (*weight as f64 * factor).round() as u128);
        answer.notes.push("The base is scaled to the same total.");
    }
    new.base = Some(base.view.paths);
    new.check_total()
}
