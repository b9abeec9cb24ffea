//! The block recorder on every path through the kernel. These tests run on the host, and the
//! `matrix` test runs this same program on each stock kernel. An ignored test needs a guest's
//! modules or its whole machine.

mod attribution;
mod blktrace;
mod cgroups;
mod flushes;
mod hangs;
mod hotplug;
mod loss;
mod mixed_load;
mod requests;
mod stacks;
mod support;

use iotape_tests::guest::{SERIES, run_own_tests};

/// All at once, since an emulated guest mostly keeps only one core busy.
#[test]
fn matrix() {
    const ON_CGROUP_V1: &str = "a_v1_host";
    std::thread::scope(|scope| {
        for series in SERIES {
            let thread = std::thread::Builder::new().name(format!("Linux {series}"));
            let run = || {
                run_own_tests(
                    series,
                    &["--include-ignored", "--skip", "matrix", "--skip", ON_CGROUP_V1],
                );
                run_own_tests(series, &["--include-ignored", ON_CGROUP_V1]);
            };
            thread.spawn_scoped(scope, run).unwrap();
        }
    });
}
