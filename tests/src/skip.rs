//! Skipping tests without hiding it.

use std::io::{self, Write};
use std::{env, thread};

/// Returns from the test, visibly, unless it runs as root. With `CI=true` it fails instead.
#[macro_export]
macro_rules! needs_root {
    () => {
        if !$crate::is_root() {
            return $crate::skip("it needs root");
        }
    };
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Announces that the calling test is about to return early. With `CI=true` it fails instead.
#[track_caller]
pub fn skip(reason: &str) {
    let in_ci = env::var("CI").is_ok_and(|value| value == "true");
    assert!(!in_ci, "CI=true forbids skipping this test, but {reason}");
    let thread = thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    // The test harness swallows what eprintln! writes, but not this.
    let _ = io::stderr().write_all(line.as_bytes());
}
