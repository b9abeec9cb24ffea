//! Opens binaries and JIT map files, and reads their symbols.

mod binaries;
mod binary;
mod elf;
mod jit;
mod open;
mod tables;

pub use binaries::Binaries;
pub use binary::Binary;
pub use elf::Unwinder;
pub use jit::JitMap;
pub use open::{Identity, Place};
