//! Tells the rows that repeat a volume's I/O from those that went straight to the disk beneath it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::Op;
use rustc_hash::FxHashSet;

use super::members::{self, KernelThreads, disks_beneath};
use super::streams::{Amount, Stream, Streams, Submitter};
use crate::query::Scan;
use crate::tape::Name;

/// A kernel thread that moves this many times the bytes of the volumes above it has work of its own,
/// such as a resync. RAID and thin provisioning add less than that.
const MAX_AMPLIFICATION: u128 = 4;

/// The streams of `scan` that came down from a volume with selected rows.
pub fn among(scan: &Scan) -> Result<FxHashSet<Stream>> {
    let selected = Streams::read(scan)?;
    let (tape, disks) = (scan.tape, selected.disks());
    let mut volumes_above = BTreeMap::<Name, Vec<Name>>::new();
    for &volume in &disks {
        for &disk in disks_beneath(tape, volume).intersection(&disks) {
            volumes_above.entry(disk).or_default().push(volume);
        }
    }
    if volumes_above.is_empty() {
        return Ok(FxHashSet::default());
    }
    // A filter may keep a request on one layer alone, so the layers are compared unfiltered.
    let all = &match scan.filter.is_narrowed() {
        true => Streams::read_unfiltered(scan)?,
        false => selected.clone(),
    };
    let kernel = KernelThreads::read(tape)?;
    let members = members::find(all, tape, &kernel);
    let mut relayed = FxHashSet::default();
    for (disk, volumes) in volumes_above {
        let layers = Layers::new(all, disk, &volumes, &members, &kernel);
        let own = all.0.iter().filter(|(it, _)| it.disk == disk && selected.0.contains_key(it));
        relayed.extend(own.filter(|(it, amount)| layers.relayed(it, amount)).map(|(it, _)| *it));
    }
    Ok(relayed)
}

/// One disk, and what the volumes above it were sent.
struct Layers<'a> {
    members: &'a BTreeSet<Name>,
    kernel: &'a KernelThreads,
    /// The submitters that used a partition of the disk on which no volume lies.
    direct_users: BTreeSet<Submitter>,
    /// Each user of the volumes, with the flushes that it asked them for.
    volume_users: BTreeMap<Submitter, u64>,
    volume_ops: BTreeSet<Name>,
    volume_bytes: u128,
}

impl<'a> Layers<'a> {
    fn new(
        all: &Streams,
        disk: Name,
        volumes: &[Name],
        members: &'a BTreeSet<Name>,
        kernel: &'a KernelThreads,
    ) -> Self {
        let is_plain = |it: &&Stream| it.partition.is_some_and(|name| !members.contains(&name));
        let direct = all.0.keys().filter(|stream| stream.disk == disk).filter(is_plain);
        let mut layers = Self {
            members,
            kernel,
            direct_users: direct.map(|stream| stream.submitter).collect(),
            volume_users: BTreeMap::new(),
            volume_ops: BTreeSet::new(),
            volume_bytes: 0,
        };
        for (stream, amount) in all.0.iter().filter(|(it, _)| volumes.contains(&it.disk)) {
            *layers.volume_users.entry(stream.submitter).or_default() += amount.flushes;
            layers.volume_ops.insert(stream.op);
            layers.volume_bytes += amount.bytes;
        }
        layers
    }

    fn relayed(&self, stream: &Stream, amount: &Amount) -> bool {
        let flushes_above = self.volume_users.get(&stream.submitter).copied();
        let uses_volume = flushes_above.is_some();
        let may_relay = self.kernel.may_relay(stream.submitter);
        match Op::parse(stream.op.as_str()) {
            // A flush has no partition, so all of a submitter's flushes count where most went.
            Some(Op::Flush) if self.direct_users.contains(&stream.submitter) => {
                2 * flushes_above.unwrap_or(0) > amount.flushes
            }
            Some(Op::Flush) => may_relay || uses_volume,
            Some(Op::DeviceFlush | Op::Passthrough) => self.volume_ops.contains(&stream.op),
            _ if !self.members.contains(&stream.device()) => false,
            _ if may_relay && !uses_volume => amount.bytes <= MAX_AMPLIFICATION * self.volume_bytes,
            _ => uses_volume,
        }
    }
}
