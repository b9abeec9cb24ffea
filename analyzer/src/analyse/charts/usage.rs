//! How much each disk was used, and where.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Bands;
use crate::analyse::stalls::Stall;
use crate::load::{BlockScan, Fold, Io, Name, Part};

const BANDS: u64 = 96;

#[derive(Default)]
pub struct Usage {
    pub disk: Name,
    time_ns: u128,
    ios: u64,
    /// The lowest and the highest sector at which a request started.
    sectors: Option<(u64, u64)>,
}

impl Usage {
    /// Each disk's usage: the disks with the worst of `stalls` first, then by their requests' time.
    pub fn ranked(scan: &BlockScan, stalls: &[Stall]) -> Result<Vec<Self>> {
        let columns = [Part::Total.columns(), &["disk", "sector", "bytes"]].concat();
        let mut disks = Vec::from_iter(scan.fold(&columns, Usages::default)?.0.into_values());
        disks.sort_by_cached_key(|usage| {
            let worst = stalls.iter().position(|stall| stall.disk == usage.disk);
            (worst.unwrap_or(usize::MAX), Reverse((usage.time_ns, usage.ios)), usage.disk)
        });
        Ok(disks)
    }

    pub fn bands(&self) -> Option<Bands> {
        let (first_sector, last) = self.sectors?;
        let sectors_each = (last - first_sector + 1).div_ceil(BANDS).next_multiple_of(8);
        Some(Bands { first_sector, sectors_each, count: (last - first_sector) / sectors_each + 1 })
    }
}

#[derive(Default)]
struct Usages(FxHashMap<Name, Usage>);

impl Usages {
    fn count(&mut self, more: Usage) {
        let usage = self.0.entry(more.disk).or_default();
        usage.disk = more.disk;
        usage.time_ns += more.time_ns;
        usage.ios += more.ios;
        let both = usage.sectors.into_iter().chain(more.sectors);
        usage.sectors = both.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Fold for Usages {
    fn add(&mut self, ios: &[Io]) {
        for io in ios {
            let sectors = io.sectors().map(|sectors| (sectors.start, sectors.start));
            self.count(Usage { disk: io.disk, time_ns: io.elapsed_ns().into(), ios: 1, sectors });
        }
    }

    fn merge(&mut self, other: Self) {
        other.0.into_values().for_each(|usage| self.count(usage));
    }
}
