//! Checks and disks that several of these tests share.

use std::fs::{self, File, OpenOptions};
use std::ops::Deref;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::process::Command;

use iotape_tests::*;

pub fn sh(script: &str) -> String {
    run(Command::new("bash").args(["-euc", script]))
}

/// A command that reads from the start of a disk, one 4 KiB request at a time.
pub fn read_blocks(disk: &Disk, count: u32) -> String {
    format!("dd if={} of=/dev/null iflag=direct bs=4k count={count} status=none", disk.path())
}

pub fn of_op<'a>(rows: &'a [Request], op: &str) -> Vec<&'a Request> {
    rows.iter().filter(|row| row.op == op).collect()
}

pub fn on_disk(rows: &[Request], disk: &str) -> Vec<Request> {
    rows.iter().filter(|row| row.disk == disk).cloned().collect()
}

pub fn median(values: impl IntoIterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values[values.len() / 2]
}

/// One request-based disk's rows are whole, and with its skips match diskstats in every counter.
/// Returns them.
#[track_caller]
pub fn assert_matches_diskstats(tape: &Tape, disk: &str, stats: DiskStats) -> Vec<Request> {
    let rows = on_disk(&tape.block(), disk);
    assert_eq!(tape.loss_causes(), "");
    for row in rows.iter().filter(|row| row.op != "passthrough") {
        assert!(row.state == "done" && row.total_ns() < 120_000 * MS, "{row:?}");
        assert_eq!(row.comm.is_none(), row.op == "device-flush", "{row:?}");
    }
    let skips = tape.skips();
    for (ops, count, sectors) in [
        (&["read"][..], stats.reads, stats.read_sectors),
        (&["write", "flush", "zeroes"], stats.writes, stats.write_sectors),
        (&["discard"], stats.discards, stats.discard_sectors),
        (&["device-flush"], stats.flushes, 0),
    ] {
        let chosen = rows.iter().filter(|row| ops.contains(&row.op.as_str()));
        skips.assert_count(chosen.clone().count(), count);
        skips.assert_sum(chosen.map(|row| row.bytes.unwrap() / 512).sum(), sectors);
    }
    let stored = &tape.disk(disk)["reconciliation"];
    let [diskstats, recorded, lost] =
        ["diskstats", "recorded", "lost"].map(|key| stored[key].as_u64().unwrap());
    assert_eq!([diskstats, recorded, lost], [stats.requests(), stats.requests(), 0], "{stored}");
    rows
}

#[repr(align(4096))]
struct Block([u8; 4096]);

/// A device or file opened for direct I/O by the test's own thread.
pub struct Direct(pub File);

impl Direct {
    pub fn open(path: &str, flags: i32) -> Self {
        Self(
            OpenOptions::new()
                .read(true)
                .write(true)
                .custom_flags(libc::O_DIRECT | flags)
                .open(path)
                .unwrap(),
        )
    }

    pub fn read(&self, offset: u64) -> std::io::Result<()> {
        self.0.read_exact_at(&mut Box::new(Block([0; 4096])).0, offset)
    }

    pub fn write(&self, offset: u64) -> std::io::Result<()> {
        self.0.write_all_at(&Box::new(Block([7; 4096])).0, offset)
    }
}

/// A guest's disk that exists while its module is loaded.
pub struct ModuleDisk {
    disk: Option<Disk>,
    module: &'static str,
}

impl ModuleDisk {
    pub fn null(parameters: &[&str]) -> Self {
        guest::modprobe(&[&["null_blk"], parameters].concat());
        Self::ready("nullb0", "null_blk")
    }

    pub fn scsi(parameters: &[&str]) -> Self {
        guest::modprobe(&["sd_mod"]);
        guest::modprobe(&[&["scsi_debug", "dev_size_mb=320", "delay=0"], parameters].concat());
        wait_until("sda can be opened", || File::open("/dev/sda").is_ok());
        Self::ready("sda", "scsi_debug")
    }

    pub fn zram() -> Self {
        guest::modprobe(&["zram"]);
        fs::write("/sys/block/zram0/disksize", "64M").unwrap();
        Self::ready("zram0", "zram")
    }

    fn ready(name: &str, module: &'static str) -> Self {
        let disk = Disk::named(name);
        disk.wait_until_quiet();
        Self { disk: Some(disk), module }
    }
}

impl Deref for ModuleDisk {
    type Target = Disk;

    fn deref(&self) -> &Disk {
        self.disk.as_ref().unwrap()
    }
}

impl Drop for ModuleDisk {
    fn drop(&mut self) {
        self.disk = None;
        let _ = Command::new("rmmod").arg(self.module).status();
    }
}

/// A fast disk that takes every scheduler, which a loop device on Linux 5.10 does not. Debian has no
/// scsi_debug for arm64.
pub fn schedulable_disk() -> Box<dyn Deref<Target = Disk>> {
    if in_guest() && cfg!(target_arch = "x86_64") {
        Box::new(ModuleDisk::scsi(&["lbpu=1"]))
    } else {
        Box::new(ScratchDisk::new(320 * MIB))
    }
}

/// The same, but each request takes milliseconds, so that a queue builds up.
pub fn slow_schedulable_disk() -> Box<dyn Deref<Target = Disk>> {
    if in_guest() {
        return Box::new(ModuleDisk::null(&[
            "irqmode=2",
            "completion_nsec=10000000",
            "hw_queue_depth=8",
            "gb=1",
        ]));
    }
    let disk = FaultDisk::new(64 * MIB);
    disk.service_time(millis(1));
    Box::new(disk)
}

/// A guest's device-mapper volume.
pub struct Volume {
    pub disk: Disk,
    name: String,
}

impl Volume {
    pub fn new(name: &str, table: &str) -> Self {
        guest::modprobe(&["dm_mod"]);
        run(Command::new("dmsetup").args(["create", name, "--noudevsync", "--table", table]));
        let kernel_name = sh(&format!(
            "dmsetup mknodes {name}; dmsetup info -c --noheadings -o blkdevname {name}"
        ));
        Self { disk: Disk::named(kernel_name.trim()), name: name.into() }
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let _ = Command::new("dmsetup").args(["remove", "--noudevsync", &self.name]).status();
    }
}
