//! `iotape` explains recordings: `load` reads them, `analyse` turns rows into typed results, and
//! `render` draws those. `cli` and `commands` are the command line.

mod analyse;
pub mod cli;
mod commands;
mod frequencies;
mod load;
mod parse;
mod redact;
mod render;
mod signals;
mod units;
