//! The two passes that cut each group's requests into time batches, and sketch them.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::PARTS;
use crate::analyse::gate::model::Kind;
use crate::analyse::gate::statistics::{BATCHES, Sketch, Slicing, TimeBatches};
use crate::analyse::grouping::numbering::Numbering;
use crate::analyse::key::{role, size_class};
use crate::load::{BlockScan, Coverage, Fold, Io, Part};

#[derive(Default)]
pub struct Sketched {
    pub kinds: FxHashMap<Kind, Vec<Sketch>>,
    pub errors: [u64; BATCHES],
}

/// Returns one [`Sketched`] for each of the numbered groups.
pub fn sketch(
    scan: &BlockScan,
    key_columns: &[&str],
    numbering: &Numbering,
    groups: usize,
) -> Result<Vec<Sketched>> {
    let places = &Places { numbering, slicing: Slicing::new(&Coverage::from_scan(scan)?.window) };
    let columns = [key_columns, &["time_ns", "state"]].concat();
    let sliced = scan.fold(&columns, || Slices { places, counts: FxHashMap::default() })?;
    let blocks = &sliced.into_blocks(groups);

    let columns = [&columns, Part::Total.columns(), &["bytes", "comm", "error"]].concat();
    let empty = || (0..groups).map(|_| Sketched::default()).collect();
    Ok(scan.fold(&columns, || Sketches { places, blocks, groups: empty() })?.groups)
}

struct Places<'a> {
    numbering: &'a Numbering,
    slicing: Slicing,
}

impl Places<'_> {
    /// Each finished request, with its group and slice.
    fn of<'i>(&self, ios: &'i [Io]) -> impl Iterator<Item = (&'i Io, usize, u64)> {
        ios.iter().zip(self.numbering.find_all(ios)).filter_map(|(io, group)| {
            io.is_finished().then_some((io, group?, self.slicing.slice(io.time_ns)))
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
    fn into_blocks(self, groups: usize) -> Vec<TimeBatches> {
        let counts = BTreeMap::from_iter(self.counts);
        let of_group = |group| {
            let own = counts.range((group, 0)..(group + 1, 0));
            TimeBatches::from_counts(own.map(|((_, slice), count)| (*slice, *count)))
        };
        (0..groups).map(of_group).collect()
    }
}

struct Sketches<'a> {
    places: &'a Places<'a>,
    blocks: &'a [TimeBatches],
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
            let block = self.blocks[group].holding(slice);
            let sketched = &mut self.groups[group];
            sketched.errors[block] += u64::from(io.error != 0);
            let sketches = sketched.of_kind(Kind { size: size_class(io), comm: io.comm.map(role) });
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
