//! The `offcpu` table: each time that a thread blocked for long enough.

use super::threads::{THREADS, ThreadTable, duration};
use crate::query::{Key, Length, Table};
use crate::tape::{Name, row};

pub static OFFCPU: Table = Table {
    name: iotape_format::tables::OFFCPU.name,
    noun: "sleep",
    title: "sleeps",
    length: Length::Sum(&["duration_ns"]),
    keys: &[
        Key::HOST,
        Key::COMM,
        Key::PID,
        Key::TID,
        Key::CGROUP,
        Key::new("task_state"),
        Key::new("waker_comm"),
    ],
    measures: &[duration::<Sleep>(&["state", "duration_ns"])],
    ..THREADS
};

row! {
    pub struct Sleep {
        /// The last part of the sleep, in which the thread had been woken and waited for a CPU.
        delay_ns: Option<u64>,
        task_state: Name,
        iowait: bool,
        /// `None` if an interrupt woke the thread.
        waker_tid: Option<u64>,
        waker_pid: Option<u64>,
        waker_comm: Option<Name>,
    }
}

impl ThreadTable for Sleep {
    const DURATION: Option<&str> = Some("duration_ns");
}
