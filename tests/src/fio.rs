//! fio, as the source of load and as a witness of its count and latency.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Child, renamed};

/// One fio job: by default direct 4 KiB I/O through libaio at depth 1, once over the whole file.
#[derive(Clone, Debug)]
pub struct Fio {
    options: Vec<(String, String)>,
    comm: String,
}

impl Fio {
    /// `pattern` is fio's `rw`, such as `randread`, `write` or `randtrim`.
    pub fn new(file: impl AsRef<Path>, pattern: &str) -> Self {
        Self { options: Vec::new(), comm: "fio".to_owned() }
            .set("name", "job")
            .set("filename", file.as_ref().display())
            .set("rw", pattern)
            .set("ioengine", "libaio")
            .set("direct", 1)
            .set("bs", "4k")
            // With threads, one process id names all of the load, and killing it ends all of it.
            .set("thread", 1)
    }

    /// Sets any of fio's options, replacing an earlier value.
    pub fn set(mut self, option: &str, value: impl Display) -> Self {
        let value = value.to_string();
        match self.options.iter_mut().find(|(name, _)| name == option) {
            Some((_, earlier)) => *earlier = value,
            None => self.options.push((option.to_owned(), value)),
        }
        self
    }

    pub fn depth(self, depth: u32) -> Self {
        self.set("iodepth", depth)
    }

    pub fn block_size(self, bytes: u64) -> Self {
        self.set("bs", bytes)
    }

    /// Does exactly this many I/Os, going over the file again if need be.
    pub fn ios(self, count: u64) -> Self {
        self.set("number_ios", count).set("io_size", "1p").set("norandommap", 1)
    }

    pub fn runtime(self, time: Duration) -> Self {
        self.set("time_based", 1).set("runtime", format!("{}ms", time.as_millis()))
    }

    /// Calls fsync after each write, except that fio may leave out the last.
    pub fn fsync(self) -> Self {
        self.set("ioengine", "psync").set("fsync", 1)
    }

    /// The name that the kernel knows the process by.
    pub fn comm(mut self, comm: &str) -> Self {
        comm.clone_into(&mut self.comm);
        self
    }

    /// The job's options, for running fio some other way.
    pub fn args(&self) -> Vec<String> {
        self.options.iter().map(|(option, value)| format!("--{option}={value}")).collect()
    }

    /// Links to fio from `folder`, under the job's comm, and returns the link.
    pub fn link_into(&self, folder: &Path) -> PathBuf {
        renamed("fio", &self.comm, folder)
    }

    #[track_caller]
    pub fn run(&self) -> FioReport {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn spawn(&self) -> RunningFio {
        let folder = tempfile::tempdir().expect("create a folder for fio");
        let mut command = Command::new(self.link_into(folder.path()));
        // In a file of its own the report stays clear of fio's warnings.
        command.args(["--output-format=json", "--output"]).arg(folder.path().join(REPORT));
        command.args(self.args()).arg("--group_reporting");
        RunningFio { child: Child::spawn(&mut command), folder }
    }
}

const REPORT: &str = "report.json";

/// A job under way, which is killed when dropped.
pub struct RunningFio {
    child: Child,
    folder: TempDir,
}

impl RunningFio {
    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.is_running()
    }

    /// Waits for the job, which must succeed. To get past I/O errors, set `continue_on_error`.
    #[track_caller]
    pub fn wait(self) -> FioReport {
        let pid = self.pid();
        self.child.wait().success();
        let text = fs::read_to_string(self.folder.path().join(REPORT)).expect("read fio's report");
        // Notes about the options may come first.
        let json =
            text.find('{').and_then(|start| serde_json::from_str::<Value>(&text[start..]).ok());
        let Some(mut json) = json else { panic!("fio's report is not JSON:\n{text}") };
        FioReport::new(pid, json["jobs"][0].take())
    }
}

#[derive(Debug)]
pub struct FioReport {
    pub pid: u32,
    pub reads: u64,
    pub writes: u64,
    pub trims: u64,
    pub syncs: u64,
    pub errors: u64,
    /// From submission to completion, over all reads, writes and trims.
    pub mean_latency: Duration,
    pub max_latency: Duration,
    pub mean_sync_latency: Duration,
    /// All that fio said about the job.
    pub json: Value,
}

impl FioReport {
    fn new(pid: u32, json: Value) -> Self {
        let number = |value: &Value| value.as_f64().expect("a number in fio's report");
        let nanos = |value: f64| Duration::from_nanos(value as u64);
        let directions = ["read", "write", "trim"].map(|direction| &json[direction]);
        let [reads, writes, trims] =
            directions.map(|direction| number(&direction["total_ios"]) as u64);
        let latencies = directions.map(|direction| &direction["lat_ns"]);
        let samples: f64 = latencies.iter().map(|latency| number(&latency["N"])).sum();
        let total: f64 =
            latencies.iter().map(|latency| number(&latency["N"]) * number(&latency["mean"])).sum();
        let max = latencies.iter().map(|latency| number(&latency["max"])).fold(0.0, f64::max);
        let sync = &json["sync"]["lat_ns"];
        Self {
            pid,
            reads,
            writes,
            trims,
            syncs: number(&sync["N"]) as u64,
            errors: json["total_err"].as_u64().unwrap_or(0),
            mean_latency: nanos(total / samples.max(1.0)),
            max_latency: nanos(max),
            mean_sync_latency: nanos(number(&sync["mean"])),
            json,
        }
    }

    /// Reads, writes and trims together.
    pub fn ios(&self) -> u64 {
        self.reads + self.writes + self.trims
    }
}
