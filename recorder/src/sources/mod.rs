//! The sources of events, and the one list of them.

mod block;
mod counters;
mod cpu;
mod events;
mod funcs;
mod futex;
mod kernel_stacks;
mod klocks;
mod offcpu;
mod sampled;
mod sched;
mod scheduler;
mod shared;
mod stacks;
mod system;
mod threads;
mod unavailable;
mod waits;

use anyhow::{Context, Result, ensure};
use iotape_format::tables::{
    BLOCK, COUNTERS, CPU, EVENTS, FUNCS, FUTEX, KLOCKS, OFFCPU, SCHED, STACKS, SYSTEM, WAITS,
};

use crate::config::Config;
use crate::source::Source;
pub use counters::KINDS as COUNTER_EVENTS;
use scheduler::Probes;
pub use shared::Shared;
use unavailable::Unavailable;

/// Sources are drained and closed in this order, so `stacks` comes after every source whose rows
/// have stacks.
pub const SOURCES: &[SourceKind] = &[
    SourceKind { name: BLOCK.name, is_default: true, load: Load::Alone(block::load) },
    SourceKind { name: WAITS.name, is_default: true, load: Load::FromScheduler(waits::load) },
    SourceKind { name: SYSTEM.name, is_default: true, load: Load::Alone(system::load) },
    SourceKind { name: CPU.name, is_default: false, load: Load::Alone(cpu::load) },
    SourceKind { name: OFFCPU.name, is_default: false, load: Load::FromScheduler(offcpu::load) },
    SourceKind { name: SCHED.name, is_default: false, load: Load::FromScheduler(sched::load) },
    SourceKind { name: COUNTERS.name, is_default: false, load: Load::Alone(counters::load) },
    SourceKind { name: FUTEX.name, is_default: false, load: Load::Alone(futex::load) },
    SourceKind { name: FUNCS.name, is_default: false, load: Load::Alone(funcs::load) },
    SourceKind { name: KLOCKS.name, is_default: false, load: Load::Alone(klocks::load) },
    SourceKind { name: EVENTS.name, is_default: false, load: Load::Alone(events::load) },
    SourceKind { name: STACKS.name, is_default: false, load: Load::Alone(stacks::load) },
];

pub struct SourceKind {
    pub name: &'static str,
    pub is_default: bool,
    load: Load,
}

/// Gets everything ready, so that [`Source::start`] is almost instant.
enum Load {
    Alone(fn(&Config, &Shared) -> Loaded),
    /// From the probes that the scheduler's sources share.
    FromScheduler(fn(Probes, &Config, &Shared) -> Loaded),
}

type Loaded = Result<Box<dyn Source>>;

impl SourceKind {
    pub fn load_alone(&self, config: &Config) -> Loaded {
        self.load(&[self.name], &mut None, config, &Shared::new())
    }

    /// `wanted` are this source and those that are loaded after it. The first of them to need the
    /// scheduler's probes loads them for all.
    fn load(
        &self,
        wanted: &[&'static str],
        probes: &mut Option<Probes>,
        config: &Config,
        shared: &Shared,
    ) -> Loaded {
        match self.load {
            Load::Alone(load) => load(config, shared),
            Load::FromScheduler(load) => {
                let loaded =
                    probes.take().map_or_else(|| Probes::load(wanted, config, shared), Ok)?;
                let source = load(loaded.clone(), config, shared)?;
                *probes = Some(loaded);
                Ok(source)
            }
        }
    }
}

pub fn load_chosen(config: &Config, shared: &Shared) -> Result<Vec<Box<dyn Source>>> {
    let is_chosen = |kind: &&SourceKind| match kind.name == STACKS.name {
        true => config.has_samples() || !config.sources_with_stacks().is_empty(),
        false => config.records(kind.name),
    };
    let chosen = Vec::from_iter(SOURCES.iter().filter(is_chosen));
    ensure!(!chosen.is_empty(), "--without leaves nothing to record");
    let (names, mut probes) = (Vec::from_iter(chosen.iter().map(|kind| kind.name)), None);
    let load = |(index, kind): (usize, &&SourceKind)| match kind.load(
        &names[index..],
        &mut probes,
        config,
        shared,
    ) {
        Err(error) if !config.requires(kind.name) => Ok(Unavailable::source(kind.name, &error)),
        loaded if kind.name == EVENTS.name => loaded.context("cannot record tracepoints"),
        loaded => loaded.with_context(|| format!("cannot record {} events", kind.name)),
    };
    chosen.iter().enumerate().map(load).collect()
}
