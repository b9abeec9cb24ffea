//! The one BPF object behind `waits`, `offcpu` and `sched`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::rc::Rc;

use anyhow::{Context, Result};
use iotape_format::tables::{OFFCPU, SCHED, WAITS};
use iotape_format::{Diagnostic, manifest};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};
use libbpf_rs::{MapCore, MapFlags};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{Common, Features, KernelTypes, ROOM_FOR_FILES, RingPlan};
use crate::bpf::{bytes_of, explain_failure, from_bytes, storage};
use crate::clock::nanos;
use crate::config::Config;
use crate::host::syscalls::{self, Names};
use crate::sources::shared::Shared;
use crate::sources::threads::max_threads;
pub use generated::types;
use generated::{OpenSchedulerSkel, SchedulerSkel, SchedulerSkelBuilder};
use types::{call_kind, call_shape, delay, short_sleeps, sleep, wait, waiter};

skeleton!("scheduler");
plain!(delay, short_sleeps, sleep, wait, waiter);

/// Their maps and their own programs begin with their names.
const SOURCES: [&str; 3] = [WAITS.name, OFFCPU.name, SCHED.name];

#[derive(Clone)]
pub struct Probes {
    pub skel: Rc<SchedulerSkel<'static>>,
    /// The first of the sources.
    pub speaker: &'static str,
    unclaimed: Rc<RefCell<BTreeMap<&'static str, Common>>>,
}

impl Probes {
    /// Loads the probes of those of its sources that are among `wanted`.
    pub fn load(wanted: &[&'static str], config: &Config, shared: &Shared) -> Result<Self> {
        let is_on = |source| wanted.contains(&source);
        let has_every_switch = is_on(OFFCPU.name) || is_on(SCHED.name);
        let plan = if has_every_switch { RingPlan::for_threads } else { RingPlan::for_waits };
        let (types, plan) = (KernelTypes::read()?, plan(config.buffer)?);
        let mut open = SchedulerSkelBuilder::default().open(storage())?;
        let object = open.open_object_mut();
        let features = Features { stacks: is_on(OFFCPU.name), waits: is_on(WAITS.name) };
        shared.configure_programs(object, config, plan, features)?;
        let mut unclaimed = BTreeMap::new();
        for source in SOURCES.into_iter().filter(|source| is_on(source)) {
            let states = object.maps_mut().find(|map| map.name() == &*format!("{source}_states"));
            states.context("the programs have no states")?.set_max_entries(max_threads(config))?;
            unclaimed.insert(source, Common::with_rings(object, &format!("{source}_rings"), plan)?);
        }
        for mut program in object.progs_mut() {
            let name = program.name().to_string_lossy();
            let is_off = SOURCES.iter().any(|source| name.starts_with(source) && !is_on(source));
            // A kernel may be built without memory cgroups.
            let is_absent =
                name.contains("memcg") && !types.has_tracepoint("mm_vmscan_memcg_reclaim_begin");
            program.set_autoload(!is_off && !is_absent);
        }
        open.progs.on_waking.set_autoload(features.waits || is_on(OFFCPU.name));
        if features.waits {
            prepare_waits(&mut open, plan, shared)?;
        }

        let settings = open.maps.rodata_data.as_mut().context("the programs have no settings")?;
        (settings.with_offcpu, settings.with_sched) = (is_on(OFFCPU.name), is_on(SCHED.name));
        settings.switch_has_prev_state = types.switch_has_prev_state()?;
        settings.skips_switch_ins = config.skip_switch_ins;
        settings.min_offcpu_ns = nanos(config.min_offcpu) as u64;
        settings.min_wait_ns = nanos(config.min_wait) as u64;
        for call in syscalls::on_storage() {
            settings.call_shapes[call.number as usize] = shape(call.names);
        }
        let mut skel = open.load().map_err(explain_failure)?;
        skel.attach().map_err(explain_failure)?;
        let speaker = SOURCES.into_iter().find(|source| is_on(source)).unwrap_or_default();
        Ok(Self { skel: skel.into(), speaker, unclaimed: Rc::new(unclaimed.into()) })
    }

    pub fn claim_rings(&self, source: &str) -> Result<Common> {
        self.unclaimed.borrow_mut().remove(source).context("its probes were not loaded")
    }

    /// Adds the threshold for a row, and the sleeps that were under it.
    pub fn describe_short_sleeps(
        &self,
        channel: u16,
        shortest_ns: u64,
        source: &mut manifest::Source,
    ) -> Result<()> {
        let key = u32::from(channel);
        let per_cpu = self.skel.maps.short_sleeps.lookup_percpu(bytes_of(&key), MapFlags::ANY)?;
        let short = Vec::from_iter(per_cpu.iter().flatten().map(|sum| from_bytes(sum)));
        let sum = |of: fn(&short_sleeps) -> u64| short.iter().map(of).sum();
        source.settings.insert("shortest_ns".into(), shortest_ns.to_string());
        source.diagnostics.insert(Diagnostic::ShortSleeps.into(), sum(|short| short.count));
        source.diagnostics.insert(Diagnostic::ShortSleepsNs.into(), sum(|short| short.ns));
        Ok(())
    }
}

fn prepare_waits(open: &mut OpenSchedulerSkel<'_>, plan: RingPlan, shared: &Shared) -> Result<()> {
    let maps = &mut open.maps;
    let Some(block) = shared.block_maps.get() else {
        // Work items matter only for passing requests on.
        open.progs.waits_queue_work.set_autoload(false);
        open.progs.waits_start_work.set_autoload(false);
        return Ok(maps.name_notes.set_max_entries(plan.room_for_notes(ROOM_FOR_FILES))?);
    };
    maps.completions.reuse_fd(block.completions.as_fd())?;
    maps.task_notes.reuse_fd(block.task_notes.as_fd())?;
    Ok(maps.name_notes.reuse_fd(block.name_notes.as_fd())?)
}

fn shape(names: Names) -> call_shape {
    let (kind, argument) = match names {
        Names::Nothing => (call_kind::CALL_WITHOUT_FILE, 0),
        Names::Fd(argument) => (call_kind::CALL_ON_FD, argument),
        Names::Transferred(argument) => (call_kind::CALL_TRANSFER, argument),
        Names::Path(argument) => (call_kind::CALL_ON_PATH, argument),
        Names::Iocbs(argument) => (call_kind::CALL_ON_IOCBS, argument),
    };
    call_shape { kind: kind.0 as u8, argument }
}
