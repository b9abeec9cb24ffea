//! `iotape futex`: the waits and wakes of each lock or thread, with contention apart from parking.

mod columns;
mod counts;
mod delays;
mod locks;
mod page;

use std::cmp::Reverse;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use counts::{Counts, Sum};
use iotape_format::tables::FutexOp;
use locks::{Seen, Use};
use rustc_hash::FxHashMap;

use crate::caveat::{Caveat, Caveats};
use crate::diagnosis::locks::{Blocker, Locks, Origin};
use crate::diagnosis::stalls::Party;
use crate::diagnosis::threads::contention;
use crate::output::html::blocks;
use crate::query::{Filters, GroupBy, Key, KeyValue};
use crate::tables::futex::{LOCK, Place, Places, places, sample};
use crate::tables::stacks::Stacks;
use crate::tables::{FUTEX, SCHED};
use crate::tape::{Answer, Name, Tape};
use crate::views::args;
use crate::views::args::{Hist, Series, ViewArgs};
use crate::views::grouped::{Grouping, Row};
use crate::views::section::Source;

pub static SOURCE: Source = Source {
    findings: contention::findings,
    track: Some("Threads in recorded futex waits, idle ones too, on average"),
    chapter: Some(("locks", "Locks", |tape, filters| {
        let options = Options { by: vec![LOCK.name.into()], ..Options::default() };
        Ok(blocks::answer(&analyse(tape, &filters.for_table(&FUTEX), &options)?))
    })),
    ..Source::new(FUTEX.name, &[("futex", "", "Which locks threads waited for")])
};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args, Default)]
#[group(skip)]
struct Options {
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "lock")]
    #[arg(value_parser = args::by([&FUTEX]))]
    by: Vec<String>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
}

struct Futexes<'a> {
    grouping: Grouping<'a>,
    has_histograms: bool,
    locks: FxHashMap<Option<i64>, Seen>,
    judged: Locks,
    places: Places,
    /// By group, the part of its wait between being woken and running. `None` without `sched`.
    run_queue_ns: Option<FxHashMap<Arc<[KeyValue]>, u64>>,
    /// Contended locks first, and within each use the longest total wait first. A group's last value
    /// is its [`Use`].
    rows: Vec<Row<Counts>>,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    view.each(filters, options.series.follow, |tape, printer| {
        printer.draw(&analyse(tape, filters, options)?)
    })
}

fn analyse<'a>(
    tape: &'a Tape,
    filters: &Filters,
    options: &Options,
) -> Result<Answer<Futexes<'a>>> {
    let mut notes = Caveats::default();
    let grouping =
        Grouping::new(&FUTEX, tape.into(), filters, FUTEX.keys_named(&options.by)?, &mut notes)?;
    let grouping = grouping.over_time(options.series.interval, false)?;
    let [stack, blocker, owner] = ["stack", "blocker", "owner_tid"].map(Key::new);
    let origin = [LOCK, Key::COMM, stack, Key::OP, blocker, owner];
    let (calls, keys) = (&grouping.scans[0], [&grouping.all_keys()[..], &origin].concat());
    let judged = Locks::find(calls)?;
    let locks = locks::summarize(calls, &judged)?;
    let with_use = |values: &[KeyValue]| {
        let (values, [lock, comm, stack, op, blocker, owner]) = values.split_last_chunk()?;
        let blocker = Blocker { address: blocker.number(), has_owner: owner.number().is_some() };
        let origin =
            Origin::new(comm.name().unwrap_or_default(), stack.number(), lock.number(), blocker);
        let is_wait =
            op.name().and_then(|op| FutexOp::parse(op.as_str())).is_some_and(FutexOp::is_wait);
        let kind = locks.get(&lock.number())?.kind(is_wait && !judged.is_contention(origin));
        Some([values, &[KeyValue::Number(kind as i64)]].concat())
    };
    let run_queue_ns =
        SCHED.is_in(tape).then(|| delays::after_wakes(calls, &keys, with_use)).transpose()?;
    let groups = GroupBy::new(vec![calls.clone()], &keys, FUTEX.measures).regrouped(with_use);
    let mut rows = grouping.rows(groups, &mut notes)?;
    let (recording, has_histograms) = (grouping.completeness(&[SCHED.name])?, options.hist.hist);
    let mut view = Futexes {
        grouping,
        has_histograms,
        locks,
        judged,
        places: places(tape)?,
        run_queue_ns,
        rows: Vec::new(),
    };
    rows.sort_by_cached_key(|row: &Row<Counts>| {
        let counts = &row.group.tally;
        let waited_ns = counts[Sum::WaitNs].saturating_add(counts[Sum::UnfinishedNs]);
        let who = ([Key::PID, Key::TID].map(|key| view.user(row, key)), view.address(row));
        (
            row.interval.map(|it| it.number),
            kind(row).max(Some(Use::Pi)),
            Reverse((waited_ns, counts[Sum::Wakes])),
            who,
        )
    });
    view.rows = rows;
    view.add_caveats(tape, &mut notes);
    Ok(Answer { recording, view, notes })
}

/// `None` in a row that only marks a gap.
fn kind(row: &Row<Counts>) -> Option<Use> {
    row.group.values.last()?.number().map(|number| Use::ALL[number as usize])
}

impl Futexes<'_> {
    fn is_by(&self, key: Key) -> bool {
        self.grouping.keys.contains(&key)
    }

    /// `None` unless the rows are by lock.
    fn lock(&self, row: &Row<Counts>) -> Option<(&Seen, Place)> {
        let lock = self.grouping.value(&row.group, LOCK).number();
        let seen = self.locks.get(&lock).filter(|_| self.is_by(LOCK) && kind(row).is_some())?;
        Some((seen, lock.and_then(|lock| self.places.get(&lock)).copied().unwrap_or_default()))
    }

    /// Where a contended lock was waited for, who held it, and where.
    fn parties(&self, row: &Row<Counts>) -> (Option<Name>, Option<Party>, Option<Name>) {
        let site = self
            .lock(row)
            .and_then(|(seen, _)| seen.site())
            .filter(|_| kind(row) != Some(Use::Idle));
        let (holder, function) = (site.and_then(|it| self.judged.waits[it].holder()), |it| {
            self.judged.sites.function(it)
        });
        (
            site.and_then(function),
            holder.map(|it| it.party),
            holder.and_then(|it| function(it.site)),
        )
    }

    /// For a shared futex, the address in the first of its processes.
    fn address(&self, row: &Row<Counts>) -> Option<u64> {
        self.lock(row)?.0.first.0?.1
    }

    /// The row's value of `key`. A lock that is not split by its users shows its first one.
    fn user(&self, row: &Row<Counts>, key: Key) -> KeyValue {
        let is_split = self.grouping.keys.iter().any(|key| key.names_a_submitter);
        match self.lock(row).and_then(|(seen, _)| seen.first.0).filter(|_| !is_split) {
            Some((first, _)) if key == Key::PID => KeyValue::Number(first.pid as i64),
            Some((first, _)) if key == Key::COMM => KeyValue::Text(first.comm),
            _ => self.grouping.value(&row.group, key),
        }
    }

    fn run_queue_ns(&self, row: &Row<Counts>) -> Option<u64> {
        self.run_queue_ns.as_ref()?.get(&*row.group.values).copied()
    }

    fn add_caveats(&self, tape: &Tape, notes: &mut Caveats) {
        let any = |sum| self.rows.iter().any(|row| row.group.tally[sum] > 0);
        notes.push_if(sample(tape) > 1, Caveat::Sampled(sample(tape)));
        notes.push("Uncontended locking never reaches the kernel, and nor does spinning: neither is counted here.");
        notes.push_if(
  !self.rows.is_empty() && !Stacks::were_taken(tape, FUTEX.name),
  "Without stacks, a lock that parks each thread on a futex of its own counts as idle parking.",
);
        notes.push_if(
            any(Sum::Unfinished) || any(Sum::Partial),
            "Waits that were open at the stop (unfinished) or began before the start (partial) are in \
             no other figure.",
        );
        notes.push_if(
            self.run_queue_ns.is_none() && any(Sum::Waits),
            "To see how much of each wait was for a CPU, record with --with futex,sched.",
        );
    }
}
