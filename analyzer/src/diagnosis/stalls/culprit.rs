//! Who a disk's load came from.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::frequencies::Frequencies;
use crate::merge::Merge;
use crate::query::role;
use crate::tables::block::Io;
use crate::tables::tasks::Tasks;
use crate::tape::Name;

/// A file is named if it got this share of the culprit's I/O.
const FILE_SHARE: f64 = 0.2;

/// A process is no part of its namesakes' load if it did under one part in this many of the busiest one's I/O.
const BYSTANDER: u64 = 10;

/// The threads that go by one name. A title tells a database's checkpointer from its backends.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Party {
    pub comm: Option<Name>,
    pub title: Option<Name>,
    /// These have the culprit's name, as two Python services do, but are no part of its load.
    #[serde(skip)]
    pub is_bystander: bool,
}

impl Party {
    pub fn new(comm: Option<Name>, title: Option<Name>) -> Self {
        Self { comm, title, is_bystander: false }
    }
}

impl std::fmt::Display for Party {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        // A redacted title has no parts, and still tells one role from another.
        let role = self.title.and_then(|title| title.as_str().rsplit(": ").next());
        to.write_str(if self.is_bystander { "another " } else { "" })?;
        match (self.comm, role) {
            (Some(comm), Some(role)) => write!(to, "{comm} ({role})"),
            (Some(comm), None) => comm.fmt(to),
            (None, _) => to.write_str("an unknown task"),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Culprit {
    /// `None` where a kernel thread submitted the I/O, for a task that is not known.
    pub party: Option<Party>,
    pub cgroup: Option<Name>,
    pub files: Vec<Name>,
    /// The PIDs of its namesakes that ran before it began, and did little of the I/O.
    pub bystanders: BTreeSet<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Task(Party),
    /// A kernel thread's I/O for the tasks of this cgroup.
    Writeback(Option<Name>),
    /// The tasks of this cgroup, whose I/O a kernel thread submitted once their limit allowed it.
    Throttled(Option<Name>),
    /// The journal's and other metadata, which kernel threads write for every task at once.
    Filesystem,
}

impl Owner {
    pub fn of_request(io: &Io, tasks: &Tasks) -> Self {
        let (task, pool) =
            (tasks.at(io.pid, io.time_ns), io.comm.map_or("", |comm| role(comm).as_str()));
        let is_kernel = task.kernel || pool == "kworker";
        match io.has_flag('M') {
            is_metadata if pool == "jbd2" || (is_kernel && is_metadata) => Self::Filesystem,
            _ if is_kernel && io.throttled => Self::Throttled(io.cgroup),
            _ if is_kernel => Self::Writeback(io.cgroup),
            _ => Self::Task(Party::new(io.comm, task.title)),
        }
    }
}

/// The owner with the most of some requests.
pub struct Largest {
    pub owner: Owner,
    pub culprit: Culprit,
    pub share: f64,
    /// Most of its part is writes.
    pub writes: bool,
    /// Its busiest process, where its name alone would not do.
    pid: Option<u64>,
}

impl Largest {
    pub fn among<'a>(
        ios: impl Iterator<Item = &'a Io> + Clone,
        weight: impl Fn(&Io) -> u64,
        tasks: &Tasks,
    ) -> Option<Self> {
        let mut sums = BTreeMap::<Owner, u64>::new();
        ios.clone()
            .for_each(|io| sums.entry(Owner::of_request(io, tasks)).or_default().merge(weight(io)));
        let all = sums.values().copied().fold(0, u64::saturating_add);
        let (owner, own) =
            sums.into_iter().filter(|(_, own)| *own > 0).min_by_key(|(_, own)| Reverse(*own))?;
        let (mut cgroups, mut files, mut written) =
            (Frequencies::default(), Frequencies::default(), 0u64);
        let (mut pids, began_ns) =
            (Frequencies::default(), ios.clone().map(|io| io.time_ns).min()?);
        for io in ios.filter(|io| Owner::of_request(io, tasks) == owner) {
            pids.add(io.pid, weight(io));
            cgroups.add(io.cgroup, weight(io));
            files.add(io.file, weight(io));
            written.merge(if io.known_op == Some(iotape_format::Op::Read) {
                0
            } else {
                weight(io)
            });
        }
        let large =
            files.ranked().into_iter().filter(|(_, sum)| *sum as f64 >= FILE_SHARE * own as f64);
        let pids = pids.ranked();
        let (busiest, most) = pids[0];
        let bystanders = pids.iter().filter(|(pid, sum)| {
            matches!(owner, Owner::Task(_))
                && *sum < most / BYSTANDER
                && tasks.at(*pid, began_ns).started_ns < began_ns
        });
        let culprit = Culprit {
            bystanders: bystanders.filter_map(|(pid, _)| *pid).collect(),
            party: if let Owner::Task(party @ Party { comm: Some(_), .. }) = owner {
                Some(party)
            } else {
                None
            },
            cgroup: cgroups.most().flatten().filter(|cgroup| cgroup.as_str() != "/"),
            files: large.filter_map(|(file, _)| file).collect(),
        };
        let pid = busiest.filter(|_| !culprit.bystanders.is_empty());
        Some(Self {
            owner,
            culprit,
            pid,
            share: own as f64 / all as f64,
            writes: written > own / 2,
        })
    }
}

impl std::fmt::Display for Largest {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.owner {
            Owner::Task(party) => party.fmt(to)?,
            Owner::Writeback(_) => to.write_str("the kernel's writeback")?,
            Owner::Throttled(_) => to.write_str("throttled tasks")?,
            Owner::Filesystem => to.write_str("the filesystem's journal and metadata")?,
        }
        self.pid.map_or(Ok(()), |pid| write!(to, " (most by PID {pid})"))?;
        self.culprit.cgroup.map_or(Ok(()), |cgroup| write!(to, " in {cgroup}"))
    }
}
