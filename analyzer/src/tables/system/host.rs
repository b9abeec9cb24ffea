//! The sections on the whole host, in the terms of mpstat, vmstat and sar.

use super::section::Unit::{Bytes, BytesPerSecond, Count, Number, Percent};
use super::section::{Each, Metric, Section, metric};
use super::sums::Sums;

/// `user` and `nice` include the time of guests.
const CPU_STATES: [&str; 8] =
    ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"];
const KIB: f64 = 1024.0;

pub fn cpu(sums: &Sums, state: &str) -> Option<f64> {
    let all: f64 = CPU_STATES.iter().filter_map(|state| sums.growth("stat", state)).sum();
    Some(100.0 * sums.growth("stat", state).filter(|_| all > 0.0)? / all)
}

fn cpu_without(sums: &Sums, state: &str, guest: &str) -> Option<f64> {
    Some((cpu(sums, state)? - cpu(sums, guest).unwrap_or(0.0)).max(0.0))
}

const CPU_METRICS: &[Metric] = &[
    metric("usr_percent", "%usr", Percent, |it| cpu_without(it, "user", "guest")),
    metric("nice_percent", "%nice", Percent, |it| cpu_without(it, "nice", "guest_nice")),
    metric("sys_percent", "%sys", Percent, |it| cpu(it, "system")),
    metric("iowait_percent", "%iowait", Percent, |it| cpu(it, "iowait")),
    metric("irq_percent", "%irq", Percent, |it| cpu(it, "irq")),
    metric("soft_percent", "%soft", Percent, |it| cpu(it, "softirq")),
    metric("steal_percent", "%steal", Percent, |it| cpu(it, "steal")),
    metric("guest_percent", "%guest", Percent, |it| cpu(it, "guest")),
    metric("gnice_percent", "%gnice", Percent, |it| cpu(it, "guest_nice")),
    metric("idle_percent", "%idle", Percent, |it| cpu(it, "idle")),
];

pub const CPU: Section = Section {
    name: "cpu",
    title: "All CPUs",
    files: &["stat"],
    each: Each::AllDevices,
    metrics: CPU_METRICS,
};

pub const CPUS: Section =
    Section { name: "cpus", title: "Each CPU", each: Each::Device("cpu"), ..CPU };

pub const LOAD: Section = Section {
    name: "load",
    title: "Load",
    files: &["stat", "loadavg"],
    each: Each::Host,
    metrics: &[
        // The recorder is always running when it reads this, so it is left out, as in vmstat.
        metric("running", "r", Number, |it| {
            Some((it.mean("stat", "procs_running")? - 1.0).max(0.0))
        }),
        metric("blocked", "b", Number, |it| it.mean("stat", "procs_blocked")),
        metric("interrupts_per_s", "in/s", Number, |it| it.rate("stat", "intr")),
        metric("context_switches_per_s", "cs/s", Number, |it| it.rate("stat", "ctxt")),
        metric("forks_per_s", "forks/s", Number, |it| it.rate("stat", "processes")),
        metric("load1", "ldavg-1", Number, |it| Some(it.last("loadavg", "load1")? / 100.0)),
        metric("load5", "ldavg-5", Number, |it| Some(it.last("loadavg", "load5")? / 100.0)),
        metric("load15", "ldavg-15", Number, |it| Some(it.last("loadavg", "load15")? / 100.0)),
        metric("threads", "threads", Count, |it| it.last("loadavg", "threads")),
    ],
};

fn memory(sums: &Sums, name: &str) -> Option<f64> {
    Some(sums.mean("meminfo", name)? * KIB)
}

pub const MEMORY: Section = Section {
    name: "memory",
    title: "Memory",
    files: &["meminfo"],
    each: Each::Host,
    metrics: &[
        metric("total_bytes", "", Bytes, |it| memory(it, "MemTotal")),
        metric("available_bytes", "avail", Bytes, |it| memory(it, "MemAvailable")),
        metric("free_bytes", "free", Bytes, |it| memory(it, "MemFree")),
        metric("buffer_bytes", "buff", Bytes, |it| memory(it, "Buffers")),
        metric("cache_bytes", "cache", Bytes, |it| {
            Some(memory(it, "Cached")? + memory(it, "SReclaimable")?)
        }),
        metric("swapped_bytes", "swpd", Bytes, |it| {
            Some((memory(it, "SwapTotal")? - memory(it, "SwapFree")?).max(0.0))
        }),
        metric("dirty_bytes", "dirty", Bytes, |it| memory(it, "Dirty")),
        metric("max_dirty_bytes", "max dirty", Bytes, |it| {
            Some(it.most("meminfo", "Dirty")? * KIB)
        }),
        metric("writeback_bytes", "writeback", Bytes, |it| memory(it, "Writeback")),
    ],
};

fn pages(sums: &Sums, name: &str) -> Option<f64> {
    sums.in_bytes(sums.rate("vmstat", name))
}

pub const PAGING: Section = Section {
    name: "paging",
    title: "Paging",
    files: &["vmstat"],
    each: Each::Host,
    metrics: &[
        metric("swap_in_bytes_per_s", "si", BytesPerSecond, |it| pages(it, "pswpin")),
        metric("swap_out_bytes_per_s", "so", BytesPerSecond, |it| pages(it, "pswpout")),
        metric("in_bytes_per_s", "bi", BytesPerSecond, |it| {
            Some(it.rate("vmstat", "pgpgin")? * KIB)
        }),
        metric("out_bytes_per_s", "bo", BytesPerSecond, |it| {
            Some(it.rate("vmstat", "pgpgout")? * KIB)
        }),
        metric("dirtied_bytes_per_s", "dirtied", BytesPerSecond, |it| pages(it, "nr_dirtied")),
        metric("faults_per_s", "fault/s", Number, |it| it.rate("vmstat", "pgfault")),
        metric("major_faults_per_s", "majflt/s", Number, |it| it.rate("vmstat", "pgmajfault")),
        metric("kswapd_scans_per_s", "pgscank/s", Number, |it| it.rate("vmstat", "pgscan_kswapd")),
        metric("direct_scans_per_s", "pgscand/s", Number, |it| it.rate("vmstat", "pgscan_direct")),
        metric("oom_kills", "", Count, |it| it.growth("vmstat", "oom_kill")),
    ],
};

/// A pressure (PSI) figure as a percentage. The kernel's totals are in microseconds.
pub fn pressure(sums: &Sums, file: &str, kind: &str) -> Option<f64> {
    Some((sums.rate(file, kind)? / 1e4).min(100.0))
}

pub const PRESSURE: Section = Section {
    name: "pressure",
    title: "Pressure: time in which some tasks, or all that had work, were waiting",
    files: &["pressure/cpu", "pressure/io", "pressure/memory"],
    each: Each::Host,
    metrics: &[
        metric("cpu_some_percent", "%cpu some", Percent, |it| pressure(it, "pressure/cpu", "some")),
        metric("io_some_percent", "%io some", Percent, |it| pressure(it, "pressure/io", "some")),
        metric("io_full_percent", "%io full", Percent, |it| pressure(it, "pressure/io", "full")),
        metric("memory_some_percent", "%memory some", Percent, |it| {
            pressure(it, "pressure/memory", "some")
        }),
        metric("memory_full_percent", "%memory full", Percent, |it| {
            pressure(it, "pressure/memory", "full")
        }),
    ],
};

const SNMP: &str = "net/snmp";

pub const PROTOCOLS: Section = Section {
    name: "protocols",
    title: "TCP and UDP",
    files: &[SNMP],
    each: Each::Host,
    metrics: &[
        metric("tcp_active_per_s", "active/s", Number, |it| it.rate(SNMP, "TcpActiveOpens")),
        metric("tcp_passive_per_s", "passive/s", Number, |it| it.rate(SNMP, "TcpPassiveOpens")),
        metric("tcp_established", "estab", Count, |it| it.last(SNMP, "TcpCurrEstab")),
        metric("tcp_in_per_s", "iseg/s", Number, |it| it.rate(SNMP, "TcpInSegs")),
        metric("tcp_out_per_s", "oseg/s", Number, |it| it.rate(SNMP, "TcpOutSegs")),
        metric("tcp_retransmits_per_s", "retrans/s", Number, |it| it.rate(SNMP, "TcpRetransSegs")),
        metric("udp_in_per_s", "idgm/s", Number, |it| it.rate(SNMP, "UdpInDatagrams")),
        metric("udp_out_per_s", "odgm/s", Number, |it| it.rate(SNMP, "UdpOutDatagrams")),
        metric("udp_errors_per_s", "idgmerr/s", Number, |it| it.rate(SNMP, "UdpInErrors")),
    ],
};
