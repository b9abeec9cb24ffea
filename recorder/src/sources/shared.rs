//! The state that sources share. The costly parts exist only once a source asks for them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use libbpf_rs::{MapHandle, Object, OpenObject};

use crate::bpf::{Common, Features, RingPlan, Rings, check_privileges, map_named};
use crate::clock::Clock;
use crate::config::Config;
use crate::symbols::Namer;

/// The PIDs that `block` has seen submit I/O and `system` has yet to take.
pub type Submitters = Rc<RefCell<BTreeSet<u32>>>;

/// The maps through which `waits` finds the request that ended a sleep.
pub struct BlockMaps {
    pub completions: MapHandle,
    pub disk_notes: MapHandle,
    pub name_notes: MapHandle,
}

impl BlockMaps {
    pub fn open(object: &Object) -> Result<Self> {
        Ok(Self {
            completions: map_named(object, "completions")?,
            disk_notes: map_named(object, "disk_notes")?,
            name_notes: map_named(object, "name_notes")?,
        })
    }
}

pub struct Shared {
    pub clock: Clock,
    /// Unset unless a source has asked to follow the submitters.
    pub submitters: Rc<OnceCell<Submitters>>,
    /// Unset unless `block` is recorded.
    pub block_maps: OnceCell<BlockMaps>,
    stack_rings: OnceCell<Rc<RefCell<Rings>>>,
    namer: OnceCell<Namer>,
}

impl Shared {
    pub fn new() -> Self {
        let (submitters, block_maps, stack_rings, namer) = Default::default();
        Self { clock: Clock::new(), submitters, block_maps, stack_rings, namer }
    }

    /// Gives a BPF object its filters, and the rings for its stacks. Call this before it is loaded.
    pub fn configure_programs(
        &self,
        open: &mut OpenObject,
        config: &Config,
        plan: RingPlan,
        features: Features,
    ) -> Result<()> {
        check_privileges()?;
        if features.stacks {
            let create = || {
                let rings = Rings::create("stack_rings", RingPlan::for_stacks(config.buffer)?)?;
                Ok(Rc::new(RefCell::new(rings)))
            };
            get_or_try_init(&self.stack_rings, create)?.borrow().give_to(open)?;
        }
        Common::configure(open, config, plan, features)
    }

    pub fn stack_rings_in_use(&self) -> Option<Rc<RefCell<Rings>>> {
        self.stack_rings.get().cloned()
    }

    pub fn follow_submitters(&self) -> Submitters {
        self.submitters.get_or_init(Submitters::default).clone()
    }

    pub fn namer(&self, config: &Config) -> Result<&Namer> {
        get_or_try_init(&self.namer, || Namer::start(config, self.clock))
    }
}

fn get_or_try_init<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
