//! Gathers what the other tables say of a few calls.

use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::{BLOCK, FUTEX, OFFCPU, SCHED};

use super::split::{Evidence, Spans, Waits};
use crate::load::calls::Call;
use crate::load::futex::Futex;
use crate::load::waits::{Delay, Sleep};
use crate::load::{
    BlockScan, Coverage, Filters, Fold, Io, Tape, ThreadRow, ThreadScan, ThreadTable,
};
use crate::units;

/// The most spans kept from each source, shared among the calls. This bounds the memory.
const MAX_SPANS: usize = 1 << 20;

type Calls = [ThreadRow<Call>];

struct Gathered<'a> {
    calls: &'a Calls,
    /// The spans of each call. `None` once a call has too many.
    spans: Vec<Option<Spans>>,
}

pub fn during(tape: &Tape, calls: &Calls, notes: &mut Vec<String>) -> Result<Vec<Waits>> {
    if calls.is_empty() {
        return Ok(Vec::new());
    }
    let has = |table: &str| tape.tables().contains_key(table);
    let is_sampled = tape.setting(FUTEX.name, "sample").is_some_and(|sample| sample != "1");
    // With offcpu, the sleeps themselves show the wait for I/O that `--only-slower` dropped.
    let lacks_requests = tape.manifest().options.only_slower_ns.is_some() && !has(OFFCPU.name);
    notes.extend(caveats(tape, is_sampled, lacks_requests));

    let sources = [
        (OFFCPU.name, has(OFFCPU.name).then(|| gather(tape, calls, sleep))),
        (SCHED.name, has(SCHED.name).then(|| gather(tape, calls, delay))),
        (FUTEX.name, (has(FUTEX.name) && !is_sampled).then(|| gather(tape, calls, futex))),
        (BLOCK.name, (has(BLOCK.name) && !lacks_requests).then(|| requests(tape, calls))),
    ];
    let [offcpu, sched, futex, block] = sources.map(|(table, gathered)| match gathered {
        Some(gathered) => gathered?.vouch(tape, table, notes),
        None => Ok(Vec::new()),
    });
    let mut all = [offcpu?, sched?, futex?, block?].map(Vec::into_iter);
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

fn sleep(found: &mut Gathered, row: &ThreadRow<Sleep>) {
    let (tid, Sleep { delay_ns, task_state, iowait, .. }) = (row.thread.tid, row.detail);
    let woken_ns = row.end_ns().saturating_sub_unsigned(delay_ns.unwrap_or(0)).max(row.time_ns);
    found.note(tid, Evidence::Asleep, row.time_ns..woken_ns);
    found.note(tid, Evidence::Runnable, woken_ns..row.end_ns());
    if iowait || task_state.as_str() == "uninterruptible" {
        let kind = if iowait { Evidence::InIowait } else { Evidence::Uninterruptible };
        found.note(tid, kind, row.time_ns..woken_ns);
    }
}

fn delay(found: &mut Gathered, row: &ThreadRow<Delay>) {
    found.note(row.thread.tid, Evidence::Runnable, row.time_ns..row.end_ns());
}

fn futex(found: &mut Gathered, row: &ThreadRow<Futex>) {
    found.note(row.thread.tid, Evidence::InFutex, row.time_ns..row.end_ns());
}

fn gather<'a, D: ThreadTable>(
    tape: &Tape,
    calls: &'a Calls,
    add: fn(&mut Gathered, &ThreadRow<D>),
) -> Result<Gathered<'a>> {
    let mut rows = ThreadScan::<D>::new(tape, &Filters::default())?;
    let first = calls.iter().map(|call| call.time_ns).min().unwrap_or(0);
    rows.filter.window = first..calls.iter().map(ThreadRow::end_ns).max().unwrap_or(0);
    let mut all = Gathered::new(calls);
    rows.fold(|| Gathered::new(calls), add)?.into_iter().for_each(|some| all.merge(some));
    Ok(all)
}

fn requests<'a>(tape: &Tape, calls: &'a Calls) -> Result<Gathered<'a>> {
    let spans = Vec::from_iter(calls.iter().map(|call| call.time_ns..call.end_ns()));
    let columns = ["time_ns", "tid", "queue_ns", "device_ns", "flush_ns"];
    BlockScan::new(tape, &Filters::default())?
        .fold_during(&spans, &columns, || Gathered::new(calls))
}

impl<'a> Gathered<'a> {
    fn new(calls: &'a Calls) -> Self {
        Self { calls, spans: vec![Some(Vec::new()); calls.len()] }
    }

    fn note(&mut self, tid: u64, kind: Evidence, span: Range<i64>) {
        for (number, call) in self.calls.iter().enumerate() {
            if call.thread.tid == tid && span.start.max(call.time_ns) < span.end.min(call.end_ns())
            {
                self.extend(number, Some([(kind, span.clone())]));
            }
        }
    }

    fn extend(
        &mut self,
        number: usize,
        more: Option<impl IntoIterator<Item = (Evidence, Range<i64>)>>,
    ) {
        let both = self.spans[number].take().zip(more);
        self.spans[number] = both.and_then(|(mut spans, more)| {
            spans.extend(more);
            (spans.len() <= MAX_SPANS / self.calls.len()).then_some(spans)
        });
    }

    /// Drops the spans of each call during which `table` lacks rows.
    fn vouch(
        mut self,
        tape: &Tape,
        table: &str,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Option<Spans>>> {
        if self.spans.iter().any(Option::is_none) {
            notes.push(format!(
                "Some calls hold too many {table} rows to split by them: ask for fewer with \
                 --slowest, or for a shorter function."
            ));
        }
        let observed = Coverage::of_table(tape, table, &tape.extent())?.observed(None);
        let mut lacking = 0;
        for (spans, call) in self.spans.iter_mut().zip(self.calls) {
            if !observed.gaps(&(call.time_ns..call.end_ns())).is_empty() {
                (*spans, lacking) = (None, lacking + 1);
            }
        }
        if lacking > 0 {
            notes.push(format!(
                "Rows of {table} are missing during {lacking} of the slowest calls, and so play no \
                 part in their split; `iotape info` says why."
            ));
        }
        Ok(self.spans)
    }
}

impl Fold for Gathered<'_> {
    fn add(&mut self, ios: &[Io]) {
        for (io, tid) in ios.iter().filter_map(|io| Some((io, io.tid?))) {
            self.note(tid, Evidence::Requesting, io.time_ns..io.end_ns());
        }
    }

    fn merge(&mut self, other: Self) {
        other.spans.into_iter().enumerate().for_each(|(number, more)| self.extend(number, more));
    }
}
