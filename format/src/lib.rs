//! The iotape recording format: each table's schema, the manifest, and how both are stored.
//!
//! docs/format.md describes the files themselves.

pub mod manifest;
pub mod read;
mod schema;
pub mod tables;
mod vocabulary;
mod write;

pub use manifest::Manifest;
pub use schema::{Column, Kind, Row, Table, Text};
pub use vocabulary::{Op, SYNC_COMM, State};
pub use write::{Entry, SegmentWriter, Span, WriteError};

/// The format version that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The manifest's name inside a recording.
pub const MANIFEST_FILE: &str = "manifest.json";
