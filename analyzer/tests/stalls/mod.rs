//! `iotape stalls`, and the findings of `iotape report`. Only `recorded` and `incidents` use real
//! recordings; the other modules write synthetic ones, to get rows and faults that are known exactly.

mod causes;
mod chance;
mod context;
mod incidents;
mod memory;
mod model;
mod namesakes;
mod recorded;
