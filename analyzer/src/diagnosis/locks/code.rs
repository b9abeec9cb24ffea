//! What the frames of a stack say about a lock.

use iotape_format::tables::LIBC;

use crate::tables::stacks::Frame;
use crate::tape::Name;

/// Parts of the names of functions that only a wait for a lock passes through. They settle the one
/// case that behaviour cannot: threads that park behind a holder that never waits itself behave just
/// as a pool behind its producer does.
const ACQUIRING: [&str; 9] = [
    "Mutex::lock",
    "RwLock::lock",
    "RwLock::read_contended",
    MONITOR,
    "ReentrantLock",
    "LWLockAcquire",
    "take_gil",
    "pthread_mutex_lock",
    "pthread_rwlock_",
];

const MONITOR: &str = "ObjectMonitor::enter";

/// What the names of standard libraries' binaries and functions begin with, and what their paths hold.
const RUNTIMES: [&str; 4] = ["libstdc++", "libc++", "libjvm", "libstd-"];
const NAMESPACES: [&str; 11] = [
    "std::",
    "core::",
    "alloc::",
    "parking_lot",
    "lock_api",
    "java.",
    "jdk.",
    "__",
    "runtime.",
    "sync.",
    "internal/sync.",
];
const HEADERS: [&str; 2] = ["/usr/include/", "/rustc/"];

/// The last word, in lower case, of the names of a program's own wrappers of a lock, and the endings of
/// PostgreSQL's.
const WRAPPERS: [&str; 8] =
    ["lock", "unlock", "trylock", "rdlock", "wrlock", "rwlock", "spinlock", "timedlock"];
const POSTGRES_WRAPPERS: [&str; 4] =
    ["LockAcquire", "LockAcquireOrWait", "LockRelease", "LockWakeup"];

/// A lock's own functions lie within this many frames of the system call.
const LOCK_DEPTH: usize = 10;

pub fn is_inside_lock(frames: &[Frame]) -> bool {
    passes_through(frames, &ACQUIRING)
}

pub(super) fn is_monitor(frames: &[Frame]) -> bool {
    passes_through(frames, &[MONITOR])
}

/// Python builds its queues, too, on a semaphore that each waiter passes on.
pub(super) fn is_python(frames: &[Frame]) -> bool {
    passes_through(frames, &["PyThread_acquire_lock"])
}

/// `java.util.concurrent` parks threads for its locks and its queues alike.
pub(super) fn is_park(frames: &[Frame]) -> bool {
    passes_through(frames, &["Unsafe_Park"])
}

/// No Java frame's name tells what the thread is parked for.
pub(super) fn is_nameless_park(frames: &[Frame]) -> bool {
    let has_java =
        |it: &Frame| it.function.is_some_and(|it| it.as_str().contains("java.util.concurrent"));
    is_park(frames) && !frames.iter().any(has_java)
}

/// The JVM sleeps on a futex.
pub(super) fn is_sleep(frames: &[Frame]) -> bool {
    passes_through(frames, &["JVM_Sleep"])
}

fn passes_through(frames: &[Frame], parts: &[&str]) -> bool {
    let inner = frames.iter().filter(|it| !it.kernel && !it.is_inlined()).take(LOCK_DEPTH);
    // One of Rust's two manglings gives `<Mutex>::lock`.
    let mut names = inner.filter_map(|it| Some(it.function?.as_str().replace('>', "")));
    names.any(|name| parts.iter().any(|part| name.contains(part)))
}

/// Goroutines wait for locks without a futex, so Go's threads park only when they have nothing to run.
pub(super) fn is_go_scheduler(frames: &[Frame]) -> bool {
    let innermost = frames.iter().find(|it| !it.kernel).and_then(|it| it.function);
    innermost.is_some_and(|it| it.as_str().starts_with("runtime.futex"))
}

/// A Go thread's stack may still show the goroutine that has just blocked on a lock, or released one.
/// Gives the program's function that did so.
pub fn caller_of_go_lock(frames: &[Frame]) -> Option<Name> {
    let has =
        |frame: &Frame, parts: &[&str]| parts.iter().any(|it| frame.name().as_str().contains(it));
    let slow_paths = ["Mutex).lockSlow", "Mutex).unlockSlow", "sync.(*RWMutex)."];
    let callers = frames.iter().skip_while(|frame| !has(frame, &slow_paths));
    callers.copied().find(|frame| !has(frame, &["sync."])).map(|frame| frame.name())
}

/// Locks between processes, which use no futex: a function that only a wait for one passes through, and
/// what is waited for. The first that fits counts.
const BETWEEN_PROCESSES: [(&str, &str); 7] = [
    ("LockRelationOid", "a table's lock"),
    ("XactLockTableWait", "a row's lock"),
    ("LockTuple", "a row's lock"),
    ("LockAcquireExtended", "a lock of PostgreSQL's"),
    ("locks_lock_inode_wait", "a file's advisory lock"),
    ("do_lock_file_wait", "a file's advisory lock"),
    ("fcntl_setlk", "a file's advisory lock"),
];

/// What a sleep with this stack waits for, if that is a lock between processes, and the function that asked.
pub fn lock_between_processes(frames: &[Frame]) -> Option<(&'static str, Option<Name>)> {
    let at =
        |name: &str| frames.iter().position(|it| it.function.is_some_and(|it| it.as_str() == name));
    let (depth, what) =
        BETWEEN_PROCESSES.iter().find_map(|(name, what)| Some((at(name)?, *what)))?;
    // PostgreSQL does more than sleep in those functions.
    (frames[depth].kernel || (at("ProcSleep").is_some() && at("WaitLatch").is_some()))
        .then(|| (what, caller_of_lock(&frames[depth + 1..])))
}

/// The program's function that takes or releases the lock, without its parameters. An inlined one is
/// mostly a helper, so it is the second choice.
pub fn caller_of_lock(frames: &[Frame]) -> Option<Name> {
    let user = frames.iter().filter(|it| !it.kernel && !it.is_truncation());
    let mut own = user.filter(|it| !it.is_in(LIBC) && !is_library(it));
    let frame = own.clone().find(|it| !it.is_inlined()).or_else(|| own.next())?;
    // The JVM's perf map has one name for every method that it has not compiled.
    let is_named = frame.function.is_some_and(|it| it.as_str() != "Interpreter");
    (is_named || frame.offset.is_some()).then(|| Name::new(without_module(path_of(frame))))
}

/// Go's names begin with the package's whole import path. Its last part is what Go code calls it by.
fn without_module(path: &str) -> &str {
    let package = &path[..path.find(['(', '[', ':', '$']).unwrap_or(path.len())];
    &path[package.rfind('/').filter(|at| package[*at..].contains('.')).map_or(0, |at| at + 1)..]
}

/// A function's name without its parameters or, for a Java method, its return type.
fn path_of(frame: &Frame) -> &'static str {
    let name = frame.name().as_str();
    let mut brackets = name.match_indices('(').map(|(at, _)| at);
    let ends_name = |at: &usize| {
        let before = &name[..*at];
        before.ends_with("operator()")
            || (before.ends_with(char::is_alphanumeric) && !before.ends_with("operator"))
    };
    match brackets.find(ends_name).map(|at| &name[..at]) {
        Some(path) if frame.offset.is_none() => path.rsplit(' ').next().unwrap_or(path),
        path => path.unwrap_or(name),
    }
}

fn is_library(frame: &Frame) -> bool {
    // A Rust method's type may be in angle brackets.
    let path = path_of(frame).trim_start_matches('<');
    let file = frame.file.filter(|_| frame.is_inlined()).map_or("", Name::as_str);
    frame.is_in(&RUNTIMES)
        || path.ends_with(" stub")
        || path.contains(".deferwrap")
        || NAMESPACES.iter().any(|it| path.starts_with(it))
        || HEADERS.iter().any(|it| file.contains(it))
        || is_wrapper(path)
}

fn is_wrapper(path: &str) -> bool {
    let last = path.rsplit(|it: char| !it.is_alphanumeric()).next().unwrap_or(path);
    let word = &last[last.rfind(char::is_uppercase).unwrap_or(0)..];
    WRAPPERS.iter().any(|it| word.eq_ignore_ascii_case(it))
        || POSTGRES_WRAPPERS.iter().any(|it| path.ends_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_go_names_lose_their_module() {
        assert_eq!(
            without_module("example.com/a/store.(*Map[a/b.T]).Get"),
            "store.(*Map[a/b.T]).Get"
        );
        for name in ["main.lookup", "Cache::operator/", "operator/", "App$$Lambda$1/0x80.run"] {
            assert_eq!(without_module(name), name);
        }
    }

    #[test]
    fn a_wrapper_ends_in_a_whole_word() {
        let wrappers =
            ["lock", "Cache::unlock", "uv_rwlock_rdlock", "PGSemaphoreLock", "LWLockAcquire"];
        assert!(wrappers.into_iter().all(is_wrapper));
        assert!(!["refresh_clock", "readBlock", "detect_deadlock"].into_iter().any(is_wrapper));
    }
}
