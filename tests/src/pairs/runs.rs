//! Single runs of fio, each on a new disk.

use std::time::Duration;

use crate::{FaultDisk, Fio, MIB, Recorder, ScratchDisk, Tape, millis};

const FLUSH_TIME: Duration = millis(1);
const TIME_PER_MIB: Duration = millis(4);

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Reads and writes at depth 4, on a disk that takes no more than that.
    Parallel,
    /// Writes, each with an fsync.
    Syncing,
    /// Reads, one at a time.
    Serial,
    /// Reads, one at a time, of which a fifth are 256 KiB.
    MixedSizes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// The service time is 25% longer.
    SlowerDevice,
    /// Depth 6, so that two requests always wait for a tag.
    Queueing,
    /// Flushes take 50% longer.
    SlowerFlushes,
    /// Every 50th request has ten times the service time.
    SlowTail,
    /// Four fifths of the reads are large.
    Mix,
}

impl Load {
    /// The disk's service time, and the length of a run.
    fn times(self) -> (Duration, Duration) {
        match self {
            // Ten times this must stand out from the few milliseconds that a busy processor adds.
            Self::Serial => (millis(1), millis(2500)),
            _ => (Duration::from_micros(400), millis(1500)),
        }
    }
}

impl Change {
    pub const ALL: [Self; 5] =
        [Self::SlowerDevice, Self::Queueing, Self::SlowerFlushes, Self::SlowTail, Self::Mix];

    pub fn load(self) -> Load {
        match self {
            Self::SlowerDevice | Self::Queueing => Load::Parallel,
            Self::SlowerFlushes => Load::Syncing,
            Self::SlowTail => Load::Serial,
            Self::Mix => Load::MixedSizes,
        }
    }

    pub fn right_outcome(self) -> &'static str {
        match self {
            Self::SlowerDevice | Self::SlowTail => "regression, device",
            Self::Queueing => "regression, queue",
            Self::SlowerFlushes => "regression, flush",
            Self::Mix => "pass, workload",
        }
    }
}

pub fn on_fault_disk(load: Load, change: Option<Change>) -> Tape {
    let (service_time, length) = load.times();
    let disk = FaultDisk::new(256 * MIB);
    disk.service_time(service_time).flush_time(FLUSH_TIME).time_per_mib(TIME_PER_MIB);
    disk.set("scheduler", "none").set("nr_requests", 4);
    let mut fio = match load {
        Load::Parallel => Fio::new(disk.path(), "randrw").depth(4),
        Load::Syncing => Fio::new(disk.path(), "randwrite").fsync(),
        Load::Serial => Fio::new(disk.path(), "randread"),
        Load::MixedSizes => Fio::new(disk.path(), "randread").set("bssplit", "4k/80:256k/20"),
    };
    match change {
        None => {}
        Some(Change::SlowerDevice) => _ = disk.service_time(service_time * 5 / 4),
        Some(Change::Queueing) => fio = fio.depth(6),
        Some(Change::SlowerFlushes) => _ = disk.flush_time(FLUSH_TIME * 3 / 2),
        Some(Change::SlowTail) => _ = disk.slow_every(50, service_time * 9),
        Some(Change::Mix) => fio = fio.set("bssplit", "4k/20:256k/80"),
    }
    record(disk.name(), fio, length)
}

/// Reads at depth 32, as fast as the processors allow.
pub fn on_memory_disk() -> Tape {
    let disk = ScratchDisk::new(256 * MIB);
    record(disk.name(), Fio::new(disk.path(), "randread").depth(32), millis(300))
}

fn record(disk: &str, fio: Fio, length: Duration) -> Tape {
    let recorder = Recorder::start(&["--disk", disk, "--host", "lab"]);
    fio.set("randrepeat", 0).set("norandommap", 1).runtime(length).run();
    recorder.stop()
}
