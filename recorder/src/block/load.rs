//! Sizes the maps, sets the filters, and attaches the block programs, not yet armed.

use std::collections::BTreeSet;
use std::mem::MaybeUninit;

use anyhow::{Context, Result, ensure};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};
use libbpf_rs::{MapCore, MapFlags, MapHandle};

use super::dialect::Dialect;
use super::tallies;
use super::wire::{
    BlockSkel, BlockSkelBuilder, DiskChoice, DiskName, OpenBlockSkel, SectorRange, TaskFilter,
};
use crate::bpf::{RingPlan, Rings, bytes_of, explain_failure, has_compare_and_swap, run_once};
use crate::cgroups::CgroupIds;
use crate::cli::Args;
use crate::clock::nanos;
use crate::disks::{Choice, sysfs};

const IN_FLIGHT_PER_CPU: u32 = 4096;
const DEFAULT_IN_FLIGHT: (u32, u32) = (1 << 16, 1 << 19);
/// An LRU map evicts early unless it has well over this many entries for each CPU.
const LRU_PER_CPU: u32 = 256;

pub fn load(
    args: &Args,
    choice: &Choice,
    dialect: &Dialect,
    plan: RingPlan,
    rings: &Rings,
) -> Result<BlockSkel<'static>> {
    // The programs last as long as the process does.
    let storage = Box::leak(Box::new(MaybeUninit::uninit()));
    let mut open = BlockSkelBuilder::default().open(storage)?;
    configure(&mut open, args, choice, dialect, plan)?;
    open.maps.rings.set_inner_map_fd(rings.fds()[0])?;
    let mut skel = open.load().map_err(explain_failure)?;

    rings.install(&MapHandle::try_from(&skel.maps.rings)?)?;
    tallies::prepare(&skel.maps.tallies)?;
    for (disk, partitions) in choice.disks() {
        let kept = sector_ranges(disk, partitions)?;
        skel.maps.chosen_disks.update(
            bytes_of(&disk_name(disk)),
            bytes_of(&kept),
            MapFlags::ANY,
        )?;
    }
    run_once(&skel.progs.identify_recorder, &[])?;
    skel.attach().map_err(explain_failure)?;
    Ok(skel)
}

fn configure(
    open: &mut OpenBlockSkel<'_>,
    args: &Args,
    choice: &Choice,
    dialect: &Dialect,
    plan: RingPlan,
) -> Result<()> {
    let (least, most) = DEFAULT_IN_FLIGHT;
    let in_flight =
        args.max_inflight.unwrap_or((IN_FLIGHT_PER_CPU * plan.count).clamp(least, most));
    let slot_bits = (in_flight / 4).max(2).ilog2();
    let notes = |wanted: u32| wanted.max(LRU_PER_CPU * plan.count);

    // A plain store releases a slot, which is safe only on a processor that keeps stores in order.
    let uses_slots = cfg!(target_arch = "x86_64") && has_compare_and_swap();
    open.progs.on_queue.set_autoload(uses_slots);
    open.progs.on_queue_without_cas.set_autoload(!uses_slots);

    let maps = &mut open.maps;
    maps.rings.set_max_entries(plan.count)?;
    maps.slots.set_max_entries(1 << slot_bits)?;
    maps.spill.set_max_entries(in_flight)?;
    maps.chosen_disks.set_max_entries(choice.disks().len().max(1) as u32)?;
    maps.disk_notes.set_max_entries(notes(4096))?;
    maps.task_notes.set_max_entries(notes(16_384))?;
    maps.name_notes.set_max_entries(notes(if args.files { 32_768 } else { 4096 }))?;

    let settings = maps.rodata_data.as_mut().context("the programs have no settings")?;
    settings.kernel = dialect.facts;
    settings.slot_bits = slot_bits;
    settings.ring_count = plan.count;
    settings.ring_wake_bytes = u64::from(plan.bytes / 4);
    settings.every_disk = choice.is_every_disk();
    settings.by_partition = !choice.partitions().is_empty();
    settings.task_filter = task_filter(args)?;
    settings.only_slower_ns = args.only_slower.map_or(0, nanos) as u64;
    settings.with_files = args.files;
    settings.skips_completions = args.skip_completions > 0;
    maps.bss_data.as_mut().context("the programs have no variables")?.completions_to_skip =
        args.skip_completions.into();
    Ok(())
}

fn task_filter(args: &Args) -> Result<TaskFilter> {
    let mut filter = TaskFilter { pid_count: args.pids.len() as u32, ..TaskFilter::default() };
    let most = filter.pids.len();
    filter
        .pids
        .get_mut(..args.pids.len())
        .with_context(|| format!("--pid may be given at most {most} times"))?
        .copy_from_slice(&args.pids);
    for pid in &args.pids {
        let exists = nix::sys::signal::kill(nix::unistd::Pid::from_raw(*pid as i32), None)
            != Err(nix::Error::ESRCH);
        ensure!(exists, "there is no process {pid}: give --pid a number that `ps` shows here");
    }
    if let Some(path) = &args.cgroup {
        let ids = CgroupIds::find(path)?;
        (filter.by_cgroup, filter.cgroup_v1, filter.cgroup_v2) =
            (1, ids.v1.unwrap_or(0), ids.v2.unwrap_or(0));
    }
    Ok(filter)
}

fn disk_name(name: &str) -> DiskName {
    let mut key = DiskName::default();
    // sysfs writes a slash in a name as `!`.
    key.text.iter_mut().zip(name.replace('!', "/").bytes()).for_each(|(place, byte)| *place = byte);
    key
}

fn sector_ranges(disk: &str, partitions: &BTreeSet<String>) -> Result<DiskChoice> {
    let mut choice = DiskChoice::default();
    let most = choice.partitions.len();
    ensure!(
        partitions.len() <= most,
        "--disk takes at most {most} partitions of {disk}: name the whole disk"
    );
    let chosen = sysfs::partitions(disk)
        .into_iter()
        .filter(|partition| partitions.contains(&partition.name));
    for (range, partition) in choice.partitions.iter_mut().zip(chosen) {
        *range = SectorRange {
            start: partition.start_sector,
            end: partition.start_sector + partition.sectors,
        };
    }
    Ok(choice)
}
