//! The processes that get breakpoints.

use anyhow::{Context, Result};

use crate::cgroups::ChosenCgroup;
use crate::cli::Args;
use crate::proc::{no_such_process, process_of};

pub enum Scope {
    /// These, and not their children.
    Processes(Vec<u32>),
    Cgroup(ChosenCgroup),
    /// COMMAND and its descendants.
    Command,
    Host,
}

impl Scope {
    pub fn from_args(args: &Args) -> Result<Self> {
        // --pid may name a thread, but breakpoints are in memory that its whole process shares.
        let process = |pid: &u32| process_of(*pid).with_context(|| no_such_process(*pid));
        Ok(match &args.cgroup {
            _ if !args.pids.is_empty() => {
                Self::Processes(args.pids.iter().map(process).collect::<Result<_>>()?)
            }
            Some(path) => Self::Cgroup(ChosenCgroup::find(path)?),
            None if args.follows_command() => Self::Command,
            None => Self::Host,
        })
    }

    /// Those that it singles out and that exist by now.
    pub fn processes(&self) -> Vec<u32> {
        match self {
            Self::Processes(pids) => pids.clone(),
            Self::Cgroup(cgroup) => cgroup.processes(),
            Self::Command | Self::Host => Vec::new(),
        }
    }
}
