//! The findings about waits for locks that never ended.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::tables::PROCESSES;

use crate::diagnosis::locks::{Locks, Origin, SiteId, caller_of_lock};
use crate::diagnosis::report::{Commands, Finding, Kind, Link};
use crate::diagnosis::stalls::{Cause, Party, Severity, Victim};
use crate::frequencies::Frequencies;
use crate::query::{Filter, Scan};
use crate::spans::length_ns;
use crate::tables::futex::{Futex, Places};
use crate::tables::offcpu::Sleep;
use crate::tables::stacks::{Frame, Stacks, Symbols};
use crate::tables::{OFFCPU, ThreadRow};
use crate::tape::{collect, row};
use crate::units::{self, counted, duration};

/// Owners are read just after the stop, so only waits that had lasted this long make a cycle.
const SETTLED_NS: u64 = 200_000_000;
/// A wait of this length that shows no cycle is still worth telling.
const STUCK_NS: u64 = 1_000_000_000;
const FRAMES_IN_TEXT: usize = 6;
const WAITS_IN_TEXT: usize = 3;

struct Stuck<'a> {
    row: &'a ThreadRow<Futex>,
    site: SiteId,
}

row! {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Process {
        time_ns: i64,
        pid: u64,
        threads: u64,
    }
}

struct Context<'a> {
    locks: &'a Locks,
    places: &'a Places,
    calls: &'a Scan<'a>,
}

pub fn findings(locks: &Locks, places: &Places, calls: &Scan) -> Result<Vec<Finding>> {
    let settled =
        locks.unfinished.iter().filter(|row| row.within_ns(&calls.filter.window) >= SETTLED_NS);
    let stuck = BTreeMap::from_iter(settled.filter_map(|row| {
        Some((row.caller(), Stuck { row, site: locks.sites.of(Origin::from_row(row))? }))
    }));
    let (context, mut seen) = (Context { locks, places, calls }, BTreeSet::new());
    let mut findings = Vec::new();
    for first in stuck.values() {
        let chain = std::iter::successors(Some(first), |it| stuck.get(&it.row.detail.owner_tid?));
        let chain = Vec::from_iter(chain.take_while(|it| seen.insert(it.row.caller())));
        let next = chain.last().and_then(|last| last.row.detail.owner_tid);
        if let Some(start) = chain.iter().position(|it| Some(it.row.thread.tid) == next) {
            findings.push(context.cycle(&chain[start..]));
        }
    }
    let long = stuck.values().filter(|it| it.row.duration_ns >= Some(STUCK_NS));
    if findings.is_empty() {
        let hung = long
            .clone()
            .filter(|it| locks.is_contended(it.site) || it.row.detail.blocker_class.is_some());
        findings.extend(context.hang(&Vec::from_iter(hung))?);
    }
    if findings.is_empty() {
        findings.extend(context.standstill(long)?);
    }
    Ok(findings)
}

impl Context<'_> {
    fn lock(&self, Stuck { row, site }: &Stuck) -> String {
        let symbol = row.detail.lock.and_then(|lock| self.places.get(&lock)?.label());
        // A Java thread waits on a futex of its own, whose address says nothing of the lock.
        let class = row.detail.blocker_class.map(|class| format!("a {class}"));
        symbol.or(class).unwrap_or_else(|| match &self.locks.sites.all[*site] {
            site if site.is_monitor => "a monitor".into(),
            site if site.is_java_lock => "a lock of java.util.concurrent".into(),
            _ => format!("the lock at {:#x}", row.detail.address.unwrap_or(0)),
        })
    }

    fn link(&self, stuck @ Stuck { row, site }: &Stuck) -> Link {
        let stack = self.locks.sites.all[*site].frames.iter().map(Frame::name).collect();
        Link { thread: row.thread, lock: self.lock(stuck), holder_tid: row.detail.owner_tid, stack }
    }

    /// Such as `worker waits in transfer for accounts_lock`.
    fn waiting(&self, stuck: &Stuck) -> String {
        let place = self.locks.sites.function(stuck.site).map(|it| format!(" in {it}"));
        format!(
            "{} waits{} for {}",
            stuck.row.thread.comm,
            place.unwrap_or_default(),
            self.lock(stuck)
        )
    }

    fn cycle(&self, cycle: &[&Stuck]) -> Finding {
        let links = Vec::from_iter(cycle.iter().map(|it| self.link(it)));
        let waits = Vec::from_iter(cycle.iter().map(|it| self.waiting(it))).join(", whose holder ");
        let clause = match cycle {
            [_] => format!("a thread is deadlocked: {waits}, which it holds itself"),
            _ => format!(
                "{} are deadlocked: {waits}, which the first holds",
                counted(cycle.len() as u64, "thread")
            ),
        };
        let stacks =
            links.iter().filter(|it| !it.stack.is_empty()).map(|Link { thread, stack, .. }| {
                let frames =
                    Vec::from_iter(stack.iter().take(FRAMES_IN_TEXT).map(|it| it.as_str()));
                format!(
                    " Thread {} of process {} is in {}.",
                    thread.tid,
                    thread.pid,
                    frames.join(" ← ")
                )
            });
        let remedy = match cycle {
            [_] => "the thread let go of the lock before it takes it again",
            _ => "its threads take these locks in one order",
        };
        let site = &self.locks.sites.all[cycle[0].site];
        let restart = match site.is_monitor || site.is_java_lock {
            true => format!(
                "Save the Java stacks with `jstack {}`. Then restart",
                cycle[0].row.thread.pid
            ),
            false => "Restart".into(),
        };
        let found = self.finding(cycle, Kind::Deadlock, clause);
        Finding {
            severity: Severity::Critical,
            cause: Some(Cause::Deadlock),
            start_ns: cycle.iter().map(|it| it.row.time_ns).max(),
            culprit: cycle.last().map(|it| it.row.thread.comm),
            text: found.text.clone() + &String::from_iter(stacks),
            advice: Some(format!("{restart} the process, and have {remedy}.")),
            cycle: links,
            ..found
        }
    }

    /// Without a cycle, the holder may be stuck, or may be waiting for work on behalf of the others.
    fn hang(&self, hung: &[&Stuck]) -> Result<Option<Finding>> {
        let Some(shortest_ns) = hung.iter().filter_map(|it| it.row.duration_ns).min() else {
            return Ok(None);
        };
        let (mut sites, mut waits) = (BTreeSet::new(), Vec::new());
        for stuck in hung.iter().filter(|it| sites.insert(it.site)) {
            // Finding a holder takes a scan.
            let holding = (waits.len() < WAITS_IN_TEXT).then(|| self.holding(stuck)).transpose()?;
            waits.push(self.waiting(stuck) + &holding.unwrap_or_default());
        }
        let is_go = hung.iter().all(|it| it.row.detail.is_go_wait());
        let clause = format!(
            "{} had waited {} or more for a lock at the stop: {}",
            counted(hung.len() as u64, if is_go { "goroutine" } else { "thread" }),
            duration(shortest_ns),
            units::list(waits, WAITS_IN_TEXT)
        );
        let advice = match OFFCPU.is_in(self.calls.tape) {
            _ if is_go => "Look for the holder in Go's goroutine profile.".into(),
            _ if hung[0].row.detail.blocker_class.is_some() => {
                format!("Look for the holder with `jstack {}`.", hung[0].row.thread.pid)
            }
            true => format!(
                "Look at the holder's stack: {} --of offcpu --idle",
                Commands { tape: self.calls.tape }.of_tape("flame")
            ),
            false => "Record again --with futex,offcpu, and look at the holder's stack.".into(),
        };
        Ok(Some(Finding { advice: Some(advice), ..self.finding(hung, Kind::Stuck, clause) }))
    }

    /// Locks such as Python's look like idle waits, but an idle program keeps a thread that waits for input.
    /// If all wait on the process's own futexes, only a timeout or a signal can wake one.
    fn standstill<'a>(&self, long: impl Iterator<Item = &'a Stuck<'a>>) -> Result<Option<Finding>> {
        let mut waiters = BTreeMap::<_, Vec<_>>::new();
        for stuck in long.filter(|it| !it.row.detail.shared && !it.row.detail.is_go_wait()) {
            waiters.entry(stuck.row.thread.pid).or_default().push(stuck);
        }
        let add = |all: &mut BTreeSet<Process>, process: &Process| {
            all.extend(waiters.contains_key(&process.pid).then_some(*process));
        };
        let readings = collect(self.calls.tape.segments(PROCESSES.name), add)?;
        let latest = BTreeMap::from_iter(readings.iter().map(|it| (it.pid, it.threads)));
        let Some((pid, all)) = waiters
            .iter()
            .find(|(pid, all)| all.len() > 1 && latest.get(pid) == Some(&(all.len() as u64)))
        else {
            return Ok(None);
        };
        let clause = format!(
            "all {} threads of {} (PID {pid}) had waited {} or more at the stop, and none for input",
            all.len(),
            all[0].row.thread.comm,
            duration(all.iter().filter_map(|it| it.row.duration_ns).min().unwrap_or(0))
        );
        let flame = Commands { tape: self.calls.tape }.of_tape("flame");
        let advice = Some(format!("Look at their stacks: {flame} --of futex --idle"));
        Ok(Some(Finding { advice, ..self.finding(all, Kind::Stuck, clause) }))
    }

    /// Who holds the lock, if that is known, and where it slept for most of the wait.
    fn holding(&self, Stuck { row, .. }: &Stuck) -> Result<String> {
        let (tape, span) = (self.calls.tape, row.time_ns..row.end_ns());
        let Some(tid) = row.detail.owner_tid else { return Ok(String::new()) };
        let add = |all: &mut Frequencies<_>, sleep: &ThreadRow<Sleep>| {
            if sleep.thread.tid == tid {
                all.add((sleep.thread.comm, sleep.stack), sleep.within_ns(&span));
            }
        };
        let sleeps = match OFFCPU.is_in(tape) {
            true => Scan::with_filter(&OFFCPU, tape, Filter::during(span.clone()))?
                .fold_rows(add)
                .finish()?,
            false => Frequencies::default(),
        };
        let Some((comm, stack)) = sleeps.most() else {
            return Ok(format!(" (held by thread {tid})"));
        };
        let stacks = Stacks::load(tape, stack, &Symbols::default())?;
        let place =
            caller_of_lock(stacks.frames(stack)).filter(|_| sleeps.total() > length_ns(&span) / 2);
        let place =
            place.map(|function| format!(" while asleep in {function}")).unwrap_or_default();
        Ok(format!(", which {comm} (thread {tid}) holds{place}"))
    }

    fn finding(&self, waiters: &[&Stuck], kind: Kind, clause: String) -> Finding {
        let victims = Vec::from_iter(waiters.iter().map(|Stuck { row, site }| Victim {
            party: Party::new(Some(row.thread.comm), None),
            count: 1,
            lost_ns: row.within_ns(&self.calls.filter.window),
            worst_ns: row.duration_ns.unwrap_or(0),
            function: self.locks.sites.function(*site),
            ..Victim::default()
        }));
        let command = Commands { tape: self.calls.tape }.of_tape("futex") + " --by lock,tid";
        Finding {
            start_ns: waiters.iter().map(|it| it.row.time_ns).min(),
            end_ns: waiters.iter().map(|it| it.row.end_ns()).max(),
            lost_ns: Some(victims.iter().map(|it| it.lost_ns).fold(0, u64::saturating_add)),
            victims,
            ..Finding::note(kind, units::as_sentence(&clause), command).with_clause(clause)
        }
    }
}
