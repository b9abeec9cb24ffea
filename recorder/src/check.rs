//! `--check`: what this host can record, found by really loading each source.

use std::io::{Write, stdout};

use crate::config::Config;
use crate::sources::SOURCES;

/// Returns whether every source that these options ask for can be recorded.
pub fn run(config: &Config) -> bool {
    let mut can_record = true;
    for kind in SOURCES {
        let verdict = match kind.load_alone(config) {
            Ok(_) => "yes".to_owned(),
            Err(error) => {
                can_record &= !config.requires(kind.name);
                format!("no: {error:#}")
            }
        };
        let _ = writeln!(stdout(), "{:<8} {verdict}", kind.name);
    }
    can_record
}
