//! Which rows may be added together, so that no I/O counts twice.
//!
//! One I/O has a row on each layer of a stack of disks, and a flush has one for the caller and one
//! for the device's command.

mod members;
mod relayed;
mod streams;

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::Op;
use rustc_hash::FxHashSet;

use super::Key;
use crate::load::{BlockScan, Io, Name, Tape};
use crate::units;
use streams::{Stream, Streams};

pub struct LayerFilter {
    layer: Layer,
    with_device_flushes: bool,
}

enum Layer {
    Every,
    Leaves,
    AllButDisks(Vec<Name>),
    AllButStreams(FxHashSet<Stream>),
}

impl LayerFilter {
    /// The filter for sums over whatever `keys` leaves out. Says in `notes` which disks were
    /// skipped.
    pub fn choose(scan: &BlockScan, keys: &[Key], notes: &mut Vec<String>) -> Result<Self> {
        let filter = &scan.filter;
        let by_submitter =
            filter.names_a_submitter() || keys.iter().any(|key| key.names_a_submitter());
        let is_stacked = scan.tape.manifest().disks.iter().any(|disk| !disk.beneath.is_empty());
        let layer = if keys.contains(&Key::Disk) {
            Layer::Every
        } else if is_stacked && by_submitter {
            as_submitted(scan, notes)?
        } else if filter.disks.is_empty() {
            if is_stacked {
                notes.push("Disks are stacked, so figures over all disks count the lowest.".into());
            }
            Layer::Leaves
        } else if is_stacked {
            lowest_chosen(scan)?
        } else {
            Layer::Every
        };
        let only_device_flushes = filter.ops == [Name::new(Op::DeviceFlush.as_str())];
        Ok(Self { layer, with_device_flushes: keys.contains(&Key::Op) || only_device_flushes })
    }

    pub fn columns(&self) -> impl Iterator<Item = &'static str> {
        let layer: &[&str] = match self.layer {
            Layer::Every => &[],
            Layer::Leaves => &["leaf"],
            Layer::AllButDisks(_) => &["disk"],
            Layer::AllButStreams(_) => Stream::COLUMNS,
        };
        layer.iter().copied().chain(["op"])
    }

    #[inline]
    pub fn admits(&self, io: &Io) -> bool {
        (self.with_device_flushes || !io.is_device_flush())
            && match &self.layer {
                Layer::Every => true,
                Layer::Leaves => io.leaf,
                Layer::AllButDisks(disks) => !disks.contains(&io.disk),
                Layer::AllButStreams(streams) => !streams.contains(&Stream::from(io)),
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

/// The top layer names the real submitter: beneath dm-crypt or RAID, kernel threads submit.
fn as_submitted(scan: &BlockScan, notes: &mut Vec<String>) -> Result<Layer> {
    let relayed = relayed::among(&Streams::read(scan)?, scan)?;
    let devices = BTreeSet::from_iter(relayed.iter().map(|stream| stream.disk));
    let note = format!(
        "Disks are stacked, so figures by submitter count a volume's I/O on the volume, and not \
         again on {}. Choose one layer with --disk.",
        units::list(&devices, 6)
    );
    if !relayed.is_empty() && !notes.contains(&note) {
        notes.push(note);
    }
    Ok(Layer::AllButStreams(relayed))
}

/// Leaves out each volume whose I/O is among the selected rows of the disks beneath it.
fn lowest_chosen(scan: &BlockScan) -> Result<Layer> {
    let selected = Streams::read(scan)?;
    let relayed = relayed::among(&selected, scan)?;
    let is_repeated = |volume: &Name| {
        let beneath = disks_beneath(scan.tape, *volume);
        relayed.iter().any(|stream| beneath.contains(&stream.disk))
    };
    Ok(Layer::AllButDisks(selected.disks().into_iter().filter(is_repeated).collect()))
}
