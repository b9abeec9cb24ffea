//! Each way in which the block layer reshapes I/O still gives one right row per request.

use std::fs;

use iotape_tests::*;

use crate::support::*;

#[test]
fn merged_requests_count_their_bios_and_start_with_the_first() {
    needs_root!();
    let disk = slow_schedulable_disk();
    disk.set("scheduler", "mq-deadline");
    // Forwards, backwards and at random in a small area: back, front and request merges.
    for (pattern, batch) in [("read", 32), ("read:-8k", 32), ("randread", 1)] {
        let job = Fio::new(disk.path(), pattern)
            .depth(200)
            .set("size", "1m")
            .set("iodepth_batch_submit", batch);
        let mut bios = 0;
        let (tape, stats) = Recorder::around(&disk, &[], || bios = job.run().reads);
        let rows = assert_matches_diskstats(&tape, disk.name(), stats);
        assert!(stats.merges() > 0, "{pattern} did not merge");
        tape.skips().assert_sum(rows.iter().map(|row| row.bios.unwrap()).sum(), bios);
        for row in &rows {
            assert!(row.bytes == row.bios.map(|bios| bios * 4096) && row.is_from("fio"), "{row:?}");
            assert!(row.q2g_ns.unwrap() <= row.queue_ns.unwrap(), "{row:?}");
        }
    }
}

#[test]
fn the_pieces_of_a_split_bio_keep_its_start_and_submitter() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    disk.set("max_sectors_kb", 32);
    let (tape, stats) = Recorder::around(&disk, &[], || {
        sh(&format!(
            "dd if={} of=/dev/null iflag=direct bs=256k skip=4 count=1 status=none",
            disk.path()
        ));
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let pieces = (0..8).map(|piece| Some(2048 + piece * 64));
    tape.skips().assert_rows(rows.iter().map(|row| row.sector), pieces);
    assert!(
        rows.iter().all(|row| row.split && row.is_from("dd") && row.time_ns == rows[0].time_ns),
        "{rows:#?}"
    );
}

#[test]
fn requests_that_go_straight_to_the_device_have_no_insertion() {
    needs_root!();
    let disk = schedulable_disk();
    for (scheduler, is_inserted) in [("none", false), ("mq-deadline", true)] {
        disk.set("scheduler", scheduler).set("nomerges", 2);
        let job = Fio::new(disk.path(), "randread").ios(200);
        let (tape, stats) = Recorder::around(&disk, &[], || drop(job.run()));
        let rows = assert_matches_diskstats(&tape, disk.name(), stats);
        let as_expected = rows.iter().filter(|row| row.g2i_ns.is_some() == is_inserted).count();
        // A task that is preempted while plugged inserts its requests after all.
        assert!(as_expected > 150, "{as_expected} of {} under {scheduler}", rows.len());
    }
}

#[test]
fn overlapping_io_to_one_sector_is_paired_by_request() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.service_time(millis(2));
    let mut longest = 0;
    let (tape, stats) = Recorder::around(&disk, &[], || {
        let fio = Fio::new(disk.path(), "randread").set("size", "4k").depth(8).ios(200).run();
        longest = fio.max_latency.as_nanos() as u64;
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    tape.skips().assert_count(rows.len(), 200);
    assert!(
        rows.iter().all(|row| row.sector == Some(0)
            && (2 * MS..longest + longest / 10).contains(&row.total_ns()))
    );
}

#[test]
fn ops_and_flags_are_named_rightly() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let (tape, stats) = Recorder::around(&disk, &[], || {
        let device = Direct::open(disk.path(), 0);
        device.read(MIB).unwrap();
        device.write(2 * MIB).unwrap();
        sh(&format!(
            "blkdiscard -f -o 3M -l 64k {0}; blkdiscard -f -z -o 4M -l 128k {0}",
            disk.path()
        ));
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let expected = [
        ("read", MIB, "R", 4096),
        ("write", 2 * MIB, "W", 4096),
        ("discard", 3 * MIB, "D", 64 * KIB),
        ("zeroes", 4 * MIB, "W", 128 * KIB),
    ];
    let found = rows.iter().filter_map(|row| {
        Some((row.op.as_str(), row.sector? * 512, row.rwbs.trim_end_matches('S'), row.bytes?))
    });
    // blkdiscard also reads, and the kernel writes the zeroes itself if the disk refuses.
    let own = found.filter(|row| expected.iter().any(|it| (it.0, it.1) == (row.0, row.1)));
    tape.skips().assert_rows(own, expected);
    let mut direct =
        rows.iter().filter(|row| row.sector == Some(2 * MIB / 512) && row.op == "write");
    assert!(direct.all(|row| row.rwbs == "WS"), "{rows:#?}");
}

#[test]
fn a_failed_request_has_its_errno() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.error_region(MIB..2 * MIB);
    let (tape, stats) = Recorder::around(&disk, &[], || {
        let device = Direct::open(disk.path(), 0);
        device.read(0).unwrap();
        assert_eq!(device.read(MIB).unwrap_err().raw_os_error(), Some(libc::EIO));
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let outcomes = rows.iter().map(|row| (row.sector.unwrap(), row.error));
    tape.skips().assert_rows(outcomes, [(0, 0), (2048, libc::EIO)]);
}

#[test]
fn partitions_are_named_and_can_be_chosen() {
    needs_root!();
    let disk = ScratchDisk::partitionable(64 * MIB);
    sh(&format!("addpart {0} 1 2048 20480; addpart {0} 2 40960 20480", disk.path()));
    let [first, second] = ["p1", "p2"].map(|suffix| format!("{}{suffix}", disk.name()));
    let whole = Recorder::start(&["--disk", disk.name()]);
    let chosen = Recorder::start(&["--disk", &format!("/dev/{second}")]);
    for name in [&first, &first, &second] {
        Direct::open(&format!("/dev/{name}"), 0).read(4096).unwrap();
    }
    let (whole, chosen) = (whole.stop(), chosen.stop());

    let places = |tape: &Tape| {
        tape.block().into_iter().map(|row| (row.disk, row.partition.unwrap(), row.sector.unwrap()))
    };
    let [in_first, in_second] = [(first, 2056), (second, 40968)]
        .map(|(name, sector)| (disk.name().to_owned(), name, sector));
    whole.skips().assert_rows(places(&whole), [in_first.clone(), in_first, in_second.clone()]);
    chosen.skips().assert_rows(places(&chosen), [in_second]);
    assert_eq!(chosen.filtered(), 2);
}

#[test]
fn io_uring_retries_are_neither_rows_nor_errors() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    // Far more than the queue's 128 tags, so that io_uring's first tries are refused.
    disk.service_time(millis(1)).set("nomerges", 2);
    let job = Fio::new(disk.path(), "randread").set("ioengine", "io_uring").depth(512).ios(1500);
    let (tape, stats) = Recorder::around(&disk, &[], || drop(job.run()));
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    tape.skips().assert_count(rows.len(), 1500);
    assert!(rows.iter().all(|row| row.error == 0));
    let diagnostics = &tape.manifest()["sources"]["block"]["diagnostics"];
    assert!(diagnostics["nowait_bios_refused"].as_u64() > Some(0), "{diagnostics}");
}

#[test]
#[ignore = "needs a guest"]
fn io_uring_retries_on_a_volume_are_neither_rows_nor_errors() {
    let lower = ModuleDisk::null(&["irqmode=2", "completion_nsec=20000000", "hw_queue_depth=4"]);
    lower.set("scheduler", "none").set("nomerges", 2);
    let volume = Volume::new("refusing", &format!("0 65536 linear {} 0", lower.path()));
    let job =
        Fio::new(volume.disk.path(), "randread").set("ioengine", "io_uring").depth(32).ios(200);
    let (tape, _) = Recorder::around(&volume.disk, &[], || drop(job.run()));
    let rows = on_disk(&tape.block(), volume.disk.name());
    assert!(rows.iter().all(|row| row.error == 0));
    // A completion that interrupts the probe of a refusal is skipped by the kernel.
    assert_eq!(on_disk(&tape.all_requests(), volume.disk.name()).len(), 200);
    assert_eq!(iotape_json(&["info", tape.path()])["recording"]["complete"], true);
}

#[test]
#[ignore = "needs a guest"]
fn polled_io_is_recorded() {
    let disk = guest::nvme();
    disk.set("nomerges", 2);
    assert_eq!(disk.get("io_poll"), "1");
    let job = Fio::new(disk.path(), "randread")
        .set("ioengine", "io_uring")
        .set("hipri", 1)
        .depth(4)
        .ios(300);
    let (tape, stats) = Recorder::around(&disk, &[], || drop(job.run()));
    assert_eq!(assert_matches_diskstats(&tape, disk.name(), stats).len(), 300);
}

#[test]
#[ignore = "needs a guest"]
fn requeued_requests_are_one_row_each() {
    // Every seventh command finds the host busy.
    let disk = ModuleDisk::scsi(&[]);
    disk.set("nomerges", 2);
    sh("cd /sys/bus/pseudo/drivers/scsi_debug; echo 0x8000 > opts; echo 7 > every_nth");
    let job = Fio::new(disk.path(), "randread").depth(4).ios(200);
    let (tape, stats) = Recorder::around(&disk, &[], || drop(job.run()));
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    assert_eq!(of_op(&rows, "read").len(), 200);
    assert!(rows.iter().any(|row| row.requeues > 0), "nothing was requeued");
}

#[test]
#[ignore = "needs a guest"]
fn a_request_that_completes_in_parts_is_one_row_closed_at_its_last_byte() {
    // Every other command transfers only half of what it was asked for.
    let disk = ModuleDisk::scsi(&[]);
    sh("cd /sys/bus/pseudo/drivers/scsi_debug; echo 0x100 > opts; echo 2 > every_nth");
    let job = Fio::new(disk.path(), "read")
        .depth(16)
        .set("iodepth_batch", 16)
        .set("iodepth_batch_complete_min", 16)
        .ios(320);
    let (tape, stats) = Recorder::around(&disk, &[], || drop(job.run()));
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    let reads = of_op(&rows, "read");
    assert_eq!(reads.iter().map(|row| row.bios.unwrap()).sum::<u64>(), 320);
    assert!(
        reads.iter().any(|row| row.requeues > 0 && row.bios > Some(1)),
        "nothing completed in parts: {reads:#?}"
    );
}

#[test]
#[ignore = "needs a guest"]
fn a_medium_error_has_the_errno_that_the_caller_got() {
    // This makes sector 0x1234 unreadable.
    let disk = ModuleDisk::scsi(&["opts=2"]);
    let mut errno = None;
    let (tape, stats) = Recorder::around(&disk, &[], || {
        errno = Direct::open(disk.path(), 0).read(0x1230 * 512).unwrap_err().raw_os_error();
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    assert_eq!(of_op(&rows, "read").iter().map(|row| Some(row.error)).collect::<Vec<_>>(), [errno]);
}

#[test]
#[ignore = "needs a guest"]
fn passthrough_commands_are_rows_and_upset_no_count() {
    let disk = ModuleDisk::scsi(&[]);
    let (tape, _) = Recorder::around(&disk, &[], || {
        drop(sh(&format!("sg_raw -r 96 {} 12 00 00 00 60 00", disk.path())))
    });
    let rows = tape.block();
    // Linux 5.10 counts it as a read, and later kernels not at all.
    let stored = &tape.disk(disk.name())["reconciliation"];
    assert!(
        stored["recorded"] == 0 && stored["diskstats"].as_u64() <= stored["tolerance"].as_u64(),
        "{stored}"
    );
    let inquiry: Vec<_> =
        of_op(&rows, "passthrough").into_iter().filter(|row| row.bytes == Some(96)).collect();
    let [inquiry] = inquiry[..] else { panic!("expected one INQUIRY: {rows:#?}") };
    assert!(
        inquiry.state == "done" && inquiry.sector.is_none() && inquiry.device_ns > Some(0),
        "{inquiry:?}"
    );
}

#[test]
#[ignore = "needs a guest"]
fn swap_io_is_recorded() {
    let disk = guest::nvme();
    let (tape, stats) = Recorder::around(&disk, &[], || {
        fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+memory").unwrap();
        sh(&format!(
            "mkswap -q {0} 262144; swapon {0}; mkdir /sys/fs/cgroup/small; echo 16M > /sys/fs/cgroup/small/memory.high
             (echo $BASHPID > /sys/fs/cgroup/small/cgroup.procs; dd if=/dev/zero bs=1M count=32 status=none | tr '\\0' x > /tmp/swapped)
             cksum /tmp/swapped; rm /tmp/swapped; swapoff {0}; rmdir /sys/fs/cgroup/small",
            disk.path()
        ));
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    assert!(stats.write_sectors * 512 > 8 * MIB, "nothing was swapped out");
    assert!(of_op(&rows, "read").iter().any(|row| row.is_from("cksum")), "nothing was swapped in");
}

/// The kernel stamps no request on such a disk, so G needs its probe.
#[test]
fn a_disk_without_iostats_still_shows_when_requests_were_allocated() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    disk.set("iostats", 0);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    Fio::new(disk.path(), "randwrite").fsync().ios(20).run();
    let rows = recorder.stop().block();
    let own = Vec::from_iter(rows.iter().filter(|row| row.is_from("fio")));
    assert!(own.len() > 30 && own.iter().all(|row| row.q2g_ns > Some(0)), "{own:#?}");
}

/// One recorder starts while the disk has no iostats, and so has the probe at G.
#[test]
fn the_kernels_stamp_of_allocation_agrees_with_the_probe() {
    needs_root!();
    // Emulation stretches the few instructions between the two.
    let tolerance_ns = if in_guest() { 500_000 } else { 5_000 };
    let disk = ScratchDisk::new(64 * MIB);
    disk.set("nomerges", 2).set("scheduler", "none").set("nr_requests", 16).set("iostats", 0);
    let with_probe = Recorder::start(&["--disk", disk.name()]);
    disk.set("iostats", 1);
    let with_stamp = Recorder::start(&["--disk", disk.name()]);
    // Batches that fit, batches that wait for tags, and writes that each end with a flush.
    let job = |pattern| Fio::new(disk.path(), pattern).set("size", "2m");
    job("randread").depth(8).set("iodepth_batch", 8).run();
    job("randread").set("offset", "2m").depth(64).set("iodepth_batch", 64).run();
    job("randwrite").set("offset", "4m").fsync().run();

    let [probed, stamped] = [with_probe, with_stamp].map(|recorder| {
        let mut rows = recorder.stop().all_requests();
        rows.retain(|row| row.is_from("fio"));
        rows.sort_by_key(|row| row.time_ns);
        rows
    });
    assert_eq!(probed.len(), stamped.len());
    for op in ["read", "write", "flush"] {
        let pairs = probed.iter().zip(&stamped).filter(|(row, _)| row.op == op);
        let gaps = Vec::from_iter(pairs.filter_map(|(a, b)| Some(a.q2g_ns?.abs_diff(b.q2g_ns?))));
        // An interrupt or a preemption between the two sets them further apart.
        let close = gaps.iter().filter(|&&gap| gap <= tolerance_ns).count();
        assert!(gaps.len() > 400 && close * 10 >= gaps.len() * 9, "{op}: {close} of {gaps:?}");
    }
}

#[test]
fn a_wait_for_a_tag_is_time_before_allocation() {
    needs_root!();
    let disk = slow_schedulable_disk();
    disk.set("scheduler", "none").set("nomerges", 2).set("nr_requests", 4);
    let job = Fio::new(disk.path(), "randread").depth(32).ios(100);
    let rows = Recorder::around(&disk, &[], || drop(job.run())).0.block();
    let sum = |of: fn(&Request) -> Option<u64>| rows.iter().filter_map(of).sum::<u64>();
    let (before, queued) = (sum(|row| row.q2g_ns), sum(|row| row.queue_ns));
    assert!(before > 50 * MS && before > queued / 10 * 8, "{before} of {queued} ns");
}
