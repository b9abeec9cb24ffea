//! Finds the one function that the user named.

use rustc_hash::FxHashSet;

use super::{Breakdown, Label, Row};
use crate::caveat::Caveats;
use crate::tape::Name;
use crate::units;

const MAX_SUGGESTED: usize = 5;

/// The least Jaro-Winkler similarity for a suggestion. Equal names score 1.
const NEAR: f64 = 0.8;

/// Finds a function by its whole name, or by a short name that fits no other. Otherwise adds the
/// nearest names to `notes`.
pub fn find(typed: &str, names: &FxHashSet<Name>, notes: &mut Caveats) -> Option<Name> {
    if let Some(exact) = names.get(&Name::new(typed)) {
        return Some(*exact);
    }
    let mut names = Vec::from_iter(names.iter().copied());
    names.sort();
    let fitting = Vec::from_iter(names.iter().filter(|name| is_short_for(typed, name.as_str())));
    match fitting[..] {
        [only] => return Some(*only),
        [] => notes.push(match &near(typed, &names)[..] {
            [] => format!("No sample has {typed} on its stack. It may have been inlined."),
            near => format!(
                "No sample has {typed} on its stack. The nearest names are: {}.",
                units::list(near, MAX_SUGGESTED)
            ),
        }),
        _ => notes.push(format!(
            "Several functions are called {typed}. Give one in full: {}.",
            units::list(fitting, MAX_SUGGESTED)
        )),
    }
    None
}

/// `flush` and `Log::flush` are short for `db::Log::flush(int)`, and `flush` for `flush.part.0`.
fn is_short_for(typed: &str, name: &str) -> bool {
    name.match_indices(typed).any(|(at, _)| {
        let (before, after) = (&name[..at], &name[at + typed.len()..]);
        (before.is_empty() || before.ends_with("::"))
            && (after.is_empty() || after.starts_with(['(', '<', '.']))
    })
}

fn near(typed: &str, names: &[Name]) -> Vec<Name> {
    let typed = typed.to_lowercase();
    let similarity = |name: &Name| {
        let name = name.as_str().to_lowercase();
        let words = name.split([':', '(', '<']).chain([name.as_str()]);
        let floor = if name.contains(&typed) { NEAR } else { 0.0 };
        words.map(|word| strsim::jaro_winkler(&typed, word)).fold(floor, f64::max)
    };
    let mut scored = Vec::from_iter(names.iter().map(|name| (similarity(name), *name)));
    scored.retain(|(similarity, _)| *similarity >= NEAR);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MAX_SUGGESTED).map(|(_, name)| name).collect()
}

pub fn caveat(breakdown: Breakdown, function: Name, rows: &[Row]) -> Option<String> {
    let lacks_line = |row: &Row| matches!(row.label, Label::Line(it) if it.line.is_none());
    if matches!(breakdown, Breakdown::Lines | Breakdown::Addresses) && rows.is_empty() {
        return Some(format!(
            "No sample was in {function} itself: --callees shows where they were."
        ));
    }
    rows.iter().any(lacks_line).then(|| {
        "Some samples have no source line. Build with -g, name the debug files with --symbols, or \
         use --addresses."
            .into()
    })
}
