//! A recording gives the same answers however it was packed or sent.

use std::process::Command;

use iotape_tests::*;
use serde_json::Value;
use tempfile::TempDir;

/// A folder with `case/db1/x.tape`, among the files that macOS adds.
fn case() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    sh(
        &folder,
        "mkdir -p case/db1 case/__MACOSX/x.tape/block; cp -r $fixtures/stall-flush.tape case/db1/x.tape
         cd case; touch .DS_Store db1/._x.tape db1/._x.zip db1/x.tape/block/._000001.parquet
         touch __MACOSX/x.tape/._manifest.json __MACOSX/x.tape/block/._000001.parquet",
    );
    folder
}

#[track_caller]
fn sh(folder: &TempDir, script: &str) -> String {
    let mut shell = Command::new("bash");
    shell.env("iotape", program("iotape")).env("fixtures", checkout().join("fixtures"));
    run(shell.current_dir(folder.path()).args(["-euc", script]))
}

#[track_caller]
fn answer(folder: &TempDir, script: &str) -> Value {
    serde_json::from_str(&sh(folder, &format!("{script} --format json"))).unwrap()
}

#[track_caller]
fn assert_refused(folder: &TempDir, script: &str, words: &str) {
    let said = sh(folder, &format!("{script} 2>&1 || echo status $?"));
    assert!(said.contains(words) && said.ends_with("status 2\n"), "{script}: {said}");
}

#[test]
fn every_archive_gives_the_folders_answer_from_a_file_or_a_pipe() {
    let case = case();
    let expected = answer(&case, "$iotape latency case/db1/x.tape");
    sh(
        &case,
        "for end in tar tar.gz tar.xz tar.zst; do tar -caf x.$end case; done
         python3 -m zipfile -c x.zip case
         mkdir inbox; cd case/db1/x.tape; python3 -m zipfile -c ../../../inbox/bare.zip *",
    );
    let archives = ["x.tar", "x.tar.gz", "x.tar.xz", "x.tar.zst", "x.zip"];
    let piped = archives.map(|name| format!("cat {name} | $iotape latency -"));
    let named = archives.iter().chain(&["case", "inbox"]).map(|it| format!("$iotape latency {it}"));
    for script in named.chain(piped) {
        let ours = answer(&case, &script);
        assert_eq!(ours["rows"], expected["rows"], "{script}");
        assert_eq!(ours["recording"]["complete"], true, "{script}");
    }
}

#[test]
fn a_folder_of_several_recordings_is_a_fleet() {
    let case = case();
    sh(&case, "tar -czf case/y.tar.gz -C $fixtures stall-queue.tape");
    for view in ["latency", "stalls"] {
        let [found, named] = ["case", "case/db1/x.tape case/y.tar.gz"]
            .map(|paths| answer(&case, &format!("$iotape {view} {paths}")));
        assert_eq!(found, named, "{view}");
    }
    assert_refused(&case, "$iotape redact case -o c.tar.zst", "case holds 2 recordings");
    assert_refused(&case, "rm case/db1/x.tape/manifest.json; $iotape top case", "no manifest.json");
}

#[test]
fn what_is_no_whole_archive_is_refused() {
    let case = case();
    assert_refused(&case, "yes | $iotape report -", "not a tar or zip archive");
    assert_refused(&case, "true | $iotape report -", "standard input is empty");
    let cut = "python3 -m zipfile -c x.zip case; truncate -s -100 x.zip; $iotape report x.zip";
    assert_refused(&case, cut, "not a whole tar or zip archive");
}

#[test]
fn force_does_not_replace_a_zip_that_holds_other_files() {
    let case = case();
    let script = "python3 -m zipfile -c c.tar.zst case; $iotape redact case -o c.tar.zst --force";
    assert_refused(&case, script, ".DS_Store");
}

#[test]
fn segments_that_duckdb_has_rewritten_give_the_same_answers() {
    for (fixture, tables) in
        [("incident-journal", "*"), ("stall-flush", "*"), ("stall-flush", "block")]
    {
        let folder = tempfile::tempdir().unwrap();
        sh(&folder, &format!("cp -r $fixtures/{fixture}.tape x.tape"));
        let answers = || {
            ["report", "top", "stages"]
                .map(|view| answer(&folder, &format!("$iotape {view} x.tape")))
        };
        let before = answers();
        let segments = sh(&folder, &format!("ls $PWD/x.tape/{tables}/*.parquet"));
        let copy = |path| format!("copy (from '{path}') to '{path}.new' (format parquet);");
        duckdb(&String::from_iter(segments.lines().map(copy)));
        segments.lines().for_each(|path| std::fs::rename(format!("{path}.new"), path).unwrap());
        assert_eq!(answers(), before, "{fixture} {tables}");
    }
}
