//! Exact counts on a kernel that now and then skips a probe.
//!
//! The recorder counts each row that a skip costs, or leaves without its end, so a test holds whole
//! rows and skips together to the truth. With no skip, every check here is an equality.

use std::fmt::Debug;
use std::fs;

use serde_json::Value;

use crate::{in_guest, read_table};

const CAUSES: [&str; 2] = ["missed-completion", "missed-switch"];

/// On the host a source may have this many skips, and one in [`ROWS_PER_SKIP`] besides. A busy
/// virtual machine has skipped up to 0.6%.
const FEW: u64 = 4;
const ROWS_PER_SKIP: u64 = 100;

/// How many rows a recording lacks, or has without their ends, because the kernel skipped a probe.
#[derive(Clone, Copy, Debug)]
pub struct Skips(pub u64);

/// Whether a row of `loss` counts skips.
pub(crate) fn is_skip(loss: &Value) -> bool {
    CAUSES.iter().any(|cause| loss["cause"] == *cause)
}

impl Skips {
    /// Fails if there are more than the kernel can explain. State that the recorder leaks is counted
    /// under the same causes.
    #[track_caller]
    pub fn of(folder: &str) -> Self {
        let losses =
            Vec::from_iter(read_table::<Value>(folder, "loss").into_iter().filter(is_skip));
        let manifest = fs::read(format!("{folder}/manifest.json")).expect("read the manifest");
        let manifest: Value = serde_json::from_slice(&manifest).expect("parse the manifest");
        let count = |loss: &Value| loss["count"].as_u64().expect("a count");
        let mut all = 0;
        for (name, source) in manifest["sources"].as_object().expect("a map of sources") {
            let lost: u64 = losses.iter().filter(|it| it["source"] == *name).map(count).sum();
            let skips = lost + source["diagnostics"]["ends_unseen"].as_u64().unwrap_or(0);
            all += skips;
            let rows = [&manifest["rows"][name], &source["filtered"]].map(Value::as_u64);
            let rows: u64 = rows.into_iter().flatten().sum();
            let max = match in_guest() {
                // A stock kernel counts every probe that it skips.
                true => source["diagnostics"]["skipped_probe_runs"].as_u64().unwrap_or(0),
                // Never most of them, or a test of a few rows could pass with none.
                false => rows.min(FEW + rows / ROWS_PER_SKIP),
            };
            assert!(skips <= max, "{name} has {rows} rows and {skips} skips: {source}");
        }
        Self(all)
    }

    /// `found` rows are all of `truth`, but for the skipped ones.
    #[track_caller]
    pub fn assert_count(self, found: usize, truth: u64) {
        let found = found as u64;
        assert!((found..=found + self.0).contains(&truth), "{found} of {truth} rows, {self:?}");
    }

    /// A sum over rows is `truth`, or less if some were skipped.
    #[track_caller]
    pub fn assert_sum(self, found: u64, truth: u64) {
        assert!(found == truth || (found < truth && self.0 > 0), "{found} for {truth}, {self:?}");
    }

    /// `found` is `expected` in any order, but for the skipped rows.
    #[track_caller]
    pub fn assert_rows<T: Debug + PartialEq>(
        self,
        found: impl IntoIterator<Item = T>,
        expected: impl IntoIterator<Item = T>,
    ) {
        let mut missing = Vec::from_iter(expected);
        for row in found {
            let Some(index) = missing.iter().position(|expected| *expected == row) else {
                panic!("{row:?} is none of {missing:#?}")
            };
            missing.swap_remove(index);
        }
        assert!(missing.len() as u64 <= self.0, "{missing:#?} are missing, {self:?}");
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn only_a_counted_skip_excuses_a_row_and_nothing_excuses_one_too_many() {
        for (skips, found, passes) in
            [(0, 3, true), (0, 2, false), (1, 2, true), (1, 1, false), (1, 4, false)]
        {
            let count = catch_unwind(|| Skips(skips).assert_count(found, 3));
            let rows = catch_unwind(|| Skips(skips).assert_rows(0..found, 0..3));
            assert_eq!([count.is_ok(), rows.is_ok()], [passes; 2], "{skips} skips, {found} rows");
        }
        for (skips, found, passes) in [(0, 8, true), (0, 7, false), (1, 4, true), (1, 9, false)] {
            assert_eq!(catch_unwind(|| Skips(skips).assert_sum(found, 8)).is_ok(), passes);
        }
    }
}
