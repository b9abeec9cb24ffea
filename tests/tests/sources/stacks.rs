//! The stacks of block I/O.

use std::collections::BTreeSet;

use iotape_tests::*;
use serde_json::{Value, json};

/// Records 30 fsyncs on a fresh ext4.
fn record_syncs(options: &[&str]) -> Tape {
    let (subject, disk) = (Subject::build("syncs.c", &[]), ScratchDisk::new(64 * MIB));
    let mount = Mount::ext4(disk.path());
    let file = format!("{}/log", mount.path().display());
    Recorder::run(
        &[&["--disk", disk.name()], options, &["--", subject.path(), &file, "30"]].concat(),
    )
}

fn writes(tape: &Tape) -> Vec<Value> {
    let mut rows = tape.rows_with_paths("block");
    rows.retain(|row| row["comm"] == "syncs" && row["op"] == "write");
    tape.skips().assert_count(rows.len(), 30);
    rows
}

#[test]
fn on_every_kernel_an_fsync_shows_the_filesystems_path_under_its_caller() {
    needs_root!();
    let tape = record_syncs(&["--with", "stacks", "--files"]);
    assert_eq!(tape.loss_causes(), "");
    let writes = writes(&tape);
    for write in &writes {
        let path = write["path"].as_str().unwrap();
        let steps = ["main;commit_record;", "fsync", ";ext4_sync_file;", "submit_bio"];
        let rest = steps.iter().try_fold(path, |rest, step| Some(rest.split_once(step)?.1));
        assert!(rest.is_some() && !path.contains("bpf_"), "{path}");
        assert!(write["file"].as_str().unwrap().ends_with("/log"), "{write}");
    }
    assert!(BTreeSet::from_iter(writes.iter().map(|write| write["path"].as_str())).len() <= 5);
}

#[test]
fn stacks_need_no_files_and_cost_no_table_when_off() {
    needs_root!();
    let with = writes(&record_syncs(&["--with", "stacks", "--no-files"]));
    assert!(with.iter().all(|write| write["path"] != "" && write["file"].is_null()), "{with:#?}");

    let without = record_syncs(&["--without", "waits"]);
    assert!(without.rows("block").iter().all(|row| row["stack"].is_null()));
    assert!(!without.manifest()["tables"].as_array().unwrap().contains(&json!("stacks")));
}
