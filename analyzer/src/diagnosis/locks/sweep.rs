//! Replays the futex calls in order of time, and matches each wait to the wake that ended it.
//! A goroutine counts as a thread here.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::{FutexOp, FutexResult};
use rustc_hash::FxHashMap;

use super::blame::{Blame, Holder, SiteWaits};
use super::sites::{Origin, SiteId, Sites};
use crate::diagnosis::losses::Timeline;
use crate::diagnosis::stalls::Party;
use crate::query::{Ordered, Scan, Timed};
use crate::spans::{length_ns, within};
use crate::tables::ThreadRow;
use crate::tables::futex::{Futex, sample};
use crate::tables::tasks::Tasks;
use crate::tape::{Field, RowState, Rows};

/// A thread often waits for a mutex or two just after the wait that matters.
const RECENT_WAITS: usize = 4;
/// Bounds the wakes of one futex whose waiters' rows were lost.
const MAX_UNCLAIMED: usize = 64;
/// A wait that is repeated this soon after its timeout goes on, as those for Python's GIL do.
const RETRY_NS: i64 = 200_000;
/// A thread that waits again this soon after its wake found the lock taken by another.
const OVERTAKEN_NS: i64 = 50_000;
/// A thread that makes a wake sooner than this after its own wait may only be passing that on.
const HOLD_NS: u64 = 200_000;

#[derive(Clone, Copy)]
enum Step {
    Begin,
    Wake,
    End,
}

#[derive(Clone, Copy)]
struct Event {
    step: Step,
    site: SiteId,
    party: Party,
    is_chosen: bool,
    row: ThreadRow<Futex>,
}

impl Timed for Event {
    fn place(&self) -> (i64, u64) {
        let time_ns =
            if matches!(self.step, Step::End) { self.row.end_ns() } else { self.row.time_ns };
        (time_ns, self.step as u64)
    }
}

#[derive(Clone, Copy, Default)]
struct Culprit {
    blame: Blame,
    caller: u64,
    released_ns: i64,
}

/// A wait that has ended.
#[derive(Clone, Copy)]
struct Turn {
    site: SiteId,
    futex: Option<i64>,
    start_ns: i64,
    end_ns: i64,
    culprit: Culprit,
    address: Option<i64>,
    /// It ended with nothing gained.
    timed_out: bool,
    /// Others were waiting at its site, and its thread has yet to wake the next in line.
    owes_wake: bool,
    /// A wake ended it, and its thread has yet to make one on that futex.
    is_held: bool,
}

impl Turn {
    fn within_ns(&self, span: &Range<i64>) -> u64 {
        length_ns(&within(&(self.start_ns..self.end_ns), span))
    }
}

#[derive(Default)]
struct Waiter {
    /// The latest first.
    recent: [Option<Turn>; RECENT_WAITS],
    /// A wait that timed out, and may go on: its start, and its last piece.
    timed_out: Option<(i64, Event)>,
}

#[derive(Clone, Copy)]
struct Wake {
    event: Event,
    unclaimed: u64,
    overtook: bool,
    recent: [Option<Turn>; RECENT_WAITS],
}

impl Wake {
    /// How long before this its thread had a turn at `site`, or 0.
    fn held_ns(&self, site: SiteId) -> u64 {
        let turn = self.recent.iter().flatten().find(|it| it.site == site);
        turn.map_or(0, |turn| length_ns(&(turn.end_ns..self.event.row.time_ns)))
    }
}

/// The start, thread and futex of each wait in progress.
type Line = BTreeSet<(i64, u64, Option<i64>)>;

struct Sweep<'a> {
    sites: &'a Sites,
    timeline: Timeline,
    start_ns: i64,
    threads: FxHashMap<u64, Waiter>,
    /// By futex, the wakes whose threads have yet to return.
    wakes: FxHashMap<Option<i64>, VecDeque<Wake>>,
    /// By site.
    lines: Vec<Line>,
    waits: Vec<SiteWaits>,
    unfinished: Vec<ThreadRow<Futex>>,
}

/// What happened at each site, and the waits that were open at the stop.
pub fn run(
    sites: &Sites,
    everything: Scan,
    chosen: &Scan,
) -> Result<(Vec<SiteWaits>, Vec<ThreadRow<Futex>>)> {
    let (tape, tasks) = (chosen.tape, Tasks::read(chosen.tape)?);
    // A sampled wake is seldom that of a sampled wait.
    let has_wakes = sample(tape) == 1;
    let make = |rows: Rows, events: &mut Vec<Event>| {
        let (read, chosen) = (rows.reader::<ThreadRow<Futex>>(), chosen.select(rows));
        for index in rows.selected {
            let row = read(*index);
            let Some(site) = sites.of(Origin::from_row(&row)) else { continue };
            let steps: &[Step] = match row.state {
                _ if !row.detail.is_wait() && has_wakes => &[Step::Wake],
                _ if !row.detail.slept() || sites.all[site].is_sleep => &[],
                RowState::Partial => &[Step::End],
                _ => &[Step::Begin, Step::End],
            };
            let title = tasks.at(Some(row.thread.pid), row.time_ns).title;
            let (party, is_chosen) =
                (Party::new(Some(row.thread.comm), title), chosen.binary_search(index).is_ok());
            events.extend(steps.iter().map(|&step| Event { step, site, party, is_chosen, row }));
        }
    };
    let (threads, wakes, unfinished) = Default::default();
    let lines = lines_at_start(sites, &everything)?;
    let waits = Vec::from_iter(sites.all.iter().map(|_| SiteWaits::default()));
    let (timeline, start_ns) = (Timeline::new(chosen), tape.extent().start);
    let mut sweep = Sweep { sites, timeline, start_ns, threads, wakes, lines, waits, unfinished };
    let columns = chosen.with_filter_columns(ThreadRow::<Futex>::columns());
    Ordered::new(&[everything], columns).visit(make, |events| {
        events.iter().for_each(|event| match event.step {
            Step::Begin => sweep.begin(event),
            Step::Wake => sweep.wake(event),
            Step::End => sweep.end(event),
        });
        Ok(())
    })?;
    for waiter in std::mem::take(&mut sweep.threads).into_values() {
        waiter.timed_out.inspect(|(start_ns, last)| sweep.count(last, *start_ns, Blame::default()));
    }
    Ok((sweep.waits, sweep.unfinished))
}

/// A wait that began before the recording has no row until its end, but is first in line.
fn lines_at_start(sites: &Sites, calls: &Scan) -> Result<Vec<Line>> {
    let add = |all: &mut Vec<_>, row: &ThreadRow<Futex>| {
        all.extend((row.state == RowState::Partial && row.detail.slept()).then_some(*row));
    };
    let mut lines = vec![Line::new(); sites.all.len()];
    for row in calls.fold_rows(add).finish()? {
        if let Some(site) = sites.of(Origin::from_row(&row)) {
            lines[site].insert((calls.tape.extent().start, row.caller(), row.detail.lock));
        }
    }
    Ok(lines)
}

/// The latest of a thread's waits, if it spent most of `held` in ones that timed out, as a pool's leader does
/// until each of its tasks is due. Where they all did, the time before them is taken to be alike.
fn timer<'a>(recent: &'a [Option<Turn>], held: &Range<i64>) -> Option<&'a Turn> {
    let timers = Vec::from_iter(recent.iter().flatten().filter(|turn| turn.timed_out));
    let start_ns = if timers.len() == recent.len() { timers.last()?.start_ns } else { held.start };
    let seen = within(&(start_ns..held.end), held);
    let asleep_ns: u64 = timers.iter().map(|it| it.within_ns(&seen)).sum();
    timers.first().copied().filter(|_| asleep_ns > length_ns(&seen) / 2)
}

impl Sweep<'_> {
    fn begin(&mut self, Event { site, row, .. }: &Event) {
        self.lines[*site].insert((row.time_ns, row.caller(), row.detail.lock));
        let turns = self.threads.entry(row.caller()).or_default().recent.iter_mut().flatten();
        for turn in turns.filter(|it| it.owes_wake && it.site == *site) {
            turn.owes_wake = false;
            self.waits[*site].queued -=
                u64::from(row.time_ns.saturating_sub(turn.end_ns) < OVERTAKEN_NS);
        }
    }

    fn wake(&mut self, event: &Event) {
        let (call, waker) =
            (&event.row.detail, self.threads.entry(event.row.caller()).or_default());
        let last = waker.recent.iter().flatten().find(|it| it.futex == call.lock);
        let overtook = last.is_some_and(|turn| !turn.is_held);
        for turn in waker.recent.iter_mut().flatten() {
            let (waits, is_same_futex) = (&mut self.waits[turn.site], turn.futex == call.lock);
            waits.released += u64::from(is_same_futex && std::mem::take(&mut turn.is_held));
            let mut line =
                self.lines[turn.site].iter().map(|(.., futex)| *futex).take(MAX_UNCLAIMED);
            let mut is_next = || {
                line.find(|it| *it == call.lock || !self.wakes.contains_key(it)) == Some(call.lock)
            };
            if turn.owes_wake && !call.is_broadcast() && (is_same_futex || is_next()) {
                turn.owes_wake = false;
                waits.passed_on += 1;
                waits.passed_on_same_futex += u64::from(is_same_futex);
            }
        }
        // The kernel does not say whether the release of a PI lock woke anybody.
        let woken = call.woken.unwrap_or((call.op == Some(FutexOp::UnlockPi)).into());
        if woken > 0 {
            let wakes = self.wakes.entry(call.lock).or_default();
            wakes.drain(..wakes.len().saturating_sub(MAX_UNCLAIMED));
            wakes.push_back(Wake {
                event: *event,
                unclaimed: woken,
                overtook,
                recent: waker.recent,
            });
        }
    }

    fn end(&mut self, event @ Event { site, row, .. }: &Event) {
        let mut start_ns = if row.state == RowState::Partial { self.start_ns } else { row.time_ns };
        self.waits[*site].is_go = row.detail.is_go_wait();
        self.lines[*site].remove(&(start_ns, row.caller(), row.detail.lock));
        let wake = self.claim(row, start_ns);
        match self.threads.entry(row.caller()).or_default().timed_out.take() {
            Some((first_ns, last))
                if last.site == *site
                    && row.time_ns.saturating_sub(last.row.end_ns()) < RETRY_NS =>
            {
                start_ns = first_ns;
            }
            Some((first_ns, last)) => self.count(&last, first_ns, Blame::default()),
            None => {}
        }
        if row.state.is_unfinished() {
            let duration_ns = Some(length_ns(&(start_ns..row.end_ns())));
            return self.unfinished.push(ThreadRow { time_ns: start_ns, duration_ns, ..*row });
        }
        let unknown = Culprit { released_ns: row.end_ns(), ..Culprit::default() };
        let mut culprit = wake.as_ref().map_or(unknown, |it| self.culprit(event, start_ns, it));
        let waits = &mut self.waits[*site];
        waits.threads.insert(row.caller());
        let is_broadcast = wake.as_ref().is_some_and(|it| it.event.row.detail.is_broadcast());
        let owes_wake = wake.is_some() && !is_broadcast && !self.lines[*site].is_empty();
        if let Some(wake) = &wake {
            waits.turns += 1;
            waits.turns_after_holds += u64::from(wake.held_ns(*site) >= HOLD_NS);
            waits.queued += u64::from(owes_wake);
            waits.unlike_mutex += u64::from(is_broadcast || row.detail.expected != Some(2));
            culprit.blame.is_peer =
                culprit.blame.holder.is_some() && waits.threads.contains(&culprit.caller);
            waits.turns_behind_peers += u64::from(culprit.blame.is_peer);
        }
        let (futex, end_ns, is_held) = (row.detail.lock, row.end_ns(), wake.is_some());
        let timed_out = row.detail.result == Some(FutexResult::Timeout);
        let waiter = self.threads.entry(row.caller()).or_default();
        waiter.recent.rotate_right(1);
        waiter.recent[0] = Some(Turn {
            site: *site,
            futex,
            start_ns,
            end_ns,
            culprit,
            address: row.detail.address,
            timed_out,
            owes_wake,
            is_held,
        });
        match timed_out {
            true => waiter.timed_out = Some((start_ns, *event)),
            false => self.count(event, start_ns, culprit.blame),
        }
    }

    /// The wake that ended a wait. The kernel wakes a futex's threads in order of arrival.
    fn claim(&mut self, row: &ThreadRow<Futex>, start_ns: i64) -> Option<Wake> {
        let wakes = self
            .wakes
            .get_mut(&row.detail.lock)
            .filter(|_| row.detail.result == Some(FutexResult::Ok))?;
        let at = wakes.iter().position(|it| it.event.row.time_ns >= start_ns)?;
        wakes[at].unclaimed -= 1;
        let wake = wakes[at];
        wakes.retain(|it| it.unclaimed > 0);
        if wakes.is_empty() {
            self.wakes.remove(&row.detail.lock);
        }
        Some(wake)
    }

    /// The waker is to blame, unless it only passed on a wake that came late in the wait.
    fn culprit(
        &self,
        wait: &Event,
        start_ns: i64,
        Wake { event: wake, recent, overtook, .. }: &Wake,
    ) -> Culprit {
        let (released_ns, turns) = (wake.row.time_ns, recent.iter().flatten());
        let is_late = |turn: &Turn| turn.culprit.released_ns > start_ns.midpoint(released_ns);
        let acquired = turns
            .clone()
            .find(|it| it.site == wait.site || (it.futex == wait.row.detail.lock && !it.timed_out));
        if let Some(turn) = acquired.filter(|it| is_late(it)) {
            return turn.culprit;
        }
        let held = acquired.map_or(start_ns, |turn| turn.end_ns.max(start_ns))..released_ns;
        let holder = Some(Holder { party: wake.party, site: wake.site });
        let polled = wake.row.detail.since_poll_ns.is_some_and(|ns| ns < length_ns(&held) / 2);
        let own = Culprit {
            blame: Blame { holder, polled, overtook: *overtook, ..Blame::default() },
            caller: wake.row.caller(),
            released_ns,
        };
        let shared_ns = |turn: &&Turn| turn.within_ns(&held);
        let longest = turns
            .clone()
            .max_by_key(shared_ns)
            .filter(|turn| shared_ns(turn) > length_ns(&held) / 2);
        let Some(turn) = longest.or_else(|| timer(recent, &held)) else { return own };
        // Parked threads that wait at different sites may be in one queue.
        let is_parked = |site: SiteId| !self.sites.all[site].has_lock_word;
        // A read-write lock has two futexes side by side.
        let is_one_lock =
            turn.address.zip(wait.row.detail.address).is_some_and(|(a, b)| a.abs_diff(b) == 4);
        let is_one_queue = is_one_lock || (is_parked(turn.site) && is_parked(wait.site));
        let found = if is_one_queue && is_late(turn) { turn.culprit } else { own };
        Culprit { blame: Blame { behind: Some(turn.site), ..found.blame }, ..found }
    }

    fn count(
        &mut self,
        Event { site, party, is_chosen, row, .. }: &Event,
        start_ns: i64,
        blame: Blame,
    ) {
        let (waits, span) = (&mut self.waits[*site], start_ns..row.end_ns());
        waits.blames.add(blame, length_ns(&span));
        waits.futexes.add(row.detail.lock, length_ns(&span));
        if *is_chosen {
            waits.losses.add(&self.timeline, (row.caller(), *party), &span, row.detail.weight());
        }
    }
}
