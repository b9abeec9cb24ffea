//! Every I/O is a row or a counted loss, and never both.

use iotape_tests::*;
use serde_json::json;

use crate::support::*;

#[track_caller]
fn assert_accounted_for(tape: &Tape, disk: &Disk, stats: DiskStats) {
    let rows = on_disk(&tape.all_requests(), disk.name());
    let losses = tape.rows("loss").into_iter().filter(|row| row["disk"] == disk.name());
    let lost: u64 = losses.map(|row| row["count"].as_u64().unwrap()).sum();
    assert!(rows.iter().all(|row| row.state != "unfinished"), "a leftover state passed for a hang");
    assert_eq!(rows.len() as u64 + lost, stats.requests());
    let expected = json!({"unit": "requests", "diskstats": stats.requests(), "recorded": rows.len(),
        "lost": lost, "filtered": 0});
    let stored = &tape.disk(disk.name())["reconciliation"];
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&stored[key], value, "{stored}"));
}

#[test]
fn a_full_ring_is_counted() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let before = disk.stats();
    let mut recorder = Recorder::start(&["--disk", disk.name(), "--buffer", "16k"]);
    recorder.signal(Signal::SIGSTOP);
    Fio::new(disk.path(), "randread").depth(8).ios(2000).run();
    let tape = recorder.stop();
    assert_accounted_for(&tape, &disk, disk.stats() - before);
    assert!(tape.lost() > 1000 && tape.loss_causes() == "ring-full");
}

#[test]
fn a_full_state_table_gives_partial_rows_and_says_so() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.service_time(millis(1)).set("nomerges", 2);
    let job = Fio::new(disk.path(), "randread").depth(64).ios(500);
    let (tape, stats) = Recorder::around(&disk, &["--max-inflight", "8"], || drop(job.run()));
    assert_accounted_for(&tape, &disk, stats);
    let (whole, partial): (Vec<_>, Vec<_>) =
        tape.block().into_iter().partition(|row| row.state == "done");
    assert!(
        !whole.is_empty() && whole.iter().all(|row| row.is_from("fio") && row.total_ns() >= MS)
    );
    assert!(
        !partial.is_empty()
            && partial.iter().all(|row| row.queue_ns.is_none() && row.comm.is_none())
    );
    assert!(
        tape.manifest()["sources"]["block"]["diagnostics"]["states_not_stored"].as_u64()
            >= Some(partial.len() as u64)
    );
}

#[test]
fn a_missed_completion_leaves_a_row_without_its_end_and_is_no_hang() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    // Later bios take over some of the leftover states' addresses. The audit must find the rest.
    for (ios, skipped) in [(500, 40), (32, 32)] {
        let args = ["--skip-completions", &skipped.to_string(), "--segment", "200ms"];
        let (tape, stats) = Recorder::around(&disk, &args, || {
            Fio::new(disk.path(), "randread").depth(32).set("iodepth_batch", 32).ios(ios).run();
            std::thread::sleep(millis(1500));
        });
        assert_accounted_for(&tape, &disk, stats);
        assert!(tape.all_requests().len() as u64 == ios && tape.rows("inflight").is_empty());
        let endless =
            Vec::from_iter(tape.all_requests().into_iter().filter(|it| it.state != "done"));
        assert!(endless.len() as u64 >= skipped && endless.len() as u64 == tape.ends_unseen());
        for row in endless {
            let known = (&*row.state, row.bytes, row.device_ns, row.flush_ns);
            assert_eq!(known, ("end-unseen", Some(4096), None, Some(0)), "{row:?}");
            assert!(
                row.is_from("fio") && row.queue_ns.is_some() && row.sector.is_some(),
                "{row:?}"
            );
        }
        assert!(skipped < ios || iotape_json(&["report", tape.path()])["verdict"] == "unknown");
    }
}

#[test]
fn a_merged_request_whose_completion_is_missed_is_one_row_of_its_whole_size() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    disk.set("nomerges", 0);
    let job = Fio::new(disk.path(), "read").depth(8).set("iodepth_batch", 8).ios(8);
    let (tape, stats) = Recorder::around(&disk, &["--skip-completions", "8"], || drop(job.run()));
    assert_accounted_for(&tape, &disk, stats);
    let rows = tape.all_requests();
    assert!(stats.merges() > 0 && rows.iter().all(|row| row.state == "end-unseen"), "{rows:#?}");
    assert_eq!(rows.iter().map(|row| row.bytes.unwrap()).sum::<u64>(), 8 * 4096, "{rows:#?}");
    assert_eq!(rows.iter().map(|row| row.sector).min(), Some(Some(0)));
}

#[test]
fn a_missed_data_completion_in_a_flush_sequence_leaves_a_row_at_its_own_time() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.flush_time(millis(500));
    let (tape, stats) = Recorder::around(&disk, &["--skip-completions", "1"], || {
        Direct::open(disk.path(), libc::O_DSYNC).write(0).unwrap();
    });
    assert_accounted_for(&tape, &disk, stats);
    let rows = tape.all_requests();
    let [write] = of_op(&rows, "write")[..] else { panic!("{rows:#?}") };
    assert_eq!((&*write.state, write.bytes, write.device_ns), ("end-unseen", Some(4096), None));
    assert!(write.time_ns <= of_op(&rows, "device-flush")[0].time_ns);
}

#[test]
fn the_backup_probe_takes_the_completions_that_the_first_missed_and_no_others() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let args = ["--backup-probes", "--skip-completions", "300"];
    let (tape, stats) = Recorder::around(&disk, &args, || {
        for _ in 0..2 {
            Fio::new(disk.path(), "randwrite").set("sync", 1).ios(50).run();
            Fio::new(disk.path(), "read").depth(16).set("iodepth_batch", 8).ios(1600).run();
        }
    });
    assert!(assert_matches_diskstats(&tape, disk.name(), stats).len() > 500);
}

#[test]
fn threads_that_drain_side_by_side_fill_one_segment() {
    needs_root!();
    if in_guest() {
        return;
    }
    let disk = ScratchDisk::new(GIB);
    let before = disk.set("nomerges", 2).stats();
    let mut recorder = Recorder::start(&["--disk", disk.name()]);
    recorder.signal(Signal::SIGSTOP);
    for (cpu, comm) in [(0, "first"), (1, "second")] {
        Fio::new(disk.path(), "randread")
            .depth(32)
            .set("cpus_allowed", cpu)
            .comm(comm)
            .ios(40_000)
            .run();
    }
    let tape = recorder.stop();
    assert_accounted_for(&tape, &disk, disk.stats() - before);
    let sql = format!(
        "select comm, count(*) as n from {} group by all order by all",
        tape.table("block")
    );
    assert_eq!(duckdb(&sql), ["first", "second"].map(|comm| json!({"comm": comm, "n": 40_000})));
}

#[test]
fn with_a_task_filter_a_full_state_table_is_loss() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("nomerges", 2);
    let args = [
        "--max-inflight",
        "8",
        "--without",
        "system,waits",
        "--pid",
        &std::process::id().to_string(),
    ];
    let (tape, _) = Recorder::around(&disk, &args, || {
        let (device, hold) = (&Direct::open(disk.path(), 0), disk.hold());
        std::thread::scope(|scope| {
            (0..32).for_each(|block| drop(scope.spawn(move || device.read(block * 8192).unwrap())));
            wait_until("the reads are out", || disk.stats().in_flight == 32);
            hold.release();
        });
    });
    assert_eq!((tape.block().len() as u64 + tape.lost(), tape.filtered()), (32, 0));
    assert_eq!(tape.loss_causes(), "state-full");
}

#[test]
fn two_recorders_run_side_by_side() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let other = Recorder::start(&["--disk", disk.name()]);
    let (tape, stats) = Recorder::around(&disk, &[], || {
        drop(Fio::new(disk.path(), "randrw").depth(8).ios(1000).run())
    });
    let sectors = |tape: &Tape| {
        let mut sectors: Vec<_> = assert_matches_diskstats(tape, disk.name(), stats)
            .iter()
            .map(|row| row.sector)
            .collect();
        sectors.sort_unstable();
        sectors
    };
    let other = other.stop();
    let [ours, theirs] = [&tape, &other].map(sectors);
    let both = Vec::from_iter(ours.iter().filter(|sector| theirs.binary_search(sector).is_ok()));
    other.skips().assert_count(both.len(), ours.len() as u64);
}

#[test]
fn starting_and_stopping_under_load_stays_within_the_tolerance() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let _load = Fio::new(disk.path(), "randrw")
        .depth(200)
        .runtime(millis(100_000))
        .set("rate_iops", 1000)
        .spawn();
    wait_until("the load runs", || disk.stats().reads > 0);
    let tape = Recorder::run(&["--disk", disk.name(), "--duration", "1s"]);
    let stored = &tape.disk(disk.name())["reconciliation"];
    let [diskstats, recorded, tolerance] =
        ["diskstats", "recorded", "tolerance"].map(|key| stored[key].as_u64().unwrap());
    assert!(recorded > 0 && diskstats.abs_diff(recorded) <= tolerance, "{stored}");
    assert_eq!(tape.loss_causes(), "");
}

/// One disk completes in a softirq and another in a timer interrupt, which nests the completion
/// probe. From Linux 6.1 the kernel then skips the inner run, and the backup probe is attached.
#[test]
#[ignore = "needs a guest"]
fn runs_that_the_kernel_skips_cost_no_row() {
    let (soft, hard) =
        (ScratchDisk::new(64 * MIB), ModuleDisk::null(&["irqmode=2", "completion_nsec=300000"]));
    let disks: [&Disk; 2] = [&soft, &hard];
    let before = disks.map(|disk| disk.set("nomerges", 2).wait_until_quiet());
    let recorder = Recorder::start(&["--disk", soft.name(), "--disk", hard.name()]);
    let jobs = disks.map(|disk| Fio::new(disk.path(), "randread").depth(16).ios(5000).spawn());
    jobs.into_iter().for_each(|job| drop(job.wait()));
    let tape = recorder.stop();
    for (disk, before) in disks.into_iter().zip(before) {
        assert_accounted_for(&tape, disk, disk.stats() - before);
    }
    assert_eq!((tape.lost(), tape.ends_unseen()), (0, tape.skips().0));
}

#[test]
#[ignore = "needs a guest"]
fn a_volumes_bios_that_find_no_state_are_counted() {
    let lower = ScratchDisk::new(64 * MIB);
    let volume = Volume::new("crowded", &format!("0 65536 delay {} 0 20", lower.path()));
    let job = Fio::new(volume.disk.path(), "randread").depth(64).ios(300);
    let (tape, _) = Recorder::around(&volume.disk, &["--max-inflight", "8"], || drop(job.run()));
    assert!(tape.lost() > 0 && tape.rows("loss").iter().all(|row| row["cause"] == "state-full"));
    assert_eq!(on_disk(&tape.block(), volume.disk.name()).len() as u64 + tape.lost(), 300);
}
