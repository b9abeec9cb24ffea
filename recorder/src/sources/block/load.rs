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
    storage,
};
use crate::clock::nanos;
use crate::config::Config;
use crate::host::disks::{Choice, sysfs};
use crate::sources::shared::{BlockMaps, Shared};

const IN_FLIGHT_PER_CPU: u32 = 4096;
const DEFAULT_IN_FLIGHT: (u32, u32) = (1 << 16, 1 << 19);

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
    let _ = shared.block_maps.set(BlockMaps::open(skel.object())?);
    Ok((skel, common))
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
        config.max_inflight.unwrap_or((IN_FLIGHT_PER_CPU * common.plan.count).clamp(least, most));
    let slot_bits = (in_flight / 4).max(2).ilog2();

    // A plain store releases a slot, which is safe only on a processor that keeps stores in order.
    let uses_slots = cfg!(target_arch = "x86_64") && has_compare_and_swap();
    open.progs.on_queue.set_autoload(uses_slots);
    open.progs.on_queue_without_cas.set_autoload(!uses_slots);

    open.progs.on_dirty_folio.set_autoload(constants.has_folios);
    open.progs.on_dirty_page.set_autoload(!constants.has_folios);

    let maps = &mut open.maps;
    maps.dirtiers.set_max_entries(common.plan.room_for_notes(ROOM_FOR_FILES))?;
    if config.files {
        maps.name_notes.set_max_entries(common.plan.room_for_notes(ROOM_FOR_FILES))?;
    }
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
