//! What a recorder left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::ExitStatus;

use serde_json::Value;
use tempfile::TempDir;

use crate::skips::is_skip;
use crate::{Finished, Request, Skips, read_table};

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
        // The harness shows this if the test fails.
        stderr
            .lines()
            .filter(|line| line.contains(" lost to "))
            .for_each(|line| eprintln!("{line}"));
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

    /// What the manifest says of one disk.
    #[track_caller]
    pub fn disk(&self, name: &str) -> Value {
        let manifest = self.manifest();
        let disks = manifest["disks"].as_array().expect("a list of disks");
        let disk = disks.iter().find(|disk| disk["name"] == name);
        disk.unwrap_or_else(|| panic!("{name} is not among {disks:#?}")).clone()
    }

    /// The requests, but for those without their ends, which are [`Skips`].
    #[track_caller]
    pub fn block(&self) -> Vec<Request> {
        self.all_requests().into_iter().filter(|row| row.state != "end-unseen").collect()
    }

    #[track_caller]
    pub fn all_requests(&self) -> Vec<Request> {
        read_table(&self.path, "block")
    }

    /// How many requests have rows without their ends.
    #[track_caller]
    pub fn ends_unseen(&self) -> u64 {
        self.manifest()["sources"]["block"]["diagnostics"]["ends_unseen"].as_u64().expect("a count")
    }

    #[track_caller]
    pub fn rows(&self, table: &str) -> Vec<Value> {
        read_table(&self.path, table)
    }

    /// A table's rows, each with a `path`: its stack's functions from the outermost, joined by `;`.
    /// Unlike DuckDB, this is quick in a guest.
    #[track_caller]
    pub fn rows_with_paths(&self, table: &str) -> Vec<Value> {
        let mut stacks = BTreeMap::<_, BTreeMap<_, _>>::new();
        for frame in self.rows("stacks") {
            let name = frame["function"].as_str().unwrap_or("?").to_owned();
            stacks
                .entry(frame["stack"].as_i64())
                .or_default()
                .insert(frame["depth"].as_i64(), name);
        }
        let mut rows = self.rows(table);
        for row in &mut rows {
            let frames = stacks.get(&row["stack"].as_i64()).into_iter().flat_map(BTreeMap::values);
            row["path"] = Vec::from_iter(frames.rev().map(String::as_str)).join(";").into();
        }
        rows
    }

    /// The sum of the `loss` table.
    #[track_caller]
    pub fn lost(&self) -> u64 {
        self.rows("loss").iter().map(|row| row["count"].as_u64().expect("a count")).sum()
    }

    #[track_caller]
    pub fn skips(&self) -> Skips {
        Skips::of(&self.path)
    }

    /// The causes in the `loss` table besides skips, joined by commas. The skips must be few.
    #[track_caller]
    pub fn loss_causes(&self) -> String {
        self.skips();
        let losses = self.rows("loss");
        let causes = losses.iter().filter(|loss| !is_skip(loss));
        let causes = BTreeSet::from_iter(causes.map(|it| it["cause"].as_str().expect("a cause")));
        Vec::from_iter(causes).join(",")
    }

    /// How many rows the recording filters dropped.
    #[track_caller]
    pub fn filtered(&self) -> u64 {
        self.manifest()["sources"]["block"]["filtered"].as_u64().expect("a count")
    }

    /// A table's files, for a DuckDB `from` clause.
    pub fn table(&self, name: &str) -> String {
        format!("read_parquet('{}/{name}/*.parquet')", self.path)
    }
}
