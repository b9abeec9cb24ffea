//! `--check`: what this host can record, found by really loading each source.

use std::io::{Write, stdout};

use crate::cli::Args;
use crate::clock::Clock;
use crate::source::SOURCES;

/// Returns whether every default source can be recorded.
pub fn run(args: &Args) -> bool {
    let mut can_record = true;
    for kind in SOURCES {
        let verdict = match (kind.load)(args, Clock::new()) {
            Ok(_) => "yes".to_owned(),
            Err(error) => {
                can_record &= !kind.by_default;
                format!("no: {error:#}")
            }
        };
        let _ = writeln!(stdout(), "{:<8} {verdict}", kind.name);
    }
    can_record
}
