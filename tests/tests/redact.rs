//! Plants secrets in a recording of every source, and searches its redacted copy for them.

use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::{Value, json};

const SECRET: &str = "hush";

/// What DuckDB finds in a recording's pages, statistics and metadata, and every file's raw bytes.
fn contents(tape: &str) -> String {
    let mut all = String::new();
    for entry in fs::read_dir(tape).unwrap().map(|entry| entry.unwrap().path()) {
        all += &entry.file_name().unwrap().to_string_lossy();
        if entry.is_file() {
            all += &fs::read_to_string(entry).unwrap();
            continue;
        }
        for file in fs::read_dir(&entry).unwrap() {
            all += &String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap());
        }
        let files = format!("'{}/*.parquet'", entry.display());
        let rows =
            format!("select it::text as it from read_parquet({files}, union_by_name = true) it");
        let bounds = format!(
            "select concat(stats_min_value, stats_max_value) from parquet_metadata({files})"
        );
        all += &Value::from(duckdb(&format!("{rows} union all {bounds}"))).to_string();
    }
    all
}

/// As a later release might add them.
fn plant_the_unknown(tape: &Tape) {
    let path = tape.path();
    let mut manifest = tape.manifest();
    manifest["hush_key"] = "hush".into();
    manifest["disks"][0]["serial"] = "hush".into();
    manifest["disks"][0]["alias"] = "hush-lv".into();
    manifest["disks"][0]["queue"]["scheduler"] = "hush".into();
    manifest["sources"]["block"]["warnings"] = json!(["cannot read /hush"]);
    manifest["sources"]["block"]["settings"] = json!({"later": "hush"});
    fs::write(format!("{path}/manifest.json"), manifest.to_string()).unwrap();
    let start_ns = &manifest["start_ns"];
    fs::create_dir(format!("{path}/hush_table")).unwrap();
    duckdb(&format!(
        "copy (select 'hush' as it) to '{path}/hush_table/000000.parquet'; \
         copy (select '/hush.slice/hush.service' as cgroup, 'hush1' as container, 'hush2' as pod, \
         'hush.service' as unit, 'hush' as later) to '{path}/cgroups/000000.parquet' \
         (compression zstd, kv_metadata {{hush_meta: 'hush'}}); \
         copy (select {start_ns}::bigint as time_ns, 'block' as source, 'md_hush' as disk, 'hush' as cause, \
         3::bigint as count) to '{path}/loss/000000.parquet' (compression zstd)"
    ));
}

#[test]
fn no_secret_is_anywhere_in_the_copy() {
    needs_root!();
    let (subject, disk) = (Subject::build("secrets.c", &[]), ScratchDisk::new(64 * MIB));
    let program = subject.path().replace("secrets", "hush-server");
    fs::copy(subject.path(), &program).unwrap();
    let mount = Mount::ext4(disk.path());
    let arguments = format!(
        "--disk {} --host hush-host --label hush-team=hush-pay --min-wait 1ns --func {program}:hush_commit \
         --with stacks,cpu,offcpu,sched,counters,futex -- {program} {}/hush.db",
        disk.name(),
        mount.path().display()
    );
    let tape = Recorder::run(&Vec::from_iter(arguments.split(' ')));
    assert!(tape.status.success(), "{}", tape.stderr);
    let folder = tempfile::tempdir().unwrap();
    let [archive, map, copy] = ["c.tar.zst", "c.map.json", "redacted.tape"]
        .map(|name| format!("{}/{name}", folder.path().display()));
    let redact = || iotape(&["redact", tape.path(), "-o", &archive, "--force"]).success().stderr;

    // All that the recorder writes today is on the lists.
    let said = redact();
    assert!(!said.contains("Dropped"), "{said}");
    let tables = |tape| iotape_json(&["info", tape])["rows"].as_array().unwrap().clone();
    for (original, copy) in tables(tape.path()).iter().zip(tables(&archive)) {
        assert_eq!((&original["table"], &original["rows"]), (&copy["table"], &copy["rows"]));
        let may_be_empty =
            ["loss", "inflight", "waiting"].contains(&copy["table"].as_str().unwrap());
        assert!(may_be_empty || copy["rows"] != 0, "{copy}");
    }

    for of in ["io", "waits", "cpu", "offcpu", "futex"] {
        let weight = |tape| -> u64 {
            let folded = iotape(&["flame", tape, "--folded", "--of", of]).success().stdout;
            folded
                .lines()
                .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
                .sum()
        };
        assert!(weight(&archive) > 0 && weight(&archive) == weight(tape.path()), "{of}");
    }
    for view in ["sched", "counters", "futex", "funcs", "system", "profile", "events"] {
        let rows = |tape| iotape_json(&[view, tape])["rows"].as_array().unwrap().len();
        assert!(rows(&archive) > 0 && rows(&archive) == rows(tape.path()), "{view}");
    }

    plant_the_unknown(&tape);
    let said = redact();
    for what in
        ["hush_key", "disks.serial", "settings.later", "hush_table", "cgroups.later", "hush_meta"]
    {
        assert!(said.contains(what), "{what} is not in {said}");
    }
    run(Command::new("tar").arg("-C").arg(folder.path()).args(["--zstd", "-xf", &archive]));
    let (before, after, map) =
        (contents(tape.path()), contents(&copy), fs::read_to_string(map).unwrap());
    for name in [
        "hush-host",
        "hush-server",
        "kworker/hush",
        "hush_commit",
        "hush_lock",
        "hush.db",
        "secrets.c",
    ] {
        assert!(before.contains(name) && map.contains(name), "{name} was not recorded");
    }
    let build_ids =
        format!("select distinct build_id as id from {} where id not null", tape.table("stacks"));
    let build_ids = duckdb(&build_ids);
    for secret in
        build_ids.iter().map(|row| row["id"].as_str().unwrap()).chain([SECRET, "secrets.c"])
    {
        let found = after.find(secret).map(|at| String::from_iter(after[at..].chars().take(200)));
        assert_eq!(found, None);
    }
    for kept in [disk.name(), "ext4_sync_file", "nr_dirty", "task-clock"] {
        assert!(after.contains(kept), "{kept} is gone");
    }
}
