//! The block recorder on every path through the kernel. These tests run on the host, and the
//! `matrix` tests run this same program on each stock kernel. An ignored test needs a guest's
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

mod matrix {
    use iotape_tests::guest::run_own_tests;

    const ON_CGROUP_V1: &str = "a_v1_host";

    fn run_on(series: &str) {
        run_own_tests(series, &["--include-ignored", "--skip", "matrix", "--skip", ON_CGROUP_V1]);
        run_own_tests(series, &["--include-ignored", ON_CGROUP_V1]);
    }

    #[test]
    fn linux_5_10() {
        run_on("5.10");
    }

    #[test]
    fn linux_6_1() {
        run_on("6.1");
    }

    #[test]
    fn linux_6_12() {
        run_on("6.12");
    }
}
