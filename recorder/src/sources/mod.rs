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
    SourceKind {
        stacks: Stacks::IfAsked,
        names_files: true,
        ..by_default(BLOCK.name, Load::Alone(block::load))
    },
    SourceKind {
        stacks: Stacks::OfKernel,
        names_files: true,
        ..by_default(WAITS.name, Load::FromScheduler(waits::load))
    },
    by_default(SYSTEM.name, Load::Alone(system::load)),
    SourceKind { stacks: Stacks::Always, ..on_request(CPU.name, Load::Alone(cpu::load)) },
    SourceKind {
        stacks: Stacks::Always,
        ..on_request(OFFCPU.name, Load::FromScheduler(offcpu::load))
    },
    on_request(SCHED.name, Load::FromScheduler(sched::load)),
    on_request(COUNTERS.name, Load::Alone(counters::load)),
    SourceKind {
        stacks: Stacks::UnlessDeclined,
        ..on_request(FUTEX.name, Load::Alone(futex::load))
    },
    on_request(FUNCS.name, Load::Alone(funcs::load)),
    SourceKind {
        stacks: Stacks::OfKernel,
        names_files: true,
        ..on_request(KLOCKS.name, Load::Alone(klocks::load))
    },
    SourceKind { stacks: Stacks::IfAsked, ..on_request(EVENTS.name, Load::Alone(events::load)) },
    on_request(STACKS.name, Load::Alone(stacks::load)),
];

pub struct SourceKind {
    pub name: &'static str,
    pub is_default: bool,
    pub stacks: Stacks,
    pub names_files: bool,
    load: Load,
}

/// When a source's rows have stacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Stacks {
    Never,
    /// Always, and without user frames.
    OfKernel,
    Always,
    /// With `--with stacks`.
    IfAsked,
    /// But for `--without stacks`.
    UnlessDeclined,
}

const fn on_request(name: &'static str, load: Load) -> SourceKind {
    SourceKind { name, is_default: false, stacks: Stacks::Never, names_files: false, load }
}

const fn by_default(name: &'static str, load: Load) -> SourceKind {
    SourceKind { is_default: true, ..on_request(name, load) }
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
        true => config.has_samples() || !config.sources_with_stacks.is_empty(),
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
