//! Reads the /proc and /sys files that describe the whole host.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::parse::{self, Parsed, Parser};
use super::reading::{Group, Reading, Subject, names_in};
use crate::host::proc::text_of;

const DISKSTATS: &str = "diskstats";
const NUMASTAT: &str = "numastat";

const FILES: [(&str, Parser); 11] = [
    ("stat", parse::stat),
    (DISKSTATS, parse::diskstats),
    ("pressure/cpu", parse::pressure),
    ("pressure/io", parse::pressure),
    ("pressure/memory", parse::pressure),
    ("loadavg", parse::loadavg),
    ("meminfo", parse::pairs),
    ("vmstat", parse::pairs),
    ("buddyinfo", parse::buddyinfo),
    ("net/dev", parse::interfaces),
    ("net/snmp", parse::snmp),
];

/// Prefixes of counters that are not recorded. Each name takes space in every segment, and these
/// duplicate others or do not bear on latency.
#[rustfmt::skip]
const LEFT_OUT: [&str; 17] = [
    "Icmp", "UdpLite", "IpFrag", "IpReasm", "DirectMap", "direct_map_", "nr_zone_", "nr_foll_",
    "nr_memmap_", "unevictable_", "pgskip_", "htlb_", "thp_split_", "thp_scan_", "thp_file_",
    "thp_zero_", "thp_migration_",
];

pub struct Host {
    root: PathBuf,
    /// The numastat of each node.
    nodes: Vec<(String, PathBuf)>,
    is_partition: FxHashMap<String, bool>,
}

impl Host {
    pub fn new(root: &Path) -> Self {
        let folder = root.join("sys/devices/system/node");
        let nodes = names_in(&folder).filter(|name| name.starts_with("node"));
        let nodes = nodes.map(|node| (node.clone(), folder.join(node).join(NUMASTAT))).collect();
        Self { root: root.into(), nodes, is_partition: FxHashMap::default() }
    }

    pub fn read(&mut self) -> Reading {
        let mut reading = Reading::default();
        for (file, parse) in FILES {
            let text = text_of(&self.root.join("proc").join(file));
            let mut parsed = text.map(|text| parse(&text)).unwrap_or_default();
            if file == DISKSTATS {
                self.mark_partitions(&mut parsed);
            }
            for (_, values) in parsed.iter_mut().filter(|(device, _)| device.is_none()) {
                values.retain(|(name, _)| !LEFT_OUT.iter().any(|start| name.starts_with(start)));
            }
            add(&mut reading, file, parsed);
        }
        let nodes = self.nodes.iter().filter_map(|(node, path)| {
            Some((Some(node.clone()), parse::pairs(&text_of(path).ok()?).pop()?.1))
        });
        add(&mut reading, NUMASTAT, nodes.collect());
        reading
    }

    /// Flags the partitions. Their I/O is also counted on their disk, and diskstats does not tell
    /// them from disks.
    fn mark_partitions(&mut self, disks: &mut Parsed) {
        let mut known = std::mem::take(&mut self.is_partition);
        for (name, values) in disks {
            let Some(name) = name else { continue };
            let (name, is_partition) = known.remove_entry(name).unwrap_or_else(|| {
                let marker = self.root.join(format!("sys/class/block/{name}/partition"));
                (name.clone(), marker.exists())
            });
            values.extend(is_partition.then_some(("partition", Some(1))));
            self.is_partition.insert(name, is_partition);
        }
    }
}

fn add(reading: &mut Reading, file: &'static str, parsed: Parsed) {
    if parsed.iter().all(|(_, values)| values.is_empty()) {
        return reading.missing.push(file);
    }
    let group =
        |(device, values)| Group { subject: Subject { file, cgroup: None, device }, values };
    reading.groups.extend(parsed.into_iter().map(group));
}
