//! The evidence about the host that findings cite, from the `system` table.

mod cpus;
mod evidence;
mod signals;
mod timeline;

pub use cpus::cpus_were_full;
pub use evidence::{HostEvidence, HostSignal};
pub use timeline::HostTimeline;
