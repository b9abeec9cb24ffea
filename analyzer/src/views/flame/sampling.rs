//! The unit of a CPU flame graph's weights.

use anyhow::Result;

use crate::merge::merged;
use crate::query::{Filters, Scan};
use crate::tables::CPU;
use crate::tables::cpu::Periods;
use crate::tape::Tape;

/// A sample's weight is its period. If all periods are equal, weights are shown as samples.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Whether periods are in cycles. Otherwise they are nanoseconds.
    in_cycles: bool,
    pub periods: Periods,
}

impl Sampling {
    pub fn read(tape: &Tape, filters: &Filters) -> Result<Self> {
        let periods = Scan::new(&CPU, tape, filters)?.fold_rows(Periods::add).finish()?;
        let in_cycles = tape.setting(CPU.name, "event") == Some("cycles");
        Ok(Self { in_cycles, periods })
    }

    /// The sampling of both together. `None` if their weights are in different units.
    pub fn and(self, other: Self) -> Option<Self> {
        let unit = |it: Self| (it.in_cycles, it.periods.are_known());
        (unit(self) == unit(other))
            .then(|| Self { periods: merged([self.periods, other.periods]), ..self })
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
