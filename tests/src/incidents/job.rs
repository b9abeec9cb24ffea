//! The incidents themselves.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;

use super::plan::{Kind, Plan};
use crate::{Cap, Confinement, FaultDisk, Fio, MIB, Postgres, cpu_hogs, millis, renamed, run};

/// The file that readers read.
const TABLE: &str = "table.dat";

pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub disk: &'a FaultDisk,
    /// The victim's filesystem, and the culprit's, which is the same but for a shared cap.
    pub folder: &'a Path,
    pub culprits_folder: &'a Path,
    pub cgroup: &'a Confinement,
    pub postgres: Option<&'a Postgres>,
}

pub fn prepare(plan: &Plan, folder: &Path) {
    if plan.iops < 20_000 || plan.kind == Kind::BytesCap {
        fs::write(folder.join(TABLE), vec![1; 32 * MIB as usize]).expect("write a file to read");
    }
}

impl Stage<'_> {
    /// Returns when the incident is over.
    pub fn inject(&self, kind: Kind, length: Duration) {
        let Self { plan, disk, folder, .. } = self;
        let (rng, links) =
            (&mut Rng::with_seed(plan.variant), tempfile::tempdir().expect("a folder"));
        let as_culprit = |program| {
            let mut command = Command::new(renamed(program, &plan.culprit, links.path()));
            command.current_dir(folder);
            command
        };
        let mib = (plan.bytes_per_second as f64 * length.as_secs_f64()) as u64 / MIB;
        let zeroes = |of: &str| {
            ["if=/dev/zero".into(), format!("of={of}"), "bs=1M".into(), format!("count={mib}")]
        };
        let sync = || run(Command::new("sync").arg("-f").arg(folder));
        match kind {
            Kind::SlowThroughout | Kind::SlowForAWhile => {
                disk.service_time(millis(rng.u64(40..100)));
                thread::sleep(length);
                disk.service_time(plan.service_time);
            }
            Kind::Pause => {
                disk.pause(length);
                thread::sleep(length);
            }
            Kind::BufferedBackup => {
                let source = fs::File::create(links.path().join("data")).expect("create a file");
                source.set_len(mib * MIB).expect("size it");
                run(as_culprit("tar")
                    .args(["cf", "backup.tar", "-C"])
                    .arg(links.path())
                    .arg("data"));
                sync();
            }
            Kind::SyncedCopy => {
                _ = run(as_culprit("dd").args(zeroes("copy.img")).arg("conv=fsync"))
            }
            Kind::DirtyThrottling => _ = run(as_culprit("dd").args(zeroes("dump.bin"))),
            Kind::HeldInode => {
                let appends = [
                    "if=/dev/zero",
                    "of=events.log",
                    "bs=32M",
                    "oflag=direct,append",
                    "conv=notrunc",
                ];
                run(as_culprit("dd").args(appends).arg(format!("count={}", mib / 32)));
            }
            Kind::Checkpoint => _ = self.postgres.expect("it is PostgreSQL's").sql("checkpoint"),
            Kind::FullJournal => {
                fs::create_dir(folder.join("spool")).expect("make a folder");
                let names =
                    (0..rng.u32(12_000..30_000)).map(|number| format!("spool/{number:0>40}"));
                run(as_culprit("mkdir").args(names));
                // The incident lasts until the journal has committed them.
                sync();
            }
            Kind::Freeze => {
                let program = renamed("fsfreeze", &plan.culprit, links.path());
                run(Command::new(&program).arg("--freeze").arg(folder));
                thread::sleep(length);
                run(Command::new(&program).arg("--unfreeze").arg(folder));
            }
            Kind::CgroupLimit | Kind::ShortOfMemory | Kind::CpuQuota => {
                if kind == Kind::ShortOfMemory {
                    // Reclaim is quick unless the pages are dirty, and slow to write out.
                    sync();
                    disk.cap(Cap::new(plan.iops, 4 * MIB, plan.credit));
                }
                self.cgroup.enforce(disk, true);
                thread::sleep(length);
                self.cgroup.enforce(disk, false);
            }
            Kind::HealthyBusyCpus => {
                let _hogs = cpu_hogs(3);
                thread::sleep(length);
            }
            Kind::HealthyBusyDatabase | Kind::HealthySeeks | Kind::HealthyIdle => {
                thread::sleep(length)
            }
            _ => _ = self.reader(kind, rng).runtime(length).run(),
        }
    }

    fn reader(&self, kind: Kind, rng: &mut Rng) -> Fio {
        let job =
            |pattern| Fio::new(self.culprits_folder.join(TABLE), pattern).comm(&self.plan.culprit);
        let depth = rng.u32(24..=64);
        match kind {
            Kind::BytesCap if rng.bool() => job("read").block_size(MIB).depth(rng.u32(1..=4)),
            Kind::BytesCap => job("read").block_size(2 * MIB).set("ioengine", "psync"),
            Kind::Microbursts => {
                let burst = self.plan.iops * rng.u64(80..300) / 1000;
                let pause = format!("{}ms", rng.u32(600..900));
                job("randread").depth(depth).set("thinktime", pause).set("thinktime_blocks", burst)
            }
            _ if rng.bool() => job("randread").depth(depth),
            _ => job("randread").set("ioengine", "psync").set("numjobs", depth),
        }
    }
}
