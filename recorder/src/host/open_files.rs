//! Raises the limit on open files, which one perf event for each thread and CPU soon exceeds.

use std::io;
use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

static ORIGINAL: OnceLock<(u64, u64)> = OnceLock::new();

/// Raises the soft limit to the hard limit, which needs no privilege.
pub fn raise_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        ORIGINAL.get_or_init(|| (soft, hard));
        // If this fails, a later open may fail too, and its error gives the remedy.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}

/// Restores the original limit for COMMAND, which may use select(2). This allocates nothing.
pub fn restore_limit() -> io::Result<()> {
    let Some(&(soft, hard)) = ORIGINAL.get() else { return Ok(()) };
    Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)
}
