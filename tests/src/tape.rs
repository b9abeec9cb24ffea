//! What a recorder left behind.

use std::fs;
use std::process::ExitStatus;

use serde_json::Value;
use tempfile::TempDir;

use crate::Finished;

/// A recording, which is deleted when dropped, and how its recorder ended.
pub struct Tape {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    path: String,
    _folder: TempDir,
}

impl Tape {
    pub(crate) fn new(path: String, recorder: Finished, folder: TempDir) -> Self {
        let Finished { status, stdout, stderr, .. } = recorder;
        Self { status, stdout, stderr, path, _folder: folder }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    #[track_caller]
    pub fn manifest(&self) -> Value {
        match fs::read(format!("{}/manifest.json", self.path)) {
            Ok(bytes) => serde_json::from_slice(&bytes).expect("parse the manifest"),
            Err(error) => panic!("cannot read the manifest: {error}\n{}", self.stderr),
        }
    }

    /// A table's files, for a DuckDB `from` clause.
    pub fn table(&self, name: &str) -> String {
        format!("read_parquet('{}/{name}/*.parquet')", self.path)
    }
}
