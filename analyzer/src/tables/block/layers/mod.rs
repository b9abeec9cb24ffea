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
pub use members::disks_beneath;
use rustc_hash::FxHashSet;
use streams::{Stream, Streams};

use super::Io;
use crate::caveat::Caveats;
use crate::query::{Key, Predicate, Scan};
use crate::tape::{Name, Rows};
use crate::units;

#[derive(Clone)]
pub struct LayerFilter {
    layer: Layer,
    with_device_flushes: bool,
}

#[derive(Clone)]
enum Layer {
    Every,
    Leaves,
    AllButDisks(Vec<Name>),
    AllButStreams(FxHashSet<Stream>),
}

impl LayerFilter {
    /// The filter for sums over whatever `keys` leaves out. Says in `notes` which disks were
    /// skipped.
    pub fn choose(scan: &Scan, keys: &[Key], notes: &mut Caveats) -> Result<Self> {
        let filter = &scan.filter;
        let by_submitter =
            filter.names_a_submitter() || keys.iter().any(|key| key.names_a_submitter);
        let is_stacked = scan.tape.manifest().disks.iter().any(|disk| !disk.beneath.is_empty());
        let layer = if keys.contains(&Key::DISK) {
            Layer::Every
        } else if is_stacked && by_submitter {
            as_submitted(scan, notes)?
        } else if filter.disks.is_empty() {
            if is_stacked {
                notes.push("Disks are stacked, so figures over all disks count the lowest.");
            }
            Layer::Leaves
        } else if is_stacked {
            lowest_chosen(scan)?
        } else {
            Layer::Every
        };
        let only_device_flushes = filter.typed.get("op") == [Op::DeviceFlush.as_str()];
        Ok(Self { layer, with_device_flushes: keys.contains(&Key::OP) || only_device_flushes })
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

    pub fn predicate(self) -> Predicate {
        Predicate::on_batches(self.columns().collect(), move |rows| self.select(rows))
    }

    /// Those of `rows` that count.
    pub fn select(&self, rows: Rows) -> Vec<u32> {
        let has_device_flushes =
            || rows.batch.names("op").1.iter().any(|op| op.as_str() == Op::DeviceFlush.as_str());
        let is_whole_layer = match self.layer {
            Layer::Every => true,
            Layer::Leaves => !rows.batch.numbers("leaf").contains(&0),
            _ => false,
        };
        if is_whole_layer && (self.with_device_flushes || !has_device_flushes()) {
            return rows.selected.into();
        }
        let read = rows.reader();
        rows.passing(|row| self.admits(&read(row)))
    }

    #[inline(always)]
    pub fn admits(&self, io: &Io) -> bool {
        (self.with_device_flushes || !io.is_device_flush())
            && match &self.layer {
                Layer::Every => true,
                Layer::Leaves => io.leaf != Some(false),
                Layer::AllButDisks(disks) => !disks.contains(&io.disk),
                Layer::AllButStreams(streams) => !streams.contains(&Stream::from(io)),
            }
    }
}

/// The top layer names the real submitter: beneath dm-crypt or RAID, kernel threads submit.
fn as_submitted(scan: &Scan, notes: &mut Caveats) -> Result<Layer> {
    let relayed = relayed::among(scan)?;
    let devices = BTreeSet::from_iter(relayed.iter().map(|stream| stream.disk));
    let note = format!(
        "Disks are stacked, so figures by submitter count a volume's I/O on the volume, and not \
         again on {}. Choose one layer with --disk.",
        units::list(&devices, 6)
    );
    notes.push_if(!relayed.is_empty(), note);
    Ok(Layer::AllButStreams(relayed))
}

/// Leaves out each volume whose I/O is among the selected rows of the disks beneath it.
fn lowest_chosen(scan: &Scan) -> Result<Layer> {
    let selected = Streams::read(scan)?;
    let relayed = relayed::among(scan)?;
    let is_repeated = |volume: &Name| {
        let beneath = disks_beneath(scan.tape, *volume);
        relayed.iter().any(|stream| beneath.contains(&stream.disk))
    };
    Ok(Layer::AllButDisks(selected.disks().into_iter().filter(is_repeated).collect()))
}
