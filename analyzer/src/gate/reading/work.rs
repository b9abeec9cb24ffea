//! Counts a COMMAND's work from the rows of `block`, and its sleeps from those of `waits`.
//!
//! Its requests are those that its threads submitted, before merging, and without background
//! writeback. Its flushes are its own, and the journal's commits that ended its fsyncs. If no
//! neighbour syncs, they are all commits but the periodic ones.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::Op;
use iotape_format::tables::WaitReason;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::caveat::Caveats;
use crate::gate::model::{Facet, Figure, Metric};
use crate::merge::{Max, Merge, merge_fields};
use crate::query::{Filters, Key, Scan};
use crate::spans::length_ns;
use crate::tables::block::{CommandIo, Io, Owner};
use crate::tables::tasks::Tasks;
use crate::tables::waits::{CallId, Sleep};
use crate::tables::{BLOCK, WAITS};
use crate::tape::{Field, Name, Rows, Tape};

/// ext4 commits this often with nobody asking.
const COMMIT_PERIOD_NS: u64 = 5_000_000_000;

/// Where an event arose: its comm, its file and its stack.
pub type Site = (Option<Name>, Option<Name>, Option<i64>);

#[derive(Default)]
pub struct Requests {
    /// The command's amounts, by metric and, for bytes, op. Its synchronous writes stand in for the
    /// flushes that follow them, since a journal's flush shows neither the file nor the code.
    pub sites: FxHashMap<(Metric, Option<Name>, Site), u64>,
    /// The time of the requests that the command waited for, and the bytes that they wrote.
    pub awaited_ns: u64,
    pub awaited_bytes: u64,
    own_flushes: u64,
    synchronous_writes: u64,
    journal_flushes: u64,
    /// Those that were over so soon that their waiters may have no row in `waits`.
    quick_journal_flushes: u64,
    others_sync: bool,
    /// The requests of processes outside the command, and their time.
    pub neighbours: (u64, u64),
}
merge_fields!(Requests: sites, awaited_ns, awaited_bytes, own_flushes, synchronous_writes, journal_flushes,
    quick_journal_flushes, others_sync, neighbours);

#[derive(Default)]
pub struct Sleeps {
    /// The command's time asleep, by call and reason.
    pub times: BTreeMap<(Option<Name>, Name), Figure>,
    pub count: u64,
    /// The sleeps in which it waited for its data to be durable.
    pub syncs: Figure,
    /// The last request that each such call waited for, with the time of that sleep and whether the
    /// call is an fsync. A write can wait for the journal without having forced it.
    last_flushes: FxHashMap<CallId, Max<(i64, i64, bool)>>,
    others_sync: bool,
}
merge_fields!(Sleeps: times, count, syncs, last_flushes, others_sync);

pub struct Work {
    pub requests: Requests,
    pub sleeps: Sleeps,
    length_ns: u64,
}

impl Work {
    /// `filters` narrow what counts as the command's. Neighbours are all others on the same disks.
    pub fn read(tape: &Tape, filters: &Filters) -> Result<Self> {
        let requests = BLOCK.is_in(tape).then(|| requests(tape, filters)).transpose()?;
        let sleeps = WAITS.is_in(tape).then(|| sleeps(tape, filters)).transpose()?;
        Ok(Self {
            requests: requests.unwrap_or_default(),
            sleeps: sleeps.unwrap_or_default(),
            length_ns: length_ns(&tape.extent()),
        })
    }

    /// The command's own flushes and those that it forced from a journal, and how many more there may be.
    pub fn flushes(&self) -> (u64, u64) {
        let Self { requests, sleeps, length_ns } = self;
        let Requests { own_flushes, journal_flushes, quick_journal_flushes, .. } = *requests;

        let [forced, met] = [true, false].map(|wanted| {
            let calls = sleeps.last_flushes.values().filter_map(|last| last.0);
            let own = calls.filter(|(.., is_fsync)| *is_fsync == wanted);
            FxHashSet::from_iter(own.map(|(_, request, _)| request)).len() as u64
        });
        let (all, seen) = (own_flushes + journal_flushes, own_flushes.max(forced));
        let (certain, most) = match requests.others_sync || sleeps.others_sync {
            // Each flush that the command forces follows a write of its own.
            true => (seen, requests.synchronous_writes),
            false => (seen.max(all.saturating_sub(length_ns / COMMIT_PERIOD_NS)), all),
        };
        (certain, most.saturating_sub(certain).min(quick_journal_flushes + met))
    }
}

/// Folds every row of `table` on the chosen disks, each with whether it passes all the filters.
fn fold_beside<S: Default + Merge + Send, R: Field>(
    chosen: &Scan,
    add: impl Fn(&mut S, &R, bool) + Sync,
) -> Result<S> {
    let typed = &chosen.filter.typed;
    let on_disks = typed.only_window().with("disk", typed.get("disk"));
    let context = Scan::new(chosen.table, chosen.tape, &on_disks)?;
    let add_rows = |state: &mut S, rows: Rows| {
        let (read, chosen) = (rows.reader::<R>(), chosen.select(rows));
        rows.selected
            .iter()
            .for_each(|row| add(state, &read(*row), chosen.binary_search(row).is_ok()));
    };
    let context = context.countable(&[Key::COMM], &mut Caveats::default())?;
    context.fold(chosen.with_filter_columns(R::columns()), add_rows).finish()
}

fn requests(tape: &Tape, filters: &Filters) -> Result<Requests> {
    let (command, tasks) = (CommandIo::find(&Scan::everything(&BLOCK, tape)?)?, Tasks::read(tape)?);
    let ops = filters.get("op");
    let has_journal = ops.is_empty() || ops.iter().any(|op| op == Op::Write.as_str());
    let shortest_ns = tape.setting(WAITS.name, "shortest_ns").and_then(|ns| ns.parse().ok());
    fold_beside(&Scan::new(&BLOCK, tape, filters)?, |all: &mut Requests, io: &Io, is_chosen| {
        let (owner, task) = (command.owner_of(io), tasks.at(io.pid, io.time_ns));
        let is_awaited = !io.writeback && !task.kernel;
        let is_synchronous = io.known_op == Some(Op::Write) && io.has_flag('S');
        let syncs = is_awaited && (is_synchronous || io.flushes());
        if io.is_any([Op::DeviceFlush, Op::Passthrough])
            || tape.is_recorder(io.pid) && owner == Owner::Other
        {
            return;
        }
        match owner {
            Owner::Filesystem if io.flushes() && has_journal => {
                all.journal_flushes += 1;
                all.quick_journal_flushes +=
                    u64::from(shortest_ns.is_none_or(|ns| io.elapsed_ns() < ns));
            }
            Owner::Filesystem => {}
            Owner::Command if is_chosen => all.add_own(io, is_awaited && task.in_command, syncs),
            Owner::Command => all.others_sync |= syncs,
            // After a sync before the command, nobody's older pages are left to write.
            Owner::PerhapsCommand if tape.manifest().options.sync => {
                if is_chosen {
                    all.add_own(io, false, false);
                }
            }
            Owner::PerhapsCommand | Owner::Above | Owner::Other => {
                all.others_sync |= syncs;
                all.neighbours.merge((1, io.elapsed_ns()));
            }
        }
    })
}

impl Requests {
    fn add_own(&mut self, io: &Io, is_awaited: bool, syncs: bool) {
        let mut add = |metric, op, amount: u64| {
            self.sites.entry((metric, op, (io.comm, io.file, io.stack))).or_default().merge(amount);
        };
        if io.is_any([Op::Read, Op::Write]) {
            add(Metric::Bytes, Some(io.op), io.delivered_bytes());
        }
        // When writeback runs, and how requests merge, is a matter of timing.
        if is_awaited && io.known_op != Some(Op::Flush) {
            add(Metric::Ios, None, io.bios.unwrap_or(1));
            if syncs {
                add(Metric::Flushes, None, 1);
            }
        }
        if is_awaited {
            self.awaited_ns.merge(io.elapsed_ns());
            self.awaited_bytes.merge(io.delivered_by([Op::Write]));
        }
        self.own_flushes += u64::from(io.flushes());
        self.synchronous_writes += u64::from(syncs && io.known_op == Some(Op::Write));
    }
}

fn sleeps(tape: &Tape, filters: &Filters) -> Result<Sleeps> {
    let filters = Filters { in_command: true, ..filters.for_table(&WAITS) };
    let tasks = Tasks::read(tape)?;
    fold_beside(
        &Scan::new(&WAITS, tape, &filters)?,
        |all: &mut Sleeps, sleep: &Sleep, is_chosen| {
            let (wait, is_fsync) = (&sleep.detail, sleep.is_in_fsync());
            let is_flush =
                matches!(wait.known_reason, Some(WaitReason::Journal | WaitReason::Flush));
            if !is_chosen {
                let is_program = !tasks.at(Some(sleep.thread.pid), sleep.time_ns).kernel;
                all.others_sync |= is_flush && is_fsync && is_program;
                return;
            }
            let places = [
                (Facet::Comm, Some(sleep.thread.comm)),
                (Facet::Call, wait.call),
                (Facet::File, wait.file.map(base_name)),
            ];
            all.count += 1;
            all.times.entry((wait.call, wait.reason)).or_default().add(sleep.asleep_ns(), places);
            if is_flush {
                all.syncs.add(1, places);
                let last = wait.request_time_ns.map(|request| (sleep.time_ns, request, is_fsync));
                all.last_flushes.entry(sleep.call_id()).or_default().add(last);
            }
        },
    )
}

pub fn base_name(file: Name) -> Name {
    file.as_str().rsplit('/').next().map_or(file, Name::new)
}
