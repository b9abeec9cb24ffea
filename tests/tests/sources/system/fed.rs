//! Synthetic files, for what a real kernel does not do on request.

use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{section, total};

/// A folder that stands for `/`.
struct Root(TempDir);

impl Root {
    fn new() -> Self {
        let root = Self(tempfile::tempdir().unwrap());
        root.write("proc/loadavg", "1.50 0.25 12.00 2/100 999\n");
        root
    }

    fn write(&self, file: &str, text: &str) {
        let (path, draft) = (self.0.path().join(file), self.0.path().join("draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, text).unwrap();
        fs::rename(draft, path).unwrap();
    }

    fn process(&self, pid: u32, comm: &str, started: u64, user: u64) {
        let rest = "0 ".repeat(28);
        let stat = format!(
            "{pid} ({comm}) D 1 1 1 0 -1 0 0 0 0 0 {user} 0 0 0 20 0 1 0 {started} 0 5 {rest}\n"
        );
        self.write(&format!("proc/{pid}/stat"), &stat);
        self.write(&format!("proc/{pid}/status"), &format!("Tgid:\t{pid}\n"));
    }

    fn record(&self, options: &[&str]) -> Recorder {
        let root = self.0.path().to_str().unwrap();
        let shared = ["--without", "block", "--segment", "100ms", "--system-root", root];
        Recorder::start(&[&shared, options].concat())
    }
}

fn wait_for(recorder: &Recorder, table: &str, is_it: impl Fn(&Value) -> bool) {
    wait_until("it has been read", || read_table(recorder.path(), table).iter().any(&is_it));
}

fn warnings(tape: &Tape) -> String {
    tape.manifest()["sources"]["system"]["warnings"].to_string()
}

fn disk(name: &str, reads: u64, read_ms: u64) -> String {
    format!("8 0 {name} {reads} 0 {} {read_ms} 0 0 0 0 0 0 0\n", reads * 8)
}

#[test]
fn resets_wraps_hot_plug_and_absent_files_give_no_wrong_number() {
    let root = Root::new();
    let cpu = |name: &str, user: u64, idle: u64| format!("{name} {user} 0 0 {idle} 0 0 0 0 0 0\n");
    root.write("sys/class/block/sda1/partition", "1");
    root.write("proc/stat", &(cpu("cpu0", 100, 100) + &cpu("cpu1", 900, 900)));
    let disks = [disk("sda", 10, (1 << 32) - 100), disk("sda1", 10, 0), disk("sdb", 5000, 0)];
    root.write("proc/diskstats", &disks.concat());
    let recorder = root.record(&[]);
    wait_for(&recorder, "system", |row| row["device"] == "sdb");
    // cpu1 goes offline, sda's time wraps, sdb is replaced, and sdc appears with a past.
    root.write("proc/stat", &cpu("cpu0", 125, 175));
    let [sda, sda1] = [disk("sda", 110, 100), disk("sda1", 110, 0)];
    root.write(
        "proc/diskstats",
        &[&*sda, &sda1, &disk("sdb", 7, 0), &disk("sdc", 900, 0)].concat(),
    );
    wait_for(&recorder, "system", |row| row["device"] == "sdc");
    root.write(
        "proc/diskstats",
        &[&*sda, &sda1, &disk("sdb", 37, 0), &disk("sdc", 940, 0)].concat(),
    );
    let tape = recorder.stop();

    let disks = section(tape.path(), "disks", &[]);
    let names = Vec::from_iter(disks.iter().map(|row| row["disk"].as_str().unwrap()));
    assert_eq!(names, ["sda", "sdb", "sdc"]);
    assert_eq!([0, 2].map(|at| total(&disks[at], "reads_per_s")), [100.0, 40.0]);
    assert_eq!(disks[0]["read_await_ns"], 2 * MS);
    assert!(disks[0]["flushes_per_s"].is_null(), "an old kernel does not count them");
    let series = section(tape.path(), "disks", &["--disk", "sdb"]);
    assert_eq!(series[0]["read_size_bytes"], 4096);
    assert!(total(&series[0], "reads_per_s") >= 30.0);
    assert_eq!(total(&section(tape.path(), "disks", &["--disk", "sda1"])[0], "reads_per_s"), 100.0);
    let all = &section(tape.path(), "cpu", &[])[0];
    assert_eq!([&all["usr_percent"], &all["idle_percent"]].map(number), [25.0, 75.0]);
    let load = &section(tape.path(), "load", &[])[0];
    assert_eq!([&load["load1"], &load["load5"], &load["load15"]].map(number), [1.5, 0.25, 12.0]);

    let missing = tape.manifest()["sources"]["system"]["settings"]["missing"].to_string();
    assert!(missing.contains("pressure/io") && !missing.contains("diskstats"), "{missing}");
    let text = iotape(&["system", tape.path(), "--show", "pressure,disks"]).success().stdout;
    for words in ["not available", "CONFIG_PSI", "sdb were reset"] {
        assert!(text.replace('\n', " ").contains(words), "{text}");
    }
}

#[test]
fn cgroup_v1_gives_its_limits_and_the_ancestor_that_sets_them() {
    let root = Root::new();
    let mount = |name| format!("30 20 0:30 / /cg/{name} rw - cgroup cgroup rw,{name}\n");
    root.write("proc/self/mountinfo", &["cpu,cpuacct", "memory", "blkio"].map(mount).concat());
    let feed = |scale: u64| {
        for (cgroup, quota) in [("", -1), ("pods", 50_000), ("pods/a", -1), ("pods/a/db", -1)] {
            let write = |file: &str, text: String| {
                root.write(&format!("cg/cpu,cpuacct/{cgroup}/{file}"), &text)
            };
            write("cpu.cfs_quota_us", format!("{quota}\n"));
            write("cpu.cfs_period_us", "100000\n".into());
            let (periods, throttled) = (10 * scale, 4 * scale);
            write(
                "cpu.stat",
                format!(
                    "nr_periods {periods}\nnr_throttled {throttled}\nthrottled_time {scale}000\n"
                ),
            );
        }
        let served = format!("8:0 Read {scale}00\n8:0 Write 0\n8:0 Total 9\nTotal 9\n");
        root.write("cg/blkio/pods/a/db/blkio.throttle.io_serviced", &served);
    };
    feed(1);
    root.write("cg/blkio/pods/a/db/blkio.throttle.read_iops_device", "8:0 250\n");
    root.write("cg/memory/pods/a/db/memory.limit_in_bytes", "9223372036854771712\n");
    root.write("cg/memory/pods/a/db/memory.usage_in_bytes", "4096\n");
    root.write("cg/memory/pods/a/db/inner/cgroup.procs", "7\n8\n9\n");
    [7, 8, 9].into_iter().for_each(|pid| root.process(pid, "db", 1, 0));
    let recorder = root.record(&["--cgroup", "pods/a/db", "--max-processes", "2"]);
    wait_for(&recorder, "processes", |_| true);
    feed(3);
    let tape = recorder.stop();

    let keys = [
        "cgroup",
        "cpu_limit_percent",
        "throttled_percent",
        "throttled_ns",
        "memory_bytes",
        "memory_limit_bytes",
    ];
    let cgroups = section(tape.path(), "cgroups", &[]);
    assert_eq!(
        Value::from_iter(
            cgroups.iter().map(|row| Value::from_iter(keys.map(|key| row[key].clone())))
        ),
        json!([
            ["/pods", 50.0, 40.0, 2000, null, null],
            ["/pods/a/db", null, 40.0, 2000, 4096, null]
        ])
    );
    let io = &section(tape.path(), "cgroup-io", &[])[0];
    assert_eq!((total(io, "reads_per_s"), &io["reads_limit_per_s"]), (200.0, &json!(250)));
    assert_eq!(section(tape.path(), "processes", &[]).len(), 2);
    assert!(warnings(&tape).contains("raise --max-processes"), "{}", warnings(&tape));
}

#[test]
fn another_process_with_a_chosen_pid_is_not_followed() {
    let root = Root::new();
    root.process(7, "a) (b", 1, 50);
    root.process(8, "stays", 1, 50);
    let recorder = root.record(&["--pid", "7,8"]);
    wait_for(&recorder, "processes", |row| row["comm"] == "a) (b" && row["state"] == "D");
    root.process(7, "other", 2, 90);
    root.process(8, "stays", 1, 90);
    let tape = recorder.stop();

    assert!(tape.rows("processes").iter().all(|row| row["comm"] != "other"));
    let stays = Vec::from_iter(tape.rows("processes").into_iter().filter(|row| row["pid"] == 8));
    let user_ns = [stays.first(), stays.last()].map(|row| row.unwrap()["user_ns"].as_u64());
    assert_eq!(user_ns, [Some(500 * MS), Some(900 * MS)]);
}

#[test]
fn a_file_that_blocks_holds_up_neither_the_host_nor_the_stop() {
    let root = Root::new();
    root.process(7, "hung", 1, 0);
    run(Command::new("mkfifo").arg(root.0.path().join("proc/7/cgroup")));
    let recorder = root.record(&["--pid", "7"]);
    root.write("proc/loadavg", "7.77 0.00 0.00 2/100 999\n");
    wait_for(&recorder, "system", |row| row["value"] == 777);
    let tape = recorder.stop();

    assert!(tape.rows("processes").is_empty());
    assert!(warnings(&tape).contains("Some readings were missed"), "{}", warnings(&tape));
}
