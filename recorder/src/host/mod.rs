//! Reads the host's disks, processes, cgroups and users.

pub mod cgroups;
pub mod disks;
pub mod open_files;
pub mod proc;
pub mod syscalls;
pub mod titles;
pub mod tracefs;
pub mod untrusted;
pub mod user;
pub mod workload;
