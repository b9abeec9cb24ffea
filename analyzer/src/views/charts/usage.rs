//! How much each disk was used, and where.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnosis::stalls::Stall;
use crate::merge::{Max, Merge, Min, merge_fields};
use crate::query::{Fold, Key, Scan};
use crate::tables::block::{Io, Part};
use crate::tape::Name;

const BANDS: u64 = 96;

#[derive(Default)]
pub struct Usage {
    time_ns: u128,
    ios: u64,
    /// The lowest and the highest sector at which a request started.
    lowest: Min<u64>,
    highest: Max<u64>,
}
merge_fields!(Usage: time_ns, ios, lowest, highest);

impl Usage {
    pub fn fold<'a>(scan: &Scan<'a>) -> Fold<'a, BTreeMap<Name, Self>> {
        let columns = [Part::Total.columns(), &["disk", "sector", "bytes"]].concat();
        scan.fold(columns, |disks: &mut BTreeMap<Name, Self>, rows| {
            let read = rows.reader::<Io>();
            for (_, members) in rows.split(&[Key::DISK]).parts() {
                let mut usage = Self { ios: members.len() as u64, ..Self::default() };
                for io in members.iter().map(|row| read(*row)) {
                    usage.time_ns += u128::from(io.elapsed_ns());
                    usage.lowest.add(io.sectors().map(|sectors| sectors.start));
                    usage.highest.add(io.sectors().map(|sectors| sectors.start));
                }
                disks.entry(read(members[0]).disk).or_default().merge(usage);
            }
        })
    }

    /// The disks with the worst of `stalls` first, and then by their requests' time.
    pub(super) fn ranked(disks: BTreeMap<Name, Self>, stalls: &[Stall]) -> Vec<(Name, Self)> {
        let mut disks = Vec::from_iter(disks);
        disks.sort_by_cached_key(|(disk, usage)| {
            let worst = stalls.iter().position(|stall| stall.disk == Some(*disk));
            (worst.unwrap_or(usize::MAX), Reverse((usage.time_ns, usage.ios)))
        });
        disks
    }

    pub(super) fn bands(&self) -> Option<Bands> {
        let (first_sector, last) = self.lowest.0.zip(self.highest.0)?;
        let sectors_each = (last - first_sector + 1).div_ceil(BANDS).next_multiple_of(8);
        Some(Bands { first_sector, sectors_each, count: (last - first_sector) / sectors_each + 1 })
    }
}

/// The part of a disk that was used, cut into equal bands.
#[derive(Clone, Copy)]
pub struct Bands {
    pub first_sector: u64,
    pub sectors_each: u64,
    pub count: u64,
}

impl Bands {
    #[inline(always)]
    pub fn holding(&self, io: &Io) -> Option<usize> {
        let band = io.sectors()?.start.checked_sub(self.first_sector)? / self.sectors_each;
        Some(band.min(self.count - 1) as usize)
    }
}
