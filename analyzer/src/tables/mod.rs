//! One descriptor for each table that views and the gate query, with the rows that they read.

pub mod block;
pub mod counters;
pub mod cpu;
pub mod events;
pub mod funcs;
pub mod futex;
pub mod klocks;
pub mod offcpu;
pub mod sched;
pub mod stacks;
pub mod system;
pub mod tasks;
mod threads;
pub mod waits;

pub use block::BLOCK;
pub use counters::COUNTERS;
pub use cpu::CPU;
pub use funcs::FUNCS;
pub use futex::FUTEX;
pub use klocks::KLOCKS;
pub use offcpu::OFFCPU;
pub use sched::SCHED;
pub use threads::{Thread, ThreadRow, ThreadTable, short_sleeps};
pub use waits::WAITS;

use crate::query::Table;

pub static TABLES: [&Table; 9] =
    [&BLOCK, &WAITS, &CPU, &OFFCPU, &SCHED, &COUNTERS, &FUNCS, &FUTEX, &KLOCKS];
