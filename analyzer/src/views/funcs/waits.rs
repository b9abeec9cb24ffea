//! Gathers what the other tables say of a few calls.

use std::ops::Range;

use anyhow::Result;

use super::split::{Evidence, Spans, Waits};
use crate::caveat::Caveats;
use crate::merge::{Bins, Merge};
use crate::query::{Scan, Table};
use crate::tables::funcs::Call;
use crate::tables::futex::{Futex, sample};
use crate::tables::offcpu::Sleep;
use crate::tables::sched::Delay;
use crate::tables::{BLOCK, FUTEX, OFFCPU, SCHED, ThreadRow};
use crate::tape::{Field, Tape, row};
use crate::{spans, units};

/// The most spans kept from each source, shared among the calls. This bounds the memory.
const MAX_SPANS: usize = 1 << 20;

type Calls = [ThreadRow<Call>];

/// The spans of one call. Past `room` of them, the call has too many to be split.
#[derive(Default)]
struct Gathered {
    spans: Spans,
    room: usize,
}

impl Merge for Gathered {
    fn merge(&mut self, other: Self) {
        self.room = self.room.max(other.room);
        self.spans.extend(other.spans);
        self.spans.truncate(self.room + 1);
    }
}

/// Takes a thread's ID, and what a row says of that thread during a span.
type Note<'a> = &'a mut dyn FnMut(u64, Evidence, Range<i64>);

pub fn during(tape: &Tape, calls: &Calls, notes: &mut Caveats) -> Result<Vec<Waits>> {
    if calls.is_empty() {
        return Ok(Vec::new());
    }
    let has = |table: &str| tape.tables().contains_key(table);
    let is_sampled = sample(tape) > 1;
    // With offcpu, the sleeps themselves show the wait for I/O that `--only-slower` dropped.
    let lacks_requests = tape.manifest().options.only_slower_ns.is_some() && !has(OFFCPU.name);
    notes.extend(caveats(tape, is_sampled, lacks_requests));

    let all = [
        has(OFFCPU.name).then(|| gather(&OFFCPU, tape, calls, sleep, notes)),
        has(SCHED.name).then(|| gather(&SCHED, tape, calls, delay, notes)),
        (has(FUTEX.name) && !is_sampled).then(|| gather(&FUTEX, tape, calls, futex, notes)),
        (has(BLOCK.name) && !lacks_requests).then(|| gather(&BLOCK, tape, calls, request, notes)),
    ];
    let [offcpu, sched, futex, block] = all.map(Option::transpose);
    let mut all =
        [offcpu?, sched?, futex?, block?].map(|spans| spans.unwrap_or_default().into_iter());
    Ok(Vec::from_iter(calls.iter().map(|_| {
        let [offcpu, sched, futex, block] = all.each_mut().map(|source| source.next().flatten());
        Waits { offcpu, sched, futex, block }
    })))
}

fn caveats(tape: &Tape, is_sampled: bool, lacks_requests: bool) -> Vec<String> {
    let lacks = |table: &&str| !tape.tables().contains_key(*table);
    let missing = [OFFCPU.name, SCHED.name, FUTEX.name, BLOCK.name].into_iter().filter(lacks);
    let missing = Vec::from_iter(missing).join(",");
    let mut notes = Vec::new();
    if !missing.is_empty() {
        notes.push(format!("To split the slowest calls fully, record with --with {missing}."));
    }
    if is_sampled {
        notes.push("Sampled futex waits cannot split a call: record without --sample.".into());
    }
    if lacks_requests {
        notes.push("Filtered block I/O cannot split a call: record without --only-slower.".into());
    } else if lacks(&OFFCPU.name) && !lacks(&BLOCK.name) {
        notes.push(
            "Without offcpu, block I/O is the time in which the thread had a request in flight, whether \
             or not it waited."
                .into(),
        );
    }
    let shortest_ns = tape.setting(OFFCPU.name, "shortest_ns").and_then(|ns| ns.parse().ok());
    if let Some(shortest) = shortest_ns.filter(|_| !lacks(&SCHED.name)).map(units::duration) {
        notes.push(format!("Sleeps under {shortest} count as on-CPU; --min-offcpu sets that."));
    }
    notes
}

fn sleep(note: Note, row: &ThreadRow<Sleep>) {
    let (tid, Sleep { delay_ns, task_state, iowait, .. }) = (row.thread.tid, row.detail);
    let woken_ns = row.end_ns().saturating_sub_unsigned(delay_ns.unwrap_or(0)).max(row.time_ns);
    note(tid, Evidence::Asleep, row.time_ns..woken_ns);
    note(tid, Evidence::Runnable, woken_ns..row.end_ns());
    if iowait || task_state.as_str() == "uninterruptible" {
        let kind = if iowait { Evidence::InIowait } else { Evidence::Uninterruptible };
        note(tid, kind, row.time_ns..woken_ns);
    }
}

fn delay(note: Note, row: &ThreadRow<Delay>) {
    note(row.thread.tid, Evidence::Runnable, row.time_ns..row.end_ns());
}

fn futex(note: Note, row: &ThreadRow<Futex>) {
    note(row.caller(), Evidence::InFutex, row.time_ns..row.end_ns());
}

row! {
    struct Request {
        time_ns: i64,
        tid: Option<u64>,
        queue_ns: u64,
        device_ns: u64,
        flush_ns: u64,
    }
}

fn request(note: Note, row: &Request) {
    let parts = [row.queue_ns, row.device_ns, row.flush_ns].into_iter();
    let end_ns = parts.fold(row.time_ns, i64::saturating_add_unsigned);
    row.tid.into_iter().for_each(|tid| note(tid, Evidence::Requesting, row.time_ns..end_ns));
}

/// The spans of each call. `None` if it has too many, or if `table` lacks rows during the call.
fn gather<R: Field>(
    table: &'static Table,
    tape: &Tape,
    calls: &Calls,
    explain: fn(Note, &R),
    notes: &mut Caveats,
) -> Result<Vec<Option<Spans>>> {
    let (times, room) =
        (Vec::from_iter(calls.iter().map(|it| it.time_ns..it.end_ns())), MAX_SPANS / calls.len());
    let add = |all: &mut Bins<Gathered>, row: &R| {
        explain(
            &mut |tid, kind, span| {
                for (number, (call, time)) in calls.iter().zip(&times).enumerate() {
                    if call.thread.tid == tid && !spans::within(&span, time).is_empty() {
                        all.at(number).merge(Gathered { spans: vec![(kind, span.clone())], room });
                    }
                }
            },
            row,
        );
    };
    let scan = Scan::everything(table, tape)?.around(&times);
    let (all, observed) = (scan.fold_rows(add).finish()?, scan.coverage()?.observed(None));
    let (name, is_whole) = (table.name, |time| observed.gaps(time).is_empty());
    notes.push_if(
        all.values.iter().any(|it| it.spans.len() > room),
        format!(
            "Some calls hold too many {name} rows to split by them: ask for fewer with --slowest, or \
             for a shorter function."
        ),
    );
    if let lacking @ 1.. = times.iter().filter(|time| !is_whole(time)).count() {
        notes.push(format!(
            "Rows of {name} are missing during {lacking} of the slowest calls, and so play no part in \
             their split; `iotape info` says why."
        ));
    }
    let vouched =
        |(it, time): (Gathered, _)| (it.spans.len() <= room && is_whole(time)).then_some(it.spans);
    Ok(all.into_first(calls.len()).zip(&times).map(vouched).collect())
}
