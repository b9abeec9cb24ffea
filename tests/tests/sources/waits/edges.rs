//! The start, the stop, the filters, loss, and hosts that lack something.

use std::process::Command;
use std::{fs, thread};

use iotape_tests::*;
use serde_json::{Value, json};

use super::{calls, record, sh, sleeps_of};

fn read_once(disk: &Disk) -> Child {
    let read = ["iflag=direct", "count=1", "of=/dev/null", &format!("if={}", disk.path())];
    let reader = Child::spawn(Command::new("dd").args(read));
    wait_until("the read is in flight", || disk.stats().in_flight > 0);
    reader
}

fn outline(sleeps: &[Value]) -> Vec<Value> {
    let of = |it: &Value| json!([it["state"], it["call"], it["reason"], it["stack"].is_i64()]);
    sleeps.iter().filter(|it| number(&it["duration_ns"]) > 150e6).map(of).collect()
}

#[test]
fn on_every_kernel_threads_that_are_stuck_at_the_start_or_the_stop_have_rows() {
    needs_root!();
    let disk = FaultDisk::cloud(320 * MIB);
    let filesystem = Mount::ext4(disk.path());
    fs::write(filesystem.path().join("log"), "").unwrap();
    let log = fs::File::options().append(true).open(filesystem.path().join("log")).unwrap();
    let frozen = filesystem.freeze();
    let hold = disk.hold();
    let writer = thread::Builder::new().name("writer".into());
    let writer = writer.spawn(move || std::io::Write::write_all(&mut &log, b"entry")).unwrap();
    let first = read_once(&disk);
    first.wait_until_blocked();

    let recorder = record(&disk, &[]);
    thread::sleep(millis(200));
    hold.release();
    first.wait().success();
    let hold = disk.hold();
    let last = read_once(&disk);
    thread::sleep(millis(200));
    let tape = recorder.stop();
    drop((hold, frozen, last));
    writer.join().unwrap().unwrap();

    let mut reads = sleeps_of(&tape, "dd");
    reads.sort_by_key(|it| it["time_ns"].as_i64());
    let expected =
        [json!(["partial", "read", "disk", true]), json!(["unfinished", "read", "disk", true])];
    assert_eq!(outline(&reads), expected);
    let writes = sleeps_of(&tape, "writer");
    assert_eq!(outline(&writes), [json!(["unfinished", "write", "frozen", true])]);
    assert!(writes[0]["file"].as_str().unwrap().ends_with("/log"), "{writes:?}");
    let row = calls(&tape, "writer", "write");
    assert!(
        row["count"] == 0 && row["unfinished"] == 1 && number(&row["total_ns"]) > 400e6,
        "{row}"
    );
}

#[test]
fn a_killed_recorder_leaves_the_threads_that_were_stuck() {
    needs_root!();
    let disk = FaultDisk::cloud(8 * MIB);
    let mut recorder = record(&disk, &["--segment", "200ms"]);
    let hold = disk.hold();
    let _reader = read_once(&disk);
    wait_until("it is announced", || !read_table::<Value>(recorder.path(), "waiting").is_empty());
    thread::sleep(millis(500));
    recorder.signal(Signal::SIGKILL);
    let tape = recorder.wait();
    hold.release();
    let row = calls(&tape, "dd", "read");
    assert!(row["unfinished"] == 1 && number(&row["reasons"]["disk"]) >= 1e9, "{row}");
}

#[test]
fn a_command_has_its_neighbours_and_each_filter_narrows_that() {
    needs_root!();
    let (disk, other) = (FaultDisk::cloud(8 * MIB), FaultDisk::cloud(8 * MIB));
    let reader = |disk: &FaultDisk, comm| {
        let job = Fio::new(disk.service_time(millis(2)).path(), "randread").comm(comm);
        job.set("ioengine", "psync").runtime(millis(60_000)).spawn()
    };
    let (near, _far) = (reader(&disk, "near"), reader(&other, "far"));
    wait_until("both read", || disk.served().reads > 0 && other.served().reads > 0);
    let read = format!("dd if={} of=/dev/null iflag=direct count=20", disk.path());
    let run = |args: &str| {
        let line = format!("--disk {} {args} -- {read}", disk.name());
        Recorder::run(&Vec::from_iter(line.split_whitespace()))
    };
    let comms = |tape: &Tape, filters: &[&str]| {
        let view = iotape_json(&[&["waits", tape.path(), "--by", "comm"], filters].concat());
        let mut comms = Vec::from_iter(
            view["rows"].as_array().unwrap().iter().map(|it| it["comm"].to_string()),
        );
        comms.sort();
        comms.join(" ").replace('"', "")
    };
    let tape = run("--with offcpu,sched");
    assert_eq!([comms(&tape, &[]), comms(&tape, &["--in-command"])], ["dd near", "dd"]);
    assert!(tape.rows("offcpu").iter().chain(&tape.rows("sched")).all(|it| it["comm"] != "near"));
    assert_eq!(comms(&run(&format!("--pid {}", near.pid())), &[]), "near");

    let alone = run("--without block --with waits --no-files");
    assert_eq!(comms(&alone, &[]), "dd near");
    assert!(
        alone
            .rows("waits")
            .iter()
            .all(|it| it["request_time_ns"].is_null() && it["file"].is_null())
    );
    let without = Recorder::run(&["--without", "block", "--", "true"]).manifest();
    assert!(without["sources"]["waits"].is_null(), "{without}");
}

#[test]
fn a_sleep_on_no_storage_does_not_take_the_disk_of_the_sleep_before() {
    needs_root!();
    let disk = FaultDisk::cloud(8 * MIB);
    disk.service_time(millis(2));
    let recorder = record(&disk, &[]);
    // Starting a program sleeps uninterruptibly, in vfork.
    let device = fs::File::open(disk.path()).unwrap();
    let reader = thread::Builder::new().name("reader".into()).spawn(move || {
        std::io::Read::read_exact(&mut &device, &mut [0]).unwrap();
        (0..20).for_each(|_| assert!(Command::new("/bin/true").status().unwrap().success()));
    });
    reader.unwrap().join().unwrap();
    let sleeps = sleeps_of(&recorder.stop(), "reader");
    assert!(!sleeps.is_empty() && sleeps.iter().all(|it| it["call"] == "read"), "{sleeps:#?}");
}

#[test]
fn in_a_storm_rows_and_counted_loss_add_up_to_the_sleeps() {
    needs_root!();
    let disk = FaultDisk::cloud(64 * MIB);
    disk.service_time(millis(3));
    let mut recorder = record(&disk, &["--buffer", "64K"]);
    recorder.signal(Signal::SIGSTOP);
    let job = Fio::new(disk.path(), "randread").set("ioengine", "psync").set("numjobs", 32);
    let reads = job.ios(200).run().reads;
    let tape = recorder.stop();

    let losses = tape.rows("loss").into_iter().filter(|it| it["source"] == "waits");
    let lost: f64 = losses.map(|it| number(&it["count"])).sum();
    let rows = tape.rows("waits").iter().filter(|it| it["call"] == "pread64").count() as f64;
    assert!(rows > 0.0 && lost > 0.8 * reads as f64, "{rows} rows, {lost} lost");
    // A sleep that found no room is counted before its disk is known, and a few are on other disks.
    assert!((1.0..1.1).contains(&((rows + lost) / reads as f64)), "{rows} + {lost} of {reads}");
}

#[test]
fn the_waits_of_io_urings_workers_are_there() {
    needs_root!();
    let disk = FaultDisk::cloud(320 * MIB);
    let filesystem = Mount::ext4(disk.path());
    run(&mut sh("head -c 1M /dev/zero > log; sync -f .", filesystem.path()));
    disk.service_time(millis(5));
    let recorder = record(&disk, &[]);
    let job = Fio::new(filesystem.path().join("log"), "write").set("ioengine", "io_uring");
    job.set("direct", 0).set("fdatasync", 1).ios(21).run();
    let tape = recorder.stop();
    let of_workers = tape.rows("waits").into_iter().filter(|it| it["call"] == "io_uring");
    let on_log = of_workers.filter(|it| it["file"].as_str().is_some_and(|it| it.ends_with("/log")));
    let count = on_log.filter(|it| it["reason"] == "disk").count() as u64;
    assert!(count + tape.skips().0 >= 20, "{count}");
}

#[test]
fn a_kernel_without_a_tracepoint_still_records_block_and_says_what_it_lacks() {
    needs_root!();
    let (disk, folder) = (ScratchDisk::new(8 * MIB), tempfile::tempdir().unwrap());
    let mut types = fs::read("/sys/kernel/btf/vmlinux").unwrap();
    let name = b"btf_trace_workqueue_execute_start\0";
    let at = types.windows(name.len()).position(|bytes| bytes == name).unwrap();
    types[at] = b'x';
    fs::write(folder.path().join("types"), types).unwrap();
    let record = |args: &str| {
        let script = format!(
            "mount --bind types /sys/kernel/btf/vmlinux
             {} -o x.tape --disk {1} {args} -- dd if=/dev/{1} of=/dev/null iflag=direct count=9",
            program("iotape-record").display(),
            disk.name()
        );
        Child::spawn(
            Command::new("unshare").args(["--mount", "sh", "-ec", &script]).current_dir(&folder),
        )
        .wait()
    };
    let refused = record("--with waits");
    assert!(
        !refused.status.success() && refused.stderr.contains("cannot record waits"),
        "{refused:?}"
    );
    assert!(record("--with sched").success().stderr.contains("recording without waits"));
    let tape = format!("{}/x.tape", folder.path().display());
    Skips::of(&tape).assert_count(read_table::<Value>(&tape, "block").len(), 9);
    assert!(!read_table::<Value>(&tape, "sched").is_empty());
    assert!(iotape(&["waits", &tape]).stderr.contains("its host could not record it"));
}
