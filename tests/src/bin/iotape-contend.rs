//! As subjects/contend.c, with the locks of Rust's library and of parking_lot.
//!
//! KIND is `mutex`, `rwlock`, `parking-mutex` or `parking-rwlock`; `turns`, in which there is no
//! compactor and clients write in turn; or `idle`, for a pool behind one receiver and a tokio runtime.

use std::sync::{Mutex, RwLock, mpsc};
use std::time::Duration;
use std::{env, thread};

static MUTEX: Mutex<()> = Mutex::new(());
static RWLOCK: RwLock<()> = RwLock::new(());
static PARKING_MUTEX: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
static PARKING_RWLOCK: parking_lot::RwLock<()> = parking_lot::RwLock::new(());

#[inline(never)]
fn lookup(kind: &str, hold: Duration) {
    match kind {
        "mutex" => drop(MUTEX.lock()),
        "rwlock" => drop(RWLOCK.read()),
        "parking-mutex" => drop(PARKING_MUTEX.lock()),
        "parking-rwlock" => drop(PARKING_RWLOCK.read()),
        _ => drop((RWLOCK.write(), thread::sleep(hold))),
    }
}

#[inline(never)]
fn compact(kind: &str, hold: Duration) {
    match kind {
        "mutex" => drop((MUTEX.lock(), thread::sleep(hold))),
        "rwlock" => drop((RWLOCK.write(), thread::sleep(hold))),
        "parking-mutex" => drop((PARKING_MUTEX.lock(), thread::sleep(hold))),
        _ => drop((PARKING_RWLOCK.write(), thread::sleep(hold))),
    }
}

fn start(count: u64, name: &str, rest: Duration, step: impl Fn() + Clone + Send + 'static) {
    for step in (0..count).map(|_| step.clone()) {
        let repeat = move || loop {
            step();
            thread::sleep(rest);
        };
        thread::Builder::new().name(name.into()).spawn(repeat).expect("start a thread");
    }
}

fn idle(threads: u64, gap: Duration) {
    let (jobs, inbox) = mpsc::channel();
    let inbox: &_ = Box::leak(Box::new(Mutex::new(inbox)));
    start(threads, "pool", Duration::from_micros(50), move || _ = inbox.lock().map(|it| it.recv()));
    start(1, "producer", gap, move || _ = jobs.send(()));

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        runtime.worker_threads(threads as usize).enable_all().build().expect("start tokio");
    Box::leak(Box::new(runtime)).spawn(async move {
        loop {
            tokio::time::sleep(gap).await;
            (0..threads).for_each(|_| drop(tokio::spawn(tokio::task::yield_now())));
        }
    });
}

fn main() {
    let kind: &str = env::args().nth(1).expect("a kind").leak();
    let [threads, hold, gap, seconds] = [2, 3, 4, 5]
        .map(|at| env::args().nth(at).and_then(|it| it.parse().ok()).expect("a number"));
    let [hold, gap] = [hold, gap].map(Duration::from_micros);
    if kind == "idle" {
        idle(threads, gap);
    } else {
        start(threads, "client", Duration::from_micros(300), move || lookup(kind, hold));
        start((kind != "turns").into(), "compactor", gap, move || compact(kind, hold));
    }
    thread::sleep(Duration::from_secs(seconds));
}
