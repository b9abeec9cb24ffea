//! Says what a recording holds, for a user whose filters matched nothing.

use anyhow::Result;

use super::filter::Filter;
use super::{BlockScan, Fold, Io, Name};
use crate::frequencies::Frequencies;
use crate::units;

const MAX_NAMED: usize = 10;

pub fn describe(everything: &BlockScan, filter: &Filter) -> Result<String> {
    let columns = ["disk", "partition", "op", "comm", "pid", "cgroup"];
    let held = everything.fold(&columns, DistinctValues::default)?;
    if held.ops.total() == 0 {
        return Ok("The recording holds no block I/O.".into());
    }
    let tape = everything.tape;
    let with_alias = |name: Name| {
        units::disk(name.as_str(), tape.disk(name.as_str()).and_then(|disk| disk.alias.as_deref()))
    };
    let extent = tape.extent();
    let times = format!(
        "{} from {}",
        units::duration(extent.end.abs_diff(extent.start)),
        units::date_and_time(extent.start)
    );
    let by_name = !filter.comms.is_empty() || filter.command.is_some();
    let facts = [
        (!filter.disks.is_empty(), listed("disks", held.disks.commonest().map(with_alias))),
        (!filter.ops.is_empty(), listed("ops", held.ops.commonest())),
        (by_name, listed("comms", held.comms.commonest())),
        (!filter.pids.is_empty(), listed("PIDs", held.pids.commonest())),
        (!filter.cgroups.is_empty(), listed("cgroups", held.cgroups.commonest())),
        (filter.has_window(), times),
    ];
    let facts: Vec<_> =
        facts.into_iter().filter_map(|(asked, fact)| asked.then_some(fact)).collect();
    if facts.is_empty() {
        return Ok("No row counts towards totals: add disk and op to --by to see them all.".into());
    }
    Ok(format!("No I/O matches the filters. The recording holds {}.", facts.join("; ")))
}

fn listed(what: &str, values: impl Iterator<Item: ToString>) -> String {
    match units::list(values, MAX_NAMED).as_str() {
        "" => format!("no {what}"),
        values => format!("the {what} {values}"),
    }
}

#[derive(Default)]
struct DistinctValues {
    disks: Frequencies<Name>,
    ops: Frequencies<Name>,
    comms: Frequencies<Name>,
    pids: Frequencies<u64>,
    cgroups: Frequencies<Name>,
}

impl Fold for DistinctValues {
    fn add(&mut self, ios: &[Io]) {
        for io in ios {
            self.disks.count([io.disk].into_iter().chain(io.partition));
            self.ops.count([io.op]);
            self.comms.count(io.comm);
            self.pids.count(io.pid);
            self.cgroups.count(io.cgroup);
        }
    }

    fn merge(&mut self, other: Self) {
        self.disks.merge(&other.disks);
        self.ops.merge(&other.ops);
        self.comms.merge(&other.comms);
        self.pids.merge(&other.pids);
        self.cgroups.merge(&other.cgroups);
    }
}
