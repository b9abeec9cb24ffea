//! `iotape compare` and `iotape check`. Only `recorded` uses real recordings; the other modules
//! write synthetic ones, to get differences that are known exactly.

mod budgets;
mod command;
mod doubts;
mod formats;
mod functions;
mod job;
mod latency;
mod locks;
mod mentions;
pub mod model;
mod noise;
mod policy;
mod recorded;
mod threads;
