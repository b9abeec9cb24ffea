//! Opens binaries and JIT map files, and reads their symbols.

mod binaries;
mod binary;
mod debug;
mod elf;
mod go;
mod jit;
mod open;
mod tables;
mod unwinding;

pub use binaries::Binaries;
pub use binary::Binary;
pub use debug::debug_file;
pub use elf::{Layout, Sections};
pub use go::{GoFunctions, is_go};
pub use jit::JitMap;
pub use open::{Identity, Place};
pub use unwinding::Unwinder;
