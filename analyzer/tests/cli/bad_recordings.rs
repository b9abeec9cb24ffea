use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{READ, Synthetic, assert_says, iotape, pick};

#[track_caller]
fn assert_refused(tape: &Path, cause: &str) {
    for view in [
        &["report"][..],
        &["info"],
        &["latency"],
        #[cfg(feature = "sql")]
        &["sql", "select 1"],
    ] {
        let message = iotape(tape, view).failure();
        assert_says(&message, &tape.display().to_string());
        assert_says(&message, cause);
        assert_eq!(message.lines().count(), 1, "{message}");
    }
}

#[test]
fn things_that_are_not_recordings() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("x.tar");
    assert_refused(&file, "does not exist");
    assert_refused(folder.path(), "is empty");
    fs::write(&file, "").unwrap();
    assert_refused(&file, "is empty");
    fs::write(&file, "some text\n".repeat(200)).unwrap();
    assert_refused(&file, "is not an iotape recording");
    assert_refused(folder.path(), "x.tar is not an iotape recording");
    fs::rename(&file, folder.path().join("x.txt")).unwrap();
    assert_refused(folder.path(), "it has no manifest.json");
}

#[test]
fn manifests_that_cannot_be_used() {
    let tape = Synthetic::of([READ]);
    for (manifest, cause) in [
        ("", "manifest.json is empty"),
        (r#"{"format_version": 1, "ho"#, "manifest.json is damaged"),
        (r#"{"format_version": 1, "disks": 7}"#, "manifest.json is damaged"),
        (r#"{"format_version": 1, "tables": ["../x"]}"#, "cannot be a table's name"),
        (r#"{"name": "a web app"}"#, "is not an iotape recording"),
        (r#"{"format_version": 99, "disks": 7}"#, "format version 99, newer"),
    ] {
        fs::write(tape.file("manifest.json"), manifest).unwrap();
        assert_refused(tape.path(), cause);
    }
}

#[test]
fn a_recording_without_block_io() {
    let tape = Synthetic::of([]);
    assert_says(&tape.text(&["report"]), "holds no block I/O");
    fs::remove_dir_all(tape.file("block")).unwrap();
    let tape = tape.with(|manifest| manifest.tables.retain(|table| table != "block"));
    assert_says(&tape.run(&["latency"]).failure(), "has no block table");
}

#[test]
fn a_recording_that_has_only_just_begun() {
    let tape = Synthetic::new([[READ]; 0]).with(|manifest| manifest.ended = None);
    assert_says(&tape.text(&["report"]), "still running");
}

#[test]
fn an_archive_that_is_cut_off() {
    let tape = Synthetic::new([[READ], [READ]]);
    let archive = tape.file("cut.tar");
    let mut tar = Command::new("tar");
    tar.current_dir(tape.path()).args(["cf", "cut.tar", "manifest.json", "loss"]);
    assert!(tar.args(["block/000000.parquet", "block/000001.parquet"]).status().unwrap().success());
    let bytes = fs::read(&archive).unwrap();
    let last_magic = bytes.windows(4).rposition(|window| window == b"PAR1").unwrap();
    fs::write(&archive, &bytes[..last_magic]).unwrap();

    let answer = iotape(&archive, &["latency", "--format", "json"]).success();
    assert_says(&answer, "the archive is cut off");
    let answer: serde_json::Value = answer.parse().unwrap();
    assert_eq!(pick(&answer["rows"], &["count"]), json!([[1]]));
}
