//! I/O that is in flight at the start, at the stop, or when the recorder is killed.

use std::thread::JoinHandle;

use iotape_tests::*;

use crate::support::*;

fn reads(disk: &Disk, count: u32) -> RunningFio {
    let fio = Fio::new(disk.path(), "randread").depth(count).ios(count.into()).spawn();
    wait_until("the reads are out", || disk.stats().in_flight == u64::from(count));
    fio
}

#[test]
fn io_that_is_still_out_at_the_stop_is_an_unfinished_row() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    let recorder = Recorder::start(&["--disk", disk.name(), "--segment", "200ms"]);
    let hold = disk.hold();
    let fio = reads(&disk, 8);
    wait_until("the hang is noted", || {
        read_table::<Request>(recorder.path(), "inflight").len() >= 8
    });
    let tape = recorder.stop();
    hold.release();
    let pid = fio.wait().pid;

    let rows = tape.block();
    assert_eq!((rows.len(), tape.lost()), (8, 0));
    for row in rows {
        assert!(
            row.state == "unfinished" && row.pid == Some(pid) && row.bytes == Some(4096),
            "{row:?}"
        );
        assert!(row.device_ns >= Some(1000 * MS), "{row:?}");
    }
}

#[test]
fn a_hang_that_ends_is_noted_in_inflight_and_is_one_row_in_block() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    let recorder = Recorder::start(&["--disk", disk.name(), "--segment", "200ms"]);
    let hold = disk.hold();
    let fio = reads(&disk, 1);
    wait_until("the hang is noted", || {
        !read_table::<Request>(recorder.path(), "inflight").is_empty()
    });
    hold.release();
    fio.wait();
    let tape = recorder.stop();

    let [row] = &tape.block()[..] else { panic!("{:#?}", tape.block()) };
    assert_eq!(row.state, "done");
    for noted in read_table::<Request>(tape.path(), "inflight") {
        assert_eq!(
            (noted.time_ns, noted.sector, noted.state.as_str()),
            (row.time_ns, row.sector, "unfinished")
        );
        assert!((1000 * MS..row.total_ns()).contains(&noted.total_ns()), "{noted:?}");
    }
}

#[test]
fn a_hang_survives_a_kill() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    let mut recorder = Recorder::start(&["--disk", disk.name(), "--segment", "200ms"]);
    let _hold = disk.hold();
    let fio = reads(&disk, 1);
    wait_until("the hang is noted", || {
        !read_table::<Request>(recorder.path(), "inflight").is_empty()
    });
    recorder.signal(Signal::SIGKILL);
    let tape = recorder.wait();

    assert!(tape.block().is_empty() && tape.manifest()["ended"].is_null());
    let noted = read_table::<Request>(tape.path(), "inflight");
    assert!(noted.iter().all(|row| row.pid == Some(fio.pid())), "{noted:#?}");
    disk.heal();
}

#[test]
fn unfinished_bios_are_grouped_into_their_requests() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let hold = disk.hold();
    let fio = Fio::new(disk.path(), "read").depth(16).set("iodepth_batch", 16).ios(16).spawn();
    wait_until("the reads have merged", || {
        disk.stats().read_merges > 0 && disk.stats().in_flight > 0
    });
    let before = disk.stats();
    let tape = recorder.stop();
    hold.release();
    fio.wait();

    let rows = tape.block();
    assert_eq!(rows.len() as u64, (disk.wait_until_quiet() - before).reads);
    assert!(rows.len() < 16 && rows.iter().all(|row| row.state == "unfinished"), "{rows:#?}");
    assert_eq!(rows.iter().map(|row| row.bytes.unwrap()).sum::<u64>(), 16 * 4096);
    assert_eq!(rows.iter().map(|row| row.bios.unwrap()).sum::<u64>(), 16);
}

#[test]
fn a_hanging_flush_is_unfinished_for_its_caller_and_for_the_device() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.flush_time(millis(100_000));
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let device = Direct::open(disk.path(), libc::O_DSYNC);
    let writer = std::thread::spawn(move || device.write(0).unwrap());
    wait_until("the data is written", || disk.served().writes == 1);
    std::thread::sleep(millis(300));
    let tape = recorder.stop();
    disk.heal();
    writer.join().unwrap();

    let rows = tape.block();
    tape.skips().assert_count(rows.len(), 2);
    assert!(rows.iter().all(|row| row.state == "unfinished"), "{rows:#?}");
    assert!(of_op(&rows, "write").iter().all(|row| row.flush_ns > Some(200 * MS)), "{rows:#?}");
    assert!(of_op(&rows, "device-flush")[0].device_ns > Some(200 * MS), "{rows:#?}");
    assert_eq!(tape.loss_causes(), "");
}

/// Starts a thread that flushes the disk, and returns once it sleeps.
fn flush(disk: &Disk, name: &str) -> JoinHandle<()> {
    let device = Direct::open(disk.path(), 0);
    let (started, tid) = std::sync::mpsc::channel();
    let flusher = std::thread::Builder::new().name(name.into()).spawn(move || {
        started.send(nix::unistd::gettid()).unwrap();
        device.0.sync_all().unwrap();
    });
    let stat = format!("/proc/self/task/{}/stat", tid.recv().unwrap());
    wait_until("it sleeps", || std::fs::read_to_string(&stat).unwrap().contains(") D "));
    flusher.unwrap()
}

/// Lets the flush hang for a while, and ends it only after the stop.
fn stop_during_flush(recorder: Recorder, disk: &FaultDisk, flusher: JoinHandle<()>) -> Tape {
    std::thread::sleep(millis(300));
    let tape = recorder.stop();
    disk.heal();
    flusher.join().unwrap();
    tape
}

/// Each flush's comm, and whether it was long in the queue and long in the flush.
fn stages_of_flushes(tape: &Tape) -> Vec<(String, bool, bool)> {
    let (rows, is_long) = (tape.block(), |part: Option<u64>| part.unwrap() > 200 * MS);
    let stages = of_op(&rows, "flush").into_iter().map(|row| {
        assert_eq!(row.state, "unfinished");
        (row.comm.clone().unwrap(), is_long(row.queue_ns), is_long(row.flush_ns))
    });
    let mut stages = Vec::from_iter(stages);
    stages.sort_unstable();
    stages
}

#[test]
fn an_unfinished_flush_is_queued_until_it_has_a_request() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2).set("scheduler", "none").set("nr_requests", 4);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let hold = disk.hold();
    let fio = reads(&disk, 3);
    let flushers = ["took-last-tag", "has-no-tag"].map(|name| flush(&disk, name));
    std::thread::sleep(millis(300));
    let tape = recorder.stop();
    hold.release();
    fio.wait();
    flushers.into_iter().for_each(|flusher| flusher.join().unwrap());

    let expected = [("has-no-tag".into(), true, false), ("took-last-tag".into(), false, true)];
    assert_eq!(stages_of_flushes(&tape), expected);
}

#[test]
fn a_flush_that_waited_for_a_tag_and_then_hung_has_both_parts() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2).set("scheduler", "none").set("nr_requests", 4);
    disk.flush_time(millis(100_000));
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let hold = disk.hold();
    let fio = reads(&disk, 4);
    let flusher = flush(&disk, "late");
    std::thread::sleep(millis(300));
    hold.release();
    fio.wait();
    let tape = stop_during_flush(recorder, &disk, flusher);

    assert_eq!(stages_of_flushes(&tape), [("late".into(), true, true)]);
}

#[test]
fn a_hanging_flush_stays_one_when_iostats_is_turned_off() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.flush_time(millis(100_000));
    let recorder = Recorder::start(&["--disk", disk.name()]);
    disk.set("iostats", 0);
    let flusher = flush(&disk, "unstamped");
    let tape = stop_during_flush(recorder, &disk, flusher);

    assert_eq!(stages_of_flushes(&tape), [("unstamped".into(), false, true)]);
}

#[test]
#[ignore = "needs a guest"]
#[cfg(target_arch = "x86_64")]
fn a_hanging_flush_has_its_request_found_in_a_schedulers_second_queue() {
    let disk = ModuleDisk::scsi(&["submit_queues=2"]);
    disk.set("scheduler", "mq-deadline");
    assert_eq!(sh(&format!("cat /sys/block/{}/mq/1/cpu_list", disk.name())).trim(), "1");
    // Only a flush that follows a write is delayed.
    Direct::open(disk.path(), 0).write(0).unwrap();
    let recorder = Recorder::start(&["--disk", disk.name()]);
    // Five seconds: for a flush, the driver counts in twentieths.
    sh("echo 100 > /sys/bus/pseudo/drivers/scsi_debug/delay");
    let mut sync = std::process::Command::new("taskset");
    let sync = Child::spawn(sync.args(["-c", "1", "sync", disk.path()]));
    let stat = format!("/proc/{}/stat", sync.pid());
    wait_until("it sleeps", || std::fs::read_to_string(&stat).unwrap().contains("(sync) D "));
    std::thread::sleep(millis(300));
    let tape = recorder.stop();
    sync.wait();

    assert_eq!(stages_of_flushes(&tape), [("sync".into(), false, true)]);
}

#[test]
fn io_that_was_out_at_the_start_is_counted_and_gives_partial_rows() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    let hold = disk.hold();
    let fio = reads(&disk, 8);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    hold.release();
    fio.wait();
    let tape = recorder.stop();

    assert_eq!(tape.disk(disk.name())["in_flight_at_start"], 8);
    let rows = tape.block();
    assert_eq!((rows.len(), tape.lost()), (8, 0));
    for row in rows {
        assert!(row.state == "partial" && row.op == "read" && row.bytes == Some(4096), "{row:?}");
        assert_eq!((row.queue_ns, row.device_ns, row.pid), (None, None, None));
    }
}

#[test]
#[ignore = "needs a guest"]
fn a_bio_that_hangs_in_a_volume_is_unfinished() {
    let lower = ScratchDisk::new(64 * MIB);
    let volume = Volume::new("stuck", &format!("0 65536 delay {} 0 600000", lower.path()));
    let recorder = Recorder::start(&["--disk", volume.disk.name()]);
    let fio = Fio::new(volume.disk.path(), "randread").depth(3).ios(3).spawn();
    wait_until("the reads are delayed", || sh("dmsetup status stuck").contains("delay 3"));
    let tape = recorder.stop();
    // Suspending lets the delayed bios go.
    sh("dmsetup suspend --noudevsync stuck; dmsetup resume --noudevsync stuck");
    fio.wait();

    let rows = tape.block();
    assert_eq!((rows.len(), tape.lost()), (3, 0));
    assert!(
        rows.iter().all(|row| row.state == "unfinished" && row.disk == volume.disk.name()),
        "{rows:#?}"
    );
}

#[test]
fn a_disk_that_hung_before_the_start_is_a_loss_a_finding_and_a_trigger() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    let hold = disk.hold();
    let fio = reads(&disk, 8);
    let tape = Recorder::run(&["--disk", disk.name(), "--stop-on-latency", "200ms", "-d", "1s"]);
    hold.release();
    fio.wait();

    assert_eq!((tape.block().len(), tape.lost()), (0, 8));
    assert_eq!(tape.rows("loss")[0]["cause"], "out-at-start");
    assert_eq!(tape.manifest()["ended"]["cause"], "latency");
    assert_eq!(iotape_json(&["report", tape.path()])["findings"][0]["kind"], "hung");
}

#[test]
fn a_hang_that_overflows_the_state_table_is_rows_and_loss() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    let recorder = Recorder::start(&["--disk", disk.name(), "--max-inflight", "8"]);
    let hold = disk.hold();
    let fio = reads(&disk, 32);
    let tape = recorder.stop();
    hold.release();
    fio.wait();

    assert_eq!(tape.block().len() as u64 + tape.lost(), 32);
    assert_eq!(tape.rows("loss")[0]["cause"], "state-full");
}

#[test]
fn only_slower_keeps_what_it_cannot_time() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    let hold = disk.hold();
    let fio = reads(&disk, 1);
    let recorder = Recorder::start(&["--disk", disk.name(), "--only-slower", "10ms"]);
    hold.release();
    fio.wait();
    let tape = recorder.stop();

    let [row] = &tape.block()[..] else { panic!("{:#?}", tape.block()) };
    assert_eq!((row.state.as_str(), tape.filtered()), ("partial", 0));
}
