//! The story of each of the slowest calls: what it slept on, who woke it, and for which request.

use std::cmp::Reverse;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::merge::merge_fields;
use crate::output::{Columns, Kind, Section, elapsed};
use crate::query::{Scan, TopN};
use crate::tables::BLOCK;
use crate::tables::block::Io;
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::waits::{Call, CallId, Reasons, Sleep, each_call};
use crate::tape::{Name, RowState, Tape};
use crate::units;
use crate::views::events;

/// A large write can sleep thousands of times. Its longest sleeps are told.
const MAX_SLEEPS: usize = 10;

pub struct SlowCall {
    call: Call,
    host: Name,
    reasons: Reasons,
    sleep_count: u64,
    /// In order of time, and never empty.
    steps: Vec<Step>,
}

struct Step {
    sleep: Sleep,
    function: Option<Name>,
    request: Option<Io>,
}

#[derive(Default)]
struct Gathered {
    reasons: Reasons,
    count: u64,
    longest: TopN<(Reverse<Option<u64>>, i64), Sleep>,
}
merge_fields!(Gathered: reasons, count, longest);

/// The `most` slowest calls, including any that hung until the stop.
pub fn find(scans: &[Scan], most: usize) -> Result<Vec<SlowCall>> {
    let mut slowest = TopN::default();
    each_call(
        scans,
        &[],
        |_| Some(0),
        |call| {
            slowest.offer(most, (Reverse(call.blocked_ns), call.id), || call);
        },
    )?;
    let (calls, mut told) = (slowest.into_sorted(), Vec::new());
    for scan in scans {
        let own = calls.iter().filter(|call| call.id.tape == scan.tape.origin.tape);
        told.extend(tell(scan, own.map(|call| (call.id, *call)).collect())?);
    }
    told.sort_by_key(|it| (Reverse(it.call.blocked_ns), it.call.id));
    Ok(told)
}

fn tell(scan: &Scan, calls: FxHashMap<CallId, Call>) -> Result<Vec<SlowCall>> {
    let gather = |all: &mut FxHashMap<CallId, Gathered>, sleep: &Sleep| {
        if calls.contains_key(&sleep.call_id()) {
            let call = all.entry(sleep.call_id()).or_default();
            call.reasons.add(sleep);
            call.count += 1;
            call.longest.offer(MAX_SLEEPS, (Reverse(sleep.duration_ns), sleep.time_ns), || *sleep);
        }
    };
    let mut told = Vec::from_iter(scan.fold_rows(gather).finish()?.into_iter().map(|(id, it)| {
        let step = |sleep| Step { sleep, function: None, request: None };
        let mut steps = Vec::from_iter(it.longest.into_sorted().into_iter().map(step));
        steps.sort_by_key(|step| step.sleep.time_ns);
        let (call, host) = (calls[&id], scan.tape.host());
        SlowCall { call, host, reasons: it.reasons, sleep_count: it.count, steps }
    }));
    let sleeps = Vec::from_iter(told.iter().flat_map(|it| &it.steps).map(|step| step.sleep));
    let ids = sleeps.iter().filter_map(|sleep| sleep.stack);
    let stacks = Stacks::load(scan.tape, ids, &Symbols::default())?;
    let requests = requests_of(&sleeps, scan.tape)?;
    for Step { sleep, function, request } in told.iter_mut().flat_map(|it| &mut it.steps) {
        *function = stacks.place(sleep.stack).kernel;
        *request = request_id(sleep).and_then(|id| requests.get(&id)?.first().copied());
    }
    Ok(told)
}

type RequestId = (Name, i64, Option<u64>);

fn request_id(Sleep { detail, .. }: &Sleep) -> Option<RequestId> {
    Some((detail.disk?, detail.request_time_ns?, detail.request_sector))
}

fn requests_of(sleeps: &[Sleep], tape: &Tape) -> Result<FxHashMap<RequestId, Vec<Io>>> {
    let wanted = FxHashSet::from_iter(sleeps.iter().filter_map(request_id));
    let times = Vec::from_iter(wanted.iter().map(|(_, ns, _)| *ns..ns.saturating_add(1)));
    let add = |found: &mut FxHashMap<_, Vec<Io>>, io: &Io| {
        if wanted.contains(&(io.disk, io.time_ns, io.sector)) {
            found.entry((io.disk, io.time_ns, io.sector)).or_default().push(*io);
        }
    };
    Scan::everything(&BLOCK, tape)?.around(&times).fold_rows(add).finish()
}

fn step_columns<'a>(began_ns: i64) -> Columns<'a, Step> {
    let request = |io: &Io| {
        let size =
            io.bytes.filter(|bytes| *bytes > 0).map(|it| format!(" of {}", units::bytes(it)));
        let by = io.comm.map(|comm| format!(" by {comm}")).unwrap_or_default();
        let took = elapsed(io.elapsed_ns(), io.is_lower_bound());
        format!("{} {}{}{by}, {took}", io.disk, io.op, size.unwrap_or_default())
    };
    Columns::<Step>::new()
        .time("time", |it| it.sleep.time_ns)
        .words("after", Kind::Duration, move |it| {
            units::duration(it.sleep.time_ns.abs_diff(began_ns))
        })
        .with("duration_ns", |it| it.sleep.duration_ns)
        .words("slept", Kind::Duration, |it| {
            elapsed(it.sleep.duration_ns.unwrap_or(0), it.sleep.state != RowState::Done)
        })
        .with("delay_ns", |it| it.sleep.detail.delay_ns)
        .shown("run queue", Kind::Duration)
        .with("state", |it| it.sleep.state)
        .with("reason", |it| it.sleep.detail.reason)
        .shown("reason", Kind::Text)
        .with("function", |it| it.function)
        .shown("in", Kind::Text)
        .with("disk", |it| it.sleep.detail.disk)
        .with("waker_tid", |it| it.sleep.detail.waker_tid)
        .with("waker_comm", |it| it.sleep.detail.waker_comm)
        .shown("woken by", Kind::Text)
        .with("request", |it| it.request.map(|io| events::columns(Columns::new()).object(&io)))
        .words("for the request", Kind::Text, move |it| {
            it.request.as_ref().map(request).unwrap_or_default()
        })
}

impl SlowCall {
    fn first(&self) -> &Sleep {
        &self.steps[0].sleep
    }

    fn file(&self) -> Option<Name> {
        self.steps.iter().find_map(|step| step.sleep.detail.file)
    }
}

pub fn json(calls: &[SlowCall]) -> Value {
    let columns = Columns::<SlowCall>::new()
        .with("host", |it| it.host)
        .time("time", |it| it.call.id.began_ns)
        .with("comm", |it| it.first().thread.comm)
        .with("title", |it| it.first().detail.title)
        .with("pid", |it| it.first().thread.pid)
        .with("tid", |it| it.call.id.tid)
        .with("call", |it| it.first().detail.call)
        .with("file", SlowCall::file)
        .with("duration_ns", |it| it.call.blocked_ns)
        .with("is_lower_bound", |it| !it.call.is_whole)
        .with("reasons", |it| it.reasons.clone())
        .with("sleep_count", |it| it.sleep_count)
        .with("sleeps", |it| json!(step_columns(it.call.id.began_ns).objects(&it.steps)));
    columns.objects(calls)
}

pub fn story(slow @ SlowCall { call, steps, .. }: &SlowCall) -> Section {
    let (first, began_ns) = (slow.first(), call.id.began_ns);
    let who = first.detail.title.unwrap_or(first.thread.comm);
    let within = first.detail.call.map(|call| format!(" in {call}")).unwrap_or_default();
    let of = slow.file().map(|file| format!(" on {file}")).unwrap_or_default();
    let when = format!("{} {}", units::precise_time_of_day(began_ns), units::zone(began_ns));
    let took = elapsed(call.blocked_ns, !call.is_whole);
    let section = Section::titled(format!(
        "{when}: {who} (tid {}) was blocked for {took}{within}{of}",
        call.id.tid
    ));
    let section = section.text(format!("Waiting for: {}.", slow.reasons.words()));
    let section = section.table(step_columns(began_ns).table(steps));
    match slow.sleep_count > steps.len() as u64 {
        true => section
            .text(format!("Those are the longest of {} sleeps.", units::count(slow.sleep_count))),
        false => section,
    }
}
