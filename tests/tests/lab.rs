//! The lab's own tests: every other test trusts what these check.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use iotape_tests::{
    Child, Disk, FaultDisk, Fio, GIB, KIB, MIB, Mount, ScratchDisk, Served, Signal, duckdb, guest,
    in_guest, millis, needs_root, run, wait_until,
};

/// A delay is never shorter than scripted, and a busy machine makes it longer.
#[track_caller]
fn assert_about(measured: Duration, scripted: Duration) {
    let allowed = scripted..scripted * 2 + millis(20);
    assert!(allowed.contains(&measured), "{measured:?} is outside {allowed:?}");
}

/// Tells one use of a loop device from the next, since a freed device is soon taken again. Each
/// test that uses this gives its disk a size that no other test does.
fn is_attached(name: &str, bytes: u64) -> bool {
    let sectors = fs::read_to_string(format!("/sys/block/{name}/size")).unwrap();
    sectors.trim() == (bytes / 512).to_string()
}

#[test]
fn diskstats_agrees_with_fio_on_a_scratch_disk() {
    needs_root!();
    let disk = ScratchDisk::new(4 * MIB);
    disk.set("nomerges", 2);
    let before = disk.stats();

    let reads = Fio::new(disk.path(), "randread").depth(32).ios(3000).run();
    let writes = Fio::new(disk.path(), "write").block_size(8 * KIB).ios(700).run();
    let trims = Fio::new(disk.path(), "randtrim").ios(50).run();

    let seen = disk.stats() - before;
    assert_eq!((reads.reads, writes.writes, trims.trims), (3000, 700, 50));
    assert_eq!((seen.reads, seen.writes, seen.discards), (3000, 700, 50));
    assert_eq!((seen.read_sectors, seen.write_sectors), (3000 * 8, 700 * 16));
    assert_eq!((seen.requests(), seen.merges(), seen.in_flight), (3750, 0, 0));
}

#[test]
fn disks_made_at_the_same_time_are_distinct() {
    needs_root!();
    let makers: Vec<_> = (0..8).map(|_| thread::spawn(|| ScratchDisk::new(MIB))).collect();
    let disks: Vec<_> = makers.into_iter().map(|maker| maker.join().unwrap()).collect();

    let names: std::collections::HashSet<_> = disks.iter().map(|disk| disk.name()).collect();
    assert_eq!(names.len(), 8);
}

#[test]
fn queue_settings_are_restored() {
    needs_root!();
    let scratch = ScratchDisk::new(MIB);
    let settings = || ["scheduler", "nr_requests", "nomerges"].map(|name| scratch.get(name));
    let before = settings();

    let disk = Disk::named(scratch.name());
    disk.set("scheduler", "mq-deadline").set("nr_requests", 64).set("nomerges", 2);
    assert_eq!(settings(), ["mq-deadline", "64", "2"]);
    drop(disk);

    assert_eq!(settings(), before);
}

#[test]
fn service_time_applies_once_to_each_request() {
    needs_root!();
    let disk = FaultDisk::new(16 * MIB);
    disk.service_time(millis(10));
    let before = disk.stats();

    let fio = Fio::new(disk.path(), "randrw").block_size(64 * KIB).ios(40).run();

    assert_about(fio.mean_latency, millis(10));
    assert_eq!((disk.stats() - before).requests(), 40);
    assert_eq!(disk.served(), Served { reads: fio.reads, writes: fio.writes, ..Served::default() });
}

#[test]
fn flush_time_slows_fsync_alone() {
    needs_root!();
    let disk = FaultDisk::new(16 * MIB);
    disk.flush_time(millis(30));
    let before = disk.stats();

    let fio = Fio::new(disk.path(), "write").fsync().ios(20).run();

    assert_about(fio.mean_sync_latency, millis(30));
    assert!(fio.mean_latency < millis(15), "{:?}", fio.mean_latency);
    assert_eq!((disk.stats() - before).flushes, fio.syncs);
    assert_eq!(disk.served().flushes, fio.syncs);
}

#[test]
fn only_requests_in_an_error_region_fail() {
    needs_root!();
    let disk = FaultDisk::new(MIB);
    disk.error_region(64 * KIB..76 * KIB);

    let fio =
        Fio::new(disk.path(), "read").set("continue_on_error", "all").set("size", 400 * KIB).run();

    assert_eq!(fio.errors, 3);
    assert_eq!(fio.json["first_error"], libc::EIO);
    assert_eq!(disk.served(), Served { reads: 100, errors: 3, ..Served::default() });
}

#[test]
fn only_requests_in_a_slow_region_are_slow() {
    needs_root!();
    let disk = FaultDisk::new(2 * MIB);
    disk.slow_region(MIB..2 * MIB, millis(30));
    let half = Fio::new(disk.path(), "randread").set("size", MIB).ios(20);

    let (outside, inside) = (half.run(), half.set("offset", MIB).run());

    assert!(outside.mean_latency < millis(15), "{:?}", outside.mean_latency);
    assert_about(inside.mean_latency, millis(30));
}

#[test]
fn every_nth_request_is_slow() {
    needs_root!();
    let disk = FaultDisk::new(MIB);
    disk.slow_every(10, millis(200));

    let fio = Fio::new(disk.path(), "read").ios(30).run();

    assert_about(fio.max_latency, millis(200));
    assert_about(fio.mean_latency, millis(20));
}

#[test]
fn a_pause_ends_by_itself() {
    needs_root!();
    let disk = FaultDisk::new(MIB);
    let device = File::open(disk.path()).unwrap();

    let start = Instant::now();
    disk.pause(millis(300));
    device.sync_all().unwrap();

    assert_about(start.elapsed(), millis(300));
}

#[test]
fn held_requests_stay_in_flight_until_released() {
    needs_root!();
    let disk = FaultDisk::new(MIB);
    disk.set("nomerges", 2);
    let hold = disk.hold();

    let fio = Fio::new(disk.path(), "randread").depth(4).ios(4).spawn();
    wait_until("four reads are in flight", || disk.stats().in_flight == 4);
    thread::sleep(millis(200));
    assert_eq!(disk.served(), Served::default());
    hold.release();

    assert!(fio.wait().mean_latency >= millis(200));
    assert_eq!(disk.served().reads, 4);
}

#[test]
fn filesystems_keep_their_data_and_stay_private() {
    needs_root!();
    for format in [Mount::ext4, Mount::xfs] {
        let disk = FaultDisk::new(GIB);
        let mount = format(disk.path());
        let folder = mount.path().to_owned();
        let before = disk.served();

        let job = Fio::new(folder.join("data"), "randwrite").block_size(64 * KIB).set("size", MIB);
        let fio = job.set("verify", "crc32c").set("verify_state_save", 0).run();

        assert_eq!((fio.writes, fio.reads), (16, 16));
        assert!(disk.served().reads >= before.reads + 16);
        let is_mounted_for = |task: &str| {
            let mounts = fs::read_to_string(format!("/proc/{task}/mounts")).unwrap();
            mounts.contains(folder.to_str().unwrap())
        };
        assert!(is_mounted_for("thread-self"));
        assert!(!is_mounted_for(&std::os::unix::process::parent_id().to_string()));
        drop(mount);
        assert!(!is_mounted_for("thread-self") && !folder.exists());
    }
}

/// Leaves a dirty filesystem and a running fio stuck on a held disk, then calls `end`.
fn get_stuck(bytes: u64, end: impl FnOnce(&FaultDisk, u32)) {
    let _earlier_disk_and_mount = {
        let disk = ScratchDisk::new(32 * MIB);
        (Mount::ext4(disk.path()), disk)
    };
    let disk = FaultDisk::new(bytes);
    // Declared early so that it is released last.
    let _hold;
    let mount = Mount::ext4(disk.path());
    fs::write(mount.path().join("dirty"), "data").unwrap();
    _hold = disk.hold();
    let fio = Fio::new(disk.path(), "randread").depth(4).set("invalidate", 0).spawn();
    wait_until("fio is stuck", || disk.stats().in_flight >= 4);
    end(&disk, fio.pid());
}

#[test]
fn a_panic_leaves_nothing_behind() {
    needs_root!();
    const BYTES: u64 = 33 * MIB;
    let test = thread::spawn(|| {
        get_stuck(BYTES, |disk, fio| std::panic::panic_any((disk.name().to_owned(), fio)))
    });

    let (name, fio) = *test.join().unwrap_err().downcast::<(String, u32)>().unwrap();

    wait_until("the disk is detached", || !is_attached(&name, BYTES));
    wait_until("fio is gone", || !Path::new(&format!("/proc/{fio}")).exists());
}

#[test]
fn a_killed_test_leaves_nothing_behind() {
    needs_root!();
    const BYTES: u64 = 34 * MIB;
    if env::var_os("LAB_VICTIM").is_some() {
        return get_stuck(BYTES, |disk, _| {
            eprintln!("{}", disk.name());
            // No signal ends this wait.
            let _ = File::open(disk.path()).unwrap().sync_all();
        });
    }
    let leftovers = tempfile::tempdir().unwrap();
    let mut victim = Child::spawn(
        Command::new(env::current_exe().unwrap())
            .args(["--exact", "a_killed_test_leaves_nothing_behind", "--nocapture"])
            .env("LAB_VICTIM", "1")
            .env("TMPDIR", leftovers.path()),
    );
    wait_until("the victim names its disk", || victim.stderr().ends_with('\n'));
    let name = victim.stderr().trim().to_owned();
    assert!(is_attached(&name, BYTES));
    thread::sleep(millis(200));

    victim.signal(Signal::SIGKILL);

    wait_until("the victim is gone", || !victim.is_running());
    assert_eq!(victim.wait().status.signal(), Some(libc::SIGKILL));
    wait_until("the disk is detached", || !is_attached(&name, BYTES));
}

#[test]
fn fio_runs_under_the_comm_that_it_is_given() {
    needs_root!();
    let disk = ScratchDisk::new(MIB);

    let fio = Fio::new(disk.path(), "read").comm("postgres").runtime(millis(60_000)).spawn();

    let comm = format!("/proc/{}/comm", fio.pid());
    wait_until("fio has its comm", || fs::read_to_string(&comm).unwrap() == "postgres\n");
}

#[test]
fn duckdb_returns_rows_with_exact_integers() {
    let rows =
        duckdb("select 1800000000000000001 as time_ns, 'read' as op, 0.5 as share, null as pid");

    let expected = serde_json::json!({"time_ns": 1_800_000_000_000_000_001_u64, "op": "read", "share": 0.5, "pid": null});
    assert_eq!(rows, [expected]);
}

#[test]
fn in_guests_output_files_and_status_reach_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"uname -r; echo "$1" >&2; echo kept >"$GUEST_DIR/file"; touch /usr/x 2>/dev/null || exit 7"#;

    let mut command = guest::command("6.1");
    command.args(["sh", "-c", script, "sh", "it's  $HOME"]).env("GUEST_DIR", folder.path());
    let guest = Child::spawn(&mut command).wait();

    assert_eq!(guest.status.code(), Some(7), "{guest:?}");
    assert!(guest.stdout.starts_with("6.1."), "{guest:?}");
    assert!(guest.stderr.ends_with("it's  $HOME\n"), "{guest:?}");
    assert_eq!(fs::read_to_string(folder.path().join("file")).unwrap(), "kept\n");
}

#[test]
fn in_guests_every_disk_and_driver_is_there() {
    if !in_guest() {
        for series in guest::SERIES {
            let tests = [
                "--exact",
                "in_guests_every_disk_and_driver_is_there",
                "service_time_applies_once_to_each_request",
            ];
            assert!(guest::run_own_tests(series, &tests).contains("ok. 2 passed"));
        }
        return;
    }
    assert_eq!(guest::nvme().get("io_poll"), "1");
    let head = guest::nvme_multipath();
    let paths = run(Command::new("find").args(["/sys/block/", "-name", "nvme*c*n*"]));
    assert_eq!(paths.lines().count(), 2, "paths of {}: {paths}", head.name());

    let modules = "-a null_blk scsi_debug sd_mod dm-delay dm-crypt raid0 raid1 zram bfq kyber-iosched ext4 xfs";
    guest::modprobe(&modules.split(' ').collect::<Vec<_>>());
    let encrypted = format!(
        "0 2048 crypt aes-xts-plain64 {} 0 {} 0",
        "0123456789abcdef".repeat(3) + &"f".repeat(16),
        head.path()
    );
    run(Command::new("dmsetup").args([
        "create",
        "encrypted",
        "--noudevsync",
        "--table",
        &encrypted,
    ]));
    for name in ["nullb0", "sda", "zram0", "dm-0"] {
        assert_eq!(Disk::named(name).wait_until_quiet().in_flight, 0);
    }
    let mut schedulers = Disk::named("sda").schedulers();
    schedulers.sort();
    assert_eq!(schedulers, ["bfq", "kyber", "mq-deadline", "none"]);
}
