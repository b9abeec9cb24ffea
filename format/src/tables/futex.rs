//! The `futex` and `locks` tables: futex calls, and where their futexes lie.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, words};
use crate::schema::row;
use crate::vocabulary::words;
use crate::{Table, Text};

/// One row for each wait and each wake.
pub const FUTEX: Table<FutexCall> = Table::new("futex");

/// The futexes that an interval's rows name, if they lie in a global or in a shared file.
pub const LOCKS: Table<Lock> = Table::new("locks");

row! {
    FutexCall {
        /// When the call began; for a `partial` row, when it returned.
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// The time until the call returned. Null for a wake and for a `partial` row.
        wait_ns: Option<i64> = Varying => Figure,
        /// A [`State`](crate::State).
        state: Text = Repeating => words::STATE,
        stack: Option<i64> = Repeating => Hash,
        /// How many calls the row stands for: N under `--sample N`.
        weight: i64 = Repeating => Figure,
        /// A [`FutexOp`].
        op: Text = Repeating => Only(FutexOp::is_word),
        /// A [`FutexResult`]. Null for an `unfinished` row.
        result: Option<Text> = Repeating => Only(FutexResult::is_word),
        /// The errno, where `result` is `error`.
        error: Option<i64> = Repeating => Figure,
        /// The futex's address in the caller's memory. For `futex_waitv`, that of the futex that
        /// woke the call, or else the first in its list.
        address: Option<i64> = Repeating => Hash,
        /// A hash that is the same for all calls on one futex, from any process and at any address.
        lock: Option<i64> = Repeating => Hash,
        /// The call lacks the private flag, and the futex is in memory that processes can share.
        shared: bool = Repeating => Figure,
        /// The value that a wait expected in the futex, and the one there when it returned.
        expected: Option<i64> = Repeating => Class(class_of_expected),
        value_after: Option<i64> = Repeating => Class(class_of_value_after),
        /// How many threads a wake asked to wake at most, and how many it woke.
        asked: Option<i64> = Repeating => Figure,
        woken: Option<i64> = Repeating => Figure,
        /// How many waiters a requeue moved. For `cmp-requeue-pi`, woke or moved.
        requeued: Option<i64> = Repeating => Figure,
        /// The second futex of a requeue or a `wake-op`.
        address2: Option<i64> = Repeating => Hash,
        /// The priority of a thread that asks for a PI lock, on the kernel's scale: lower is more
        /// urgent, real time is below 100, and nice 0 is 120.
        priority: Option<i64> = Repeating => Figure,
        /// The thread that held the PI lock or Java lock at the call's start, and for a PI lock its priority
        /// without inheritance. For an `unfinished` row, the thread that held any lock at the stop, if known.
        owner_tid: Option<i64> = Repeating => Figure,
        owner_priority: Option<i64> = Repeating => Figure,
        /// For a wake, how long before it the thread last got work: from `epoll_wait` or `accept`, or by
        /// sleeping in a read of a pipe or socket with nothing written since its last wait.
        since_poll_ns: Option<i64> = Varying => Figure,
        /// The address of the object that a Java thread parks on, such as a lock or a condition. It changes
        /// when the collector moves the object.
        blocker: Option<i64> = Repeating => Hash,
        /// For an `unfinished` row, the class of that object if it is one of [`SHARED_JAVA_LOCKS`].
        blocker_class: Option<Text> = Repeating => OneOf(SHARED_JAVA_LOCKS),
        /// An id for the goroutine that made a `semacquire` or `semrelease`. A later one may have it again.
        goroutine: Option<i64> = Repeating => Hash,
    }
}

row! {
    Lock {
        lock: i64 = Varying => Hash,
        /// The program, library or shared file that holds the futex.
        file: Option<Text> = Repeating => Binary,
        /// The global that holds the futex, demangled.
        symbol: Option<Text> = Repeating => Name("symbol"),
        /// The offset from the start of `symbol`. Without a symbol, the futex's link-time address
        /// in `file` or, for a shared futex, its offset in `file`.
        offset: i64 = Varying => Figure,
    }
}

words! {
    /// A command of futex(2), a newer system call, or what Go's runtime does in their place.
    FutexOp {
        Wait = "wait",
        WaitBitset = "wait-bitset",
        WaitRequeuePi = "wait-requeue-pi",
        FutexWait = "futex_wait",
        FutexWaitv = "futex_waitv",
        LockPi = "lock-pi",
        LockPi2 = "lock-pi2",
        TrylockPi = "trylock-pi",
        UnlockPi = "unlock-pi",
        Wake = "wake",
        WakeBitset = "wake-bitset",
        WakeOp = "wake-op",
        FutexWake = "futex_wake",
        Requeue = "requeue",
        CmpRequeue = "cmp-requeue",
        CmpRequeuePi = "cmp-requeue-pi",
        FutexRequeue = "futex_requeue",
        /// A goroutine waited for a `sync.Mutex` or `sync.RWMutex`. Its thread went on with other work.
        Semacquire = "semacquire",
        Semrelease = "semrelease",
    }
}

words! {
    FutexResult {
        Ok = "ok",
        Timeout = "timeout",
        /// The futex had changed already, so the call did nothing.
        Again = "again",
        /// A signal interrupted the call. If the wait goes on afterwards, that is another row.
        Interrupted = "interrupted",
        Error = "error",
    }
}

impl FutexOp {
    /// Whether the operation waits only if the futex holds an expected value.
    pub fn expects_value(self) -> bool {
        use FutexOp::*;
        matches!(self, Wait | WaitBitset | WaitRequeuePi | FutexWait | FutexWaitv)
    }

    pub fn takes_pi_lock(self) -> bool {
        matches!(self, Self::LockPi | Self::LockPi2 | Self::TrylockPi)
    }

    /// Every other operation is a wake.
    pub fn is_wait(self) -> bool {
        self.expects_value() || self.takes_pi_lock() || self == Self::Semacquire
    }
}

/// Robust mutexes, and musl's, hold their owner's thread ID beneath the bit for "has waiters".
pub const OWNED_WITH_WAITERS: std::ops::Range<u64> = 1 << 31..(1 << 31) + (1 << 22);

/// The locks that have no owner while readers hold them.
pub const SHARED_JAVA_LOCKS: &str = "ReentrantReadWriteLock StampedLock";

/// What the readers of Rust's `RwLock` wait on.
pub const WRITE_LOCKED: u64 = 0x7fff_ffff;

/// Of `expected`, analyses ask only whether it is a value that a held lock has.
fn class_of_expected(value: i64) -> i64 {
    match value {
        2 | 3 => value,
        _ if OWNED_WITH_WAITERS.contains(&(value as u64)) => OWNED_WITH_WAITERS.start as i64,
        _ if value as u64 == WRITE_LOCKED => value,
        _ => 0,
    }
}

/// `value_after` is only compared with 2 and 3.
fn class_of_value_after(value: i64) -> i64 {
    if value <= 2 { 0 } else { value.min(4) }
}
