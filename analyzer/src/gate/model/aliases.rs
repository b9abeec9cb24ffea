//! Names that differ from run to run: matched disks, and the command's own cgroup.

use std::str::FromStr;

use anyhow::Result;

use crate::tape::{Name, Tape};

/// Stands for the cgroup that was made for the command, whose own name differs in each run.
pub const OWN_CGROUP: &str = "(command)";

#[derive(Clone)]
pub struct Match {
    pub from: String,
    pub to: String,
}

impl FromStr for Match {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=').map(|(from, to)| [from, to].map(bare)) {
            Some([from, to]) if !from.is_empty() && !to.is_empty() => {
                Ok(Self { from: from.into(), to: to.into() })
            }
            _ => Err("write it as BASE=NEW, such as sda=nvme0n1"),
        }
    }
}

impl Match {
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone() }
    }
}

pub fn bare(typed: &str) -> &str {
    typed.trim().trim_start_matches("/dev/mapper/").trim_start_matches("/dev/")
}

/// Translates a typed disk name through `matches`, since filters and budgets may use the other
/// side's name.
pub fn renamed(typed: &str, matches: &[Match]) -> String {
    let found = matches.iter().find(|pair| pair.from == bare(typed));
    found.map_or(typed, |pair| &pair.to).into()
}

pub fn cgroup_name(tape: &Tape, path: Name) -> Name {
    if own_cgroup(tape) == Some(path.as_str()) { Name::new(OWN_CGROUP) } else { path }
}

pub fn own_cgroup(tape: &Tape) -> Option<&str> {
    let options = &tape.manifest().options;
    options.command_cgroup.as_deref().filter(|_| options.own_cgroup)
}
