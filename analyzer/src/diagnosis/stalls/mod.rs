//! When threads lost time, why, and who suffered. docs/causes.md explains each cause.
//!
//! Episodes come from three places: a disk's `congestion`, the requests that stand out from what is
//! normal (`episodes`), and the sleeps of threads that were `held` above the block layer. `chain` makes
//! one stall of each, and `victims` and `blame` say who lost what to whom.
//!
//! Where episodes overlap, the lowest cause stands for all: a wait for the journal during a backup
//! counts as a loss to the backup.

mod baseline;
mod blame;
mod blindness;
mod blocked;
mod causes;
mod ceiling;
mod chain;
mod chance;
mod clusters;
mod congestion;
mod culprit;
mod detector;
mod diagnosis;
mod episodes;
mod found;
mod head_of_line;
mod held;
mod layers;
mod limits;
mod overlaps;
mod regions;
mod requests;
mod slow;
mod stall;
mod timeline;
mod verdict;
mod victims;
mod words;
mod writers;

pub use culprit::Party;
pub use detector::StallDetector;
pub use found::Stalls;
pub use limits::spent_quotas;
pub use stall::{Blocked, Severity, Stall, Victim};
pub use verdict::{Cause, Ceiling};
