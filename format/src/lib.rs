//! The iotape recording format: each table's schema, the manifest, and how both are stored.
//!
//! docs/format.md describes the files themselves. Rows and manifests gain fields as the format
//! does, so end their literals with `..Default::default()`.

mod demangle;
pub mod errno;
mod interval;
mod layout;
pub mod manifest;
mod parts;
pub mod read;
pub mod redaction;
pub mod replace;
mod rwbs;
mod schema;
mod size;
pub mod tables;
pub mod temporary;
mod vocabulary;
mod write;

pub use demangle::demangle;
pub use interval::{IntervalMeta, RecordingId, Span};
pub use layout::{UNFINISHED_SUFFIX, segment_name};
pub use manifest::Manifest;
pub use parts::{Life, Parts};
pub use rwbs::{Direction, Rwbs};
pub use schema::{Column, Kind, NULL, Row, Table, Text};
pub use size::parse_size;
pub use vocabulary::{Diagnostic, EndCause, LossCause, MissingField, Op, SYNC_COMM, State};
pub use write::{DynamicWriter, Entry, SegmentWriter, WriteError};

/// The format version that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The manifest's name inside a recording.
pub const MANIFEST_FILE: &str = "manifest.json";

/// The earliest wall-clock time: a year after the epoch. Without a wall clock, times count from 0
/// at the start, and stay below this.
pub const FIRST_WALL_CLOCK_NS: i64 = 365 * 86_400 * 1_000_000_000;

/// A request that is unfinished at this age is hung, and no longer part of the normal flow.
pub const HUNG_NS: u64 = 250_000_000;
