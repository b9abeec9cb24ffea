//! Where rows are missing, so that nothing shows what a disk was doing.

use std::ops::Range;

use anyhow::Result;
use iotape_format::LossCause;
use rustc_hash::FxHashMap;

use crate::query::Scan;
use crate::spans::within;
use crate::tape::{Name, Observed, lost_rows};

/// A kernel that skips this share of its probes, one at a time, hides nothing.
const FEW_SKIPS: f64 = 0.01;

pub struct Blindness {
    is_filtered: bool,
    window: Range<i64>,
    /// Empty if nothing of weight is missing.
    observed: FxHashMap<Name, Observed>,
}

impl Blindness {
    pub fn read(everything: &Scan, disks: impl Iterator<Item = Name>) -> Result<Self> {
        let (tape, coverage) = (everything.tape, everything.coverage()?);
        let (recording, losses) = (everything.completeness(&[])?, lost_rows(tape)?);
        let mut own = losses.iter().filter(|lost| lost.source.as_str() == everything.table.name);
        let has_only_skips = recording.lost > 0
            && recording.reasons.len() == 1
            && recording.lost_share < FEW_SKIPS
            && own.all(|lost| lost.cause.as_str() == LossCause::MissedCompletion.as_str());
        let disks = disks.filter(|_| !has_only_skips);
        let observed = disks.map(|disk| (disk, coverage.observed(Some(disk)))).collect();
        Ok(Self { is_filtered: tape.was_filtered(), window: coverage.window, observed })
    }

    pub fn hides(&self, disk: Name, span: &Range<i64>) -> bool {
        let has_gaps = |observed: &Observed| !observed.gaps(&within(span, &self.window)).is_empty();
        self.is_filtered || self.observed.get(&disk).is_some_and(has_gaps)
    }
}
