//! A recording gives the same answers however it was packed or sent.

use std::fs::{self, File};
use std::io;
use std::process::{Command, Stdio};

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

/// Five recordings, in `folders/` and packed in `archives/`.
fn fleet() -> TempDir {
    let fleet = tempfile::tempdir().unwrap();
    sh(
        &fleet,
        "mkdir folders archives tmp
         for cause in cpu frozen journal memory saturated; do
           cp -r $fixtures/incident-$cause.tape folders/$cause.tape
           tar -czf archives/$cause.tar.gz -C folders $cause.tape
         done",
    );
    fleet
}

#[test]
fn a_fleets_archives_take_turns_in_the_temporary_folder() {
    let fleet = fleet();
    // Padded to more than a pipe holds.
    sh(&fleet, "tar -b 4096 -cf last.tar -C $fixtures stall-queue.tape");
    let mut iotape = Command::new(program("iotape"));
    iotape.args(["latency", "archives", "-"]).current_dir(&fleet);
    iotape.env("TMPDIR", fleet.path().join("tmp")).stdin(Stdio::piped()).stdout(Stdio::null());
    let mut iotape = iotape.spawn().unwrap();
    let mut last = File::open(fleet.path().join("last.tar")).unwrap();
    io::copy(&mut last, iotape.stdin.as_mut().unwrap()).unwrap();
    // It has opened the five, and waits for the end of the sixth.
    assert_eq!(sh(&fleet, "find tmp -name block | wc -l"), "1\n");
    assert!(iotape.wait().unwrap().success());
    assert_eq!(sh(&fleet, "ls tmp"), "");
}

#[test]
fn sql_and_events_keep_only_the_table_that_they_read_of_each_archive() {
    let fleet = fleet();
    for view in ["events archives --slower 1ns", "sql archives 'select * from block'"] {
        // Once it has printed a line, it waits for the pipe with its files in place.
        let script = format!(
            "TMPDIR=tmp $iotape {view} --format csv |
               {{ read -r; find tmp -name waits | wc -l; cat >/dev/null; }}"
        );
        assert_eq!(sh(&fleet, &script), "2\n", "{view}");
    }
}

#[test]
fn a_fleet_of_archives_gives_its_folders_answers() {
    let fleet = fleet();
    let sql = "sql FLEET 'select op, count(*) from block group by op order by op'";
    for view in ["latency FLEET", "waits FLEET", "sizes FLEET", "events FLEET --slower 1s", sql] {
        let [packed, plain] = ["archives", "folders"]
            .map(|it| answer(&fleet, &format!("$iotape {}", view.replace("FLEET", it))));
        assert!(plain["rows"][0].is_object(), "{view}");
        assert_eq!(packed["rows"], plain["rows"], "{view}");
        assert_eq!(packed["recording"]["complete"], plain["recording"]["complete"], "{view}");
    }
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

/// `rewrite` gets the path of each segment, and writes its rows to that path with `.new` added.
fn assert_same_after(rewrite: impl Fn(&[&str])) {
    let folder = tempfile::tempdir().unwrap();
    sh(
        &folder,
        "cp -r $fixtures/incident-journal.tape a.tape
         cp -r $fixtures/stall-flush.tape b.tape; cp -r b.tape c.tape",
    );
    let answers = || {
        let views = ["report", "top", "stages"];
        let scripts =
            ["a", "b", "c"].map(|tape| views.map(|it| format!("$iotape {it} {tape}.tape")));
        let sql = "$iotape sql a.tape 'select count(*), max(total_ns) from block'";
        let packed = "tar -czf b.tgz b.tape; $iotape latency b.tgz";
        let scripts = scripts.as_flattened().iter().map(String::as_str).chain([sql, packed]);
        Vec::from_iter(scripts.map(|script| answer(&folder, script)))
    };
    let before = answers();
    let segments = sh(&folder, "ls $PWD/{[ab].tape/*,c.tape/block}/*.parquet");
    rewrite(&Vec::from_iter(segments.lines()));
    for path in segments.lines() {
        fs::remove_file(path).unwrap();
        fs::rename(format!("{path}.new"), path).unwrap();
    }
    answers().iter().zip(before).for_each(|(after, before)| assert_eq!(*after, before));
}

#[test]
fn segments_that_duckdb_has_rewritten_give_the_same_answers() {
    assert_same_after(|segments| {
        let copy = |path| format!("copy (from '{path}') to '{path}.new' (format parquet);");
        duckdb(&String::from_iter(segments.iter().map(copy)));
    });
}

#[test]
fn segments_that_pyarrow_has_rewritten_give_the_same_answers() {
    const REWRITE: &str = "
import sys, pyarrow.parquet as parquet
for path in sys.argv[1:]: parquet.write_table(parquet.read_table(path), path + '.new')";
    assert_same_after(|segments| {
        run(python("duckdb").args(["-c", REWRITE]).args(segments));
    });
}

/// Spark makes a folder of each. It divides only large segments by itself, so here it is told to.
#[test]
#[ignore = "needs Java and PySpark: run make test-spark"]
fn segments_that_spark_has_rewritten_give_the_same_answers() {
    const REWRITE: &str = "
for path in sys.argv[1:]:
    rows = spark.read.parquet(path)
    (rows.repartition(3) if 'b.tape/block' in path else rows).write.parquet(path + '.new')";
    assert_same_after(|segments| drop(spark(REWRITE, segments)));
}
