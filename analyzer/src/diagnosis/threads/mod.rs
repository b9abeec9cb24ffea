//! The findings that come from the sources which follow threads.

pub mod contention;
pub mod cpu;
mod deadlock;
pub mod process_locks;
mod run_queues;
mod symptoms;

pub use symptoms::demote_symptoms;
