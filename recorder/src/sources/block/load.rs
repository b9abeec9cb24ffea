//! Sizes the maps, sets the filters, and attaches the block programs, not yet armed.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use iotape_format::tables::{STACKS, WAITS};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};
use libbpf_rs::{MapCore, MapFlags};

use super::constants::KernelConstants;
use super::wire::{BlockSkel, BlockSkelBuilder, DiskChoice, DiskName, OpenBlockSkel, SectorRange};
use crate::bpf::{
    Common, Features, ROOM_FOR_FILES, RingPlan, bytes_of, explain_failure, has_compare_and_swap,
    skipped_runs, storage,
};
use crate::clock::nanos;
use crate::config::Config;
use crate::host::disks::{Choice, sysfs};
use crate::sources::shared::{BlockMaps, Shared};

const IN_FLIGHT_PER_CPU: u32 = 4096;
const DEFAULT_IN_FLIGHT: (u32, u32) = (64 << 10, 96 << 10);
/// Each disk has a tally for each op and cause, and each tally a count for each CPU.
const TALLIES: (u32, u32) = (1024, 4096);
const TALLY_COUNTS: u32 = 1 << 18;

pub fn load(
    config: &Config,
    shared: &Shared,
    choice: &Choice,
    constants: &KernelConstants,
) -> Result<(BlockSkel<'static>, Common)> {
    let mut open = BlockSkelBuilder::default().open(storage())?;
    let plan = RingPlan::for_block(config.buffer)?;
    let features =
        Features { stacks: config.records(STACKS.name), waits: config.records(WAITS.name) };
    shared.configure_programs(open.open_object_mut(), config, plan, features)?;
    let common = Common::with_rings(open.open_object_mut(), "rings", plan)?;
    configure(&mut open, config, choice, constants, &common)?;
    let mut skel = open.load().map_err(explain_failure)?;

    Common::install(skel.object())?;
    for (disk, partitions) in choice.disks() {
        let kept = sector_ranges(disk, partitions)?;
        skel.maps.chosen_disks.update(
            bytes_of(&disk_name(disk)),
            bytes_of(&kept),
            MapFlags::ANY,
        )?;
    }
    skel.attach().map_err(explain_failure)?;
    attach_backups(&mut skel, config.backup_probes)?;
    let _ = shared.block_maps.set(BlockMaps::open(skel.object())?);
    Ok((skel, common))
}

/// Attaches the backup of each completion probe that the kernel has begun to skip. A backup runs at
/// every completion, so a host whose completions never nest is spared it.
pub fn attach_backups(skel: &mut BlockSkel<'_>, is_forced: bool) -> Result<()> {
    let (progs, links) = (&skel.progs, &mut skel.links);
    for (probe, backup, link) in [
        (&progs.on_complete, &progs.on_complete_backup, &mut links.on_complete_backup),
        (&progs.on_bio_complete, &progs.on_bio_complete_backup, &mut links.on_bio_complete_backup),
    ] {
        if link.is_none() && (is_forced || skipped_runs(probe) > 0) {
            *link = Some(backup.attach().map_err(explain_failure)?);
        }
    }
    Ok(())
}

fn configure(
    open: &mut OpenBlockSkel<'_>,
    config: &Config,
    choice: &Choice,
    constants: &KernelConstants,
    common: &Common,
) -> Result<()> {
    let (least, most) = DEFAULT_IN_FLIGHT;
    let in_flight =
        config.max_inflight.unwrap_or((IN_FLIGHT_PER_CPU * common.plan.cpus).clamp(least, most));
    let slot_bits = (in_flight / 4).max(2).ilog2();

    // A plain store releases a slot, which is safe only on a processor that keeps stores in order.
    let uses_slots = cfg!(target_arch = "x86_64") && has_compare_and_swap();
    open.progs.on_queue.set_autoload(uses_slots);
    open.progs.on_issue.set_autoload(uses_slots);
    open.progs.on_queue_without_cas.set_autoload(!uses_slots);
    open.progs.on_issue_without_cas.set_autoload(!uses_slots);

    let lacks_iostats = |disk: &String| {
        let disk = sysfs::describe(disk);
        !disk.bio_based && disk.queue.get("iostats").is_some_and(|on| on == "0")
    };
    let mut disks = sysfs::names().into_iter().filter(|name| choice.has_disk(name));
    open.progs.on_getrq.set_autoload(disks.any(|disk| lacks_iostats(&disk)));
    open.progs.on_complete_backup.set_autoattach(false);
    open.progs.on_bio_complete_backup.set_autoattach(false);

    open.progs.on_dirty_folio.set_autoload(constants.has_folios);
    open.progs.on_dirty_page.set_autoload(!constants.has_folios);

    let maps = &mut open.maps;
    maps.dirtiers.set_max_entries(common.plan.room_for_notes(ROOM_FOR_FILES))?;
    if config.files {
        maps.name_notes.set_max_entries(common.plan.room_for_notes(ROOM_FOR_FILES))?;
    }
    maps.tallies.set_max_entries((TALLY_COUNTS / common.plan.cpus).clamp(TALLIES.0, TALLIES.1))?;
    maps.slots.set_max_entries(1 << slot_bits)?;
    maps.spill.set_max_entries(in_flight)?;
    maps.chosen_disks.set_max_entries(choice.disks().len().max(1) as u32)?;
    maps.disk_notes.set_max_entries(common.plan.room_for_notes(4096))?;
    if config.files && config.records(STACKS.name) {
        maps.origin_notes.set_max_entries(common.plan.room_for_notes(65_536))?;
    }

    let settings = maps.rodata_data.as_mut().context("the programs have no settings")?;
    settings.kernel = constants.facts;
    settings.slot_bits = slot_bits;
    settings.every_disk = choice.is_every_disk();
    settings.by_partition = !choice.partitions().is_empty();
    settings.only_slower_ns = config.only_slower.map_or(0, nanos) as u64;
    settings.skips_completions = config.skip_completions > 0;
    maps.bss_data.as_mut().context("the programs have no variables")?.completions_to_skip =
        config.skip_completions.into();
    Ok(())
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
