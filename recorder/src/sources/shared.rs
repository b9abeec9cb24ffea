//! The state that sources share. The costly parts exist only once a source asks for them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use libbpf_rs::OpenObject;

use crate::bpf::{Common, RingPlan, Rings, check_privileges};
use crate::clock::Clock;
use crate::config::Config;
use crate::symbols::Namer;

/// The PIDs that `block` has seen submit I/O and `system` has yet to take.
pub type Submitters = Rc<RefCell<BTreeSet<u32>>>;

pub struct Shared {
    pub clock: Clock,
    /// Unset unless a source has asked to follow the submitters.
    pub submitters: Rc<OnceCell<Submitters>>,
    stack_rings: OnceCell<Rc<RefCell<Rings>>>,
    namer: OnceCell<Namer>,
}

impl Shared {
    pub fn new() -> Self {
        let (submitters, stack_rings, namer) = Default::default();
        Self { clock: Clock::new(), submitters, stack_rings, namer }
    }

    /// Gives a BPF object its filters and rings. Call this before the object is loaded.
    pub fn prepare_programs(
        &self,
        open: &mut OpenObject,
        config: &Config,
        plan: RingPlan,
        with_stacks: bool,
    ) -> Result<Common> {
        check_privileges()?;
        let create = || {
            let rings = Rings::create("stack_rings", RingPlan::for_stacks(config.buffer)?)?;
            Ok(Rc::new(RefCell::new(rings)))
        };
        let stack_rings =
            with_stacks.then(|| get_or_try_init(&self.stack_rings, create)).transpose()?;
        Common::prepare(open, config, plan, stack_rings.map(|rings| rings.borrow()).as_deref())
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
