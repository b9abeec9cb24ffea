//! Bio-based devices, and disks on top of disks.

use iotape_tests::*;
use serde_json::json;

use crate::support::*;

const IOS: u64 = 100;

/// Records `top`, chosen as `word`, under `IOS` reads and writes. Checks the rows on top, and
/// returns them with those of the disks beneath.
#[track_caller]
fn record_stack(
    top: &Disk,
    word: &str,
    beneath: &[&Disk],
    block_size: u64,
) -> (Vec<Request>, Vec<Request>) {
    let before: Vec<_> = beneath.iter().map(|disk| disk.wait_until_quiet()).collect();
    let recorder = Recorder::start(&["--disk", word]);
    let fio = Fio::new(top.path(), "randrw").block_size(block_size).depth(4).ios(IOS).run();
    let after: Vec<_> = beneath.iter().map(|disk| disk.wait_until_quiet()).collect();
    let tape = recorder.stop();

    let upper = on_disk(&tape.block(), top.name());
    assert_eq!(
        (of_op(&upper, "read").len() as u64, of_op(&upper, "write").len() as u64),
        (fio.reads, fio.writes)
    );
    for row in &upper {
        assert!(
            row.pid == Some(fio.pid) && row.bytes == Some(block_size) && row.state == "done",
            "{row:?}"
        );
        assert_eq!(row.leaf, beneath.is_empty());
    }
    let mut names: Vec<_> = beneath.iter().map(|disk| disk.name()).collect();
    names.sort_unstable();
    assert_eq!(tape.disk(top.name())["beneath"], json!(names));
    let stored = &tape.disk(top.name())["reconciliation"];
    assert!(stored.is_null() || stored["diskstats"] == stored["recorded"], "{stored}");

    let mut lower = Vec::new();
    for ((disk, before), after) in beneath.iter().zip(before).zip(after) {
        let rows = on_disk(&tape.block(), disk.name());
        let stats = after - before;
        assert_eq!(
            rows.iter().filter(|row| row.op != "passthrough").count() as u64,
            stats.requests()
        );
        assert_eq!(rows.iter().map(|row| row.bytes.unwrap() / 512).sum::<u64>(), stats.sectors());
        assert!(rows.iter().all(|row| row.leaf && row.state == "done"), "{rows:#?}");
        lower.extend(rows);
    }
    assert_eq!(tape.lost(), 0);
    (upper, lower)
}

fn bytes(rows: &[Request], op: &str) -> u64 {
    of_op(rows, op).iter().map(|row| row.bytes.unwrap()).sum()
}

#[test]
#[ignore = "needs a guest"]
fn a_linear_volume_across_two_disks_counts_each_byte_once_on_the_leaves() {
    let disks = [ScratchDisk::new(8 * MIB), ScratchDisk::new(8 * MIB)];
    // The seam lies inside a 64 KiB block, so that the volume splits some bios.
    let table = format!("0 264 linear {} 0\n264 248 linear {} 0", disks[0].path(), disks[1].path());
    let volume = Volume::new("vg-lv", &table);
    let (upper, lower) =
        record_stack(&volume.disk, "/dev/mapper/vg-lv", &[&disks[0], &disks[1]], 64 * KIB);
    assert_eq!(bytes(&lower, "read") + bytes(&lower, "write"), IOS * 64 * KIB);
    assert!(upper.iter().all(|row| row.device_ns == Some(row.total_ns())));

    let tape = Recorder::run(&["--disk", "vg-lv", "--", "true"]);
    let described = tape.disk(volume.disk.name());
    assert_eq!((&described["alias"], &described["bio_based"]), (&json!("vg-lv"), &json!(true)));
}

#[test]
#[ignore = "needs a guest"]
fn a_delay_shows_on_the_volume_and_not_on_the_disk_beneath() {
    let disk = ModuleDisk::null(&[]);
    let volume = Volume::new("slow", &format!("0 65536 delay {} 0 20", disk.path()));
    let (upper, lower) = record_stack(&volume.disk, volume.disk.name(), &[&disk], 4096);
    // The delay is counted in timer ticks, of 4 ms here.
    assert!(median(upper.iter().map(|row| row.device_ns.unwrap())) >= 16 * MS);
    assert!(median(lower.iter().map(Request::total_ns)) < 8 * MS);
}

#[test]
#[ignore = "needs a guest"]
fn an_encrypted_volumes_own_rows_name_the_real_submitter() {
    let disk = ScratchDisk::new(64 * MIB);
    let key = "0123456789abcdef".repeat(2) + &"fedcba9876543210".repeat(2);
    let volume =
        Volume::new("secret", &format!("0 65536 crypt aes-xts-plain64 {key} 0 {} 0", disk.path()));
    let (upper, lower) = record_stack(&volume.disk, "secret", &[&disk], 4096);
    assert!(upper.iter().all(|row| row.is_from("fio")));
    assert!(of_op(&lower, "write").iter().all(|row| !row.is_from("fio")));
}

#[test]
#[ignore = "needs a guest"]
fn md_arrays_are_recorded_with_their_members() {
    for (level, copies) in [(0, 1), (1, 2)] {
        let disks = [ScratchDisk::new(32 * MIB), ScratchDisk::new(32 * MIB)];
        guest::modprobe(&[&format!("raid{level}")]);
        let members = format!("{} {}", disks[0].path(), disks[1].path());
        sh(&format!(
            "mdadm --create /dev/md0 --run --quiet --assume-clean --level {level} -n 2 {members}"
        ));
        // Or it would mark its superblocks clean 200 ms after the load, when the counting is over.
        sh("echo 0 > /sys/block/md0/md/safe_mode_delay");
        let array = Disk::named("md0");
        // The first open looks for partitions.
        Direct::open(array.path(), 0);
        let (upper, lower) = record_stack(&array, "md0", &[&disks[0], &disks[1]], 4096);
        sh("mdadm --stop --quiet /dev/md0");
        assert_eq!(bytes(&lower, "read"), bytes(&upper, "read"));
        // The array writes its superblocks too.
        assert!(bytes(&lower, "write") >= copies * bytes(&upper, "write"));
        assert!(upper.iter().all(|row| row.total_ns() > 0));
    }
}

#[test]
#[ignore = "needs a guest"]
fn zram_is_recorded_bio_by_bio() {
    let disk = ModuleDisk::zram();
    let (rows, _) = record_stack(&disk, disk.name(), &[], 8192);
    assert!(rows.iter().all(|row| row.device_ns > Some(0) && row.queue_ns == Some(0)));
}

#[test]
#[ignore = "needs a guest"]
fn a_volumes_errors_and_flushes_are_its_own_rows() {
    let disk = ScratchDisk::new(8 * MIB);
    let volume =
        Volume::new("half-bad", &format!("0 2048 linear {} 0\n2048 2048 error", disk.path()));
    let (tape, _) = Recorder::around(&volume.disk, &[], || {
        let device = Direct::open(volume.disk.path(), 0);
        device.read(MIB).unwrap_err();
        device.0.sync_all().unwrap();
    });
    let mut rows = on_disk(&tape.block(), volume.disk.name());
    rows.sort_by_key(|row| row.time_ns);
    assert_eq!(
        rows.iter().map(|row| (row.op.as_str(), row.error)).collect::<Vec<_>>(),
        [("read", libc::EIO), ("flush", 0)]
    );
}

#[test]
#[ignore = "needs a guest"]
fn a_multipath_volume_has_requests_on_both_layers() {
    let disk = ModuleDisk::scsi(&[]);
    guest::modprobe(&["dm-round-robin"]);
    let volume = Volume::new(
        "paths",
        &format!("0 65536 multipath 0 0 1 1 round-robin 0 1 1 {} 1", disk.path()),
    );
    volume.disk.set("nomerges", 2);
    let (upper, mut lower) = record_stack(&volume.disk, "paths", &[&disk], 4096);
    lower.retain(|row| row.op != "passthrough");
    assert_eq!(lower.len(), upper.len());
    assert!(upper.iter().chain(&lower).all(|row| row.total_ns() > 0));
}

#[test]
#[ignore = "needs a guest"]
fn nvme_paths_are_recorded_as_their_namespace() {
    let head = guest::nvme_multipath();
    let recorder = Recorder::start(&["--disk", head.path()]);
    let fio = Fio::new(head.path(), "randwrite").fsync().ios(IOS).run();
    // The namespace splits these itself, before it picks a path.
    Fio::new(head.path(), "read").block_size(4 * MIB).ios(2).run();
    let tape = recorder.stop();

    let rows = tape.block();
    assert!(
        rows.iter().all(|row| row.disk == head.name() && row.leaf && row.state == "done"),
        "{rows:#?}"
    );
    let count = |op| of_op(&rows, op).len() as u64;
    assert_eq!(
        [count("write"), count("flush"), count("device-flush")],
        [IOS, fio.syncs, fio.syncs]
    );
    assert_eq!(bytes(&rows, "read"), 8 * MIB);
    assert!(
        of_op(&rows, "write").iter().all(|row| row.pid == Some(fio.pid) && row.q2g_ns.is_some())
    );
    let described = tape.disk(head.name());
    assert_eq!(described["paths"].as_array().unwrap().len(), 2);
    assert_eq!(
        [&described["reconciliation"]["diskstats"], &described["reconciliation"]["recorded"]],
        [rows.len(); 2]
    );
}
