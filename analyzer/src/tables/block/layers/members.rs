//! Infers which partitions the volumes lie on.
//!
//! The manifest names only the whole disks beneath a volume. But each byte sent to a volume reaches
//! one of its members, from the same task or from a kernel thread, so the members are the
//! partitions whose traffic is explained by the volume's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::tables::TASKS;

use super::streams::{Streams, Submitter};
use crate::tape::{Name, Tape, collect, row};

/// Bytes, by op and submitter.
type Traffic = BTreeMap<(Name, Submitter), u128>;

/// The PIDs that the recording knows to be the kernel's.
pub struct KernelThreads(BTreeSet<u64>);

impl KernelThreads {
    pub fn read(tape: &Tape) -> Result<Self> {
        row! {
            struct Task {
                pid: Option<u64>,
                kernel: bool,
            }
        }
        Ok(Self(collect(tape.segments(TASKS.name), |pids: &mut BTreeSet<_>, task: &Task| {
            pids.extend(task.pid.filter(|_| task.kernel));
        })?))
    }

    /// Whether `submitter` could be passing on other tasks' I/O. In an import, only names can tell.
    pub fn may_relay(&self, submitter: Submitter) -> bool {
        submitter.pid.is_some_and(|pid| self.0.contains(&pid))
            || submitter.comm.is_none_or(|comm| comm.as_str().starts_with("kworker"))
            || only_relays(submitter)
    }
}

/// Whether the thread does nothing but pass on I/O, as `dmcrypt_write/2` and `md0_raid1` do.
fn only_relays(submitter: Submitter) -> bool {
    let comm = submitter.comm.map_or("", Name::as_str);
    comm.starts_with("dmcrypt_write") || (comm.starts_with("md") && comm.contains("_raid"))
}

/// The partitions, or whole disks, that any volume with I/O lies on.
pub fn find(streams: &Streams, tape: &Tape, kernel: &KernelThreads) -> BTreeSet<Name> {
    let mut by_disk = BTreeMap::<Name, Traffic>::new();
    // The traffic that no volume has accounted for yet, by disk and by partition.
    let mut unclaimed = BTreeMap::<(Name, Name), Traffic>::new();
    for (stream, amount) in streams.0.iter().filter(|(_, amount)| amount.bytes > 0) {
        let of_device = unclaimed.entry((stream.disk, stream.device())).or_default();
        for traffic in [of_device, by_disk.entry(stream.disk).or_default()] {
            *traffic.entry((stream.op, stream.submitter)).or_default() += amount.bytes;
        }
    }
    let beneath = |volume| directly_beneath(tape, volume);
    let mut volumes =
        Vec::from_iter(by_disk.iter().filter(|(disk, _)| !beneath(**disk).is_empty()));
    volumes.sort_by_key(|(_, traffic)| Reverse(total(traffic)));

    let mut members = BTreeSet::new();
    for (at, &(volume, sent)) in volumes.iter().enumerate() {
        let (disks, mut left) = (beneath(*volume), sent.clone());
        // Each disk beneath the volume has a member, which as a mirror may get all that was sent.
        for disk in &disks {
            let others = volumes[at + 1..].iter().filter(|it| beneath(*it.0).contains(disk));
            let others = Vec::from_iter(others.map(|(_, traffic)| *traffic));
            let devices = unclaimed.iter_mut().filter(|(key, _)| key.0 == *disk);
            let fits = devices.filter_map(|it| Some((fit(sent, &others, it.1, kernel)?, it)));
            if let Some((_, ((_, device), arrived))) = fits.max_by_key(|(fit, _)| *fit) {
                members.insert(*device);
                cancel(&mut left, &mut arrived.clone(), kernel);
                cancel(&mut sent.clone(), arrived, kernel);
            }
        }
        // A volume that was extended lies on further partitions, which got what is left.
        while let Some((_, ((_, device), arrived))) = unclaimed
            .iter_mut()
            .filter(|(key, _)| disks.contains(&key.0))
            .filter_map(|it| Some((fit(&left, &[], it.1, kernel)?, it)))
            .filter(|(fit, _)| fit.balance > 0)
            .max_by_key(|(fit, _)| *fit)
        {
            members.insert(*device);
            cancel(&mut left, arrived, kernel);
        }
    }
    members
}

/// Scores a partition as a volume's member: greater is likelier. The fields are in order of
/// priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_relay: bool,
    /// The bytes that the volume accounts for, less those that no volume does.
    balance: i128,
    bytes_of_same_tasks: u128,
}

/// How well what `arrived` on a partition matches what a volume was `sent`. `None` if not at all.
fn fit(
    sent: &Traffic,
    other_volumes: &[&Traffic],
    arrived: &Traffic,
    kernel: &KernelThreads,
) -> Option<Fit> {
    let mut unexplained = arrived.clone();
    let explained = cancel(&mut sent.clone(), &mut unexplained, kernel);
    for other in other_volumes {
        cancel(&mut (*other).clone(), &mut unexplained, kernel);
    }
    let in_both = arrived.iter().filter_map(|(key, bytes)| Some(sent.get(key)?.min(bytes)));
    (explained > 0).then(|| Fit {
        has_relay: arrived.keys().any(|(_, submitter)| only_relays(*submitter)),
        balance: explained.cast_signed() - total(&unexplained).cast_signed(),
        bytes_of_same_tasks: in_both.sum(),
    })
}

/// Subtracts from both sides the bytes that could be the same I/O, and returns how many they are.
fn cancel(sent: &mut Traffic, arrived: &mut Traffic, kernel: &KernelThreads) -> u128 {
    let mut cancelled = 0;
    let mut take = |sent: &mut u128, arrived: &mut u128| {
        let bytes = (*sent).min(*arrived);
        (*sent, *arrived, cancelled) = (*sent - bytes, *arrived - bytes, cancelled + bytes);
    };
    for (key, arrived) in arrived.iter_mut() {
        sent.get_mut(key).into_iter().for_each(|sent| take(sent, arrived));
    }
    // Kernel threads pass on anyone's bytes. So do the volume's users, since a merged request bears
    // the name of its first bio's task.
    for (key, arrived) in arrived.iter_mut().filter(|(_, bytes)| **bytes > 0) {
        if sent.contains_key(key) || kernel.may_relay(key.1) {
            let of_op = sent.iter_mut().filter(|((op, _), _)| *op == key.0);
            of_op.for_each(|(_, sent)| take(sent, arrived));
        }
    }
    cancelled
}

fn total(traffic: &Traffic) -> u128 {
    traffic.values().sum()
}

fn directly_beneath(tape: &Tape, volume: Name) -> Vec<Name> {
    let disks = tape.disk(volume.as_str()).into_iter().flat_map(|disk| &disk.beneath);
    disks.map(|name| Name::new(name)).collect()
}

/// Every disk under `top`, however deep.
pub fn disks_beneath(tape: &Tape, top: Name) -> BTreeSet<Name> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![top]);
    while let Some(upper) = pending.pop() {
        pending
            .extend(directly_beneath(tape, upper).into_iter().filter(|name| found.insert(*name)));
    }
    found.remove(&top);
    found
}
