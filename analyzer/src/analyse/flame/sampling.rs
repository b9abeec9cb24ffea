//! The unit of a CPU flame graph's weights.

use anyhow::Result;
use iotape_format::tables::CPU;

use crate::load::stacks::{Periods, Sample};
use crate::load::{Filters, Tape, ThreadScan};

/// A sample's weight is its period. If all periods are equal, weights are shown as samples.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Whether periods are in cycles. Otherwise they are nanoseconds.
    in_cycles: bool,
    pub periods: Periods,
}

impl Sampling {
    pub fn read(tape: &Tape, filters: &Filters) -> Result<Self> {
        let parts = ThreadScan::<Sample>::new(tape, filters)?
            .fold(|| Periods::NONE, |periods, row| *periods = periods.and(row.detail.into()))?;
        let in_cycles = tape.setting(CPU.name, "event") == Some("cycles");
        Ok(Self { in_cycles, periods: parts.into_iter().fold(Periods::NONE, Periods::and) })
    }

    /// The sampling of both together. `None` if their weights are in different units.
    pub fn and(self, other: Self) -> Option<Self> {
        let unit = |it: Self| (it.in_cycles, it.periods.are_known());
        (unit(self) == unit(other))
            .then(|| Self { periods: self.periods.and(other.periods), ..self })
    }

    /// What the weights are shown in.
    pub fn unit_name(self) -> &'static str {
        match (self.periods.vary(), self.in_cycles) {
            (false, _) => "samples",
            (true, true) => "cycles",
            (true, false) => "ns",
        }
    }
}
