//! How much of the time each disk had a request in flight.
//!
//! The exact figure needs the requests in order of time, as `iotape stages` reads them. Looking at
//! 65,536 evenly spaced instants gives it within a percent, in any order.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::disk_ops::{DiskLoad, DiskOp};
use crate::merge::Bins;
use crate::query::{Fold, Key, Scan};
use crate::spans::length_ns;
use crate::tables::block::{Io, Part};
use crate::tape::Name;
use crate::units;

const INSTANT_BITS: u32 = 16;

/// For each disk, whether it was busy at each instant.
pub type Instants = BTreeMap<Name, Bins<bool>>;

/// The instants lie 2 to this power of nanoseconds apart.
fn step_bits(span: &Range<i64>) -> u32 {
    (length_ns(span).max(1).ilog2()).saturating_sub(INSTANT_BITS)
}

pub fn fold<'a>(scan: &Scan<'a>) -> Fold<'a, Instants> {
    let span = scan.tape.clamp(&scan.filter.window);
    let columns = [&["time_ns", "disk"], Part::Total.columns()].concat();
    scan.fold(columns, move |all: &mut Instants, rows| {
        let (read, bits) = (rows.reader::<Io>(), step_bits(&span));
        let next = |ns: i64| {
            (ns.clamp(span.start, span.end).abs_diff(span.start).div_ceil(1 << bits)) as usize
        };
        for (_, members) in rows.split(&[Key::DISK]).parts() {
            let instants = all.entry(read(members[0]).disk).or_default();
            let mut marked = 0..0;
            for &row in members {
                let during = next(read(row).time_ns)..next(read(row).end_ns());
                if !during.is_empty() && (during.start < marked.start || during.end > marked.end) {
                    during.clone().for_each(|instant| *instants.at(instant) = true);
                    marked = during;
                }
            }
        }
    })
}

/// One for each disk of `rows`, in their order.
pub fn loads(
    busy: Fold<Instants>,
    rows: &[DiskOp],
    span: &Range<i64>,
    covered_ns: Option<u64>,
) -> Result<Vec<DiskLoad>> {
    let busy = busy.finish()?;
    let load = |rows: &[DiskOp]| {
        let (disk, callers) = (rows[0].disk, rows.iter().filter(|row| !row.is_device_flush()));
        let time_ns: u128 = callers.clone().map(|row| row.totals.total_time_ns()).sum();
        let instants = busy.get(&disk).map_or(0, |it| it.values.iter().filter(|is| **is).count());
        let timed_ns = covered_ns.filter(|_| time_ns > 0);
        DiskLoad {
            disk,
            iops: units::per_second(callers.map(|row| row.totals.in_window().0).sum(), covered_ns),
            busy_share: timed_ns.and_then(|ns| {
                Some(units::ratio((instants as u128) << step_bits(span), ns)?.min(1.0))
            }),
            mean_depth: timed_ns.and_then(|ns| units::ratio(time_ns, ns)),
        }
    };
    Ok(rows.chunk_by(|a, b| a.disk == b.disk).map(load).collect())
}
