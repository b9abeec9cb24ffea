use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use super::{Frames, find, landings};
use crate::sources::funcs::binary::{Binary, Callee};
use crate::sources::funcs::locate::locate;

/// Each instruction's words, by its address.
fn disassemble(path: &str) -> BTreeMap<u64, String> {
    let output = Command::new("objdump").args(["-d", "--no-show-raw-insn", path]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = text.lines().filter_map(|line| line.split_once(":\t"));
    BTreeMap::from_iter(lines.filter_map(|(address, words)| {
        Some((u64::from_str_radix(address.trim(), 16).ok()?, words.to_owned()))
    }))
}

#[test]
fn the_exits_of_real_libraries_are_where_objdump_has_them() {
    for name in ["libc", "libstdc++"] {
        let path = locate(name, None, None).unwrap().path;
        let (bytes, listing) = (fs::read(&path).unwrap(), disassemble(&path));
        let binary = Binary::parse(&bytes, None).unwrap();
        let frames = Frames::read(&binary);
        let is_return =
            |words: &str| words.split_whitespace().take(2).any(|it| it.starts_with("ret"));
        let mut refused = 0;
        for function in &binary.symbols {
            let Ok(exits) = find(&binary, &frames, function) else {
                refused += 1;
                continue;
            };
            let name = function.name;
            assert!(exits.returns.iter().all(|at| is_return(&listing[at])), "{name}");
            assert!(exits.departures.iter().all(|at| listing[at].contains('j')), "{name}");
            let own = listing.range(function.extent()).filter(|(_, words)| is_return(words));
            let missed = own.filter(|(at, _)| !exits.returns.contains(at)).count();
            assert_eq!(missed, 0, "{name}");
            let is_in_another = |at: &u64| {
                !function.extent().contains(at)
                    && binary.symbol_around(*at).is_some_and(|it| it.cold_part_of().is_none())
            };
            assert!(!exits.returns.iter().chain(&exits.departures).any(is_in_another), "{name}");
        }
        assert!(refused * 20 < binary.symbols.len(), "{refused} refused in {path}");

        let entries = BTreeSet::from_iter(binary.symbols.iter().map(|function| function.address));
        let landings = landings(&binary, |callee| match callee {
            Callee::At(address) => entries.contains(&address).then_some(()),
            Callee::Imported(_) => Some(()),
        });
        assert!(!landings.is_empty());
        for (at, ()) in landings {
            let before = listing.range(..at).next_back().unwrap().1;
            assert!(listing.contains_key(&at) && before.contains("call"), "{at:#x} in {path}");
        }
    }
}
