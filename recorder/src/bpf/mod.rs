//! What every BPF source needs from the kernel and from libbpf.

mod btf;
mod features;
mod loading;
mod plain;
mod programs;
mod rings;

pub use btf::KernelTypes;
pub use features::has_compare_and_swap;
pub use loading::{check_privileges, explain_failure};
pub use plain::{Plain, bytes_of, from_bytes, lookup, text_of};
pub use programs::{ProgramStats, run_once};
pub use rings::{RingPlan, Rings};
