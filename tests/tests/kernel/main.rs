//! The block recorder on every path through the kernel. These tests run on the host, and
//! `in_guests` runs this same program on each stock kernel. An ignored test needs a guest's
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

use iotape_tests::guest::run_on_every_kernel;

#[test]
fn in_guests() {
    const ON_CGROUP_V1: &str = "a_v1_host";
    run_on_every_kernel(&[
        &["--include-ignored", "--skip", "in_guests", "--skip", ON_CGROUP_V1],
        &["--include-ignored", ON_CGROUP_V1],
    ]);
}
