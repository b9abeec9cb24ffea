//! The total time that requests spent in each column. Divided by the column's length, it is the
//! mean queue depth.

use std::ops::Range;

use super::Grid;

/// Only a request's start and end are noted, so that a long one costs no more than a short one.
pub struct Occupancy(Vec<Change>);

#[derive(Clone, Default)]
struct Change {
    /// Arrivals less departures.
    requests: i64,
    /// Arrivals less departures, each weighted by the time from then to the column's end.
    request_ns: i128,
}

impl Occupancy {
    pub fn new(grid: &Grid) -> Self {
        Self(vec![Change::default(); grid.columns])
    }

    #[inline]
    pub fn add(&mut self, grid: &Grid, stay: Range<i64>) {
        for (time_ns, sign) in [(stay.start, 1), (stay.end, -1)] {
            let time_ns = time_ns.clamp(grid.span.start, grid.span.end);
            let column = grid.column_at(time_ns);
            let rest_ns = grid.span_of(column).end.abs_diff(time_ns);
            self.0[column].requests += sign;
            self.0[column].request_ns += i128::from(sign) * i128::from(rest_ns);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            ours.requests += theirs.requests;
            ours.request_ns += theirs.request_ns;
        }
    }

    pub fn request_ns(&self, grid: &Grid) -> impl Iterator<Item = u128> {
        self.0.iter().enumerate().scan(0, |out, (column, change)| {
            let span = grid.span_of(column);
            let carried_ns = i128::from(*out) * i128::from(span.end.abs_diff(span.start));
            *out += change.requests;
            Some((carried_ns + change.request_ns).unsigned_abs())
        })
    }
}
