//! The two passes that cut each group's requests into blocks of time, and sketch them.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::PARTS;
use crate::analyse::gate::run::Kind;
use crate::analyse::gate::statistics::{BLOCKS, Sketch};
use crate::analyse::key::{role, size_class};
use crate::analyse::numbering::Numbering;
use crate::load::{Coverage, Fold, Io, Part, Selection};

/// Blocks are made of whole slices, and a recording has about this many.
const SLICES: u64 = 4096;
const NARROWEST_SLICE_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Sketched {
    pub kinds: FxHashMap<Kind, Vec<Sketch>>,
    pub errors: [u64; BLOCKS],
}

/// One for each of the numbered groups. Blocks hold equally many requests, so idle time has none.
pub fn sketch(
    selection: &Selection,
    key_columns: &[&str],
    numbering: &Numbering,
    groups: usize,
) -> Result<Vec<Sketched>> {
    let window = Coverage::of(selection)?.window;
    let width_ns = (window.end.abs_diff(window.start) / SLICES).max(NARROWEST_SLICE_NS);
    let places = &Places { numbering, start_ns: window.start, width_ns };
    let columns = [key_columns, &["time_ns", "state"]].concat();
    let sliced = selection.fold(&columns, || Slices { places, counts: FxHashMap::default() })?;
    let first_slices = &sliced.into_blocks(groups);

    let columns = [&columns, Part::Total.columns(), &["bytes", "comm", "error"]].concat();
    let empty = || (0..groups).map(|_| Sketched::default()).collect();
    Ok(selection.fold(&columns, || Sketches { places, first_slices, groups: empty() })?.groups)
}

struct Places<'a> {
    numbering: &'a Numbering,
    start_ns: i64,
    width_ns: u64,
}

impl Places<'_> {
    /// Each finished request, with its group and slice.
    fn of<'i>(&self, ios: &'i [Io]) -> impl Iterator<Item = (&'i Io, usize, u64)> {
        ios.iter().zip(self.numbering.find_all(ios)).filter_map(|(io, group)| {
            let slice = io.time_ns.max(self.start_ns).abs_diff(self.start_ns) / self.width_ns;
            io.is_finished().then_some((io, group?, slice.min(SLICES)))
        })
    }
}

struct Slices<'a> {
    places: &'a Places<'a>,
    counts: FxHashMap<(usize, u64), u64>,
}

impl Fold for Slices<'_> {
    fn add(&mut self, ios: &[Io]) {
        for (_, group, slice) in self.places.of(ios) {
            *self.counts.entry((group, slice)).or_default() += 1;
        }
    }

    fn merge(&mut self, other: Self) {
        other
            .counts
            .into_iter()
            .for_each(|(at, count)| *self.counts.entry(at).or_default() += count);
    }
}

impl Slices<'_> {
    /// For each group, the slice at which each block but the first begins.
    fn into_blocks(self, groups: usize) -> Vec<Vec<u64>> {
        let mut totals = vec![0; groups];
        self.counts.iter().for_each(|((group, _), count)| totals[*group] += count);
        let (mut passed, mut first_slices) = (vec![0; groups], vec![Vec::new(); groups]);
        for ((group, slice), count) in BTreeMap::from_iter(self.counts) {
            let block = passed[group] * BLOCKS as u64 / totals[group];
            first_slices[group].resize(block as usize, slice);
            passed[group] += count;
        }
        first_slices
    }
}

struct Sketches<'a> {
    places: &'a Places<'a>,
    first_slices: &'a [Vec<u64>],
    groups: Vec<Sketched>,
}

impl Sketched {
    fn of_kind(&mut self, kind: Kind) -> &mut [Sketch] {
        self.kinds.entry(kind).or_insert_with(|| PARTS.map(|_| Sketch::default()).into())
    }
}

impl Fold for Sketches<'_> {
    fn add(&mut self, ios: &[Io]) {
        for (io, group, slice) in self.places.of(ios) {
            let block = self.first_slices[group].partition_point(|first| *first <= slice);
            let sketched = &mut self.groups[group];
            sketched.errors[block] += u64::from(io.error != 0);
            let sketches = sketched.of_kind(Kind { size: size_class(io), comm: role(io) });
            for (sketch, (part, _)) in sketches.iter_mut().zip(PARTS) {
                if let Some(ns) = io.measured(part) {
                    sketch.add(block, ns);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.groups.iter_mut().zip(other.groups) {
            ours.errors.iter_mut().zip(theirs.errors).for_each(|(sum, errors)| *sum += errors);
            for (kind, sketches) in theirs.kinds {
                ours.of_kind(kind).iter_mut().zip(sketches).for_each(|(a, b)| a.merge(b));
            }
        }
    }
}
