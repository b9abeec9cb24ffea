//! What several of these tests share.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;
use tempfile::TempDir;

pub const NOBODY: u32 = 65534;

pub fn recorder(args: &[&str]) -> Command {
    let mut command = Command::new(program("iotape-record"));
    command.args(args).env_remove("SUDO_UID").env_remove("SUDO_GID");
    command
}

pub fn finish(command: &mut Command) -> Finished {
    Child::spawn(command).wait()
}

/// Runs a script in which `$record` is the recorder.
pub fn script(text: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", text]).env("record", program("iotape-record"));
    command
}

/// A folder that anyone may write to, as /tmp is, and the path of a recording in it.
pub fn shared_folder() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let tape = format!("{}/x.tape", folder.path().display());
    (folder, tape)
}

/// It failed with this status, and said why in one line that has all these words.
#[track_caller]
pub fn assert_refused(ended: &Finished, status: i32, words: &[&str]) {
    let said = &ended.stderr;
    assert_eq!((ended.status.code(), said.lines().count()), (Some(status), 1), "{said}");
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

pub fn manifest_in(tape: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{tape}/manifest.json")).unwrap()).unwrap()
}

pub fn wait_until_armed(tape: &str) {
    wait_until("the recorder is ready", || Path::new(tape).join("manifest.json").exists());
}

pub fn seconds_of(manifest: &Value) -> f64 {
    (manifest["end_ns"].as_i64().unwrap() - manifest["start_ns"].as_i64().unwrap()) as f64 / 1e9
}

/// Reads as fast as the disk allows, until dropped.
pub fn endless_load(disk: &Disk) -> RunningFio {
    disk.set("nomerges", 2);
    Fio::new(disk.path(), "randread").depth(32).runtime(millis(200_000)).spawn()
}

/// How many rows of `block` the analyzer finds, and what it says of the recording.
#[track_caller]
pub fn analyzed(tape: &str) -> (u64, Value) {
    let mut latency = iotape_json(&["latency", tape, "--by", "disk"]);
    let rows =
        latency["rows"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum();
    (rows, latency["recording"].take())
}

pub fn read_once(disk: &Disk, block: u64) -> Command {
    script(&format!("dd if={} of=/dev/null iflag=direct bs=4k skip={block} count=1", disk.path()))
}

pub fn bytes_in(tape: &str) -> u64 {
    let sizes = run(Command::new("find").args([tape, "-type", "f", "-printf", "%s\n"]));
    sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum()
}
