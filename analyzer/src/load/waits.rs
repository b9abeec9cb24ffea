//! Rows of the `offcpu` and `sched` tables.

use iotape_format::read::Batch;
use iotape_format::tables::{OFFCPU, SCHED};

use super::{Name, ThreadRow, ThreadTable, unsigned};

#[derive(Clone, Copy, Default)]
pub struct Sleep {
    /// The last part of the sleep, in which the thread had been woken and waited for a CPU.
    pub delay_ns: Option<u64>,
    pub task_state: Name,
    pub iowait: bool,
    /// `None` if an interrupt woke the thread.
    pub waker_tid: Option<u64>,
    pub waker_comm: Option<Name>,
}

impl ThreadTable for Sleep {
    const TABLE: &str = OFFCPU.name;
    const DURATION: Option<&str> = Some("duration_ns");
    const COLUMNS: &[&str] = &["delay_ns", "task_state", "iowait", "waker_tid", "waker_comm"];

    fn decode(batch: &Batch, rows: &mut [ThreadRow<Self>]) {
        batch.integers("delay_ns", rows, |row, ns| row.detail.delay_ns = unsigned(ns));
        batch.integers("waker_tid", rows, |row, tid| row.detail.waker_tid = unsigned(tid));
        batch.booleans("iowait", rows, |row, iowait| row.detail.iowait = iowait == Some(true));
        batch.texts("waker_comm", rows, Name::new, |row, comm| row.detail.waker_comm = comm);
        batch.texts("task_state", rows, Name::new, |row, state| {
            row.detail.task_state = state.unwrap_or_default();
        });
    }
}

#[derive(Clone, Copy, Default)]
pub struct Delay {
    pub preempted: bool,
    pub cpu: Option<u64>,
    pub ahead_comm: Option<Name>,
}

impl ThreadTable for Delay {
    const TABLE: &str = SCHED.name;
    const DURATION: Option<&str> = Some("delay_ns");
    const COLUMNS: &[&str] = &["preempted", "cpu", "ahead_comm"];

    fn decode(batch: &Batch, rows: &mut [ThreadRow<Self>]) {
        batch.booleans("preempted", rows, |row, it| row.detail.preempted = it == Some(true));
        batch.integers("cpu", rows, |row, cpu| row.detail.cpu = unsigned(cpu));
        batch.texts("ahead_comm", rows, Name::new, |row, comm| row.detail.ahead_comm = comm);
    }
}
