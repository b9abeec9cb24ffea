//! Opens and reads perf events for the processes, cgroup or host that a recording follows.

mod choose;
mod error;
mod event;
mod fields;
mod stream;
mod targets;

pub use error::OpenError;
pub use event::{ANY, Event, Reading, THIS_THREAD, attributes, open_for};
pub use fields::Fields;
pub use stream::{Record, Stream};
pub use targets::{Targets, online_cpus, threads_of};
