//! The evidence about the host that findings cite, from the `system` table.

mod evidence;
mod signals;
mod timeline;

pub use evidence::{HostEvidence, HostSignal};
pub use timeline::HostTimeline;
