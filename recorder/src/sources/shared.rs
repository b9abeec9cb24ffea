//! The state that sources share. The costly parts exist only once a source asks for them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use libbpf_rs::{MapHandle, MapType, Object, OpenObject};

use crate::bpf::wire::UnwindRule;
use crate::bpf::{
    Common, Features, RingPlan, Rings, check_privileges, create_map, map_named, replace_map,
};
use crate::clock::Clock;
use crate::config::Config;
use crate::symbols::Namer;

/// The PIDs that `block` has seen submit I/O and `system` has yet to take.
pub type Submitters = Rc<RefCell<BTreeSet<u32>>>;

/// The maps through which `waits` finds the request that ended a sleep, and the notes that it shares.
pub struct BlockMaps {
    pub completions: MapHandle,
    pub disk_notes: MapHandle,
    pub name_notes: MapHandle,
    pub task_notes: MapHandle,
}

impl BlockMaps {
    pub fn open(object: &Object) -> Result<Self> {
        Ok(Self {
            completions: map_named(object, "completions")?,
            disk_notes: map_named(object, "disk_notes")?,
            name_notes: map_named(object, "name_notes")?,
            task_notes: map_named(object, "task_notes")?,
        })
    }
}

/// The maps of bpf/unwind.h, which all sources with stacks share.
pub struct StackMaps {
    pub rings: Rc<RefCell<Rings>>,
    pub rules: MapHandle,
}

impl StackMaps {
    const RULES: &str = "unwind_rules";
    const MAX_RULES: u32 = 1 << 16;

    fn create(config: &Config) -> Result<Self> {
        let plan = RingPlan::for_stacks(config.buffer)?;
        let sizes = [size_of::<u64>(), size_of::<UnwindRule>()].map(|bytes| bytes as u32);
        let entries = plan.room_for_notes(Self::MAX_RULES);
        Ok(Self {
            rings: Rc::new(Rings::create("stack_rings", plan)?.into()),
            rules: create_map(MapType::LruHash, Self::RULES, sizes, entries, None)?,
        })
    }

    fn give_to(&self, open: &mut OpenObject) -> Result<()> {
        self.rings.borrow().give_to(open)?;
        replace_map(open, &self.rules)
    }
}

pub struct Shared {
    pub clock: Clock,
    /// Unset unless a source has asked to follow the submitters.
    pub submitters: Rc<OnceCell<Submitters>>,
    /// Unset unless `block` is recorded.
    pub block_maps: OnceCell<BlockMaps>,
    stack_maps: OnceCell<StackMaps>,
    namer: OnceCell<Namer>,
}

impl Shared {
    pub fn new() -> Self {
        let (submitters, block_maps, stack_maps, namer) = Default::default();
        Self { clock: Clock::new(), submitters, block_maps, stack_maps, namer }
    }

    /// Gives a BPF object its filters, and the maps for its stacks. Call this before it is loaded.
    pub fn configure_programs(
        &self,
        open: &mut OpenObject,
        config: &Config,
        plan: RingPlan,
        features: Features,
    ) -> Result<()> {
        check_privileges()?;
        if features.stacks {
            get_or_try_init(&self.stack_maps, || StackMaps::create(config))?.give_to(open)?;
        }
        Common::configure(open, config, plan, features)
    }

    pub fn stack_maps_in_use(&self) -> Option<&StackMaps> {
        self.stack_maps.get()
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
