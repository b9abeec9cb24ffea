//! Sets up what the programs of every source share: filters, rings, notes and tallies.

use std::mem::MaybeUninit;

use anyhow::{Context, Result, ensure};
use libbpf_rs::{MapCore, MapHandle, Object, OpenObject};

use super::wire::{CommonSettings, TargetIds, TaskFilter};
use super::{RingPlan, Rings, bytes_of, run_once, tallies};
use crate::config::{Config, Target};
use crate::host::cgroups::ChosenCgroup;
use crate::host::proc::{exists, no_such_process};

/// Storage for an opened BPF object. It is leaked, since the programs last as long as the process.
pub fn storage() -> &'static mut MaybeUninit<OpenObject> {
    Box::leak(Box::new(MaybeUninit::uninit()))
}

pub fn map_named(object: &Object, name: &str) -> Result<MapHandle> {
    let map = object.maps().find(|map| map.name() == name);
    Ok(MapHandle::try_from(&map.with_context(|| format!("the programs have no map {name}"))?)?)
}

/// The parts of the shared headers that an object uses.
#[derive(Clone, Copy, Default)]
pub struct Features {
    pub stacks: bool,
    pub waits: bool,
}

pub struct Common {
    pub plan: RingPlan,
    pub rings: Rings,
}

impl Common {
    /// Sets the filters and sizes the notes. Call this before the object is loaded, and
    /// [`Self::install`] after.
    pub fn configure(
        open: &mut OpenObject,
        config: &Config,
        plan: RingPlan,
        features: Features,
    ) -> Result<()> {
        let settings = CommonSettings {
            task_filter: task_filter(config)?,
            target: target_ids(config)?,
            page_bytes: procfs::page_size(),
            ring_wake_bytes: plan.bytes / 4,
            stack_wake_bytes: RingPlan::for_stacks(config.buffer)?.bytes / 4,
            ring_count: plan.count as u16,
            ring_shift: plan.shift as u16,
            follows_command: (config.follows_command() || config.target.is_some()).into(),
            with_stacks: features.stacks.into(),
            with_files: config.files.into(),
            with_waits: features.waits.into(),
        };
        for mut map in open.maps_mut() {
            match map.name().to_str().unwrap_or_default() {
                ".rodata.common" => map.set_initial_value(bytes_of(&settings))?,
                "task_notes" => map.set_max_entries(plan.room_for_notes(16_384))?,
                "stack_scratch" if !features.stacks => map.set_max_entries(1)?,
                "name_notes" => map.set_max_entries(plan.room_for_notes(4096))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Creates the rings of the object's map `name`.
    pub fn with_rings(open: &mut OpenObject, name: &str, plan: RingPlan) -> Result<Self> {
        let rings = Rings::create(name, plan)?;
        rings.give_to(open)?;
        Ok(Self { plan, rings })
    }

    pub fn install(object: &Object) -> Result<()> {
        tallies::prepare(&map_named(object, "tallies")?)?;
        let identify = object.progs_mut().find(|program| program.name() == "identify_recorder");
        run_once(&identify.context("the programs cannot identify the recorder")?, &[]).map(drop)
    }
}

fn task_filter(config: &Config) -> Result<TaskFilter> {
    let mut filter = TaskFilter { pid_count: config.pids.len() as u32, ..TaskFilter::default() };
    let most = filter.pids.len();
    filter
        .pids
        .get_mut(..config.pids.len())
        .with_context(|| format!("--pid may be given at most {most} times"))?
        .copy_from_slice(&config.pids);
    for &pid in &config.pids {
        ensure!(exists(pid), no_such_process(pid));
    }
    if let Some(path) = &config.cgroup {
        filter.by_cgroup = 1;
        [filter.cgroup_v1, filter.cgroup_v2] = ChosenCgroup::find(path)?.ids();
    }
    Ok(filter)
}

fn target_ids(config: &Config) -> Result<TargetIds> {
    let mut ids = TargetIds::default();
    match &config.target {
        Some(Target::Process(pid)) => ids.pid = (*pid).into(),
        Some(Target::Cgroup(path)) => {
            [ids.cgroup_v1, ids.cgroup_v2] = ChosenCgroup::find(path)?.ids()
        }
        None => {}
    }
    Ok(ids)
}
