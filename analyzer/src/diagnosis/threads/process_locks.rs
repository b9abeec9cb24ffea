//! The findings about locks between processes, such as PostgreSQL's on tables and rows, and flock(2).
//! They use no futex, so only the stacks of sleeps show them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::contention::excuse_if_cpus_were_full;
use crate::diagnosis::locks::lock_between_processes;
use crate::diagnosis::losses::{Losses, Timeline};
use crate::diagnosis::report::{Commands, Finding, Kind};
use crate::diagnosis::stalls::{Cause, Party, Severity};
use crate::frequencies::Frequencies;
use crate::query::{Filters, Ordered, Scan, Timed};
use crate::spans::length_ns;
use crate::tables::offcpu::Sleep;
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::tasks::Tasks;
use crate::tables::{OFFCPU, ThreadRow};
use crate::tape::{Field, Name, Rows, Tape};

/// A database's sessions often lose less of their time than this to each other's rows.
const LEAST_SHARE: f64 = 0.25;

/// What is waited for, and the function that asked for it.
type Site = (&'static str, Option<Name>);
/// A process's ID and its party.
type Holder = (u64, Party);

#[derive(Clone, Copy)]
struct Ended(Site, ThreadRow<Sleep>);

impl Timed for Ended {
    fn place(&self) -> (i64, u64) {
        (self.1.end_ns(), self.1.thread.tid)
    }
}

/// The waits for one kind of lock. Frequencies are weighted by time.
#[derive(Default)]
struct Waits {
    losses: Losses,
    functions: Frequencies<Option<Name>>,
    holders: Frequencies<Holder>,
}

pub fn findings(tape: &Tape, filters: &Filters) -> Result<Vec<Finding>> {
    let sleeps = Scan::new(&OFFCPU, tape, filters)?;
    let all = by_kind(&sleeps)?;
    let mut findings =
        Vec::from_iter(all.iter().filter_map(|(what, waits)| finding(what, waits, &sleeps)));
    findings.sort_by_key(|finding| Reverse(finding.lost_ns));
    findings.iter_mut().try_for_each(|finding| excuse_if_cpus_were_full(finding, tape))?;
    Ok(findings)
}

/// By stack, for those stacks that wait for such a lock.
fn sites(sleeps: &Scan) -> Result<FxHashMap<i64, Site>> {
    let add = |all: &mut FxHashSet<i64>, rows: Rows| {
        let stack = Option::<i64>::reader(rows, "stack");
        all.extend(rows.selected.iter().filter_map(|row| stack(*row)));
    };
    let ids = sleeps.fold(["stack"], add).finish()?;
    let stacks = Stacks::load(sleeps.tape, ids.iter().copied(), &Symbols::default())?;
    Ok(ids
        .into_iter()
        .filter_map(|id| Some((id, lock_between_processes(stacks.frames(Some(id)))?)))
        .collect())
}

fn by_kind(sleeps: &Scan) -> Result<BTreeMap<&'static str, Waits>> {
    let (sites, mut all) = (sites(sleeps)?, BTreeMap::<_, Waits>::new());
    if sites.is_empty() {
        return Ok(all);
    }
    let (tasks, timeline) = (Tasks::read(sleeps.tape)?, Timeline::new(sleeps));
    let party = |comm, pid, time_ns| Party::new(Some(comm), tasks.at(Some(pid), time_ns).title);
    let make = |rows: Rows, ended: &mut Vec<Ended>| {
        let read = rows.reader::<ThreadRow<Sleep>>();
        let rows = rows.selected.iter().map(|row| read(*row));
        ended.extend(rows.filter_map(|row| Some(Ended(*sites.get(&row.stack?)?, row))));
    };
    // By thread: who held up its last wait, and until when.
    let mut turns = FxHashMap::<u64, (Holder, i64)>::default();
    Ordered::new(std::slice::from_ref(sleeps), ThreadRow::<Sleep>::columns()).visit(
        make,
        |ended| {
            for Ended((what, function), row @ ThreadRow { thread, detail, .. }) in ended {
                // A sleep whose start was not seen began before the recording.
                let start_ns = row.duration_ns.map_or(sleeps.tape.extent().start, |_| row.time_ns);
                let (waits, span) = (all.entry(*what).or_default(), start_ns..row.end_ns());
                let who = (thread.tid, party(thread.comm, thread.pid, start_ns));
                let ns = length_ns(&span);
                waits.losses.add(&timeline, who, &span, 1);
                waits.functions.add(*function, ns);
                let Some((pid, comm)) = detail.waker_pid.zip(detail.waker_comm) else { continue };
                // The waker is to blame, unless it only passed on a wake that came late in the wait.
                let passed_on = detail.waker_tid.and_then(|tid| turns.get(&tid)).copied();
                let passed_on = passed_on
                    .filter(|(_, released_ns)| *released_ns > span.start.midpoint(span.end));
                let turn = passed_on.unwrap_or(((pid, party(comm, pid, span.end)), span.end));
                waits.holders.add(turn.0, ns);
                turns.insert(thread.tid, turn);
            }
            Ok(())
        },
    )?;
    Ok(all)
}

fn finding(what: &str, waits: &Waits, sleeps: &Scan) -> Option<Finding> {
    let mut episode = waits.losses.episode(&Timeline::new(sleeps), LEAST_SHARE)?;
    let function = waits.functions.most().flatten();
    episode.victims.first_mut()?.function = function;
    let place = function.map(|it| format!(" in {it}")).unwrap_or_default();
    let waited = format!("{}{place}, waiting for {what}", episode.who_lost());
    let command = Commands { tape: sleeps.tape }.during("profile", &episode.span, " --of offcpu");
    let Some(((pid, holder), ns)) = waits.holders.ranked().first().copied() else {
        // A standby waits like this for its leader's lock, for ever.
        let clause = format!("{waited} that nobody let go of");
        let found = episode.finding(Kind::Stuck, Cause::Contention, clause, command);
        let advice = "Find its holder in pg_locks, or with lslocks for a file.".into();
        return (found.severity != Severity::Note).then_some(Finding {
            severity: Severity::Note,
            advice: Some(advice),
            ..found
        });
    };
    let (holding, advice) = match ns > waits.holders.total() / 2 {
        true => (
            format!("{holder} holds as PID {pid}"),
            format!("Have PID {pid} hold the lock for less time."),
        ),
        false => (
            format!("{holder} processes hold in turn"),
            "Hold the lock for less time, or split what it guards.".into(),
        ),
    };
    Some(Finding {
        culprit: holder.comm,
        culprit_title: holder.title,
        advice: Some(advice),
        ..episode.finding(
            Kind::Contention,
            Cause::Contention,
            format!("{waited} that {holding}"),
            command,
        )
    })
}
