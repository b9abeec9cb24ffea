//! What each seed stands for.

use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{MIB, millis};

/// The rules were tuned on lower seeds.
pub const FIRST_FRESH_SEED: u64 = 77_016;
/// From here on, seeds draw only [`Store::Lmdb`] and [`Volume::Scheduled`] where their kind allows. No
/// rule may be tuned on those.
const FIRST_HELD_OUT_SEED: u64 = 77_208;
/// Lower seeds never draw [`Store::Redis`] or [`Volume::Uneven`].
const FIRST_VARIED_SEED: u64 = 73_200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    IopsCap,
    BytesCap,
    CapThroughout,
    Microbursts,
    SharedCap,
    SlowThroughout,
    SlowForAWhile,
    Pause,
    BufferedBackup,
    SyncedCopy,
    Checkpoint,
    FullJournal,
    DirtyThrottling,
    CgroupLimit,
    Freeze,
    HeldInode,
    ShortOfMemory,
    CpuQuota,
    FreezeThenCap,
    HealthyBusyDatabase,
    HealthySeeks,
    HealthyBenchmark,
    HealthyBusyCpus,
    HealthyIdle,
}
use Kind::*;

/// A seed's remainder by their number picks one.
pub const KINDS: [Kind; 24] = [
    IopsCap,
    BytesCap,
    CapThroughout,
    Microbursts,
    SharedCap,
    SlowThroughout,
    SlowForAWhile,
    Pause,
    BufferedBackup,
    SyncedCopy,
    Checkpoint,
    FullJournal,
    DirtyThrottling,
    CgroupLimit,
    Freeze,
    HeldInode,
    ShortOfMemory,
    CpuQuota,
    FreezeThenCap,
    HealthyBusyDatabase,
    HealthySeeks,
    HealthyBenchmark,
    HealthyBusyCpus,
    HealthyIdle,
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Store {
    Postgres,
    SqliteWal,
    SqliteRollback,
    Redis,
    Lmdb,
    /// A program that appends to a file and never syncs it.
    Log,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Volume {
    Steady,
    /// It has a cache to flush, and every fifth request takes several times as long.
    Uneven,
    /// It has an I/O scheduler with a short queue, and large requests take longer.
    Scheduled,
    /// It serves one request at a time, in 8 ms each.
    Seeking,
}

const NAMES: [&str; 12] = [
    "ledger",
    "indexer",
    "report-job",
    "orders",
    "archiver",
    "billing",
    "etl",
    "scanner",
    "search",
    "audit",
    "exporter",
    "mailer",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub kind: Kind,
    pub store: Store,
    pub volume: Volume,
    pub filesystem: String,
    pub service_time: Duration,
    /// The caps. The one that the incident is not about is out of reach.
    pub iops: u64,
    pub bytes_per_second: u64,
    pub credit: Duration,
    /// The store's changes a second.
    pub rate: u32,
    pub calm: Duration,
    pub length: Duration,
    pub victim: String,
    pub culprit: String,
    /// For the choices that only one kind makes.
    pub variant: u64,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let (rng, kind) = (&mut Rng::with_seed(seed), KINDS[seed as usize % KINDS.len()]);
        let (is_varied, is_held_out) = (seed >= FIRST_VARIED_SEED, seed >= FIRST_HELD_OUT_SEED);
        let stores: &[Store] = match kind {
            Checkpoint | HealthyBusyDatabase | CpuQuota => &[Store::Postgres],
            // PostgreSQL overwrites its log in place, and so seldom waits for a journal.
            FullJournal => &[Store::SqliteRollback, Store::Redis],
            DirtyThrottling | HeldInode | ShortOfMemory => &[Store::Log],
            HealthyBenchmark | HealthyIdle => &[Store::Nothing],
            _ if is_held_out => &[Store::Lmdb],
            _ => &[
                Store::Postgres,
                Store::Postgres,
                Store::SqliteWal,
                Store::SqliteRollback,
                Store::Redis,
            ],
        };
        let stores = Vec::from_iter(stores.iter().filter(|it| is_varied || **it != Store::Redis));
        let store = *stores[rng.usize(..stores.len())];
        let volume = match kind {
            HealthySeeks => Volume::Seeking,
            _ if is_held_out => Volume::Scheduled,
            _ if rng.u8(..4) == 0 && is_varied => Volume::Uneven,
            _ => Volume::Steady,
        };
        let (mut iops, mut bytes_per_second) = (20_000, 400 * MIB);
        match kind {
            IopsCap | CapThroughout | Microbursts | SharedCap | FreezeThenCap
            | HealthyBenchmark => {
                iops = rng.u64(500..1500);
            }
            BytesCap | BufferedBackup | SyncedCopy | Checkpoint | DirtyThrottling | FullJournal => {
                bytes_per_second = rng.u64(10..25) * MIB;
            }
            HeldInode => bytes_per_second = rng.u64(30..80) * MIB,
            _ => {}
        }
        let rate = match (kind, store) {
            (HealthySeeks, _) => rng.u32(3..8),
            (ShortOfMemory, _) => rng.u32(80..120),
            (_, Store::Postgres) => rng.u32(80..180),
            (_, Store::SqliteRollback | Store::Log) => rng.u32(15..30),
            _ => rng.u32(30..70),
        };
        let mut names = NAMES;
        rng.shuffle(&mut names);
        Self {
            kind,
            store,
            volume,
            // XFS logs so little for a folder that its log does not fill.
            filesystem: if rng.bool() || kind == FullJournal { "ext4" } else { "xfs" }.into(),
            service_time: Duration::from_micros(rng.u64(200..1500)),
            iops,
            bytes_per_second,
            credit: millis(if kind == Microbursts { 20 } else { rng.u64(50..500) }),
            rate,
            calm: millis(rng.u64(1500..3000)),
            length: millis(match kind {
                Pause | Freeze => rng.u64(800..3500),
                _ => rng.u64(3000..5000),
            }),
            victim: names[0].into(),
            culprit: names[1].into(),
            variant: rng.u64(..),
        }
    }

    /// SQLite needs no server, so the demo installs and starts none.
    pub fn demo() -> Self {
        Self {
            store: Store::SqliteWal,
            filesystem: "ext4".into(),
            iops: 600,
            rate: 50,
            length: millis(4000),
            victim: "orders".into(),
            culprit: "report-job".into(),
            ..Self::new(0)
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.kind >= HealthyBusyDatabase
    }

    /// The causes that are true of it. Large writes that use up a cap are both of the first pair.
    pub fn causes(&self) -> &'static [&'static str] {
        match self.kind {
            BufferedBackup | SyncedCopy | Checkpoint => &["heavy-writer", "saturated"],
            IopsCap | BytesCap | CapThroughout | Microbursts | SharedCap => &["saturated"],
            FreezeThenCap => &["saturated", "frozen"],
            SlowThroughout | SlowForAWhile => &["slow-device"],
            Pause => &["device-pause"],
            FullJournal => &["journal"],
            DirtyThrottling => &["dirty-throttling"],
            CgroupLimit => &["cgroup-limit"],
            Freeze => &["frozen"],
            HeldInode => &["file-lock"],
            ShortOfMemory => &["memory"],
            CpuQuota => &["cpu"],
            _ => &[],
        }
    }

    pub fn true_culprit(&self) -> Option<&str> {
        match self.kind {
            SlowThroughout | SlowForAWhile | Pause | CgroupLimit | ShortOfMemory | CpuQuota => None,
            Checkpoint => Some(&self.victim),
            _ => Some(&self.culprit),
        }
    }
}
