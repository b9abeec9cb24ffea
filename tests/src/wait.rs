//! Waiting for conditions, never for a fixed time.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// Generous, since a program's first start in an emulated guest is slow.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds. `what` completes the sentence "timed out waiting until …".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Runs `cleanup`, and leaves it to finish in the background if it blocks. It may be waiting for
/// a disk that is released only by a later drop.
pub(crate) fn clean_up_without_hanging(cleanup: impl FnOnce() + Send + 'static) {
    let (done, finished) = mpsc::channel();
    thread::spawn(move || {
        cleanup();
        let _ = done.send(());
    });
    let _ = finished.recv_timeout(Duration::from_secs(2));
}
