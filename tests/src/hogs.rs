//! Processes that keep the CPUs busy.

use std::process::Command;
use std::thread::available_parallelism;

use crate::Child;

/// They run until they are dropped.
pub fn cpu_hogs(for_each_cpu: usize) -> Vec<Child> {
    let cpus = available_parallelism().expect("count the CPUs").get();
    let spin = |_| Child::spawn(Command::new("sh").args(["-c", "while :; do :; done"]));
    (0..for_each_cpu * cpus).map(spin).collect()
}
