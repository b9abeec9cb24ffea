//! The sources besides `block`, against programs whose behaviour is known. These tests run on the
//! host, and `in_guests` runs those whose names begin with `on_every_kernel` on each stock kernel too.

mod applications;
mod counters;
mod cpu;
mod events;
mod funcs;
mod futex;
mod go;
mod klocks;
mod offcpu;
mod sched;
mod stacks;
mod symbols;
mod system;
mod unwinding;
mod waits;

use iotape_tests::guest::run_on_every_kernel;

/// It is quickest after the host's tests, which leave the subjects compiled.
#[test]
fn in_guests() {
    run_on_every_kernel(&[&["--include-ignored", "::on_every_kernel"]]);
}
