//! Sets up what the programs of every source share: filters, rings, notes and tallies.

use std::mem::MaybeUninit;

use anyhow::{Context, Result, ensure};
use libbpf_rs::{MapCore, MapHandle, Object, OpenObject};

use super::wire::{CommonSettings, TaskFilter};
use super::{RingPlan, Rings, bytes_of, check_privileges, run_once, tallies};
use crate::cgroups::ChosenCgroup;
use crate::cli::Args;
use crate::proc::{exists, no_such_process};
use crate::source::Shared;

/// An LRU map evicts early unless it has well over this many entries for each CPU.
const LRU_PER_CPU: u32 = 256;

/// Where an object is opened. The programs last as long as the process does.
pub fn storage() -> &'static mut MaybeUninit<OpenObject> {
    Box::leak(Box::new(MaybeUninit::uninit()))
}

pub fn map_named(object: &Object, name: &str) -> Result<MapHandle> {
    let map = object.maps().find(|map| map.name() == name);
    Ok(MapHandle::try_from(&map.with_context(|| format!("the programs have no map {name}"))?)?)
}

pub struct Common {
    pub plan: RingPlan,
    pub rings: Rings,
}

impl Common {
    /// Comes before the object is loaded, and [`Self::install`] after.
    pub fn prepare(
        open: &mut OpenObject,
        args: &Args,
        shared: &Shared,
        plan: RingPlan,
        with_stacks: bool,
    ) -> Result<Self> {
        check_privileges()?;
        let common = Self { plan, rings: Rings::create("rings", plan)? };
        let settings = CommonSettings {
            task_filter: task_filter(args)?,
            page_bytes: procfs::page_size(),
            ring_wake_bytes: plan.bytes / 4,
            stack_wake_bytes: RingPlan::for_stacks(args.buffer)?.bytes / 4,
            ring_count: plan.count,
            follows_command: args.follows_command().into(),
            with_stacks: with_stacks.into(),
        };
        let names = if args.files { 32_768 } else { 4096 };
        for mut map in open.maps_mut() {
            match map.name().to_str().unwrap_or_default() {
                ".rodata.common" => map.set_initial_value(bytes_of(&settings))?,
                "task_notes" => map.set_max_entries(common.room_for_notes(16_384))?,
                "name_notes" => map.set_max_entries(common.room_for_notes(names))?,
                "stack_rings" if with_stacks => {
                    map.reuse_fd(shared.stack_rings(args)?.borrow().map())?
                }
                "rings" => map.reuse_fd(common.rings.map())?,
                _ => {}
            }
        }
        Ok(common)
    }

    pub fn room_for_notes(&self, wanted: u32) -> u32 {
        wanted.max(LRU_PER_CPU * self.plan.count)
    }

    pub fn install(object: &mut Object) -> Result<()> {
        tallies::prepare(&map_named(object, "tallies")?)?;
        let identify = object.progs_mut().find(|program| program.name() == "identify_recorder");
        run_once(&identify.context("the programs cannot identify the recorder")?, &[]).map(drop)
    }
}

fn task_filter(args: &Args) -> Result<TaskFilter> {
    let mut filter = TaskFilter { pid_count: args.pids.len() as u32, ..TaskFilter::default() };
    let most = filter.pids.len();
    filter
        .pids
        .get_mut(..args.pids.len())
        .with_context(|| format!("--pid may be given at most {most} times"))?
        .copy_from_slice(&args.pids);
    for &pid in &args.pids {
        ensure!(exists(pid), no_such_process(pid));
    }
    if let Some(path) = &args.cgroup {
        filter.by_cgroup = 1;
        [filter.cgroup_v1, filter.cgroup_v2] = ChosenCgroup::find(path)?.ids();
    }
    Ok(filter)
}
