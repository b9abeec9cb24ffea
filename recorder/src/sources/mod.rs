//! The sources of events, and the one list of them.

mod block;
mod counters;
mod cpu;
mod funcs;
mod futex;
mod offcpu;
mod sched;
mod shared;
mod stacks;
mod system;
mod threads;

use anyhow::{Context, Result, ensure};
use iotape_format::tables::{BLOCK, COUNTERS, CPU, FUNCS, FUTEX, OFFCPU, SCHED, STACKS, SYSTEM};

use crate::config::Config;
use crate::source::Source;
pub use counters::KINDS as COUNTER_EVENTS;
pub use shared::Shared;

/// Sources are drained and closed in this order, so `stacks` comes after every source whose rows
/// have stacks.
pub const SOURCES: &[SourceKind] = &[
    SourceKind { name: BLOCK.name, is_default: true, load: block::load },
    SourceKind { name: SYSTEM.name, is_default: true, load: system::load },
    SourceKind { name: CPU.name, is_default: false, load: cpu::load },
    SourceKind { name: OFFCPU.name, is_default: false, load: offcpu::load },
    SourceKind { name: SCHED.name, is_default: false, load: sched::load },
    SourceKind { name: COUNTERS.name, is_default: false, load: counters::load },
    SourceKind { name: FUTEX.name, is_default: false, load: futex::load },
    SourceKind { name: FUNCS.name, is_default: false, load: funcs::load },
    SourceKind { name: STACKS.name, is_default: false, load: stacks::load },
];

pub struct SourceKind {
    pub name: &'static str,
    pub is_default: bool,
    /// Gets everything ready, so that [`Source::start`] is almost instant.
    pub load: fn(&Config, &Shared) -> Result<Box<dyn Source>>,
}

pub fn load_chosen(config: &Config, shared: &Shared) -> Result<Vec<Box<dyn Source>>> {
    let is_chosen = |kind: &&SourceKind| match kind.name == STACKS.name {
        true => !config.sources_with_stacks().is_empty(),
        false => config.records(kind.name),
    };
    let load = |kind: &SourceKind| {
        (kind.load)(config, shared).with_context(|| format!("cannot record {} events", kind.name))
    };
    let sources: Vec<_> = SOURCES.iter().filter(is_chosen).map(load).collect::<Result<_>>()?;
    ensure!(!sources.is_empty(), "--without leaves nothing to record");
    Ok(sources)
}
