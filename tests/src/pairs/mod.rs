//! Live runs whose difference is known, to hold `iotape compare` against.

mod jobs;
mod neighbour;
mod runs;

pub use jobs::{JOB_CHANGES, JobChange, MORE_BYTES, MORE_FSYNCS, Workspace};
pub use neighbour::{BufferedJob, Neighbour, compare_counts};
pub use runs::{Change, Load, on_fault_disk, on_memory_disk};

use serde_json::Value;

use crate::iotape;

/// What `iotape compare` says of these runs. Its exit status must agree with its verdict.
#[track_caller]
pub fn compare(base: &[&str], new: &[&str], options: &[&str]) -> Value {
    let finished = iotape(
        &[&["compare", "--format=json"], options, &["--base"], base, &["--new"], new].concat(),
    );
    let answer = finished.json();
    let statuses = [("pass", 0), ("regression", 1), ("inconclusive", 3)];
    let status = statuses.iter().find(|(verdict, _)| answer["verdict"] == *verdict);
    assert_eq!(finished.status.code(), status.map(|(_, status)| *status), "{answer:#}");
    answer
}

/// `pass`, `regression, device`.
pub fn outcome(answer: &Value) -> String {
    let words = ["verdict", "cause"].into_iter().filter_map(|key| answer[key].as_str());
    Vec::from_iter(words).join(", ")
}
