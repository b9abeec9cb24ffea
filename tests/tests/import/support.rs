use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;
use tempfile::TempDir;

pub fn fixture(name: &str) -> String {
    format!("{}/fixtures/captures/{name}", checkout().display())
}

/// The folder of other people's captures. Without it, the calling test is skipped.
pub fn public() -> Option<String> {
    let traces = std::env::var("IOTAPE_TRACES").ok();
    if traces.is_none() {
        skip("IOTAPE_TRACES does not name the folder that holds public/");
    }
    Some(format!("{}/public", traces?))
}

/// A folder for a test's own files.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// Runs a script here, with the analyzer as `$iotape` and the fixtures in `$captures`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("bash");
        shell.env("iotape", program("iotape")).env("captures", fixture(""));
        run(shell.current_dir(self.0.path()).args(["-euc", script]))
    }

    pub fn names(&self) -> Vec<String> {
        self.sh("ls -A").lines().map(Into::into).collect()
    }
}

pub struct Imported {
    pub path: String,
    pub stderr: String,
    /// In order of start.
    pub rows: Vec<Request>,
    _scratch: Scratch,
}

#[track_caller]
pub fn import(arguments: &[&str]) -> Imported {
    let scratch = Scratch::new();
    let path = scratch.path("out.tape");
    let stderr = iotape(&[&["import", "-o", &path], arguments].concat()).success().stderr;
    Imported { rows: rows_of(&path), path, stderr, _scratch: scratch }
}

#[track_caller]
pub fn import_bytes(bytes: impl AsRef<[u8]>) -> Imported {
    import(&[&Scratch::new().file("capture", bytes)])
}

/// The message of an import that must fail and leave nothing behind.
#[track_caller]
pub fn refusal(arguments: &[&str]) -> String {
    let scratch = Scratch::new();
    let finished = iotape(&[&["import", "-o", &scratch.path("out.tape")], arguments].concat());
    assert_eq!((finished.status.code(), scratch.names()), (Some(2), vec![]), "{finished:?}");
    finished.stderr
}

pub fn rows_of(tape: &str) -> Vec<Request> {
    let mut rows = read_table::<Request>(tape, "block");
    rows.sort_by_key(|row| (row.time_ns, row.sector, row.disk.clone()));
    rows
}

/// What is the same however a capture was stored: all but its clock and its disks' names.
pub fn essence(rows: &[Request]) -> Vec<Request> {
    let same = |row: &Request| Request {
        time_ns: row.time_ns - rows[0].time_ns,
        disk: String::new(),
        ..row.clone()
    };
    rows.iter().map(same).collect()
}

impl Imported {
    #[track_caller]
    pub fn json(&self, view: &str) -> Value {
        iotape_json(&Vec::from_iter(view.split(' ').chain([self.path.as_str()])))
    }

    /// With its lines joined, since sentences are wrapped.
    #[track_caller]
    pub fn text(&self, view: &str) -> String {
        let arguments = Vec::from_iter(view.split(' ').chain([self.path.as_str()]));
        Vec::from_iter(iotape(&arguments).success().stdout.split_whitespace()).join(" ")
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_slice(&fs::read(format!("{}/manifest.json", self.path)).unwrap()).unwrap()
    }

    pub fn lacks(&self, word: &str) -> bool {
        self.manifest()["import"]["lacks"].as_array().unwrap().contains(&word.into())
    }

    pub fn lost(&self) -> u64 {
        let rows = read_table::<Value>(&self.path, "loss");
        rows.iter().map(|row| row["count"].as_u64().unwrap()).sum()
    }

    pub fn is_complete(&self) -> bool {
        self.json("info")["recording"]["complete"] == true
    }

    pub fn count(&self, is: impl Fn(&Request) -> bool) -> usize {
        self.rows.iter().filter(|row| is(row)).count()
    }

    pub fn bios(&self) -> u64 {
        self.rows.iter().filter_map(|row| row.bios).sum()
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in: {text}");
}
