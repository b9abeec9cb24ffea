//! Chooses what a flame graph shows: which source's stacks, and by what weight.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use iotape_format::tables::EVENTS;

use crate::query::Filters;
use crate::tables::stacks::Stacks;
use crate::tables::{BLOCK, CPU, FUTEX, OFFCPU, TABLES, WAITS};
use crate::tape::{Name, Tape};
use crate::views::args::Idle;

#[derive(Clone, Copy, PartialEq)]
pub enum Of {
    Cpu,
    Offcpu,
    Futex,
    /// A table whose descriptor has a flame graph, and that graph's title.
    Table(&'static str, &'static str),
    Events,
    Io,
    Waits,
}

impl ValueEnum for Of {
    /// Block I/O and waits come last, since they are recorded without being asked for.
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Of>> = LazyLock::new(|| {
            let plain = TABLES.iter().filter_map(|table| Some(Of::Table(table.name, table.flame?)));
            let first = [Of::Cpu, Of::Offcpu, Of::Futex].into_iter();
            first.chain(plain).chain([Of::Events, Of::Io, Of::Waits]).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match *self {
            Self::Cpu => (CPU.name, "Samples of running threads"),
            Self::Offcpu => (OFFCPU.name, "The time that threads were blocked"),
            Self::Futex => (FUTEX.name, "The time that threads waited on futexes"),
            Self::Table(name, title) => (name, title),
            Self::Events => (EVENTS.name, "The hits of a tracepoint"),
            Self::Io => ("io", "The submitters of block I/O"),
            Self::Waits => (
                WAITS.name,
                "The time that threads were blocked on storage, by their kernel stacks",
            ),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Weight {
    Latency,
    Count,
    Bytes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FlameKind {
    Cpu,
    Offcpu(Idle),
    Futex(Idle),
    Table(&'static str, &'static str),
    /// Of the tracepoint that was named, or else the only one.
    Events(Option<Name>),
    Io(Weight),
    Waits,
}

impl FlameKind {
    pub fn source(self) -> &'static str {
        match self {
            Self::Cpu => CPU.name,
            Self::Offcpu(_) => OFFCPU.name,
            Self::Futex(_) => FUTEX.name,
            Self::Table(name, _) => name,
            Self::Events(_) => EVENTS.name,
            Self::Io(_) => BLOCK.name,
            Self::Waits => WAITS.name,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Cpu => "On-CPU time",
            Self::Offcpu(_) => "Off-CPU time",
            Self::Futex(_) => "Futex waits",
            Self::Table(_, title) => title,
            Self::Events(_) => "Hits of a tracepoint",
            Self::Io(Weight::Latency) => "Block I/O latency",
            Self::Io(Weight::Count) => "Block I/O requests",
            Self::Io(Weight::Bytes) => "Block I/O bytes",
            Self::Waits => "Time blocked on storage",
        }
    }
}

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// Whose stacks to draw [default: the first of these that has stacks]
    #[arg(long)]
    of: Option<Of>,
    /// The tracepoint whose hits to draw, if several were recorded
    #[arg(long, value_name = "GROUP:NAME")]
    event: Option<String>,
    /// What each I/O weighs [default: latency]
    #[arg(long)]
    weight: Option<Weight>,
    #[command(flatten)]
    idle: Idle,
}

impl Options {
    /// The kind of flame graph to draw, with a note if it was chosen by default among several.
    pub fn subject(
        &self,
        tapes: &[Tape],
        filters: &Filters,
    ) -> Result<(FlameKind, Option<String>)> {
        let chosen = self.choose(tapes, filters)?;
        let has_idle = matches!(chosen.0, FlameKind::Offcpu(_) | FlameKind::Futex(_));
        ensure!(has_idle || !self.idle.is_kept, "--idle is only for --of offcpu and --of futex");
        Ok(chosen)
    }

    fn choose(&self, tapes: &[Tape], filters: &Filters) -> Result<(FlameKind, Option<String>)> {
        let subject = |of| match of {
            Of::Cpu => FlameKind::Cpu,
            Of::Offcpu => FlameKind::Offcpu(self.idle),
            Of::Futex => FlameKind::Futex(self.idle),
            Of::Table(name, title) => FlameKind::Table(name, title),
            Of::Events => FlameKind::Events(self.event.as_deref().map(Name::new)),
            Of::Waits => FlameKind::Waits,
            Of::Io => FlameKind::Io(self.weight.unwrap_or(Weight::Latency)),
        };
        let is_of_storage = filters.are_of_storage();
        let has_io_stacks = tapes.iter().all(|tape| Stacks::were_taken(tape, BLOCK.name));
        let only_waits = !has_io_stacks && tapes.iter().all(|tape| WAITS.is_in(tape));
        let of_storage =
            if only_waits && filters.get("op").is_empty() { Of::Waits } else { Of::Io };
        let implied = self.weight.map(|_| Of::Io).or(is_of_storage.then_some(of_storage));
        if let Some(of) = self.of.or(self.event.as_ref().map(|_| Of::Events)).or(implied) {
            ensure!(of == Of::Events || self.event.is_none(), "--event is only for --of events");
            ensure!(of == Of::Io || self.weight.is_none(), "--weight is only for --of io");
            return Ok((subject(of), None));
        }
        let mut recorded = Of::value_variants().to_vec();
        recorded.retain(|of| tapes.iter().all(|it| Stacks::were_taken(it, subject(*of).source())));
        let Some((first, others)) = recorded.split_first() else {
            let [tape] = tapes else { bail!("the recordings have no source of stacks in common") };
            bail!("{} has no stacks: record with --with stacks, cpu or offcpu", tape.path.display())
        };
        let word = |of: &Of| Some(format!("--of {}", of.to_possible_value()?.get_name()));
        let others = Vec::from_iter(others.iter().filter_map(word)).join(", ");
        let note = word(first).map(|it| format!("This is {it}. The recording also has {others}."));
        Ok((subject(*first), note.filter(|_| !others.is_empty())))
    }
}
