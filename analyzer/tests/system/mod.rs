//! `iotape system`, and what `iotape report` cites of it. All these recordings are synthetic, to
//! get counters that are known exactly.

mod citations;
pub mod model;
mod rates;
