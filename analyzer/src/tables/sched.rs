//! The `sched` table: each time that a thread waited for a CPU.

use super::threads::{THREADS, ThreadTable, duration};
use crate::query::{Key, Length, Table};
use crate::tape::{Name, row};

pub static SCHED: Table = Table {
    name: iotape_format::tables::SCHED.name,
    noun: "delay",
    title: "run-queue delays",
    length: Length::Sum(&["delay_ns"]),
    keys: &[Key::HOST, Key::COMM, Key::PID, Key::TID, Key::CGROUP, Key::new("cpu").local()],
    default_keys: &[Key::COMM, Key::PID, Key::TID],
    measures: &[duration::<Delay>(&["state", "delay_ns"])],
    shows: Some("run queues"),
    ..THREADS
};

row! {
    pub struct Delay {
        preempted: bool,
        ahead_tid: Option<u64>,
        ahead_comm: Option<Name>,
        ahead_ran_us: Option<u64>,
    }
}

impl ThreadTable for Delay {
    const DURATION: Option<&str> = Some("delay_ns");
}
