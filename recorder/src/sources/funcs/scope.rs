//! The processes that get breakpoints.

use anyhow::{Context, Result};

use crate::config::Config;
use crate::host::cgroups::ChosenCgroup;
use crate::host::proc::{descendants, no_such_process, process_of, tree};

pub enum Scope {
    /// These processes, and not their children.
    Processes(Vec<u32>),
    Cgroup(ChosenCgroup),
    /// This process and its descendants.
    Tree(u32),
    /// COMMAND and its descendants.
    Command,
    Host,
}

impl Scope {
    pub fn from_config(config: &Config) -> Result<Self> {
        // --pid may name a thread, but breakpoints are in memory that its whole process shares.
        let process = |pid: &u32| process_of(*pid).with_context(|| no_such_process(*pid));
        if let Some(pid) = config.target_pid() {
            return Ok(Self::Tree(pid));
        }
        Ok(match config.cgroup.as_deref().or(config.target_cgroup()) {
            _ if !config.pids.is_empty() => {
                Self::Processes(config.pids.iter().map(process).collect::<Result<_>>()?)
            }
            Some(path) => Self::Cgroup(ChosenCgroup::find(path)?),
            None if config.follows_command() => Self::Command,
            None => Self::Host,
        })
    }

    /// The processes that are in scope now. Empty for the whole host.
    pub fn processes(&self) -> Vec<u32> {
        match self {
            Self::Processes(pids) => pids.clone(),
            Self::Cgroup(cgroup) => cgroup.processes(),
            Self::Tree(root) => tree(*root),
            Self::Command => descendants(std::process::id()),
            Self::Host => Vec::new(),
        }
    }

    pub fn includes_children(&self) -> bool {
        matches!(self, Self::Cgroup(_) | Self::Tree(_) | Self::Command)
    }
}
