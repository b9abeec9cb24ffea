//! Decides which block rows belong to the recorded COMMAND, for `--in-command`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use iotape_format::tables::TASKS;
use iotape_format::{Op, SYNC_COMM};
use rustc_hash::FxHashMap;

use super::{BlockScan, Filters, Fold, Io, Name, Tape, scan};
use crate::frequencies::Frequencies;
use crate::units::{count, counted};

pub struct CommandIo {
    tasks: Tasks,
    /// The cgroup that was made for the command.
    own_cgroup: Option<Name>,
    /// The cgroups in which the command's tasks ran, perhaps beside other tasks.
    shared_cgroups: BTreeSet<Name>,
    /// How many flushes a journal may have sent for the command's fsyncs.
    pub journal_flushes: u64,
}

/// Each PID's processes in order of start, since PIDs are reused.
struct Tasks(FxHashMap<u64, Vec<Task>>);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    started_ns: i64,
    pid: i64,
    in_command: bool,
    kernel: bool,
}

/// The fields of a row that decide its [`Owner`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Origin {
    in_command: bool,
    /// The submitter works for others: it is a kernel thread, or the recorder's sync.
    by_proxy: bool,
    is_metadata: bool,
    /// Older kernels do not mark the journal's blocks as metadata.
    is_journal: bool,
    is_write: bool,
    is_sync: bool,
    flushes: bool,
    cgroup: Option<Name>,
}

#[derive(PartialEq)]
enum Owner {
    Command,
    /// Writeback that may be the command's, since nothing rules that out.
    PerhapsCommand,
    /// Journal and metadata I/O, which serves every user at once.
    Filesystem,
    /// Writeback that is charged above the command's own cgroup.
    Above,
    Other,
}

impl CommandIo {
    pub const COLUMNS: &[&str] = &["time_ns", "pid", "comm", "cgroup", "op", "rwbs"];

    pub fn find(tape: &Tape, notes: &mut Vec<String>) -> Result<Self> {
        let options = &tape.manifest().options;
        ensure!(
            !options.command.is_empty(),
            "--in-command needs a recording made with `-- COMMAND`, and {} has none",
            tape.path.display()
        );
        let tasks = Tasks::read(tape)?;
        let start = || OriginCounts { tasks: &tasks, origins: Frequencies::default() };
        let everything = BlockScan::new(tape, &Filters::default())?;
        let origins = everything.fold(Self::COLUMNS, start)?.origins.ranked();

        let first = options.command_cgroup.as_deref().map(Name::new);
        let seen = origins.iter().filter(|(origin, _)| origin.in_command);
        let shared_cgroups = seen.filter_map(|(origin, _)| origin.cgroup).chain(first).collect();
        let own_cgroup = first.filter(|_| options.own_cgroup);
        let mut command = Self { tasks, own_cgroup, shared_cgroups, journal_flushes: 0 };

        let rows = |owner: Owner, also: fn(&Origin) -> bool| -> u64 {
            let theirs = origins.iter().filter(|(origin, _)| command.owner(origin) == owner);
            theirs.filter(|(origin, _)| also(origin)).map(|(_, rows)| rows).sum()
        };
        let flushes = rows(Owner::Filesystem, |origin| origin.flushes);
        // An fsync writes its file's data itself, and may then leave the flush to the journal.
        let fsyncs =
            rows(Owner::Command, |origin| origin.in_command && origin.is_write && origin.is_sync);
        let (guessed, upkeep) =
            (rows(Owner::PerhapsCommand, |_| true), rows(Owner::Filesystem, |_| true));
        notes.extend(caveats(options.sync, guessed, upkeep, flushes));
        notes.extend(charged_above(rows(Owner::Above, |_| true)));
        command.journal_flushes = flushes.min(fsyncs);
        Ok(command)
    }

    pub fn includes(&self, io: &Io) -> bool {
        matches!(self.owner(&self.tasks.origin(io)), Owner::Command | Owner::PerhapsCommand)
    }

    fn owner(&self, origin: &Origin) -> Owner {
        let is_within =
            |inner: Name, outer: Name| Path::new(inner.as_str()).starts_with(outer.as_str());
        let is_charged =
            origin.cgroup.zip(self.own_cgroup).is_some_and(|(to, own)| is_within(to, own));
        if origin.in_command || (is_charged && !origin.is_metadata) {
            return Owner::Command;
        }
        if origin.by_proxy && (origin.is_metadata || origin.is_journal || origin.flushes) {
            return Owner::Filesystem;
        }
        // Writeback is charged to the dirtier's cgroup or to one above it.
        let may_be_charged = origin.cgroup.is_none_or(|charged| {
            self.shared_cgroups.is_empty()
                || self.shared_cgroups.iter().any(|cgroup| is_within(*cgroup, charged))
        });
        match origin.by_proxy && origin.is_write && may_be_charged {
            true if self.own_cgroup.is_none() => Owner::PerhapsCommand,
            true => Owner::Above,
            false => Owner::Other,
        }
    }
}

fn caveats(synced: bool, guessed: u64, upkeep: u64, flushes: u64) -> impl Iterator<Item = String> {
    let unsynced = "It was recorded without --sync, so buffered writes of the command may be \
                    missing, and older ones included.";
    let guess = format!(
        "Writeback ({}) counts as the command's, but may include that of other jobs. Recording with \
         --own-cgroup under cgroup v2 tells them apart.",
        counted(guessed, "request")
    );
    let shared = format!(
        "Journal and metadata I/O of kernel threads serves every job, and is left out: {}, {} with \
         a flush.",
        counted(upkeep, "request"),
        count(flushes)
    );
    let notes = [(!synced, unsynced.into()), (guessed > 0, guess), (upkeep > 0, shared)];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
}

/// The kernel charges a file's writeback to one cgroup, whoever dirtied each page.
fn charged_above(requests: u64) -> Option<String> {
    (requests > 0).then(|| {
        format!(
            "Writeback that is charged above the command's cgroup is left out ({}). It may include \
             the command's changes to files that were cached before it began.",
            counted(requests, "request")
        )
    })
}

impl Tasks {
    fn read(tape: &Tape) -> Result<Self> {
        let columns = ["time_ns", "pid", "in_command", "kernel"];
        let rows = scan::collect(tape.segments(TASKS.name), &columns, |batch| {
            let mut rows = vec![Task::default(); batch.rows()];
            batch.integers("time_ns", &mut rows, |task, ns| task.started_ns = ns.unwrap_or(0));
            batch.integers("pid", &mut rows, |task, pid| task.pid = pid.unwrap_or(-1));
            batch.booleans("in_command", &mut rows, |task, is| task.in_command = is == Some(true));
            batch.booleans("kernel", &mut rows, |task, is| task.kernel = is == Some(true));
            rows
        })?;
        let mut by_pid = FxHashMap::<_, Vec<_>>::default();
        for task in BTreeSet::from_iter(rows) {
            by_pid.entry(task.pid as u64).or_default().push(task);
        }
        Ok(Self(by_pid))
    }

    fn origin(&self, io: &Io) -> Origin {
        let namesakes = io.pid.and_then(|pid| self.0.get(&pid)).map_or(&[][..], Vec::as_slice);
        let started = namesakes.partition_point(|task| task.started_ns <= io.time_ns);
        let task = namesakes.get(started.saturating_sub(1)).copied().unwrap_or_default();
        let comm = io.comm.map_or("", Name::as_str);
        Origin {
            in_command: task.in_command,
            by_proxy: task.kernel || comm == SYNC_COMM,
            is_metadata: io.has_flag('M'),
            is_journal: comm.starts_with("jbd2/"),
            is_write: io.known_op == Some(Op::Write),
            is_sync: io.has_flag('S'),
            flushes: io.flushes(),
            cgroup: io.cgroup,
        }
    }
}

struct OriginCounts<'a> {
    tasks: &'a Tasks,
    origins: Frequencies<Origin>,
}

impl Fold for OriginCounts<'_> {
    fn add(&mut self, ios: &[Io]) {
        self.origins.count(ios.iter().map(|io| self.tasks.origin(io)));
    }

    fn merge(&mut self, other: Self) {
        self.origins.merge(&other.origins);
    }
}
