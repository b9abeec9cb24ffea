//! Symbolises stacks, on threads other than the one that drains the rings.
//!
//! One thread watches processes map their code, and one walks stacks and writes the tables. Neither
//! touches a file that could be on a hung disk: workers do that.

mod code;
mod description;
mod kernel;
mod naming;
mod registers;
mod resolve;
mod rules;
mod stack;
mod walk;
mod watch;
mod workers;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use iotape_format::IntervalMeta;
use libbpf_rs::MapHandle;
use rustc_hash::FxHashSet;

use crate::clock::Clock;
use crate::config::Config;
use crate::interval::DeferredSegments;
use crate::tracepoints::Tracepoint;
pub use code::{GoFunctions, Layout, Sections, debug_file, is_go};
pub use description::Description;
pub use kernel::Kernel;
use naming::Naming;
pub use resolve::Sampled;

/// How long an interval waits for names.
const PATIENCE: Duration = Duration::from_secs(2);
const LAST_PATIENCE: Duration = Duration::from_secs(15);
/// The approximate size of a row of `stacks` in a file, with its share of the names.
const FRAME_BYTES: u64 = 8;

/// A stack as the kernel captured it. Addresses go from the innermost outwards.
pub struct RawStack {
    /// The stack's id. 0 for a sample, which gets its id only after it has been walked.
    pub id: i64,
    pub time_ns: i64,
    /// The process's ID in the recorder's PID namespace, if it has one there.
    pub pid: Option<u32>,
    pub kernel: Vec<u64>,
    /// The user addresses that the kernel found.
    pub user: Vec<u64>,
    pub top: Option<StackTop>,
    pub method: Method,
    /// A thread that was blocked, whose `top` has yet to be copied.
    pub blocked_tid: Option<u32>,
}

/// How a user stack is unwound.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// The kernel followed frame pointers. A small `top` shows the callers that they skip.
    FramePointers,
    /// The same, but `top` is large, and is unwound by the binaries' tables.
    Tables,
    /// A BPF program followed the rules that it had. If those ran out, `top` begins at the last frame.
    Rules { program: u64 },
}

/// The words from `sp` up.
pub struct StackTop {
    pub sp: u64,
    pub bp: u64,
    #[cfg(target_arch = "aarch64")]
    pub lr: u64,
    pub words: Vec<u64>,
}

impl StackTop {
    fn word(&self, address: u64) -> Option<u64> {
        self.words.get(address.checked_sub(self.sp)? as usize / 8).copied()
    }
}

/// What perf says of a row, besides its stack.
pub struct RawSample {
    pub tid: u32,
    pub cpu: u32,
    pub in_kernel: bool,
    pub period: u64,
    /// A tracepoint's own record. It is empty for a sample of the CPU.
    pub record: Box<[u8]>,
}

impl RawStack {
    fn bytes(&self, sample: Option<&RawSample>) -> u64 {
        let top = self.top.as_ref().map_or(0, |top| top.words.len());
        let words = self.kernel.len() + self.user.len() + top;
        (size_of::<Self>() + 8 * words + sample.map_or(0, |it| it.record.len())) as u64
    }
}

enum Message {
    /// Every stack that was captured before `taken_ns` has now been sent, or refused.
    Stacks {
        stacks: Vec<RawStack>,
        refused: Vec<i64>,
        taken_ns: i64,
    },
    /// A stack that has its names already, with its id.
    Named(i64, Vec<Arc<Description>>),
    Samples(Vec<(RawStack, RawSample)>),
    Rules(MapHandle),
    Tracepoints(Vec<Tracepoint>),
    Close(Request),
}

struct Request {
    interval: IntervalMeta,
    ids: FxHashSet<i64>,
    deadline: Instant,
    reply: Sender<Result<DeferredSegments>>,
}

/// The values that the naming thread publishes to other threads.
#[derive(Default)]
struct Gauges {
    /// The size of the stacks that have been sent, and not yet walked.
    waiting_bytes: AtomicU64,
    open_frames: AtomicU64,
    warnings: Mutex<Vec<String>>,
}

#[derive(Clone)]
pub struct Namer {
    messages: Sender<Message>,
    gauges: Arc<Gauges>,
    backlog_bytes: u64,
}

impl Namer {
    pub fn start(config: &Config, clock: Clock) -> Result<Self> {
        let (messages, inbox) = channel();
        let gauges = Arc::<Gauges>::default();
        let naming = Naming::new(config, clock, gauges.clone())?;
        thread::Builder::new().name("iotape-namer".into()).spawn(move || naming.run(&inbox))?;
        Ok(Self { messages, gauges, backlog_bytes: config.backlog })
    }

    /// Queues stacks for naming. `taken_ns` is when the drain that found them began. A stack that
    /// does not fit in the backlog is counted as lost if a row refers to it and no other copy
    /// arrives.
    pub fn add(&self, mut stacks: Vec<RawStack>, taken_ns: i64) {
        let refused = stacks.extract_if(.., |stack| {
            // A truncated stack is better than a lost one.
            stack.top.take_if(|_| self.gauges.waiting_bytes.load(Relaxed) > self.backlog_bytes / 2);
            !self.admit(stack.bytes(None))
        });
        let refused = refused.map(|stack| stack.id).collect();
        self.send(Message::Stacks { stacks, refused, taken_ns });
    }

    /// `rules` is the map of bpf/unwind.h.
    pub fn store_rules_in(&self, rules: MapHandle) {
        self.send(Message::Rules(rules));
    }

    /// Each of these gets a table, for the samples that have its records.
    pub fn expect(&self, tracepoints: Vec<Tracepoint>) {
        self.send(Message::Tracepoints(tracepoints));
    }

    pub fn add_named(&self, id: i64, frames: Vec<Arc<Description>>) {
        self.send(Message::Named(id, frames));
    }

    /// Queues samples, to become rows of `cpu` or of a tracepoint's table. Returns how many did not fit in the
    /// backlog.
    pub fn add_samples(&self, mut samples: Vec<(RawStack, RawSample)>) -> u64 {
        let refused = samples
            .extract_if(.., |(stack, sample)| !self.admit(stack.bytes(Some(sample))))
            .count();
        if !samples.is_empty() {
            self.send(Message::Samples(samples));
        }
        refused as u64
    }

    /// Makes the interval's `stacks` segment, with `ids` in it, and those of its samples.
    pub fn close(
        &self,
        interval: IntervalMeta,
        ids: FxHashSet<i64>,
        is_last: bool,
    ) -> Receiver<Result<DeferredSegments>> {
        let (reply, late) = channel();
        let deadline = Instant::now() + if is_last { LAST_PATIENCE } else { PATIENCE };
        self.send(Message::Close(Request { interval, ids, deadline, reply }));
        late
    }

    /// About how large the open `stacks` segment will be.
    pub fn open_bytes(&self) -> u64 {
        self.gauges.open_frames.load(Relaxed) * FRAME_BYTES
    }

    /// The warnings as of the latest interval.
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.gauges.warnings).clone()
    }

    fn admit(&self, bytes: u64) -> bool {
        let has_room = self.gauges.waiting_bytes.load(Relaxed) < self.backlog_bytes;
        if has_room {
            self.gauges.waiting_bytes.fetch_add(bytes, Relaxed);
        }
        has_room
    }

    /// If the naming thread has failed, the next interval reports the error.
    fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }
}

/// Ignores poisoning: a worker that panics over one file must not stop the naming of others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
