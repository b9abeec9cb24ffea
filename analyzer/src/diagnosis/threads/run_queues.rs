//! How long each family of threads waited for a CPU, and behind whom.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnosis::losses::{Losses, Timeline, family};
use crate::diagnosis::stalls::Party;
use crate::frequencies::Frequencies;
use crate::query::{Filter, Ordered, Scan, Timed};
use crate::spans::length_ns;
use crate::tables::sched::Delay;
use crate::tables::tasks::Tasks;
use crate::tables::{SCHED, ThreadRow};
use crate::tape::{Field, Name, Rows, Tape, row};

/// A thread that ran for less than this, and for under a quarter of a delay, did not cause it.
const BRIEF_US: u64 = 500;

row! {
    pub struct Placement {
        cgroup: Option<Name>,
        cpu: Option<u64>,
    }
}

/// The comm and ID of the thread that ran instead. `None` for an idle CPU.
type Ahead = Option<(Name, u64)>;

#[derive(Default)]
pub struct Delays {
    pub losses: Losses,
    pub threads: FxHashSet<u64>,
    /// These three are weighted by time.
    pub ahead: Frequencies<Ahead>,
    pub were_preempted: Frequencies<bool>,
    pub cgroups: Frequencies<Option<Name>>,
    /// By CPU, the last thread of another family that one of these followed, and when.
    last_stranger: FxHashMap<Option<u64>, (Ahead, i64)>,
}

#[derive(Clone, Copy)]
struct Ended(ThreadRow<Delay>, Placement);

impl Timed for Ended {
    fn place(&self) -> (i64, u64) {
        (self.0.end_ns(), self.0.thread.tid)
    }
}

/// Leaves out kernel threads and the recorder.
pub fn by_family(scan: &Scan) -> Result<FxHashMap<Party, Delays>> {
    let (tasks, timeline) = (Tasks::read(scan.tape)?, Timeline::new(scan));
    let (mut all, mut families) = (FxHashMap::<Party, Delays>::default(), FxHashMap::default());
    let make = |rows: Rows, ended: &mut Vec<Ended>| {
        let (read, placement) = (rows.reader(), rows.reader());
        ended.extend(rows.selected.iter().map(|row| Ended(read(*row), placement(*row))));
    };
    let columns = [ThreadRow::<Delay>::columns(), Placement::columns()].concat();
    Ordered::new(std::slice::from_ref(scan), columns).visit(make, |ended| {
        for Ended(row @ ThreadRow { thread, detail, .. }, Placement { cgroup, cpu }) in ended {
            let task = tasks.at(Some(thread.pid), row.time_ns);
            if task.kernel || scan.tape.is_recorder(Some(thread.pid)) {
                continue;
            }
            let (party, ns) =
                (Party::new(Some(thread.comm), task.title), row.within_ns(&scan.filter.window));
            let mut family_of = |party| *families.entry(party).or_insert_with(|| family(party));
            let (kin, ahead) = (family_of(party), detail.ahead_comm.zip(detail.ahead_tid));
            let own = all.entry(kin).or_default();
            // A row names only the last thread to run, which may be one of these or have run for a moment.
            let is_brief = detail.ahead_ran_us.is_some_and(|us| us < BRIEF_US.min(ns / 4_000));
            let is_kin = ahead
                .is_some_and(|(comm, _)| family_of(Party::new(Some(comm), None)).comm == kin.comm);
            if !is_brief && !is_kin {
                own.last_stranger.insert(*cpu, (ahead, row.end_ns()));
            }
            match own
                .last_stranger
                .get(cpu)
                .filter(|(_, left_ns)| *left_ns > row.time_ns.midpoint(row.end_ns()))
            {
                Some((stranger, _)) => own.ahead.add(*stranger, ns),
                None => own.ahead.add(ahead, if is_brief { 0 } else { ns }),
            }
            own.losses.add(&timeline, (thread.tid, party), &(row.time_ns..row.end_ns()), 1);
            own.threads.insert(thread.tid);
            own.were_preempted.add(detail.preempted, ns);
            own.cgroups.add(*cgroup, ns);
        }
        Ok(())
    })?;
    Ok(all)
}

/// Whether the threads of `kin` kept the CPUs full by themselves during `span`: on average, some
/// waited behind others of them on half of the CPUs, and for `least_ns` in all.
pub fn fill_cpus(kin: Party, span: &Range<i64>, least_ns: u64, tape: &Tape) -> Result<bool> {
    if !SCHED.is_in(tape) {
        return Ok(false);
    }
    let is_kin = |comm: Name| Some(comm.without_digits()) == kin.comm;
    let add = |all: &mut Frequencies<_>, row: &ThreadRow<Delay>| {
        all.add((row.thread.comm, row.detail.ahead_comm), row.within_ns(span));
    };
    let delays =
        Scan::with_filter(&SCHED, tape, Filter::during(span.clone()))?.fold_rows(add).finish()?;
    let queued_ns = delays.total_of(|(comm, ahead)| is_kin(*comm) && ahead.is_some_and(is_kin));
    let cpus = u64::from(tape.manifest().cpus.max(2));
    Ok(queued_ns >= least_ns.max(length_ns(span).saturating_mul(cpus) / 2))
}
