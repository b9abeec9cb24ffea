//! Running tests on other kernels, through tests/guest.

use std::env;
use std::process::Command;

use crate::programs::target_dir;
use crate::{Disk, checkout, run};

pub const SERIES: [&str; 3] = ["5.10", "6.1", "6.12"];

pub fn in_guest() -> bool {
    env::var_os("IOTAPE_GUEST").is_some()
}

/// Runs this test program in a guest with the harness's `args`, one test at a time, and returns
/// its output. At least one test must run, and all must pass. Inside a guest it would start
/// another, so `args` must leave out the caller.
#[track_caller]
pub fn run_own_tests(series: &str, args: &[&str]) -> String {
    let program = env::current_exe().expect("find this program");
    let mut guest = command(series);
    guest.arg(program).args(args);
    let output = run(guest.env("RUST_TEST_THREADS", "1"));
    let ran_some =
        output.contains("test result: ok.") && !output.contains("test result: ok. 0 passed");
    assert!(ran_some, "{args:?} ran no test on Linux {series}:\n{output}");
    output
}

/// Boots each stock kernel once for each of `runs`, as [`run_own_tests`] does. The kernels run side
/// by side, since an emulated guest keeps only one core busy.
pub fn run_on_every_kernel(runs: &[&[&str]]) {
    std::thread::scope(|scope| {
        for series in SERIES {
            let thread = std::thread::Builder::new().name(format!("Linux {series}"));
            let run = move || runs.iter().for_each(|args| drop(run_own_tests(series, args)));
            thread.spawn_scoped(scope, run).expect("start a thread");
        }
    });
}

/// A command that boots a guest. Append what the guest is to run.
#[track_caller]
pub fn command(series: &str) -> Command {
    assert!(!in_guest(), "a guest cannot start another guest");
    let mut command = Command::new(checkout().join("tests/guest"));
    command.arg(series).env("CARGO_TARGET_DIR", target_dir());
    command
}

/// The guest for benchmarks. Its CPUs run at once, so that a tracer need not take turns with its load.
#[track_caller]
pub fn for_benchmark() -> Command {
    let mut guest = command("6.12");
    guest.env("GUEST_THREADS", "multi");
    guest
}

/// The guest's plain NVMe disk, which has a poll queue.
#[track_caller]
pub fn nvme() -> Disk {
    Disk::named(&env::var("GUEST_NVME").expect("this test runs only in a guest"))
}

/// The head of the guest's NVMe namespace with two paths.
#[track_caller]
pub fn nvme_multipath() -> Disk {
    Disk::named(&env::var("GUEST_NVME_MULTIPATH").expect("this test runs only in a guest"))
}

/// Loads a module, given as its name and then its parameters.
#[track_caller]
pub fn modprobe(module: &[&str]) {
    assert!(in_guest(), "tests load modules only in a guest");
    run(Command::new("modprobe").args(module));
}
