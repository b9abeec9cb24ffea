//! `iotape` explains recordings. Each module uses only those before it: `tape` opens recordings,
//! `query` scans them, `tables` describes what they hold, `diagnosis` and `gate` judge them,
//! `output` draws results, and `views` are the commands.

mod caveat;
pub mod cli;
mod diagnosis;
mod frequencies;
mod gate;
mod merge;
mod output;
mod parse;
mod query;
mod redact;
mod signals;
mod spans;
mod tables;
mod tape;
mod units;
mod views;
