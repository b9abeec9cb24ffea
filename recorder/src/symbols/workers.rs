//! A thread pool for jobs that may hang. One thread runs every job, and another starts only when
//! the queue stalls.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, signal};

use super::lock;

const MAX_THREADS: usize = 32;
const IDLE_LIFE: Duration = Duration::from_secs(10);
/// A large stack, since demanglers and DWARF readers recurse.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub struct Workers(Arc<Pool>);

struct Pool {
    /// How long jobs wait behind one job, before another thread takes them.
    patience: Duration,
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    idle: usize,
    last_taken: Instant,
}

impl Workers {
    pub fn new(patience: Duration) -> Self {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            // SAFETY: the handler makes only calls that are async-signal-safe.
            let _ = unsafe { signal(Signal::SIGBUS, SigHandler::Handler(on_bus_error)) };
        });
        let state =
            State { jobs: VecDeque::new(), threads: 0, idle: 0, last_taken: Instant::now() };
        Self(Arc::new(Pool { patience, state: state.into(), has_work: Condvar::new() }))
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        lock(&self.0.state).jobs.push_back(Box::new(job));
        self.tend();
    }

    /// Starts another thread if the queue has stalled. Call this regularly, so that jobs get past
    /// one that hangs.
    pub fn tend(&self) {
        let mut state = lock(&self.0.state);
        if state.jobs.is_empty() {
            return;
        }
        let is_held_up = state.threads == 0 || state.last_taken.elapsed() > self.0.patience;
        if state.idle > 0 {
            self.0.has_work.notify_one();
        } else if is_held_up && state.threads < MAX_THREADS {
            let pool = self.0.clone();
            let thread =
                thread::Builder::new().name("iotape-reader".into()).stack_size(STACK_BYTES);
            state.threads += usize::from(thread.spawn(move || pool.work()).is_ok());
            state.last_taken = Instant::now();
        }
    }
}

impl Pool {
    fn work(&self) {
        IS_WORKER.set(true);
        loop {
            let mut state = lock(&self.state);
            if state.jobs.is_empty() && state.idle == 0 {
                state.idle += 1;
                let waited = self
                    .has_work
                    .wait_timeout_while(state, IDLE_LIFE, |state| state.jobs.is_empty());
                state = waited.unwrap_or_else(PoisonError::into_inner).0;
                state.idle -= 1;
            }
            let Some(job) = state.jobs.pop_front() else {
                state.threads -= 1;
                return;
            };
            state.last_taken = Instant::now();
            drop(state);
            job();
        }
    }
}

/// Handles SIGBUS, which means that a mapped binary was truncated or its disk failed. That must
/// lose only the binary's names, not the recording, so the worker blocks here as if the disk had
/// hung.
extern "C" fn on_bus_error(number: i32) {
    while IS_WORKER.get() {
        nix::unistd::pause();
    }
    // SAFETY: both calls are safe in a handler, and end the process as the signal would have.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
}
