//! What the weights of a CPU flame are in.

use anyhow::Result;
use iotape_format::tables::CPU;

use crate::load::stacks::{Periods, Sample};
use crate::load::{Filters, Tape, ThreadScan};

/// Each sample weighs its period. Where all have the same one, weights are shown as samples.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Otherwise periods are nanoseconds.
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

    /// `None` if their weights are in different units.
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
