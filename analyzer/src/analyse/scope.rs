//! Which rows may be added together, so that no I/O counts twice.
//!
//! One I/O has a row on each layer of a stack of disks, and a flush has one for the caller and one
//! for the device's command.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::Op;
use rustc_hash::FxHashMap;

use super::Key;
use crate::load::{Fold, Io, Name, Selection, Tape};
use crate::units;

/// A disk that moves this many times the bytes of the disks above it is mostly used directly, as
/// when only its swap partition is encrypted. RAID and thin provisioning add less than that.
const MOSTLY_DIRECT: u64 = 4;

pub struct Scope {
    layer: Layer,
    with_device_flushes: bool,
}

enum Layer {
    Every,
    Leaves,
    AllBut(Vec<Name>),
}

impl Scope {
    /// For sums over whatever `keys` leaves out. Says in `notes` which disks were passed over.
    pub fn choose(selection: &Selection, keys: &[Key], notes: &mut Vec<String>) -> Result<Self> {
        let filter = &selection.filter;
        let by_submitter =
            filter.names_a_submitter() || keys.iter().any(|key| key.names_a_submitter());
        let is_stacked =
            selection.tape.manifest().disks.iter().any(|disk| !disk.beneath.is_empty());
        let layer = if keys.contains(&Key::Disk) {
            Layer::Every
        } else if is_stacked && by_submitter {
            Layer::AllBut(Stack::survey(selection)?.all_but_top(notes))
        } else if filter.disks.is_empty() {
            if is_stacked {
                notes.push("Disks are stacked, so figures over all disks count the lowest.".into());
            }
            Layer::Leaves
        } else if is_stacked {
            Layer::AllBut(Stack::survey(selection)?.all_but_bottom())
        } else {
            Layer::Every
        };
        let only_device_flushes = filter.ops == [Name::new(Op::DeviceFlush.as_str())];
        Ok(Self { layer, with_device_flushes: keys.contains(&Key::Op) || only_device_flushes })
    }

    pub fn columns(&self) -> impl Iterator<Item = &'static str> {
        let layer = match self.layer {
            Layer::Every => None,
            Layer::Leaves => Some("leaf"),
            Layer::AllBut(_) => Some("disk"),
        };
        layer.into_iter().chain(["op"])
    }

    #[inline]
    pub fn admits(&self, io: &Io) -> bool {
        (self.with_device_flushes || !io.is_device_flush())
            && match &self.layer {
                Layer::Every => true,
                Layer::Leaves => io.leaf,
                Layer::AllBut(disks) => !disks.contains(&io.disk),
            }
    }
}

/// Every disk under `top`, however deep.
pub fn disks_beneath(tape: &Tape, top: Name) -> BTreeSet<Name> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![top]);
    while let Some(upper) = pending.pop() {
        let lower = tape.disk(upper.as_str()).into_iter().flat_map(|disk| &disk.beneath);
        pending.extend(lower.map(|name| Name::new(name)).filter(|name| found.insert(*name)));
    }
    found.remove(&top);
    found
}

/// The disks that have selected rows.
struct Stack(BTreeMap<Name, StackedDisk>);

struct StackedDisk {
    bytes: u64,
    beneath: BTreeSet<Name>,
}

impl Stack {
    fn survey(selection: &Selection) -> Result<Self> {
        let BytesByDisk(moved) = selection.fold(&["disk", "op", "bytes"], BytesByDisk::default)?;
        let stacked =
            |disk, bytes| StackedDisk { bytes, beneath: disks_beneath(selection.tape, disk) };
        Ok(Self(moved.into_iter().map(|(disk, bytes)| (disk, stacked(disk, bytes))).collect()))
    }

    fn all_but_bottom(&self) -> Vec<Name> {
        let is_upper =
            |disk: &StackedDisk| disk.beneath.iter().any(|name| self.0.contains_key(name));
        self.0.iter().filter(|(_, disk)| is_upper(disk)).map(|(name, _)| *name).collect()
    }

    /// The top layer names the real submitter: beneath dm-crypt or RAID, kernel threads submit.
    fn all_but_top(&self, notes: &mut Vec<String>) -> Vec<Name> {
        let above =
            |lower: Name| self.0.iter().filter(move |(_, disk)| disk.beneath.contains(&lower));
        let mut minor = BTreeSet::new();
        for (name, disk) in &self.0 {
            let from_above =
                above(*name).map(|(_, upper)| upper.bytes).fold(0, u64::saturating_add);
            if disk.bytes > from_above.saturating_mul(MOSTLY_DIRECT) {
                minor.extend(above(*name).map(|(upper, _)| *upper));
            }
        }
        let is_covered = |name: Name| above(name).any(|(upper, _)| !minor.contains(upper));
        let (left_out, counted): (Vec<Name>, Vec<Name>) =
            self.0.keys().partition(|name| minor.contains(name) || is_covered(**name));
        let note = format!(
            "Disks are stacked, so figures by submitter count the I/O of {} and leave out that of \
             {}. Choose another layer with --disk.",
            units::list(&counted, 6),
            units::list(&left_out, 6)
        );
        if !left_out.is_empty() && !notes.contains(&note) {
            notes.push(note);
        }
        left_out
    }
}

#[derive(Default)]
struct BytesByDisk(FxHashMap<Name, u64>);

impl BytesByDisk {
    fn count(&mut self, disk: Name, bytes: u64) {
        let sum = self.0.entry(disk).or_default();
        *sum = sum.saturating_add(bytes);
    }
}

impl Fold for BytesByDisk {
    fn add(&mut self, ios: &[Io]) {
        ios.iter().for_each(|io| self.count(io.disk, io.moved_bytes().unwrap_or(0)));
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(disk, bytes)| self.count(disk, bytes));
    }
}
