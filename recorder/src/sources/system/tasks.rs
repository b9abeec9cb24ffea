//! Chooses and reads the processes to follow: first those that the options select, then those that
//! `block` has seen submit I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};

use super::cgroups::Cgroups;
use super::descendants::Descendants;
use super::process::{self, Descriptors, Units};
use super::reading::Reading;
use crate::clock::Clock;
use crate::config::Config;
use crate::host::proc::{exists, no_such_process, process_at};

/// For how many readings a submitter is still followed after its last I/O.
const LINGER: u32 = 10;
/// Most submitters of a busy host have exited, and looking for each costs time.
const TRIES_FOR_EACH_PLACE: usize = 4;

const HIDDEN: &str = "/proc does not show a process that --pid names. Mount the /proc of the \
    recorder's own PID namespace, without hidepid.";

pub type Submitters = Arc<Mutex<BTreeSet<u32>>>;

struct Followed {
    /// The start time, in ticks. A process with the same PID and another start time is a different
    /// one.
    started: u64,
    /// How many readings have passed since the process was last selected or seen to submit I/O.
    idle: u32,
    descriptors: Descriptors,
}

pub struct Tasks {
    pub cgroups: Cgroups,
    proc: PathBuf,
    units: Units,
    most: usize,
    /// The processes that --pid names, until they exit.
    named: BTreeSet<u32>,
    hides_named: bool,
    descendants: Option<Descendants>,
    is_cgroup_target: bool,
    submitters: Submitters,
    followed: BTreeMap<u32, Followed>,
}

impl Tasks {
    pub fn new(config: &Config, clock: Clock, submitters: Submitters) -> Result<Self> {
        let options = &config.system;
        let proc = options.root.join("proc");
        let most_cgroups = options.max_cgroups.into();
        let mut cgroups = Cgroups::new(
            &options.root,
            config.cgroup.as_deref().or(config.target_cgroup()),
            most_cgroups,
        )?;
        let own = proc.join("self").read_link().ok().and_then(|it| it.to_str()?.parse().ok());
        // Another PID namespace's /proc has other processes under these numbers.
        let is_ours = own.is_none_or(|own| own == std::process::id());
        let (mut named, mut hides_named) = (BTreeSet::new(), false);
        for &pid in &config.pids {
            let leader = process_at(&proc.join(pid.to_string())).filter(|_| is_ours);
            ensure!(leader.is_some() || exists(pid), no_such_process(pid));
            hides_named |= leader.is_none();
            named.extend(leader);
        }
        let own = own.filter(|_| !config.command.is_empty());
        if own.is_some() && !config.own_cgroup {
            cgroups.follow_those_of(&proc.join("self"));
        }
        let target =
            config.target_pid().filter(|_| is_ours).map(|pid| Descendants::of_target(&proc, pid));
        Ok(Self {
            cgroups,
            units: Units::new(clock)?,
            most: options.max_processes.into(),
            named,
            hides_named,
            descendants: target.or(own.map(|own| Descendants::new(&proc, own))),
            is_cgroup_target: config.target_cgroup().is_some(),
            submitters,
            followed: BTreeMap::new(),
            proc,
        })
    }

    pub fn read(&mut self) -> Reading {
        let in_command = self.descendants.as_mut().map(Descendants::find).unwrap_or_default();
        let chosen = &in_command | &self.cgroups.members();
        let submitters = mem::take(&mut *self.submitters.lock().expect("nothing here panics"));
        let mut before = mem::take(&mut self.followed);
        // Processes that are already followed keep their places. Among new submitters the highest
        // PIDs go first, as the likeliest to be still running.
        let mut queue = Vec::from_iter(&self.named);
        let lingering = BTreeSet::from_iter(before.keys().copied());
        queue.extend(chosen.intersection(&lingering).chain(&chosen).chain(&lingering));
        queue.extend(submitters.iter().rev());
        let mut tried = BTreeSet::new();
        let queue = Vec::from_iter(queue.into_iter().copied().filter(|pid| tried.insert(*pid)));

        let mut reading = Reading::default();
        reading.warnings.extend(self.hides_named.then(|| HIDDEN.into()));
        for (tries, pid) in queue.into_iter().enumerate() {
            if self.followed.len() == self.most || tries == self.most * TRIES_FOR_EACH_PLACE {
                reading.warnings.insert(format!(
                    "Some processes were left out: at most {} are followed at once. Choose with \
                     --pid or --cgroup, or raise --max-processes.",
                    self.most
                ));
                break;
            }
            let folder = self.proc.join(pid.to_string());
            let Some(stat) = process::stat(&folder) else { continue };
            let known = before.remove(&pid);
            let is_reused = known.as_ref().is_some_and(|known| known.started != stat.starttime);
            if is_reused {
                self.named.remove(&pid);
            }
            let is_wanted = [&self.named, &chosen, &submitters].iter().any(|it| it.contains(&pid));
            let (idle, mut descriptors) = match known.filter(|_| !is_reused) {
                Some(known) if is_wanted => (0, known.descriptors),
                Some(known) if known.idle < LINGER => (known.idle + 1, known.descriptors),
                None if is_wanted => (0, Descriptors::default()),
                _ => continue,
            };
            let started = stat.starttime;
            let mut process = self.units.reading(stat);
            process.row.in_command =
                if self.is_cgroup_target { &chosen } else { &in_command }.contains(&pid);
            process.row.descriptors = descriptors.count(&folder);
            process.cgroup = self.cgroups.follow_those_of(&folder);
            reading.processes.push(process);
            self.followed.insert(pid, Followed { started, idle, descriptors });
        }
        self.named.retain(|pid| self.followed.contains_key(pid));
        self.cgroups.read(&mut reading);
        reading
    }
}
