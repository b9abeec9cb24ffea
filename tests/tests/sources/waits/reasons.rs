//! Each reason, injected, is the largest part of its victim's blocked time.

use std::collections::BTreeSet;
use std::process::Command;
use std::{fs, thread};

use iotape_tests::*;

use super::{calls, record, sh, sleeps_of};

#[track_caller]
fn assert_mostly(tape: &Tape, comm: &str, call: &str, reason: &str) {
    let row = calls(tape, comm, call);
    let parts = row["reasons"].as_object().unwrap().iter().filter(|(part, _)| *part != "run-queue");
    let largest = parts.max_by_key(|(_, ns)| ns.as_u64()).unwrap().0;
    let paths = || {
        let sleeps = tape.rows_with_paths("waits").into_iter().filter(|it| it["comm"] == comm);
        BTreeSet::from_iter(sleeps.map(|it| format!("{} {}", it["reason"], it["path"])))
    };
    assert_eq!(largest, reason, "{row} {:#?}", paths());
    assert!(
        row["reasons"]["other"].as_f64().unwrap_or(0.0) < 0.01 * number(&row["total_ns"]),
        "{row}"
    );
}

fn on_each_filesystem(test: impl Fn(&FaultDisk, &Mount, &str)) {
    for kind in Mount::KINDS {
        eprintln!("on {kind}");
        let disk = FaultDisk::cloud(320 * MIB);
        test(&disk, &Mount::of_kind(kind, disk.path()), kind);
        disk.heal();
    }
}

/// Each fault has a program of its own, so that one recording serves for all.
#[test]
fn on_every_kernel_a_journal_a_freeze_and_a_files_lock_are_told_apart() {
    needs_root!();
    on_each_filesystem(|disk, filesystem, _| {
        let folder = filesystem.path();
        run(&mut sh("dd if=/dev/zero of=held bs=1M count=2 oflag=direct; sync -f .", folder));
        // Btrfs serves a direct write through the cache, and now and then leaves a page there.
        run(&mut sh("dd if=held iflag=nocache count=0", folder));
        disk.service_time(millis(20));
        let recorder = record(disk, &[]);
        run(&mut sh("for n in 1 2 3; do : > $n; sync $n; done", folder));

        let frozen = filesystem.freeze();
        let waiters = ["mkdir new", "touch made"]
            .map(|line| Child::spawn(&mut sh(&format!("exec {line}"), folder)));
        waiters.iter().for_each(Child::wait_until_blocked);
        thread::sleep(millis(300));
        drop(frozen);
        waiters.into_iter().for_each(|it| drop(it.wait().success()));

        // A write to part of a page holds the inode's lock while it reads the rest.
        let hold = disk.hold();
        let patch = "exec dd if=/dev/zero of=held bs=100 count=1 conv=notrunc";
        let holder = Child::spawn(&mut sh(patch, folder));
        wait_until("its read is in flight", || disk.stats().in_flight > 0);
        holder.wait_until_blocked();
        let waiter = Child::spawn(&mut sh("exec truncate -s 1M held", folder));
        waiter.wait_until_blocked();
        thread::sleep(millis(300));
        hold.release();
        [holder, waiter].into_iter().for_each(|it| drop(it.wait().success()));
        let tape = recorder.stop();

        assert_mostly(&tape, "sync", "fsync", "journal");
        let mkdir = if cfg!(target_arch = "x86_64") { "mkdir" } else { "mkdirat" };
        assert_mostly(&tape, "mkdir", mkdir, "frozen");
        assert_mostly(&tape, "touch", "openat", "frozen");
        assert_mostly(&tape, "truncate", "ftruncate", "file-lock");
        let waker = |comm, reason| {
            let sleeps = sleeps_of(&tape, comm);
            sleeps.iter().find(|it| it["reason"] == reason).unwrap()["waker_comm"].clone()
        };
        assert_eq!(waker("truncate", "file-lock"), "dd");
        assert!(["fsfreeze", "touch"].map(Some).contains(&waker("mkdir", "frozen").as_str()));
    });
}

#[test]
fn on_every_kernel_a_flush_a_full_queue_and_a_cgroups_limit_are_told_apart() {
    needs_root!();
    let disk = FaultDisk::cloud(64 * MIB);
    disk.service_time(millis(10)).flush_time(millis(50));
    let limited = Confinement::new("limited", Limit::Iops(10));
    limited.enforce(&disk, true);
    let recorder = record(&disk, &[]);
    Fio::new(disk.path(), "write").comm("flusher").fsync().ios(5).run();
    let read =
        ["iflag=direct", "bs=4k", "count=12", "of=/dev/null", &format!("if={}", disk.path())];
    run(limited.command("dd").args(read));
    disk.set("nr_requests", 4);
    Fio::new(disk.path(), "randread").comm("flooder").depth(64).ios(100).run();
    let tape = recorder.stop();

    assert_mostly(&tape, "flusher", "fsync", "flush");
    assert_mostly(&tape, "dd", "read", "cgroup-limit");
    assert_mostly(&tape, "flooder", "io_submit", "queue-full");
    let throttled = tape.rows("block").into_iter().filter(|row| row["throttled"] == true);
    let cgroups = Vec::from_iter(throttled.map(|row| row["cgroup"].clone()));
    assert!(cgroups.len() >= 5 && cgroups.iter().all(|it| *it == limited.path), "{cgroups:?}");
}

#[test]
fn on_every_kernel_a_writer_that_outruns_its_disk_is_throttled() {
    needs_root!();
    on_each_filesystem(|disk, filesystem, kind| {
        if kind == "ext4" {
            // A periodic commit would queue behind the writeback, and hold the writer as long.
            run(&mut sh("mount -o remount,commit=600 $PWD && sync -f .", filesystem.path()));
        }
        let _limit = DirtyLimit::set(disk, kind, 8 * MIB);
        disk.cap(Cap::new(10_000, 12 * MIB, millis(0)));
        let recorder = record(disk, &[]);
        run(&mut sh("exec dd if=/dev/zero of=backup bs=1M count=24", filesystem.path()));
        assert_mostly(&recorder.stop(), "dd", "write", "dirty-throttling");
    });
}

#[test]
fn on_every_kernel_a_cgroup_that_is_short_of_memory_waits_for_it() {
    needs_root!();
    let disk = FaultDisk::cloud(320 * MIB);
    let filesystem = Mount::ext4(disk.path());
    let small = Confinement::new("small", Limit::Memory(12 * MIB));
    small.enforce(&disk, true);
    run(&mut sh("truncate -s 48M holes", filesystem.path()));
    let recorder = record(&disk, &["--min-wait", "1us"]);
    run(small.command("cksum").arg(filesystem.path().join("holes")));
    assert_mostly(&recorder.stop(), "cksum", "read", "memory");
}

#[test]
#[ignore = "it runs in guests"]
fn on_every_kernel_iocost_is_a_cgroups_limit() {
    assert!(in_guest());
    let (disk, job) = (guest::nvme(), Confinement::new("job", Limit::Iops(1)));
    let device = fs::read_to_string(format!("/sys/block/{}/dev", disk.name())).unwrap();
    let set = |file: &str, value: &str| {
        fs::write(format!("/sys/fs/cgroup/io.cost.{file}"), format!("{} {value}", device.trim()))
            .unwrap();
    };
    set("model", "ctrl=user model=linear rbps=100000000 rseqiops=20 rrandiops=20");
    set("qos", "enable=1 ctrl=user min=100 max=100");
    let recorder = record(&disk, &[]);
    let read =
        ["iflag=direct", "bs=4k", "count=30", "of=/dev/null", &format!("if={}", disk.path())];
    run(job.command("dd").args(read));
    let tape = recorder.stop();
    set("qos", "enable=0");
    assert_mostly(&tape, "dd", "read", "cgroup-limit");
}

#[test]
#[ignore = "it runs in guests, where every thread is the test's"]
fn on_every_kernel_a_network_filesystem_is_remote_and_other_sleeps_are_left_out() {
    assert!(in_guest());
    // A guest reads its programs over 9p, and the shell's vfork sleeps uninterruptibly.
    let recorder = Recorder::start(&["--without", "system"]);
    fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
    run(Command::new("dash").args(["-c", "cksum /usr/bin/bash; sleep 0.2; true"]));
    let tape = recorder.stop();
    let sleeps = tape.rows_with_paths("waits");
    assert!(sleeps.iter().all(|it| !it["path"].as_str().unwrap().contains("vfork")));
    assert!(sleeps.iter().all(|it| it["disk"].is_null()), "{sleeps:#?}");
}
