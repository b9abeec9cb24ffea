//! The `klocks` source: one row for each wait for a kernel lock.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::{Result, ensure};
use iotape_format::tables::{KLOCKS, LockKind, LockWait};
use iotape_format::{State, Table};
use libbpf_rs::Object;
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{KernelTypes, bytes_of, explain_failure, from_prefix, storage};
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::source::Source;
use crate::sources::kernel_stacks::KernelStacks;
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};
use generated::types::{lock_flag as Flag, lock_home as Home, lock_wait as Record};
use generated::{KlocksSkel, KlocksSkelBuilder};

skeleton!("klocks");
plain!(Record);

/// What the names of the locks' own functions begin with, after any underscores.
const LOCKING: &str = "queued_ native_queued_ pv_queued_ resilient_ raw_spin_lock raw_read_lock \
    raw_write_lock rwsem_ down mutex_ ww_mutex_ rt_mutex_ rtlock_ rt_spin_lock rwbase_ percpu_down_ \
    percpu_rwsem_ mmap_read_lock mmap_write_lock raw_spin_rq_lock task_rq_lock up_read up_write";

struct LockWaits {
    skel: KlocksSkel<'static>,
    /// Each with the function that asked for the lock.
    stacks: KernelStacks<Option<Arc<str>>>,
    /// Randomly keyed, so that a lock's id does not reveal a kernel address.
    hasher: RandomState,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    ensure!(
        KernelTypes::read()?.has_tracepoint("contention_begin"),
        "this kernel lacks the tracepoints lock:contention_begin and contention_end, which came in \
         Linux 5.19"
    );
    let mut open = KlocksSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, false)?;
    let mut skel = open.load().map_err(explain_failure)?;
    skel.attach().map_err(explain_failure)?;
    let stacks = KernelStacks::new(shared.namer(config)?.clone(), caller);
    Traced::source(LockWaits { skel, stacks, hasher: RandomState::new() }, common, shared)
}

fn caller(functions: &[&str]) -> Option<Arc<str>> {
    let is_locking = |name: &str| {
        LOCKING.split_whitespace().any(|start| name.trim_start_matches('_').starts_with(start))
    };
    functions.iter().copied().find(|name| !is_locking(name)).map(Arc::from)
}

fn kind(flags: u32) -> LockKind {
    let has = |flag: Flag| flags & flag.0 != 0;
    match has(Flag::LOCK_READ) || has(Flag::LOCK_WRITE) {
        _ if has(Flag::LOCK_MUTEX) => LockKind::Mutex,
        _ if has(Flag::LOCK_PERCPU) => LockKind::PercpuRwsem,
        true if has(Flag::LOCK_SPIN) => LockKind::Rwlock,
        true => LockKind::Rwsem,
        false if has(Flag::LOCK_SPIN) => LockKind::Spinlock,
        false if has(Flag::LOCK_RT) => LockKind::RtMutex,
        false => LockKind::Semaphore,
    }
}

impl LockWaits {
    fn push(&mut self, wait: &Record, state: State, segment: &mut Segment<LockWait>) -> Result<()> {
        let thread = segment.thread(bytes_of(wait))?;
        let addresses = wait.stack.get(..wait.frames.into()).unwrap_or_default();
        let lock = match Home(wait.home.into()) {
            Home::HOME_MMAP_LOCK => Some(segment.word("mmap_lock")),
            Home::HOME_I_RWSEM => Some(segment.word("i_rwsem")),
            Home::HOME_I_LOCK => Some(segment.word("i_lock")),
            _ => self.stacks.kernel.variable(wait.lock).map(|name| segment.text(name)),
        };
        let row = LockWait {
            time_ns: segment.time(wait.began),
            pid: thread.pid,
            tid: thread.tid,
            comm: thread.comm,
            cgroup: thread.cgroup,
            wait_ns: wait.ended.saturating_sub(wait.began) as i64,
            lock,
            lock_id: (self.hasher.hash_one(wait.lock) >> 1) as i64,
            kind: segment.word(kind(wait.flags).as_str()),
            shared: wait.flags & Flag::LOCK_READ.0 != 0,
            file: if wait.file == 0 { None } else { segment.file(wait.file)? },
            caller: self.stacks.meaning(addresses).map(|name| segment.text(&name)),
            state: segment.state(state),
            stack: segment.stack(self.stacks.id(addresses)),
        };
        segment.push(&row)
    }
}

impl Tracer for LockWaits {
    type Row = LockWait;
    const TABLE: Table<LockWait> = KLOCKS;

    fn object(&self) -> &Object {
        self.skel.object()
    }

    fn close(&mut self, _: &Segment<LockWait>, _: &mut PendingInterval) -> Result<()> {
        self.stacks.end_interval();
        Ok(())
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<LockWait>) -> Result<()> {
        self.push(&from_prefix(record), State::Done, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<LockWait>) -> Result<()> {
        for wait in threads::values_of::<Record>(&self.skel.maps.states)? {
            // Nothing spins for long, so such a state is that of a wait whose end the kernel hid.
            let spins = matches!(kind(wait.flags), LockKind::Spinlock | LockKind::Rwlock);
            if !spins && (1..stop).contains(&wait.began) {
                self.push(&Record { ended: stop, ..wait }, State::Unfinished, segment)?;
            }
        }
        Ok(())
    }
}
