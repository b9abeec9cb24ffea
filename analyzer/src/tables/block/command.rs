//! Decides which block rows belong to the recorded COMMAND, for `--in-command`.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use iotape_format::{Op, SYNC_COMM};

use super::Io;
use crate::caveat::Caveats;
use crate::frequencies::Frequencies;
use crate::query::{Predicate, Scan};
use crate::tables::tasks::Tasks;
use crate::tape::{Name, Rows};
use crate::units::{count, counted};

pub struct CommandIo {
    tasks: Arc<Tasks>,
    /// The cgroup that was made for the command.
    own_cgroup: Option<Name>,
    /// The cgroups in which the command's tasks ran, perhaps beside other tasks.
    shared_cgroups: BTreeSet<Name>,

    pub notes: Caveats,
}

/// The fields of a row that decide its [`Owner`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Provenance {
    in_command: bool,
    /// The submitter works for others: it is a kernel thread, or the recorder's sync.
    by_proxy: bool,
    is_metadata: bool,
    /// Older kernels do not mark the journal's blocks as metadata.
    is_journal: bool,
    is_write: bool,

    flushes: bool,
    cgroup: Option<Name>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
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
    const COLUMNS: [&str; 7] = ["time_ns", "pid", "comm", "cgroup", "op", "rwbs", "writeback"];

    /// `everything` is a scan with no filter. It is read only once for each recording.
    pub fn find(everything: &Scan) -> Result<Arc<Self>> {
        everything.tape.memo.get_or_find(|| Self::read(everything))
    }

    fn read(everything: &Scan) -> Result<Self> {
        let tape = everything.tape;
        let (options, tasks) = (&tape.manifest().options, Tasks::of_command(tape)?);
        let count = |provenances: &mut Frequencies<Provenance>, rows: Rows| {
            rows.for_each(|io: &Io| provenances.add(Provenance::new(io, &tasks), 1));
        };
        let provenances = everything.fold(Self::COLUMNS, count).finish()?.ranked();

        let first = options.command_cgroup.as_deref().map(Name::new);
        let seen = provenances.iter().filter(|(provenance, _)| provenance.in_command);
        let shared_cgroups =
            seen.filter_map(|(provenance, _)| provenance.cgroup).chain(first).collect();
        let own_cgroup = first.filter(|_| options.own_cgroup);
        let mut command = Self { tasks, own_cgroup, shared_cgroups, notes: Caveats::default() };

        let rows = |owner: Owner, also: fn(&Provenance) -> bool| -> u64 {
            let theirs =
                provenances.iter().filter(|(provenance, _)| command.owner(provenance) == owner);
            theirs.filter(|(provenance, _)| also(provenance)).map(|(_, rows)| rows).sum()
        };
        let flushes = rows(Owner::Filesystem, |provenance| provenance.flushes);

        let (guessed, upkeep) =
            (rows(Owner::PerhapsCommand, |_| true), rows(Owner::Filesystem, |_| true));
        let above = charged_above(rows(Owner::Above, |_| true));
        command.notes = caveats(options.sync, guessed, upkeep, flushes).chain(above).collect();

        Ok(command)
    }

    pub fn predicate(self: Arc<Self>) -> Predicate {
        Predicate::new(Self::COLUMNS, move |io: &Io| {
            matches!(self.owner_of(io), Owner::Command | Owner::PerhapsCommand)
        })
    }

    pub fn owner_of(&self, io: &Io) -> Owner {
        self.owner(&Provenance::new(io, &self.tasks))
    }

    fn owner(&self, provenance: &Provenance) -> Owner {
        let is_within =
            |inner: Name, outer: Name| Path::new(inner.as_str()).starts_with(outer.as_str());
        let is_charged =
            provenance.cgroup.zip(self.own_cgroup).is_some_and(|(to, own)| is_within(to, own));
        if provenance.in_command || (is_charged && !provenance.is_metadata) {
            return Owner::Command;
        }
        if provenance.by_proxy
            && (provenance.is_metadata || provenance.is_journal || provenance.flushes)
        {
            return Owner::Filesystem;
        }
        // Writeback is charged to the dirtier's cgroup or to one above it.
        let may_be_charged = provenance.cgroup.is_none_or(|charged| {
            self.shared_cgroups.is_empty()
                || self.shared_cgroups.iter().any(|cgroup| is_within(*cgroup, charged))
        });
        match provenance.by_proxy && provenance.is_write && may_be_charged {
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

impl Provenance {
    fn new(io: &Io, tasks: &Tasks) -> Self {
        let task = tasks.at(io.pid, io.time_ns);
        let comm = io.comm.map_or("", Name::as_str);
        Self {
            in_command: task.in_command,
            by_proxy: task.kernel || comm == SYNC_COMM,
            is_metadata: io.has_flag('M'),
            is_journal: comm.starts_with("jbd2/"),
            is_write: io.known_op == Some(Op::Write),

            flushes: io.flushes(),
            cgroup: io.cgroup,
        }
    }
}
