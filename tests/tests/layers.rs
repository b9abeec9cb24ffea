//! No module of a shipped crate is in an import cycle. A module counts with all that lies within it,
//! so only siblings are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use iotape_tests::{checkout, run};

type Module = Vec<String>;
type Uses = BTreeMap<Module, BTreeSet<Module>>;

fn module_of(file: &str) -> Module {
    let names = file.trim_end_matches(".rs").split('/');
    names.filter(|it| !["mod", "lib", "main"].contains(it)).map(String::from).collect()
}

/// Without its comments and its tests.
fn code_in(file: &Path) -> String {
    let source = fs::read_to_string(file).unwrap();
    let shipped = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    shipped.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The paths that begin with `crate::` or `super::`, with each branch of a `use` tree by itself.
fn paths(source: &str) -> Vec<Vec<&str>> {
    let mut found = Vec::new();
    for (start, _) in source.match_indices("crate::").chain(source.match_indices("super::")) {
        if source[..start].ends_with([':', '$']) {
            continue;
        }
        let (mut path, mut forks) = (Vec::new(), Vec::new());
        for piece in source[start..].split_inclusive(|it: char| !it.is_alphanumeric() && it != '_')
        {
            let mark = piece.chars().next_back().unwrap();
            path.extend(Some(&piece[..piece.len() - mark.len_utf8()]).filter(|it| !it.is_empty()));
            match mark {
                ':' => {}
                '{' => forks.push(path.len()),
                _ if forks.is_empty() => break,
                ',' | '}' => {
                    found.push(path.clone());
                    path.truncate(*forks.last().unwrap());
                    forks.pop_if(|_| mark == '}');
                }
                _ => {}
            }
        }
        found.push(path);
    }
    found
}

fn uses(sources: &BTreeMap<Module, String>) -> Uses {
    let mut uses = Uses::new();
    for (module, source) in sources {
        for path in paths(source) {
            let mut used = module.clone();
            for name in path {
                match name {
                    "crate" => used.clear(),
                    "super" => drop(used.pop()),
                    _ if sources.contains_key(&[&used[..], &[name.into()]].concat()) => {
                        used.push(name.into())
                    }
                    _ => break,
                }
            }
            if let Some(fork) = module.iter().zip(&used).position(|(a, b)| a != b) {
                uses.entry(module[..=fork].into()).or_default().insert(used[..=fork].into());
            }
        }
    }
    uses
}

/// What is left once the modules that use none of the rest, or that none uses, have been taken away.
fn cycles(mut uses: Uses) -> Uses {
    loop {
        let before = uses.clone();
        uses.values_mut().for_each(|used| used.retain(|it| before.contains_key(it)));
        uses.retain(|module, used| {
            !used.is_empty() && before.values().any(|it| it.contains(module))
        });
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn no_module_is_in_an_import_cycle() {
    let mut found = Vec::new();
    for name in ["format", "import", "recorder", "analyzer"] {
        let root = checkout().join(name).join("src");
        let files = run(std::process::Command::new("find")
            .arg(&root)
            .args(["-name", "*.rs", "-printf", "%P\\n"]));
        let files = files.lines().filter(|it| !it.ends_with("tests.rs"));
        let uses = uses(&files.map(|file| (module_of(file), code_in(&root.join(file)))).collect());
        assert!(uses.len() > 5, "{name}");
        found.extend(
            cycles(uses)
                .into_iter()
                .map(|(module, used)| format!("{name}: {module:?} uses {used:?}")),
        );
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_cycle_through_a_nested_use_is_found() {
    let sources = [
        ("a", "use crate::{c::C, b::{inner::B, self}};"),
        ("b", ""),
        ("b/inner", "super::super::a::run()"),
        ("c", ""),
    ];
    let sources = sources.map(|(path, source)| (module_of(path), source.into()));
    assert_eq!(Vec::from_iter(cycles(uses(&sources.into())).into_keys()), [["a"], ["b"]]);
}
