//! Finds the functions of a binary that SYMBOL names.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use glob::Pattern;

use super::binary::{Binary, Symbol};
use super::names::Names;

const SUGGESTIONS: usize = 5;
const MIN_SIMILARITY: f64 = 0.6;

pub struct Chosen<'a> {
    /// Each function's symbol and displayed name, with one entry for each address.
    pub functions: Vec<(&'a Symbol<'a>, String)>,
    pub is_glob: bool,
}

pub fn choose<'a>(binary: &'a Binary<'a>, typed: &str) -> Result<Chosen<'a>> {
    // Nothing calls a cold part: its function jumps there.
    let callable = || binary.symbols.iter().filter(|symbol| symbol.cold_part_of().is_none());
    let named = || callable().map(|symbol| (symbol, Names::from_symbol(symbol.name)));
    // C++ names hold stars and brackets, so SYMBOL is a glob only if no function has that exact
    // name.
    let mut found = Vec::from_iter(named().filter(|(_, names)| names.include(typed)));
    let is_glob = found.is_empty();
    if let Some(glob) =
        Pattern::new(typed).ok().filter(|_| is_glob && typed.contains(['*', '?', '[']))
    {
        found.extend(named().filter(|(_, names)| names.all().any(|name| glob.matches(name))));
    }
    if found.is_empty() {
        bail!("it has no function {typed}: {}", advice(binary, named().map(|it| it.1), typed));
    }
    // Among aliases, prefer the fewest leading underscores, since that is the familiar name.
    found.sort_by_key(|(symbol, names)| {
        (
            names.shown.bytes().take_while(|byte| *byte == b'_').count(),
            symbol.name.len(),
            symbol.name,
        )
    });
    let mut by_address = BTreeMap::new();
    for (symbol, names) in found {
        by_address.entry(symbol.address).or_insert((symbol, names.shown));
    }
    Ok(Chosen { functions: by_address.into_values().collect(), is_glob })
}

fn advice(binary: &Binary, all: impl Iterator<Item = Names>, typed: &str) -> String {
    if binary.imports(typed) {
        return "it calls one in a library, so name that library instead".into();
    }
    if binary.is_placeholder() {
        return "this glibc keeps that library's functions in libc, so name libc instead".into();
    }
    let scored = all.map(|names| (names.similarity(typed), names.plain));
    let mut near = Vec::from_iter(scored.filter(|(similarity, _)| *similarity >= MIN_SIMILARITY));
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.len().cmp(&b.1.len())));
    let mut seen = HashSet::new();
    let near = near.iter().map(|(_, name)| name.as_str()).filter(|name| seen.insert(*name));
    match Vec::from_iter(near.take(SUGGESTIONS)).join(", ") {
        near if !near.is_empty() => format!("the nearest are {near}"),
        _ if binary.is_stripped => {
            "it is stripped, so only what it exports has a name; install its debug symbols".into()
        }
        _ => "it may have been inlined; `nm -C` lists what there is".into(),
    }
}
