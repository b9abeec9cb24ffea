//! The filters that views share: as typed, and as resolved against a recording.

use std::convert::identity;
use std::ops::Range;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use iotape_format::read::RowGroup;
use iotape_format::{MissingField, Op};

use super::command::CommandIo;
use super::moment::Moment;
use super::{Io, Name, Part, Tape, pids};

pub const ALL_TIME: Range<i64> = i64::MIN..i64::MAX;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Filters (a row must pass each; repeat one to allow several values)")]
pub struct Filters {
    /// A disk or partition: sda, sda1, /dev/nvme0n1, vg-lv
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub disk: Vec<String>,
    /// The kind of request
    #[arg(long, value_delimiter = ',', value_parser = ops())]
    pub op: Vec<String>,
    /// The thread's name; for I/O, the submitter's
    #[arg(long, value_name = "NAME")]
    pub comm: Vec<String>,
    /// The PID on the host or, if none matches, in its container
    #[arg(long, value_delimiter = ',')]
    pub pid: Vec<u64>,
    /// A cgroup and all beneath it
    #[arg(long, value_name = "PATH")]
    pub cgroup: Vec<String>,
    /// I/O of the recorded COMMAND: that of its tasks, and the writeback of what they dirtied
    #[arg(long)]
    pub in_command: bool,
    /// What was still going on at this offset (12.5s) or clock time (14:03:07, UTC by default), or later
    #[arg(long, value_name = "TIME")]
    pub from: Option<Moment>,
    /// What began before this offset or clock time
    #[arg(long, value_name = "TIME")]
    pub to: Option<Moment>,
    /// Maps comms before they are compared, so that a whole family of threads can match.
    #[arg(skip)]
    pub comm_family: Option<fn(Name) -> Name>,
}

fn ops() -> PossibleValuesParser {
    PossibleValuesParser::new(Op::ALL.iter().map(|op| op.as_str()))
}

impl Filters {
    /// The filters as command-line options, without the time window. Empty if there are no others.
    pub fn words(&self) -> String {
        let pids = Vec::from_iter(self.pid.iter().map(u64::to_string));
        let lists = [
            ("disk", &self.disk),
            ("op", &self.op),
            ("comm", &self.comm),
            ("pid", &pids),
            ("cgroup", &self.cgroup),
        ];
        let options = lists.into_iter().flat_map(|(option, values)| {
            values.iter().map(move |value| format!("--{option} {value}"))
        });
        Vec::from_iter(options.chain(self.in_command.then(|| "--in-command".into()))).join(" ")
    }
}

/// [`Filters`] as resolved against one recording. An empty list allows everything.
pub struct Filter {
    /// Kernel names of disks and partitions.
    pub disks: Vec<Name>,
    pub ops: Vec<Name>,
    pub comms: Vec<Name>,
    comm_family: fn(Name) -> Name,
    pub pids: Vec<u64>,
    /// Each path begins with a slash and ends without one, so the root is empty.
    pub cgroups: Vec<String>,
    pub command: Option<CommandIo>,
    pub window: Range<i64>,
}

impl Filter {
    /// Adds to `notes` wherever a filter was read in a way that the user may not expect.
    pub fn resolve(
        typed: &Filters,
        tape: &Tape,
        table: &str,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let extent = tape.extent();
        let is_offset = |moment: &Moment| matches!(moment, Moment::Offset(_));
        ensure!(
            !tape.lacks(MissingField::WallClock)
                || typed.from.iter().chain(&typed.to).all(is_offset),
            "this recording has no wall clock: give --from and --to as offsets, such as 12.5s"
        );
        let [from, to] = [typed.from, typed.to].map(|moment| Some(moment?.resolve(&extent)));
        ensure!(from.zip(to).is_none_or(|(from, to)| from < to), "--from must come before --to");
        let comm_family = typed.comm_family.unwrap_or(identity);
        Ok(Self {
            disks: typed.disk.iter().map(|disk| kernel_name(disk, tape)).collect(),
            ops: typed.op.iter().map(|op| Name::new(op)).collect(),
            comms: typed.comm.iter().map(|comm| comm_family(Name::new(comm))).collect(),
            comm_family,
            pids: pids::on_host(&typed.pid, tape, table, notes)?,
            cgroups: typed.cgroup.iter().map(|path| subtree(path)).collect(),
            command: typed.in_command.then(|| CommandIo::find(tape, notes)).transpose()?,
            window: from.unwrap_or(ALL_TIME.start)..to.unwrap_or(ALL_TIME.end),
        })
    }

    pub fn has_window(&self) -> bool {
        self.window != ALL_TIME
    }

    pub fn names_a_submitter(&self) -> bool {
        self.command.is_some()
            || !(self.comms.is_empty() && self.pids.is_empty() && self.cgroups.is_empty())
    }

    /// The columns that [`Self::apply`] looks at.
    pub fn columns(&self) -> Vec<&'static str> {
        let uses: [(bool, &[&str]); 8] = [
            (!self.disks.is_empty(), &["disk", "partition"]),
            (!self.ops.is_empty(), &["op"]),
            (!self.comms.is_empty(), &["comm"]),
            (!self.pids.is_empty(), &["pid"]),
            (!self.cgroups.is_empty(), &["cgroup"]),
            (self.command.is_some(), CommandIo::COLUMNS),
            (self.has_window(), &["time_ns"]),
            (self.has_window(), Part::Total.columns()),
        ];
        uses.iter().filter(|(used, _)| *used).flat_map(|(_, columns)| *columns).copied().collect()
    }

    pub fn apply(&self, ios: &mut Vec<Io>) {
        if self.has_window() {
            ios.retain_mut(|io| {
                io.outlasts_window = io.end_ns() >= self.window.end;
                io.time_ns < self.window.end && io.end_ns() >= self.window.start
            });
        }
        keep(ios, &self.disks, |io, name| io.disk == *name || io.partition == Some(*name));
        keep(ios, &self.ops, |io, op| io.op == *op);
        keep(ios, &self.comms, |io, comm| io.comm.map(self.comm_family) == Some(*comm));
        keep(ios, &self.pids, |io, pid| io.pid == Some(*pid));
        keep(ios, self.command.as_slice(), |io, command| command.includes(io));
        keep(ios, &self.cgroups, |io, top| is_beneath(io.cgroup, top));
    }

    pub fn admits_task(&self, pid: u64, comm: Name, cgroup: Option<Name>) -> bool {
        (self.pids.is_empty() || self.pids.contains(&pid))
            && (self.comms.is_empty() || self.comms.contains(&(self.comm_family)(comm)))
            && (self.cgroups.is_empty() || self.cgroups.iter().any(|top| is_beneath(cgroup, top)))
    }

    pub fn may_match(&self, group: &RowGroup) -> bool {
        !self.has_window() || Self::may_overlap(group, std::slice::from_ref(&self.window))
    }

    /// False only where the statistics prove that no row overlaps any of `spans`.
    pub fn may_overlap(group: &RowGroup, spans: &[Range<i64>]) -> bool {
        let Some(starts) = group.range("time_ns") else { return true };
        // A part with no statistics could be of any length.
        let longest = |part| group.range(part).map_or(u64::MAX, |ns| *ns.end().max(&0) as u64);
        let parts = ["queue_ns", "device_ns", "flush_ns"].map(longest);
        let latest_end = parts.into_iter().fold(*starts.end(), i64::saturating_add_unsigned);
        spans.iter().any(|span| *starts.start() < span.end && latest_end >= span.start)
    }
}

pub(super) fn is_beneath(cgroup: Option<Name>, top: &str) -> bool {
    let below = cgroup.and_then(|cgroup| cgroup.as_str().strip_prefix(top));
    below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
}

fn keep<T>(ios: &mut Vec<Io>, allowed: &[T], matches: impl Fn(&Io, &T) -> bool) {
    if !allowed.is_empty() {
        ios.retain(|io| allowed.iter().any(|value| matches(io, value)));
    }
}

/// The kernel's name for a disk as typed. It is resolved from the manifest alone, since the /dev of
/// the machine that analyses may be another host's.
pub(super) fn kernel_name(typed: &str, tape: &Tape) -> Name {
    let name = match typed.strip_prefix("/dev/").map(|path| (path, path.split_once('/'))) {
        None => typed.into(),
        Some((name, None) | (_, Some(("mapper" | "md", name)))) => name.into(),
        Some((_, Some((group, volume)))) => [group, volume].map(|s| s.replace('-', "--")).join("-"),
    };
    let mut disks = tape.manifest().disks.iter();
    let disk = tape.disk(&name).or_else(|| {
        disks.find(|disk| disk.alias.iter().chain(&disk.paths).any(|other| *other == name))
    });
    Name::new(disk.map_or(&name, |disk| &disk.name))
}

pub(super) fn subtree(typed: &str) -> String {
    let path = typed.strip_prefix("/sys/fs/cgroup").unwrap_or(typed);
    path.split('/').filter(|name| !name.is_empty()).flat_map(|name| ["/", name]).collect()
}
