//! Runs a grouping's passes over several recordings, whose rows then share groups and percentiles.

use anyhow::{Context, Result};

use super::counts::Counts;
use super::{Group, Grouping, Measure};
use crate::load::{BlockScan, Fold};

/// What one recording adds to a group, for rates over that recording's own time.
pub struct Share {
    /// The recording's index among the scans.
    pub tape: usize,
    pub window_ios: u64,
    pub window_bytes: u64,
}

/// Each scan has its own grouping, and the groupings differ only in their
/// [`LayerFilter`](crate::analyse::scope::LayerFilter).
pub fn together<M: Measure>(
    scans: &[BlockScan],
    groupings: &[Grouping<M>],
    tallies_load: bool,
) -> Result<Vec<Group>> {
    let members = || scans.iter().zip(groupings);
    let mut all: Option<Counts<M>> = None;
    for (tape, (scan, grouping)) in members().enumerate() {
        let mut counts = grouping.first_pass(scan, tallies_load)?;
        counts.credit(tape);
        match &mut all {
            Some(all) => all.absorb(counts),
            None => all = Some(counts),
        }
    }
    let mut search = all.context("there is no recording")?.into_search();
    while !search.search.is_settled() {
        let mut passes = members().map(|(scan, grouping)| {
            scan.fold(&grouping.columns(), || search.refinement_within(&grouping.scope))
        });
        let mut all = passes.next().context("there is no recording")??;
        passes.try_for_each(|pass| pass.map(|pass| all.merge(pass)))?;
        let buckets = all.buckets;
        search.narrow(buckets)?;
    }
    Ok(search.into_groups())
}
