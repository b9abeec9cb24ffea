//! Which task and which file each request is put down to.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use iotape_tests::*;
use serde_json::json;

use crate::support::*;

#[test]
fn the_task_is_the_submitter_even_when_a_worker_issues_the_request() {
    needs_root!();
    let disk = slow_schedulable_disk();
    // Past the device's tags, requests are issued later by whoever frees one.
    disk.set("scheduler", "mq-deadline").set("nomerges", 2);
    let job = |comm| Fio::new(disk.path(), "randread").depth(120).ios(400).comm(comm).spawn();
    let mut pids = [0; 2];
    let (tape, stats) = Recorder::around(&disk, &[], || {
        pids = ["first", "second"].map(job).map(|fio| fio.wait().pid)
    });
    let rows = assert_matches_diskstats(&tape, disk.name(), stats);
    for (comm, pid) in ["first", "second"].into_iter().zip(pids) {
        let is_own =
            |row: &&Request| row.is_from(comm) && row.pid == Some(pid) && row.tid != row.pid;
        tape.skips().assert_count(rows.iter().filter(is_own).count(), 400);
    }
}

#[test]
fn a_name_cut_inside_a_character_is_stored_as_valid_text() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let job = Fio::new(disk.path(), "read").ios(8).comm("éééééééé");
    let (tape, _) = Recorder::around(&disk, &[], || drop(job.run()));
    assert_eq!(tape.block()[0].comm.as_deref(), Some("ééééééé\u{fffd}"));
    assert_eq!(tape.rows("tasks")[0]["comm"], "ééééééé\u{fffd}");
}

#[test]
fn tasks_hold_the_parent_the_pid_inside_a_container_and_whether_it_is_the_command() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let folder = tempfile::tempdir().unwrap();
    let go = folder.path().join("go");
    // The shell is 1 in its namespace, and dd 2.
    let script = format!(
        "until [ -e {} ]; do sleep 0.05; done; unshare --pid --fork sh -c '{}; true'",
        go.display(),
        read_blocks(&disk, 8)
    );
    let recorder = Recorder::start(&["--disk", disk.name(), "--", "sh", "-c", &script]);
    (0..8).for_each(|_| Direct::open(disk.path(), 0).read(MIB).unwrap());
    File::create(go).unwrap();
    let tape = recorder.wait();

    let tasks = tape.rows("tasks");
    let task_at = |mib| {
        let row = tape.block().into_iter().find(|row| row.sector.unwrap() / 2048 == mib).unwrap();
        tasks
            .iter()
            .find(|task| task["pid"] == row.pid.unwrap())
            .unwrap_or_else(|| panic!("{tasks:#?}"))
    };
    let (inside, outside) = (task_at(0), task_at(1));
    assert_eq!(
        [&inside["comm"], &inside["ns_pid"], &inside["in_command"]],
        [&json!("dd"), &json!(2), &json!(true)]
    );
    assert_eq!(
        [&outside["ns_pid"], &outside["in_command"]],
        [&json!(std::process::id()), &json!(false)]
    );
    assert_eq!(outside["ppid"], std::os::unix::process::parent_id());
    assert_eq!(outside["pid_ns"], fs::metadata("/proc/self/ns/pid").unwrap().ino());
    assert_ne!(inside["pid_ns"], outside["pid_ns"]);
}

#[test]
fn a_pid_filter_keeps_that_process_and_counts_the_rest() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (tape, stats) =
        Recorder::around(&disk, &["--pid", &std::process::id().to_string()], || {
            Direct::open(disk.path(), 0).read(MIB).unwrap();
            sh(&read_blocks(&disk, 25));
        });
    tape.skips().assert_rows(tape.block().iter().map(|row| row.sector), [Some(2048)]);
    assert_eq!((tape.filtered(), &*tape.loss_causes(), stats.requests()), (25, "", 26));
    assert_eq!(tape.disk(disk.name())["reconciliation"]["filtered"], 25);
    assert!(tape.stderr.contains("hides journal threads"), "{}", tape.stderr);
}

#[test]
fn a_pid_filter_works_from_inside_a_pid_namespace() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let folder = tempfile::tempdir().unwrap();
    let tape = format!("{}/x.tape", folder.path().display());
    let script = format!(
        "mkfifo {tape}.go; (read -r < {tape}.go; exec {wanted}) & wanted=$!
         {recorder} -o {tape} --disk {disk} --pid $wanted & recorder=$!
         until [ -e {tape}/manifest.json ]; do kill -0 $recorder; sleep 0.05; done
         {other}; echo > {tape}.go; wait $wanted; kill $recorder; wait $recorder; echo $wanted",
        recorder = program("iotape-record").display(),
        disk = disk.name(),
        wanted = read_blocks(&disk, 8),
        other = read_blocks(&disk, 20),
    );
    let inner_pid = run(Command::new("unshare").args([
        "--pid",
        "--fork",
        "--mount-proc",
        "bash",
        "-euc",
        &script,
    ]));

    let rows = read_table::<Request>(&tape, "block");
    let [task] = &read_table::<serde_json::Value>(&tape, "tasks")[..] else {
        panic!("expected one task")
    };
    assert_eq!(task["ns_pid"].to_string(), inner_pid.trim());
    Skips::of(&tape).assert_count(rows.len(), 8);
    assert!(rows.iter().all(|row| task["pid"] == row.pid.unwrap()), "{rows:#?}");
}

#[test]
fn buffered_and_direct_io_name_their_file() {
    needs_root!();
    for mount in [Mount::ext4, Mount::xfs] {
        let disk = ScratchDisk::new(320 * MIB);
        let filesystem = mount(disk.path());
        fs::create_dir(filesystem.path().join("a folder")).unwrap();
        let path = filesystem.path().join("a folder/table.db");
        let name = path.to_str().unwrap();
        let (tape, _) = Recorder::around(&disk, &[], || {
            let mut file = File::create(&path).unwrap();
            file.write_all(&vec![1; MIB as usize]).unwrap();
            file.sync_all().unwrap();
            sh(&format!("dd if='{name}' iflag=nocache count=0 status=none; cksum '{name}'"));
            // Small direct reads take a path of their own.
            for size in ["64k", "4k"] {
                sh(&format!("dd if='{name}' of=/dev/null iflag=direct bs={size} status=none"));
            }
        });

        let rows = tape.block();
        let file = fs::metadata(&path).unwrap();
        let device = format!("{}:{}", libc::major(file.dev()), libc::minor(file.dev()));
        let named: Vec<_> = rows.iter().filter(|row| row.inode.is_some()).cloned().collect();
        for row in &named {
            assert_eq!(
                (row.file.as_deref(), row.inode, row.file_device.as_ref()),
                (Some(name), Some(file.ino()), Some(&device))
            );
        }
        for (op, times) in [("read", 3), ("write", 1)] {
            let bytes = of_op(&named, op).iter().map(|row| row.bytes.unwrap()).sum();
            tape.skips().assert_sum(bytes, times * MIB);
        }
    }
}
