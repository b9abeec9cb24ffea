//! Notes on what the figures of a grouped view leave out.

use std::ops::Range;

use anyhow::Result;

use super::Key;
use super::grouping::Group;
use crate::load::BlockScan;
use crate::units::{self, counted};

/// The notes that apply to any grouped view.
pub fn of_groups(scan: &BlockScan, keys: &[Key], groups: &[Group]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if groups.is_empty() {
        notes.push(scan.explain_emptiness()?);
    }
    if keys.contains(&Key::File) && !scan.tape.manifest().options.files {
        notes.push("This recording was made without the files behind I/O.".into());
    }
    Ok(notes)
}

/// Notes on the requests that are missing from the groups' first distribution, which measures
/// `what`.
pub fn left_out(groups: &[Group], what: &str) -> impl Iterator<Item = String> + use<> {
    let unobserved = format!("whose {what} was not observed");
    let unfinished = match groups.iter().any(|group| group.tally.last_seen) {
        true => "last seen hanging before the recording broke off",
        false => "still unfinished at the stop",
    };
    let sum = |count: fn(&Group) -> u64| groups.iter().map(count).sum::<u64>();
    [(sum(Group::unobserved), unobserved), (sum(|group| group.tally.unfinished), unfinished.into())]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, why)| format!("Percentiles leave out {} {why}.", counted(count, "request")))
}

/// A note that `figures` leave out these gaps, if there are any.
pub fn gaps(figures: &str, gaps: &[Range<i64>]) -> Option<String> {
    let ns = gaps.iter().map(|gap| gap.end.abs_diff(gap.start)).sum();
    let length = units::duration(ns);
    (ns > 0).then(|| format!("{figures} leave out {length} in which rows are missing."))
}
