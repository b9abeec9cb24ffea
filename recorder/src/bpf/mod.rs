//! The loading, maps and ring buffers that all BPF sources share.

mod btf;
mod common;
mod features;
mod loading;
mod maps;
mod notes;
mod plain;
mod plan;
mod programs;
mod rings;
pub mod tallies;
pub mod wire;

pub use btf::KernelTypes;
pub use common::{Common, Features, map_named, storage};
pub use features::has_compare_and_swap;
pub use loading::{check_privileges, explain_failure};
pub use maps::{create_map, replace_map};
pub use notes::{NameMaps, ROOM_FOR_FILES, device_number, disk_name};
pub use plain::{Plain, bytes_of, comm_of, from_bytes, from_prefix, lookup, text_of};
pub use plan::RingPlan;
pub use programs::{ProgramStats, SETTLING, iterate, run_once, skipped_runs};
pub use rings::Rings;
