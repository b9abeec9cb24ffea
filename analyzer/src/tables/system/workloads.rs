//! The sections on cgroups and processes. Each figure comes from cgroup v2's file, or else v1's.

use super::host::pressure;
use super::reading::PROCESS;
use super::section::Unit::{Bytes, BytesPerSecond, Count, Nanoseconds, Number, Percent};
use super::section::{Each, Section, metric};
use super::sums::Sums;

const CPU: &str = "cpu.stat";
const V1_BYTES: &str = "blkio.throttle.io_service_bytes";
const V1_IOS: &str = "blkio.throttle.io_serviced";

/// The cgroup's CPU limit as a percentage: 100 is one CPU.
pub fn cpu_limit(sums: &Sums) -> Option<f64> {
    let v2 = sums.least("cpu.max", "limit").zip(sums.last("cpu.max", "period"));
    let v1 = sums.least("cpu.cfs_quota_us", "limit").zip(sums.last("cpu.cfs_period_us", "value"));
    v2.or(v1).filter(|(_, period)| *period > 0.0).map(|(quota, period)| 100.0 * quota / period)
}

pub fn throttled_periods(sums: &Sums) -> Option<f64> {
    Some(100.0 * sums.ratio(CPU, "nr_throttled", "nr_periods")?)
}

pub const CGROUPS: Section = Section {
    name: "cgroups",
    title: "Cgroups",
    files: &[
        CPU,
        "cpu.max",
        "cpu.cfs_quota_us",
        "cpu.cfs_period_us",
        "cpuacct.usage",
        "memory.current",
        "memory.max",
        "memory.high",
        "memory.events",
        "memory.usage_in_bytes",
        "memory.limit_in_bytes",
        "memory.failcnt",
        "io.pressure",
    ],
    each: Each::Cgroup,
    metrics: &[
        metric("cpu_percent", "%CPU", Percent, |it| {
            let v1 = it.rate("cpuacct.usage", "value").map(|ns| ns / 1e7);
            it.rate(CPU, "usage_usec").map(|us| us / 1e4).or(v1)
        }),
        metric("cpu_limit_percent", "limit", Percent, cpu_limit),
        metric("throttled_percent", "%throttled", Percent, throttled_periods),
        metric("throttled_ns", "", Nanoseconds, |it| {
            it.growth(CPU, "throttled_usec").map(|us| us * 1e3).or(it.growth(CPU, "throttled_time"))
        }),
        metric("memory_bytes", "memory", Bytes, |it| {
            it.mean("memory.current", "value").or(it.mean("memory.usage_in_bytes", "value"))
        }),
        metric("memory_limit_bytes", "limit", Bytes, |it| {
            it.least("memory.max", "limit").or(it.least("memory.limit_in_bytes", "limit"))
        }),
        metric("memory_limit_hits", "", Count, |it| {
            it.growth("memory.events", "max").or(it.growth("memory.failcnt", "value"))
        }),
        metric("memory_high_bytes", "", Bytes, |it| it.least("memory.high", "limit")),
        metric("memory_high_hits", "", Count, |it| it.growth("memory.events", "high")),
        metric("oom_kills", "", Count, |it| it.growth("memory.events", "oom_kill")),
        metric("io_some_percent", "%io some", Percent, |it| pressure(it, "io.pressure", "some")),
        metric("io_full_percent", "%io full", Percent, |it| pressure(it, "io.pressure", "full")),
    ],
};

/// One of the four things that io.max limits.
pub struct Flow {
    pub verb: &'static str,
    pub is_bytes: bool,
    /// The flow's keys in io.stat and io.max.
    v2: [&'static str; 2],
    /// The flow's key in v1's counts, and the file that holds its limit.
    v1: [&'static str; 2],
}

const fn flow(
    verb: &'static str,
    is_bytes: bool,
    v2: [&'static str; 2],
    v1: [&'static str; 2],
) -> Flow {
    Flow { verb, is_bytes, v2, v1 }
}

pub const FLOWS: [Flow; 4] = [
    flow("read", false, ["rios", "riops"], ["Read", "blkio.throttle.read_iops_device"]),
    flow("read", true, ["rbytes", "rbps"], ["Read", "blkio.throttle.read_bps_device"]),
    flow("wrote", false, ["wios", "wiops"], ["Write", "blkio.throttle.write_iops_device"]),
    flow("wrote", true, ["wbytes", "wbps"], ["Write", "blkio.throttle.write_bps_device"]),
];

impl Flow {
    pub fn rate(&self, sums: &Sums) -> Option<f64> {
        let v1 = sums.rate(if self.is_bytes { V1_BYTES } else { V1_IOS }, self.v1[0]);
        sums.rate("io.stat", self.v2[0]).or(v1)
    }

    /// Infinite if the disk is not listed: the limit files list only the disks that have a limit.
    pub fn limit(&self, sums: &Sums) -> Option<f64> {
        sums.least("io.max", self.v2[1]).or(sums.least(self.v1[1], "limit")).or(Some(f64::INFINITY))
    }
}

pub const CGROUP_IO: Section = Section {
    name: "cgroup-io",
    title: "Cgroups' I/O",
    files: &[
        "io.stat",
        "io.max",
        V1_BYTES,
        V1_IOS,
        FLOWS[0].v1[1],
        FLOWS[1].v1[1],
        FLOWS[2].v1[1],
        FLOWS[3].v1[1],
    ],
    each: Each::CgroupDisk,
    metrics: &[
        metric("reads_per_s", "r/s", Number, |it| FLOWS[0].rate(it)),
        metric("reads_limit_per_s", "limit", Count, |it| FLOWS[0].limit(it)),
        metric("read_bytes_per_s", "read", BytesPerSecond, |it| FLOWS[1].rate(it)),
        metric("read_bytes_limit_per_s", "limit", BytesPerSecond, |it| FLOWS[1].limit(it)),
        metric("writes_per_s", "w/s", Number, |it| FLOWS[2].rate(it)),
        metric("writes_limit_per_s", "limit", Count, |it| FLOWS[2].limit(it)),
        metric("write_bytes_per_s", "written", BytesPerSecond, |it| FLOWS[3].rate(it)),
        metric("write_bytes_limit_per_s", "limit", BytesPerSecond, |it| FLOWS[3].limit(it)),
    ],
};

fn cpu(sums: &Sums, time: &str) -> Option<f64> {
    Some(sums.rate(PROCESS, time)? / 1e7)
}

pub const PROCESSES: Section = Section {
    name: "processes",
    title: "Processes",
    files: &[PROCESS],
    each: Each::Process,
    metrics: &[
        metric("cpu_percent", "%CPU", Percent, |it| {
            Some(cpu(it, "user_ns")? + cpu(it, "system_ns")?)
        }),
        metric("usr_percent", "%usr", Percent, |it| cpu(it, "user_ns")),
        metric("sys_percent", "%sys", Percent, |it| cpu(it, "system_ns")),
        metric("blocked_percent", "%in D", Percent, |it| {
            Some(100.0 * it.mean(PROCESS, "blocked")?)
        }),
        metric("major_faults_per_s", "majflt/s", Number, |it| it.rate(PROCESS, "major_faults")),
        metric("max_resident_bytes", "RSS", Bytes, |it| it.most(PROCESS, "resident_bytes")),
        metric("max_threads", "threads", Count, |it| it.most(PROCESS, "threads")),
        metric("max_descriptors", "fds", Count, |it| it.most(PROCESS, "descriptors")),
    ],
};
