//! `iotape top`: who does how much I/O, and how long it takes them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use clap::{Args, ValueEnum};
use iotape_format::MissingField;
use iotape_format::tables::BLOCK;
use serde::Serialize;

use super::fleet_scan::FleetScan;
use super::grouping::{Group, Share, together};
use super::report::Load;
use super::{Answer, Distribution, Key, Label, caveats};
use crate::load::{Coverage, Filters, Fleet, Name, filter_or_all};
use crate::units;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "comm")]
    by: Vec<Key>,
    /// What to rank by, most first
    #[arg(long, default_value = "ios")]
    sort: Rank,
    /// Only the first N rows [default: 20 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

impl Options {
    /// The groups with the most I/Os.
    pub fn busiest(by: Key, limit: usize) -> Self {
        Self { by: vec![by], sort: Rank::Ios, limit: Some(limit) }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Rank {
    Ios,
    Bytes,
    /// The time of all its requests together
    Time,
    Mean,
    P99,
    Max,
}

#[derive(Serialize)]
pub struct Top {
    #[serde(skip)]
    pub by: Vec<Key>,
    #[serde(skip)]
    pub limit: Option<usize>,
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    /// The time that rates are taken over, unless there are several hosts.
    pub covered_ns: Option<u64>,
    /// Only with several recordings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostTime>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct HostTime {
    host: Name,
    covered_ns: Option<u64>,
}

/// Caches [`FleetScan::covered_ns`] for each host and set of devices.
type Times = BTreeMap<(Name, Vec<Name>), Option<u64>>;

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub label: Label,
    #[serde(flatten)]
    pub load: Load,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The group's share of the time of all groups' requests.
    pub time_share: Option<f64>,
    #[serde(flatten)]
    pub distribution: Distribution,
    pub unobserved: u64,
}

pub fn analyse(fleet: Fleet, filters: &Filters, options: &Options) -> Result<Answer<Top>> {
    let mut notes = Vec::new();
    let fleet_scan = FleetScan::new(fleet, filters, &options.by, &mut notes)?;
    let part = fleet_scan.fullest_part();
    let mut groups =
        together(&fleet_scan.scans, &fleet_scan.groupings(None, part, &mut notes)?, true)?;
    notes.extend(fleet_scan.caveats(&groups)?);
    notes.extend(caveats::left_out(&groups, &format!("{} time", part.as_str())));

    let all_ns: u128 = groups.iter().map(time_ns).sum();
    groups.sort_by_key(|group| Reverse(options.sort.of(group)));
    if let Some(limit) = options.limit.filter(|limit| *limit < groups.len()) {
        notes.push(format!("These are the first {limit} of {} rows.", groups.len()));
        groups.truncate(limit);
    }
    let host_time = |host| HostTime { host, covered_ns: fleet_scan.covered_ns(host, &[]) };
    let (hosts, mut times) =
        (Vec::from_iter(fleet.hosts().into_iter().map(host_time)), Times::new());
    if hosts.len() > 1 && !fleet_scan.by.contains(&Key::Host) {
        notes.push("Each rate is the sum of the hosts' rates, each over its own time.".into());
    }
    let rows = Vec::from_iter(groups.iter().map(|group| Row {
        label: fleet_scan.label(group),
        load: load(&fleet_scan, group, &mut times),
        read_bytes: group.tally.read_bytes,
        written_bytes: group.tally.written_bytes,
        time_share: (all_ns > 0).then(|| time_ns(group) as f64 / all_ns as f64),
        distribution: group.distributions[0],
        unobserved: group.unobserved(),
    }));
    let dated = filter_or_all(&fleet_scan.scans, |one| !one.tape.lacks(MissingField::WallClock));
    let coverages = dated.into_iter().map(Coverage::from_scan).collect::<Result<Vec<_>>>()?;
    let window = Coverage::span(coverages.iter());
    let resumed_ns = fleet.tapes.iter().map(|tape| tape.resumed_ns()).min().unwrap_or(i64::MIN);
    let (start_ns, end_ns) = (window.start.max(resumed_ns).min(window.end), window.end);
    let [start, end] = [start_ns, end_ns].map(units::rfc3339);
    let view = Top {
        by: fleet_scan.by,
        limit: options.limit,
        start_ns,
        start,
        end_ns,
        end,
        covered_ns: hosts[0].covered_ns.filter(|_| hosts.len() == 1),
        hosts: if fleet.is_several() { hosts } else { Vec::new() },
        rows,
    };
    Ok(Answer { recording: fleet.completeness(|source| source == BLOCK.name)?, view, notes })
}

fn load(fleet_scan: &FleetScan, group: &Group, times: &mut Times) -> Load {
    let device = fleet_scan.label(group).device();
    let mut rate = |amount: fn(&Share) -> u64| {
        let rates = group.shares.iter().map(|share| {
            let own = &fleet_scan.scans[share.tape];
            let key = (own.tape.host(), device.map_or_else(|| own.devices(), |it| vec![it]));
            let ns = *times
                .entry(key)
                .or_insert_with_key(|(host, all)| fleet_scan.covered_ns(*host, all));
            Some(amount(share) as f64 * 1e9 / ns.filter(|ns| *ns > 0)? as f64)
        });
        rates.sum()
    };
    Load {
        iops: rate(|share| share.window_ios),
        bytes_per_s: rate(|share| share.window_bytes),
        errors: fleet_scan.observed(group, MissingField::Errors, group.tally.errors.total()),
        unfinished: fleet_scan.observed(group, MissingField::Unfinished, group.tally.unfinished),
        ..Load::new(&group.tally, None, &fleet_scan.fleet.tapes[0])
    }
}

/// The total time of the group's requests. Where total latency was not observed, the tally has no
/// times, so the distribution is used.
fn time_ns(Group { tally, distributions, .. }: &Group) -> u128 {
    let Distribution { count, mean_ns, .. } = distributions[0];
    match tally.timed_ios == count {
        true => tally.total_time_ns(),
        false => u128::from(count) * u128::from(mean_ns.unwrap_or(0)),
    }
}

impl Rank {
    fn of(self, group @ Group { tally, distributions, .. }: &Group) -> u128 {
        match self {
            Self::Ios => tally.ios.into(),
            Self::Bytes => tally.moved_bytes.into(),
            Self::Time => time_ns(group),
            Self::Mean => distributions[0].mean_ns.unwrap_or(0).into(),
            Self::P99 => distributions[0].p99_ns.unwrap_or(0).into(),
            Self::Max => distributions[0].max_ns.unwrap_or(0).into(),
        }
    }
}
