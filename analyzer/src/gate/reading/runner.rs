//! Measures what competed with the job: for the CPUs, and for the disks.

use anyhow::Result;

use super::work::Work;
use crate::caveat::Caveats;
use crate::gate::model::Runner;
use crate::merge::Merge;
use crate::query::{Filters, Scan};
use crate::spans::length_ns;
use crate::tables::WAITS;
use crate::tables::system::host::{cpu, pressure};
use crate::tables::system::{Readings, Scale, Sums};
use crate::tables::waits::Sleep;
use crate::tape::Tape;

const PRESSURE: &str = "pressure/cpu";

/// Without a COMMAND's `work`, nobody is a neighbour.
pub fn read(tape: &Tape, work: Option<&Work>) -> Result<Runner> {
    let (ios, ns) = work.map_or((0, 0), |work| work.requests.neighbours);
    let length_ns = length_ns(&tape.extent()).max(1) as f64;
    Ok(Runner {
        cpu_wait: cpu_wait(tape, length_ns)?,
        length_ns,
        neighbours_iops: ios as f64 * 1e9 / length_ns,
        neighbours_depth: ns as f64 / length_ns,
    })
}

fn cpu_wait(tape: &Tape, length_ns: f64) -> Result<f64> {
    let mut host = None;
    let readings = Readings::new(tape, &Filters::default(), &mut Caveats::default())?;
    readings.counters(
        |file, _| ["stat", PRESSURE].contains(&file),
        |step| {
            for (subject, values) in
                step.after.values.iter().filter(|it| it.0.object.cgroup.is_none())
            {
                host.get_or_insert_with(|| Sums::new(step, Scale::from_tape(tape)))
                    .add(step, subject, values);
            }
            Ok(())
        },
    )?;
    let share = |of: &dyn Fn(&Sums) -> Option<f64>| Some(of(host.as_ref()?)? / 100.0);
    let waiting = match share(&|host| pressure(host, PRESSURE, "some")) {
        Some(share) => share,
        None => wake_up_delay_ns(tape)? as f64 / length_ns,
    };
    // A job whose own threads keep each other waiting has only itself to blame.
    let busy = share(&|host| Some(100.0 - cpu(host, "idle")? - cpu(host, "iowait")?));
    let usage = tape.manifest().ended.as_ref().and_then(|ending| ending.usage);
    let others_cpus = busy.zip(usage).map(|(busy, usage)| {
        (busy * f64::from(tape.manifest().cpus) - usage.cpu_ns as f64 / length_ns).max(0.0)
    });
    let stolen = share(&|host| cpu(host, "steal")).unwrap_or(0.0);
    Ok((waiting.min(others_cpus.unwrap_or(1.0)) + stolen).min(1.0))
}

/// For a kernel that keeps no pressure figures.
fn wake_up_delay_ns(tape: &Tape) -> Result<u64> {
    let add = |ns: &mut u64, sleep: &Sleep| ns.merge(sleep.detail.delay_ns.unwrap_or(0));
    match WAITS.is_in(tape) {
        true => Scan::everything(&WAITS, tape)?.fold_rows(add).finish(),
        false => Ok(0),
    }
}
