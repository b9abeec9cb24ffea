//! Whether the host had a CPU to spare.

use std::ops::Range;

use anyhow::Result;

use crate::caveat::Caveats;
use crate::query::Filters;
use crate::tables::system::{Readings, Scale, Sums, host};
use crate::tape::Tape;

const MAX_IDLE_PERCENT: f64 = 5.0;

/// False if `system` was not recorded.
pub fn cpus_were_full(tape: &Tape, span: &Range<i64>) -> Result<bool> {
    let (readings, mut sums) =
        (Readings::new(tape, &Filters::default(), &mut Caveats::default())?, None);
    readings.counters(
        |file, _| file == "stat",
        |step| {
            for (subject, values) in step.after.values.iter().filter(|_| step.belongs_to(span)) {
                sums.get_or_insert_with(|| Sums::new(step, Scale::from_tape(tape)))
                    .add(step, subject, values);
            }
            Ok(())
        },
    )?;
    let idle =
        sums.and_then(|it| Some(host::cpu(&it, "idle")? + host::cpu(&it, "iowait").unwrap_or(0.0)));
    Ok(idle.is_some_and(|percent| percent < MAX_IDLE_PERCENT))
}
