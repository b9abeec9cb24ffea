//! The thread that walks stacks, gathers their names, and writes their tables.

mod close;
mod interval;
mod recent;
mod samples;
mod warnings;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError};
use std::task::Poll;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::resolve::Resolver;
use super::stack::{Frame, Stack};
use super::watch::{Thread, Watch};
use super::{Gauges, Message, PATIENCE, RawSample, RawStack};
use crate::clock::{Clock, nanos};
use crate::config::Config;
use interval::Interval;
use recent::Recent;
use samples::Tracepoints;
use warnings::Quality;

/// How often the thread polls the workers: while an interval is waiting for names or a BPF program
/// for rules, and otherwise.
const EAGER: Duration = Duration::from_millis(10);
const LEISURELY: Duration = Duration::from_secs(1);
/// How long ended processes and replaced mappings are remembered, for stacks that are still on
/// their way.
const MEMORY: Duration = PATIENCE.saturating_add(LEISURELY);

/// A stack that has yet to be walked.
struct Waiting {
    raw: RawStack,
    sample: Option<RawSample>,
    interval: u64,
    /// When the stack is walked anyway, with whatever is known by then.
    due: Instant,
    /// The words of a blocked thread's stack, while they are on their way.
    copy: Option<Receiver<Vec<u64>>>,
}

impl Waiting {
    /// Takes the copy of a blocked thread's stack, and returns false while that is still to come.
    fn is_copied(&mut self) -> bool {
        match (self.copy.as_ref().map(Receiver::try_recv), &mut self.raw.top) {
            (Some(Err(TryRecvError::Empty)), _) => return false,
            (Some(Ok(words)), Some(top)) => top.words = words,
            _ => {}
        }
        true
    }
}

pub struct Naming {
    resolver: Resolver,
    waiting: Vec<Waiting>,
    recent: Recent,
    /// The stacks in `recent` that are waiting for names.
    unnamed: FxHashSet<i64>,
    /// The intervals not yet written, by number. All but the `open` one have ended.
    intervals: BTreeMap<u64, Interval>,
    open: u64,
    /// All stacks from before this time have arrived.
    drained_ns: i64,
    tidied: Instant,
    quality: Quality,
    users: Vec<&'static str>,
    tracepoints: Tracepoints,
    clock: Clock,
    gauges: Arc<Gauges>,
}

impl Naming {
    pub fn new(config: &Config, clock: Clock, gauges: Arc<Gauges>) -> Result<Self> {
        let (waiting, recent, unnamed, intervals, quality) = Default::default();
        Ok(Self {
            resolver: Resolver::new(Watch::start(config, clock)?),
            waiting,
            recent,
            unnamed,
            intervals,
            open: 0,
            drained_ns: 0,
            tidied: Instant::now(),
            quality,
            users: config.sources_with_stacks.clone(),
            tracepoints: Tracepoints::default(),
            clock,
            gauges,
        })
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        loop {
            let is_awaited = self.intervals.range(..self.open).next().is_some()
                || self.waiting.iter().any(|it| it.sample.is_none());
            let first = match inbox.recv_timeout(if is_awaited { EAGER } else { LEISURELY }) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            first.into_iter().chain(inbox.try_iter()).for_each(|message| self.receive(message));
            drop(self.resolver.watch.catch_up());
            self.walk_waiting();
            self.close_ready();
            if self.tidied.elapsed() >= LEISURELY {
                self.tidy();
            }
            self.gauges
                .open_frames
                .store(self.intervals.get(&self.open).map_or(0, |it| it.frames), Relaxed);
        }
    }

    fn receive(&mut self, message: Message) {
        let (interval, due) = (self.open, Instant::now() + PATIENCE);
        let open = self.intervals.entry(interval).or_default();
        match message {
            Message::Stacks { stacks, refused, taken_ns } => {
                self.drained_ns = taken_ns;
                open.refused.extend(refused);
                for raw in stacks {
                    let is_first = open.sent.insert(raw.id);
                    open.frames += u64::from(is_first) * (raw.kernel.len() + raw.user.len()) as u64;
                    if self.recent.get(raw.id).is_none_or(|known| known.is_rough && is_first) {
                        let blocked = raw.blocked_tid.zip(raw.top.as_ref());
                        let copy =
                            blocked.map(|(tid, top)| self.resolver.watch.copy_stack(tid, top));
                        self.waiting.push(Waiting { raw, sample: None, interval, due, copy });
                    } else {
                        self.gauges.waiting_bytes.fetch_sub(raw.bytes(None), Relaxed);
                    }
                }
            }
            Message::Named(id, frames) => {
                open.frames += frames.len() as u64;
                let frames = frames.into_iter().map(Frame::Described).collect();
                let stack = Stack { frames, interval, is_rough: false, is_truncated: false };
                self.recent.insert(id, stack);
            }
            Message::Samples(samples) => {
                let wait = |(raw, sample)| Waiting {
                    raw,
                    sample: Some(sample),
                    interval,
                    due,
                    copy: None,
                };
                self.waiting.extend(samples.into_iter().map(wait));
            }
            Message::Rules(map) => self.resolver.rules = Some(map),
            Message::Tracepoints(all) => {
                self.tracepoints = all.into_iter().map(|it| (it.id, it)).collect()
            }
            Message::Close(request) => {
                open.request = Some(request);
                self.open += 1;
            }
        }
    }

    fn walk_waiting(&mut self) {
        let (mut waiting, now) = (mem::take(&mut self.waiting), Instant::now());
        waiting.retain_mut(|it| {
            let deadline =
                self.intervals.get(&it.interval).and_then(|it| Some(it.request.as_ref()?.deadline));
            let is_due = now >= deadline.unwrap_or(it.due);
            let is_walked = (it.is_copied() || is_due) && self.walk(it, is_due).is_ready();
            if is_walked {
                self.gauges.waiting_bytes.fetch_sub(it.raw.bytes(it.sample.as_ref()), Relaxed);
            }
            !is_walked
        });
        self.waiting = waiting;
    }

    fn walk(&mut self, Waiting { raw, sample, interval, .. }: &Waiting, is_due: bool) -> Poll<()> {
        let thread =
            sample.as_ref().zip(raw.pid).map(|(sample, pid)| Thread { pid, tid: sample.tid });
        let sampled = thread.map(|thread| self.resolver.thread(thread, raw.time_ns, is_due));
        match (
            self.resolver.stack(raw, sample.as_ref(), *interval, is_due),
            sample.as_ref().zip(sampled),
        ) {
            (Poll::Ready(mut stack), None) => {
                if !stack.name(self.open) {
                    self.unnamed.insert(raw.id);
                }
                self.recent.insert(raw.id, stack);
            }
            (Poll::Ready(mut stack), Some((sample, Poll::Ready(sampled)))) => {
                let id = (!stack.frames.is_empty()).then(|| self.resolver.id_of(raw, &stack));
                let interval = self.intervals.entry(*interval).or_default();
                interval.samples.push(raw, sample, &sampled, id, &self.tracepoints);
                if let Some(id) = id {
                    let (_, count) = interval.sampled.entry(id).or_insert_with(|| {
                        interval.frames += stack.frames.len() as u64;
                        stack.name(self.open);
                        (stack, 0)
                    });
                    *count += 1;
                }
            }
            _ => return Poll::Pending,
        }
        Poll::Ready(())
    }

    /// Names what it can and forgets old state. A named frame holds no file open, so the files of
    /// ended processes can then be closed.
    fn tidy(&mut self) {
        self.tidied = Instant::now();
        self.unnamed.retain(|id| self.recent.peek(*id).is_some_and(|stack| !stack.name(self.open)));
        for (stack, _) in self.intervals.values_mut().flat_map(|it| it.sampled.values_mut()) {
            stack.name(self.open);
        }
        self.resolver.kernel.take_if(|kernel| kernel.is_out_of_date());
        let oldest_ns = self.waiting.iter().map(|it| it.raw.time_ns).min().unwrap_or(i64::MAX);
        let horizon_ns = oldest_ns.min(self.drained_ns - nanos(MEMORY));
        self.resolver.watch.state().processes.sweep(self.clock.now(), horizon_ns);
    }
}
