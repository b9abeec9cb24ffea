//! This host's own /proc.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

use super::{section, total};

#[test]
fn rates_agree_with_iostat_and_mpstat_over_the_same_interval() {
    needs_root!();
    let disk = ScratchDisk::new(256 * MIB);
    let job = Fio::new(disk.path(), "randrw").depth(4).set("rate_iops", "2000,1000");
    let _load = job.runtime(millis(100_000)).spawn();
    wait_until("the load runs", || disk.stats().writes > 100);
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "cd {}; export LC_ALL=C; mpstat -o JSON -P ALL 3 1 >cpu & iostat -o JSON -dxyk {} 3 1 >disk; wait",
        folder.path().display(),
        disk.name()
    );
    let tape = Recorder::run(&["--without", "block", "--", "sh", "-c", &script]);
    assert!(tape.status.success(), "{}", tape.stderr);
    let sysstat = |file: &str| {
        let all: Value =
            serde_json::from_slice(&fs::read(folder.path().join(file)).unwrap()).unwrap();
        all["sysstat"]["hosts"][0]["statistics"][0].clone()
    };

    let ours = &section(tape.path(), "disks", &["--disk", disk.name()])[0];
    let theirs = &sysstat("disk")["disk"][0];
    assert!(number(&theirs["r/s"]) > 100.0, "{theirs}");
    // Each with its scale, and the room that iostat's two decimals and the clock's ticks need.
    for (key, name, scale, room) in [
        ("reads_per_s", "r/s", 1.0, 0.0),
        ("writes_per_s", "w/s", 1.0, 0.0),
        ("read_bytes_per_s", "rkB/s", 1024.0, 0.0),
        ("write_bytes_per_s", "wkB/s", 1024.0, 0.0),
        ("read_size_bytes", "rareq-sz", 1024.0, 0.0),
        ("read_await_ns", "r_await", 1e6, 0.05),
        ("write_await_ns", "w_await", 1e6, 0.05),
        ("queue_size", "aqu-sz", 1.0, 0.1),
        ("util_percent", "util", 1.0, 3.0),
    ] {
        let (ours, theirs) = (number(&ours[key]) / scale, number(&theirs[name]));
        println!("{name}: {ours:.3} and iostat {theirs}");
        assert!((ours - theirs).abs() <= 0.1 * theirs + room, "{name}: {ours}, not {theirs}");
    }

    let (ours, theirs) = (section(tape.path(), "cpu,cpus", &[]), sysstat("cpu"));
    let theirs = theirs["cpu-load"].as_array().unwrap();
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        for name in ["usr", "nice", "sys", "iowait", "irq", "soft", "steal", "guest", "idle"] {
            let (ours, theirs) = (number(&ours[format!("{name}_percent")]), number(&theirs[name]));
            println!("%{name}: {ours} and mpstat {theirs}");
            assert!((ours - theirs).abs() <= 6.0, "%{name}: {ours}, not {theirs}");
        }
    }
}

#[test]
fn by_default_it_counts_every_io_and_follows_the_submitter() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    let job = Fio::new(disk.path(), "randread").ios(1200).set("rate_iops", 500).comm("reader");
    let (tape, _) = Recorder::around(&disk, &[], || drop(job.run()));

    assert!(tape.stderr.contains(" 1200 events in "), "{}", tape.stderr);
    let row = &section(tape.path(), "disks", &["--disk", disk.name()])[0];
    assert_eq!((total(row, "reads_per_s"), total(row, "writes_per_s")), (1200.0, 0.0));
    if tape.manifest()["sources"]["system"]["warnings"].to_string().contains("PID namespace") {
        return skip("it needs the host's PID namespace");
    }
    let followed = section(tape.path(), "processes", &[]);
    let [reader] = &followed[..] else { panic!("{followed:#?}") };
    assert_eq!(reader["comm"], "reader");
    assert_eq!(reader["pid"], tape.block()[0].pid.unwrap());
}

#[test]
fn without_privilege_it_follows_a_command_and_its_orphans() {
    needs_root!();
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    fs::copy(program("iotape-record"), folder.path().join("record")).unwrap();
    // The orphan burns CPU, says how much, and then rests until it has been read.
    let burner = "import os, time
files = [open('/dev/null') for _ in range(20)]
while time.process_time() < 0.3: pass
print(os.getpid(), time.process_time(), len(os.listdir('/proc/self/fd')) - 1, flush=True)
time.sleep(1.5)";
    let mut command = Command::new("setpriv");
    command.current_dir(folder.path()).env("BURNER", burner).env("PATH", "/usr/bin:/bin");
    command.args(["--reuid", "65534", "--regid", "65534", "--clear-groups", "./record"]);
    command.args(["-o", "x.tape", "--without", "block", "--", "sh", "-c"]);
    let said = run(command.arg("(python3 -c \"$BURNER\" &) | cat"));
    let said = Vec::from_iter(said.split_whitespace().map(|word| word.parse::<f64>().unwrap()));

    let tape = format!("{}/x.tape", folder.path().display());
    let followed = section(&tape, "processes", &["--in-command"]);
    let mut comms = Vec::from_iter(followed.iter().map(|row| row["comm"].as_str().unwrap()));
    comms.sort_unstable();
    assert_eq!(comms, ["cat", "python3", "sh"]);
    let burner = &followed[0];
    assert_eq!(number(&burner["pid"]), said[0]);
    assert!(burner["state"] == "S" || burner["state"] == "Z", "{burner}");
    assert!((total(burner, "cpu_percent") / 100.0 - said[1]).abs() < 0.05, "{burner} {said:?}");
    assert_eq!(number(&burner["max_descriptors"]), said[2]);

    let every_section = iotape_json(&["system", &tape, "--show", "all"]);
    assert_eq!(every_section["recording"]["complete"], true);
    for name in ["cpu", "cpus", "load", "memory", "paging", "protocols", "zones"] {
        let rows = every_section["rows"].as_array().unwrap();
        let row = rows.iter().find(|row| row["section"] == name).expect(name);
        assert!(!row.as_object().unwrap().values().any(Value::is_null), "{row}");
    }
    let report = iotape(&["report", &tape]).success().stdout;
    assert!(report.contains("%usr") && report.contains("iotape system"), "{report}");
}
