//! A filesystem's whole range of I/O reconciles exactly with /proc/diskstats.

use std::fs::{self, File};
use std::io::Write;

use iotape_tests::*;

use crate::support::*;

fn reconciles(mount: fn(&str) -> Mount) {
    if in_guest() {
        guest::modprobe(&["-a", "bfq", "kyber-iosched"]);
    }
    let disk = schedulable_disk();
    disk.set("max_sectors_kb", 64);
    let schedulers = disk.schedulers();
    assert!(schedulers.len() >= if in_guest() { 4 } else { 2 }, "{schedulers:?}");
    for scheduler in schedulers {
        disk.set("scheduler", &scheduler);
        let (tape, stats) = Recorder::around(&disk, &[], || {
            // Mounting and unmounting inside the recording leave no background I/O at either end.
            let filesystem = mount(disk.path());
            let folder = filesystem.path().display();
            for index in 0..12 {
                let mut file = File::create(format!("{folder}/{index}")).unwrap();
                file.write_all(&vec![1; 100_000 * (index + 1)]).unwrap();
                if index % 2 == 0 {
                    file.sync_all().unwrap();
                }
            }
            sh(&format!(
                "sync -f {folder}
                 dd if={folder}/11 of=/dev/null iflag=direct bs=1M status=none &
                 dd if={folder}/3 of=/dev/null iflag=direct bs=4k status=none &
                 dd if=/dev/zero of={folder}/log oflag=dsync bs=4k count=20 status=none
                 wait"
            ));
            fs::remove_file(format!("{folder}/10")).unwrap();
            sh(&format!("sync -f {folder}; fstrim {folder}"));
        });

        let rows = assert_matches_diskstats(&tape, disk.name(), stats);
        for op in ["read", "write", "flush", "device-flush", "discard"] {
            assert!(!of_op(&rows, op).is_empty(), "no {op} under {scheduler}");
        }
        assert!(
            rows.iter().any(|row| row.split && row.is_from("dd")),
            "no split under {scheduler}"
        );
        assert_eq!(tape.disk(disk.name())["queue"]["scheduler"], scheduler);
    }
}

#[test]
fn ext4_reconciles_under_every_scheduler() {
    needs_root!();
    reconciles(Mount::ext4);
}

#[test]
fn xfs_reconciles_under_every_scheduler() {
    needs_root!();
    reconciles(Mount::xfs);
}
