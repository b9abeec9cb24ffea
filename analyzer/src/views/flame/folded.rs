//! Folded stacks: `comm;outer;inner WEIGHT`, or `... BASE NEW` in a comparison.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::paths::{Flame, Step, steps};
use crate::output::printable;
use crate::tables::stacks::Frame;
use crate::tape::Name;

/// The suffix by which other flame graph tools recognise kernel frames.
const KERNEL: &str = "_[k]";

pub struct Line {
    pub labels: Vec<Name>,
    pub base: Option<u128>,
    pub weight: u128,
}

pub fn draw(flame: &Flame) -> String {
    lines(flame, KERNEL).iter().map(|line| line.text() + "\n").collect()
}

/// One stack in folded form, without a comm or a weight.
pub fn folded_stack(frames: &[Frame]) -> String {
    Vec::from_iter(steps(frames).map(|step| label(step, KERNEL))).join(";")
}

/// The folded lines, sorted by path. Times become microseconds only here, when all sums are done.
pub fn lines(flame: &Flame, kernel: &str) -> Vec<Line> {
    let mut known = FxHashMap::default();
    let mut sums = BTreeMap::<Vec<Name>, [u128; 2]>::new();
    for (side, paths) in [flame.base.as_ref(), Some(&flame.paths)].into_iter().enumerate() {
        for (path, weight) in paths.into_iter().flatten() {
            let label = |step: &Step| {
                *known.entry(*step).or_insert_with(|| Name::new(&label(*step, kernel)))
            };
            sums.entry(path.iter().map(label).collect()).or_default()[side] += weight;
        }
    }
    let unit = flame.unit();
    let line = |(labels, sums): (_, [u128; 2])| {
        let [base, weight] = sums.map(|sum| (sum + unit / 2) / unit);
        (base + weight > 0).then(|| Line {
            labels,
            base: flame.base.is_some().then_some(base),
            weight,
        })
    };
    sums.into_iter().filter_map(line).collect()
}

impl Line {
    pub fn text(&self) -> String {
        let path = Vec::from_iter(self.labels.iter().map(|label| label.as_str())).join(";");
        match self.base {
            Some(base) => format!("{path} {base} {}", self.weight),
            None => format!("{path} {}", self.weight),
        }
    }
}

/// A frame's label. The format has no escapes, so whatever its parsers would act on is changed.
fn label(step: Step, kernel: &str) -> String {
    let mut name = in_xml(step.name.as_str()).trim().replace(';', ":");
    // Parsers would take a last word of digits for a weight, and a leading `# ` for a comment.
    if let Some((start, last)) = name.rsplit_once(' ')
        && last.chars().all(|it| it.is_ascii_digit() || it == '.')
    {
        name = format!("{start}_{last}");
    }
    if let Some(rest) = name.strip_prefix("# ") {
        name = format!("#_{rest}");
    }
    for mark in ['k', 'w', 'i', 'j'] {
        if let Some(start) = name.strip_suffix(&format!("[{mark}]")) {
            name = format!("{start}({mark})");
        }
    }
    if name.is_empty() {
        name = "[blank]".into();
    }
    if step.kernel { name + kernel } else { name }
}

/// Printable, and without the two other characters that no XML document may hold.
pub fn in_xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
