//! The sections with a row for each disk, interface, node or zone, in the terms of iostat and sar.

use super::section::Unit::{Bytes, BytesPerSecond, Nanoseconds, Number, Percent};
use super::section::{DISK, Each, Section, metric};
use super::sums::Sums;

pub const STATS: &str = "diskstats";
const NET: &str = "net/dev";
const SECTOR: f64 = 512.0;
/// No architecture has blocks of a higher order.
const ORDERS: i32 = 20;

fn moved(sums: &Sums, sectors: &str) -> Option<f64> {
    Some(sums.rate(STATS, sectors)? * SECTOR)
}

fn wait(sums: &Sums, ms: &str, requests: &str) -> Option<f64> {
    Some(sums.ratio(STATS, ms, requests)? * 1e6)
}

fn size(sums: &Sums, sectors: &str, requests: &str) -> Option<f64> {
    Some(sums.ratio(STATS, sectors, requests)? * SECTOR)
}

pub const DISKS: Section = Section {
    name: "disks",
    title: "Disks",
    files: &[STATS],
    each: DISK,
    metrics: &[
        metric("reads_per_s", "r/s", Number, |it| it.rate(STATS, "reads")),
        metric("read_bytes_per_s", "read", BytesPerSecond, |it| moved(it, "read_sectors")),
        metric("read_merges_per_s", "", Number, |it| it.rate(STATS, "reads_merged")),
        metric("read_await_ns", "r_await", Nanoseconds, |it| wait(it, "read_ms", "reads")),
        metric("read_size_bytes", "", Bytes, |it| size(it, "read_sectors", "reads")),
        metric("writes_per_s", "w/s", Number, |it| it.rate(STATS, "writes")),
        metric("write_bytes_per_s", "written", BytesPerSecond, |it| moved(it, "write_sectors")),
        metric("write_merges_per_s", "", Number, |it| it.rate(STATS, "writes_merged")),
        metric("write_await_ns", "w_await", Nanoseconds, |it| wait(it, "write_ms", "writes")),
        metric("write_size_bytes", "", Bytes, |it| size(it, "write_sectors", "writes")),
        metric("discards_per_s", "d/s", Number, |it| it.rate(STATS, "discards")),
        metric("discard_bytes_per_s", "", BytesPerSecond, |it| moved(it, "discard_sectors")),
        metric("discard_await_ns", "", Nanoseconds, |it| wait(it, "discard_ms", "discards")),
        metric("flushes_per_s", "f/s", Number, |it| it.rate(STATS, "flushes")),
        metric("flush_await_ns", "f_await", Nanoseconds, |it| wait(it, "flush_ms", "flushes")),
        metric("queue_size", "aqu-sz", Number, |it| Some(it.rate(STATS, "weighted_ms")? / 1e3)),
        metric("in_flight", "", Number, |it| it.mean(STATS, "in_flight")),
        metric("util_percent", "%util", Percent, |it| {
            Some((it.rate(STATS, "busy_ms")? / 10.0).min(100.0))
        }),
    ],
};

pub const NETWORK: Section = Section {
    name: "network",
    title: "Network",
    files: &[NET],
    each: Each::Device("interface"),
    metrics: &[
        metric("rx_packets_per_s", "rxpck/s", Number, |it| it.rate(NET, "rx_packets")),
        metric("tx_packets_per_s", "txpck/s", Number, |it| it.rate(NET, "tx_packets")),
        metric("rx_bytes_per_s", "received", BytesPerSecond, |it| it.rate(NET, "rx_bytes")),
        metric("tx_bytes_per_s", "sent", BytesPerSecond, |it| it.rate(NET, "tx_bytes")),
        metric("rx_errors_per_s", "rxerr/s", Number, |it| it.rate(NET, "rx_errs")),
        metric("tx_errors_per_s", "txerr/s", Number, |it| it.rate(NET, "tx_errs")),
        metric("rx_drops_per_s", "rxdrop/s", Number, |it| it.rate(NET, "rx_drop")),
        metric("tx_drops_per_s", "txdrop/s", Number, |it| it.rate(NET, "tx_drop")),
    ],
};

pub const NUMA: Section = Section {
    name: "numa",
    title: "NUMA: pages allocated",
    files: &["numastat"],
    each: Each::Device("node"),
    metrics: &[
        metric("hits_per_s", "hit/s", Number, |it| it.rate("numastat", "numa_hit")),
        metric("misses_per_s", "miss/s", Number, |it| it.rate("numastat", "numa_miss")),
        metric("foreign_per_s", "foreign/s", Number, |it| it.rate("numastat", "numa_foreign")),
        metric("local_per_s", "local/s", Number, |it| it.rate("numastat", "local_node")),
        metric("other_per_s", "other/s", Number, |it| it.rate("numastat", "other_node")),
    ],
};

fn free_from(sums: &Sums, least_order: i32) -> Option<f64> {
    let pages = |order| Some(sums.mean("buddyinfo", &format!("order{order}"))? * 2f64.powi(order));
    sums.in_bytes((least_order..ORDERS).filter_map(pages).reduce(|a, b| a + b))
}

pub const ZONES: Section = Section {
    name: "zones",
    title: "Free memory, by the size of its blocks",
    files: &["buddyinfo"],
    each: Each::Device("zone"),
    metrics: &[
        metric("free_bytes", "free", Bytes, |it| free_from(it, 0)),
        metric("free_from_order3_bytes", "order 3 and up", Bytes, |it| free_from(it, 3)),
        metric("free_from_order9_bytes", "order 9 and up", Bytes, |it| free_from(it, 9)),
    ],
};
