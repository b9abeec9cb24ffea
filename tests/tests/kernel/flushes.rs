//! Every flush and FUA sequence.

use std::fs::File;
use std::io::Write;

use iotape_tests::*;

use crate::support::*;

const FLUSH: u64 = 40 * MS;

fn slow_flushing_disk() -> FaultDisk {
    let disk = FaultDisk::new(64 * MIB);
    disk.flush_time(millis(FLUSH / MS));
    disk
}

#[test]
fn an_empty_flush_is_all_flush_time() {
    needs_root!();
    let disk = slow_flushing_disk();
    let (tape, stats) = Recorder::around(&disk, &[], || {
        let device = Direct::open(disk.path(), 0);
        (0..5).for_each(|_| device.0.sync_all().unwrap());
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let (callers, commands) = (of_op(&rows, "flush"), of_op(&rows, "device-flush"));
    let ops = rows.iter().map(|row| row.op.as_str());
    tape.skips().assert_rows(ops, ["flush", "device-flush"].repeat(5));
    for row in &callers {
        assert!(
            row.flush_ns >= Some(FLUSH) && row.device_ns == Some(0) && row.sector.is_none(),
            "{row:?}"
        );
        assert_eq!((row.pid, row.rwbs.trim_end_matches('S')), (Some(std::process::id()), "FW"));
    }
    assert!(median(callers.iter().map(|row| row.queue_ns.unwrap())) < FLUSH / 4);
    assert!(
        commands
            .iter()
            .all(|row| row.device_ns >= Some(FLUSH) && row.device_ns == Some(row.total_ns()))
    );
}

#[test]
fn without_hardware_fua_a_write_waits_for_a_flush_after_its_data() {
    needs_root!();
    let disk = slow_flushing_disk();
    assert_eq!(disk.get("fua"), "0");
    let (tape, stats) = Recorder::around(&disk, &[], || {
        let device = Direct::open(disk.path(), libc::O_DSYNC);
        (0..5).for_each(|block| device.write(block * 4096).unwrap());
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let writes = of_op(&rows, "write");
    tape.skips().assert_count(writes.len(), 5);
    for row in &writes {
        assert!(
            row.rwbs == "WFS"
                && row.postflush_ns >= Some(FLUSH)
                && row.flush_ns == row.postflush_ns,
            "{row:?}"
        );
    }
    assert!(median(writes.iter().map(|row| row.total_ns() - row.flush_ns.unwrap())) < FLUSH / 2);
}

/// Commits ext4's journal a few times, and returns the commit blocks' rows.
fn commits(disk: &Disk, slow_down: impl FnOnce()) -> Vec<Request> {
    let (tape, stats) = Recorder::around(disk, &[], || {
        let filesystem = Mount::ext4(disk.path());
        slow_down();
        let mut file = File::create(filesystem.path().join("log")).unwrap();
        for _ in 0..5 {
            file.write_all(&[1; 4096]).unwrap();
            file.sync_all().unwrap();
        }
    });
    let mut rows = assert_matches_diskstats(&tape, disk.name(), stats);
    rows.retain(|row| {
        row.rwbs.starts_with("FWF")
            && row.comm.as_ref().is_some_and(|comm| comm.starts_with("jbd2"))
    });
    assert!(rows.len() as u64 + tape.skips().0 >= 5, "{rows:#?}");
    rows
}

#[test]
fn a_journal_commit_waits_for_a_flush_on_each_side_of_its_data() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    let rows = commits(&disk, || {
        disk.flush_time(millis(FLUSH / MS));
    });
    for row in &rows {
        let after = row.postflush_ns.unwrap();
        assert!(
            after >= FLUSH && row.flush_ns.unwrap() - after >= FLUSH && row.bytes == Some(4096),
            "{row:?}"
        );
    }
    assert!(median(rows.iter().map(|row| row.total_ns() - row.flush_ns.unwrap())) < FLUSH / 2);
}

#[test]
#[ignore = "needs a guest"]
fn with_hardware_fua_only_the_flush_before_remains() {
    let disk = ModuleDisk::scsi(&[]);
    assert_eq!(disk.get("fua"), "1");
    let rows = commits(&disk, || drop(sh("echo 5 > /sys/bus/pseudo/drivers/scsi_debug/delay")));
    let middle = |part: fn(&Request) -> u64| median(rows.iter().map(part));
    assert!(rows.iter().all(|row| row.flush_ns > row.postflush_ns), "{rows:#?}");
    assert!(
        middle(|row| row.postflush_ns.unwrap()) < middle(|row| row.device_ns.unwrap()) / 2,
        "{rows:#?}"
    );

    let (tape, stats) =
        Recorder::around(&disk, &[], || Direct::open(disk.path(), libc::O_DSYNC).write(0).unwrap());
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let writes: Vec<_> =
        of_op(&rows, "write").iter().map(|row| (row.rwbs.as_str(), row.flush_ns)).collect();
    assert_eq!(writes, [("WFS", Some(0))]);
}

#[test]
#[ignore = "needs a guest"]
fn a_disk_without_a_write_cache_gets_no_flushes() {
    let disk = ModuleDisk::null(&[]);
    assert_eq!(disk.get("write_cache"), "write through");
    let (tape, stats) = Recorder::around(&disk, &[], || {
        let device = Direct::open(disk.path(), libc::O_DSYNC);
        device.write(0).unwrap();
        device.0.sync_all().unwrap();
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    assert_eq!(
        rows.iter().map(|row| (row.rwbs.as_str(), row.flush_ns)).collect::<Vec<_>>(),
        [("WS", Some(0))]
    );
}
