//! Detects the host's signals, such as pressure and throttling, in one step.

use super::evidence::HostSignal;
use crate::tables::system::Sums;
use crate::tables::system::host::{cpu, pressure};
use crate::tables::system::workloads::{CGROUP_IO, CGROUPS, FLOWS, cpu_limit, throttled_periods};
use crate::tape::Name;
use crate::units;

const IO_PRESSURE_PERCENT: f64 = 25.0;
const MEMORY_PRESSURE_PERCENT: f64 = 10.0;
/// Any host that uses its CPUs well has some.
const CPU_PRESSURE_PERCENT: f64 = 75.0;
const STEAL_PERCENT: f64 = 10.0;
const THROTTLED_PERCENT: f64 = 10.0;
/// The kernel does not count the I/O that it throttles, so the signal is a rate that reaches this
/// share of the limit.
const NEAR_LIMIT: f64 = 0.85;
const BURST_BYTES: f64 = (64 << 20) as f64;
const VM: &str = "vmstat";

pub struct Seen {
    pub signal: HostSignal,
    /// Larger is worse.
    pub size: f64,
    /// A sentence without its time and its full stop.
    pub clause: String,
    pub limit: Option<String>,
}

pub fn wants(file: &str, counter: &str) -> bool {
    match file {
        "stat" | "pressure/io" | "pressure/memory" | "pressure/cpu" => true,
        VM => counter.starts_with("nr_dirt") || counter.starts_with("nr_writ"),
        _ => CGROUPS.files.contains(&file) || CGROUP_IO.files.contains(&file),
    }
}

fn seen(
    signal: HostSignal,
    size: Option<f64>,
    least: f64,
    clause: impl Fn(f64) -> String,
) -> Option<Seen> {
    size.filter(|size| *size >= least).map(|size| Seen {
        signal,
        size,
        clause: clause(size),
        limit: None,
    })
}

fn bytes(bytes: f64) -> String {
    units::bytes(bytes as u64)
}

fn percent(percent: f64) -> String {
    units::percent(percent / 100.0)
}

/// How fast pages were dirtied or written back, for the two signals that count only in a burst.
pub fn page_rate(host: &Sums, signal: HostSignal) -> Option<f64> {
    host.in_bytes(
        host.rate(VM, if signal == HostSignal::DirtyBurst { "nr_dirtied" } else { "nr_written" }),
    )
}

pub fn of_host(host: &Sums) -> impl Iterator<Item = Seen> + use<> {
    let waiting = |signal, file, least, what| {
        seen(signal, pressure(host, file, "some"), least, |some| {
            let full = pressure(host, file, "full").map(|full| format!(", full {}", percent(full)));
            format!("{what} pressure: some {}{}", percent(some), full.unwrap_or_default())
        })
    };
    let burst = |signal, counter, what| {
        let moved = host.in_bytes(host.growth(VM, counter)).filter(|it| *it >= BURST_BYTES)?;
        seen(signal, page_rate(host, signal), 0.0, |_| {
            format!("A burst of {} {what}", bytes(moved))
        })
    };
    let signs = [
        waiting(HostSignal::IoPressure, "pressure/io", IO_PRESSURE_PERCENT, "I/O"),
        waiting(HostSignal::MemoryPressure, "pressure/memory", MEMORY_PRESSURE_PERCENT, "Memory"),
        seen(HostSignal::Steal, cpu(host, "steal"), STEAL_PERCENT, |steal| {
            format!("The hypervisor stole {} of the CPUs' time", percent(steal))
        }),
        seen(
            HostSignal::CpuPressure,
            pressure(host, "pressure/cpu", "some"),
            CPU_PRESSURE_PERCENT,
            |some| format!("CPU pressure: some {}", percent(some)),
        ),
        burst(HostSignal::DirtyBurst, "nr_dirtied", "of pages was dirtied"),
        burst(HostSignal::Writeback, "nr_written", "of dirty pages was written back"),
        dirty_throttling(host),
    ];
    signs.into_iter().flatten()
}

/// The kernel makes writers pause from halfway between its two thresholds.
fn dirty_throttling(host: &Sums) -> Option<Seen> {
    let level = |counter| host.in_bytes(host.last(VM, counter));
    let ceiling = level("nr_dirty_threshold")?.midpoint(level("nr_dirty_background_threshold")?);
    let dirty = level("nr_dirty")? + level("nr_writeback")?;
    let is_writing = host.growth(VM, "nr_dirtied")? > 0.0;
    seen(HostSignal::DirtyThrottling, is_writing.then_some(dirty), ceiling.max(1.0), |dirty| {
        let (dirty, ceiling) = (bytes(dirty), bytes(ceiling));
        format!("Dirty pages reached {dirty}, past the {ceiling} at which the kernel slows writers")
    })
}

pub fn of_cgroup(sums: &Sums, cgroup: Name, disk: Option<Name>) -> Vec<Seen> {
    let quota =
        cpu_limit(sums).filter(|it| it.is_finite()).map(|it| format!("{:.2} CPUs", it / 100.0));
    let cpu =
        seen(HostSignal::CpuThrottling, throttled_periods(sums), THROTTLED_PERCENT, |share| {
            let limit = quota.as_ref().map_or("CPU limit".into(), |it| format!("limit of {it}"));
            format!(
                "Cgroup {cgroup} was throttled by its {limit} in {} of its periods",
                percent(share)
            )
        });
    let cpu = cpu.map(|seen| Seen { limit: quota, ..seen });
    let memory =
        seen(HostSignal::MemoryThrottling, sums.growth("memory.events", "high"), 1.0, |times| {
            format!(
                "Cgroup {cgroup} was throttled at memory.high {}",
                units::counted(times as u64, "time")
            )
        });
    let io = FLOWS.iter().filter_map(|flow| {
        let (rate, limit, disk) =
            (flow.rate(sums)?, flow.limit(sums).filter(|it| *it > 0.0)?, disk?);
        let [shown, most] = [rate, limit].map(|rate| match flow.is_bytes {
            true => format!("{}/s", bytes(rate)),
            false => format!("{} IOPS", units::count(rate.round() as u64)),
        });
        // A rate far above the limit is from the step in which that was set or lifted.
        seen(
            HostSignal::IoThrottling,
            Some(rate / limit).filter(|it| *it < 1.5),
            NEAR_LIMIT,
            |_| {
                let is_over = rate > limit && shown != most;
                let why = if is_over { ", which lets short bursts pass" } else { "" };
                format!(
                    "Cgroup {cgroup} was at its I/O limit of {most} on {disk}{why}: it {} {shown}",
                    flow.verb
                )
            },
        )
        .map(|seen| Seen { limit: Some(most), ..seen })
    });
    let io = io.max_by(|a, b| a.size.total_cmp(&b.size));
    [cpu, memory, io].into_iter().flatten().collect()
}
