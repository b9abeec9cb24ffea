//! What a source of events must do, and the one list of them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use iotape_format::Manifest;

use crate::bpf::{RingPlan, Rings};
use crate::cli::Args;
use crate::clock::Clock;
use crate::loss::Losses;
use crate::symbols::Namer;
use crate::tape::Closing;
use crate::{block, counters, cpu, funcs, futex, offcpu, sched, stacks, system};

/// They are drained and closed in this order, so `stacks` follows all that name stacks.
pub const SOURCES: &[SourceKind] = &[
    block::KIND,
    system::KIND,
    cpu::KIND,
    offcpu::KIND,
    sched::KIND,
    counters::KIND,
    futex::KIND,
    funcs::KIND,
    stacks::KIND,
];

/// Gets everything ready, so that [`Source::start`] is all but instant.
type Load = fn(&Args, &Shared) -> Result<Box<dyn Source>>;

pub struct SourceKind {
    pub name: &'static str,
    /// Whether it is recorded without `--with`.
    pub is_implied: fn(&Args) -> bool,
    pub load: Load,
}

impl SourceKind {
    pub const fn by_default(name: &'static str, load: Load) -> Self {
        Self { name, is_implied: |_| true, load }
    }

    pub const fn optional(name: &'static str, load: Load) -> Self {
        Self { name, is_implied: |_| false, load }
    }
}

/// What sources have in common. The costly parts exist only once one asks for them.
pub struct Shared {
    pub clock: Clock,
    /// The processes that `block` has seen, until `system` takes them.
    pub submitters: Rc<RefCell<BTreeSet<u32>>>,
    stack_rings: OnceCell<Rc<RefCell<Rings>>>,
    namer: OnceCell<Namer>,
}

impl Shared {
    pub fn new() -> Self {
        let (submitters, stack_rings, namer) = Default::default();
        Self { clock: Clock::new(), submitters, stack_rings, namer }
    }

    pub fn stack_rings(&self, args: &Args) -> Result<&Rc<RefCell<Rings>>> {
        once(&self.stack_rings, || {
            Ok(Rc::new(Rings::create("stack_rings", RingPlan::for_stacks(args.buffer)?)?.into()))
        })
    }

    pub fn stack_rings_in_use(&self) -> Option<Rc<RefCell<Rings>>> {
        self.stack_rings.get().cloned()
    }

    pub fn namer(&self, args: &Args) -> Result<&Namer> {
        once(&self.namer, || Namer::start(args, self.clock))
    }
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// How large a source's open segments may grow.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// The cause under which rows beyond that are counted as lost.
    pub cause: &'static str,
}

pub trait Source {
    /// Descriptors that signal when [`Self::drain`] should not wait for its turn.
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Moves what the kernel holds into the open segments.
    fn drain(&mut self, room: Room, losses: &mut Losses) -> Result<()>;

    /// Events taken since the start.
    fn rows(&self) -> u64;

    /// About how large the open segments are.
    fn open_bytes(&self) -> u64;

    /// Whether any I/O so far, finished or not, has taken this long.
    fn has_taken(&mut self, _latency_ns: i64) -> Result<bool> {
        Ok(false)
    }

    /// Closes one segment of each of its tables, and describes itself.
    fn close_segments(&mut self, closing: &mut Closing, manifest: &mut Manifest) -> Result<()>;

    /// Lets no new event begin.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    /// After [`Self::stop`], whether any event that began in time is worth waiting for.
    fn is_waiting(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Takes in everything that is left, finished or not.
    fn finish(&mut self, room: Room, losses: &mut Losses) -> Result<()> {
        self.drain(room, losses)
    }
}

pub fn load_chosen(args: &Args, shared: &Shared) -> Result<Vec<Box<dyn Source>>> {
    let has_stacks = !stacks::users(args).is_empty();
    let is_chosen = |kind: &&SourceKind| match kind.name == stacks::KIND.name {
        true => has_stacks,
        false => args.records(kind.name),
    };
    let load = |kind: &SourceKind| {
        (kind.load)(args, shared).with_context(|| format!("cannot record {} events", kind.name))
    };
    let sources: Vec<_> = SOURCES.iter().filter(is_chosen).map(load).collect::<Result<_>>()?;
    if sources.is_empty() {
        bail!("--without leaves nothing to record");
    }
    Ok(sources)
}
