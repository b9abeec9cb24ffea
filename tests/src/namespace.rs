//! Mount namespaces for single threads. A thread passes its own to what it spawns.

use std::cell::Cell;
use std::fs::File;
use std::sync::OnceLock;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};

/// The namespace that the process started in; set before any thread leaves it.
static ORIGINAL: OnceLock<File> = OnceLock::new();

thread_local! {
    static IS_PRIVATE: Cell<bool> = const { Cell::new(false) };
}

/// Hides the calling thread's future mounts from the rest of the machine.
pub fn enter_private() {
    if IS_PRIVATE.replace(true) {
        return;
    }
    ORIGINAL
        .get_or_init(|| File::open("/proc/thread-self/ns/mnt").expect("open the mount namespace"));
    unshare(CloneFlags::CLONE_NEWNS).expect("create a mount namespace");
    let flags = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    mount(None::<&str>, "/", None::<&str>, flags, None::<&str>)
        .expect("stop mounts from propagating");
}

/// Takes a new thread out of any private namespace that it inherited.
pub(crate) fn return_to_original() {
    if let Some(original) = ORIGINAL.get() {
        unshare(CloneFlags::CLONE_FS).expect("give a thread its own root folder");
        setns(original, CloneFlags::CLONE_NEWNS).expect("return to the original mount namespace");
    }
}

/// Mounts tracefs for this thread and its children alone. perf needs it for tracepoints.
pub fn mount_tracefs() {
    enter_private();
    let mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing";
    crate::run(std::process::Command::new("sh").args(["-c", mount]));
}
