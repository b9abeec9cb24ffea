//! One column of the time charts: all their figures for one short span of time.

use iotape_format::Op;

use super::Bands;
use crate::merge::{Bins, Max, Merge, merge_fields};
use crate::query::Tally;
use crate::tables::block::{Io, Part, Totals};

/// Row n of the heat map starts at 2^(n / this) ns.
pub const ROWS_PER_OCTAVE: usize = 6;

/// The heat map's lowest row, which also holds whatever took less than about 1 µs.
pub const LOWEST_ROW: usize = 10 * ROWS_PER_OCTAVE;

#[derive(Clone, Default)]
pub struct Column {
    /// The requests that began in the column. The two sets of bins count these requests.
    pub began: Totals,
    /// Request counts by [`latency_row`].
    pub latencies: Bins<u64>,
    /// By band of sectors: how many requests, and the latency row of the slowest.
    pub sectors: Bins<(u64, Max<u16>)>,
    /// The reads, writes and other requests that finished in the column, with their bytes.
    pub ended: [(u64, u64); 3],
    /// The time of all requests together: in the block layer, and on the device.
    pub request_ns: [u128; 2],
    /// Rows are missing from the column's time.
    pub is_gap: bool,
}
merge_fields!(Column: began, latencies, sectors, ended, request_ns, is_gap);

impl Column {
    #[inline(always)]
    pub fn add_start(&mut self, io: &Io, bands: Option<Bands>) {
        let row = io.measured(Part::Total).map(latency_row);
        self.began.add(io);
        if let Some(row) = row {
            *self.latencies.at(row) += 1;
        }
        if let Some(bands) = bands
            && let Some(band) = bands.holding(io)
        {
            // Bands come in no order, so all are made at once.
            if self.sectors.values.is_empty() {
                self.sectors.values = vec![Default::default(); bands.count as usize];
            }
            let (requests, slowest) = self.sectors.at(band);
            *requests += 1;
            *slowest = Max(Some(slowest.0.unwrap_or(0).max(row.unwrap_or(0) as u16)));
        }
    }

    #[inline(always)]
    pub fn add_end(&mut self, io: &Io) {
        if !io.outlasts_window() && !io.is_unfinished() {
            let kind = usize::from(io.is_any([Op::Write]))
                + 2 * usize::from(!io.is_any([Op::Read, Op::Write]));
            self.ended[kind].merge((1, io.delivered_bytes()));
        }
    }
}

/// Compares the leading bits with each row's, which is several times as fast as a logarithm.
#[inline(always)]
fn latency_row(ns: u64) -> usize {
    /// 2^(63 + row / 6), for each row of an octave but the first.
    const STARTS: [u64; ROWS_PER_OCTAVE - 1] = [
        0x8fac_d61e_3eb5_c000,
        0xa145_17cc_6b94_a000,
        0xb504_f333_f9de_6800,
        0xcb2f_f529_eb71_8800,
        0xe411_f03a_7609_b000,
    ];
    let octave = (ns | 1).ilog2();
    let within = STARTS.iter().filter(|start| ns << (63 - octave) >= **start).count();
    (octave as usize * ROWS_PER_OCTAVE + within).max(LOWEST_ROW)
}
