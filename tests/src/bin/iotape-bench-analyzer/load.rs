//! A synthetic load, shaped like a busy database host's. The same count gives the same requests.

use fastrand::Rng;

pub const DISKS: [&str; 2] = ["nvme0n1", "nvme1n1"];

pub const IOPS: f64 = 150_000.0;
const DISK_SECTORS: u64 = 1 << 31;

/// One disk completes nothing for the last part of each period.
const PAUSE_PERIOD_NS: u64 = 20_000_000_000;
const PAUSE_NS: u64 = 60_000_000;

pub struct Job {
    pub comm: &'static str,
    pub cgroup: &'static str,
    pub is_write: bool,
    percent: u32,
    kib: &'static [u32],
    is_sequential: bool,
    median_ns: f64,
}

const fn job(comm: &'static str, percent: u32, kib: &'static [u32], median_us: f64) -> Job {
    let (cgroup, median_ns) = ("/system.slice/db.service", median_us * 1e3);
    Job { comm, cgroup, is_write: false, percent, kib, is_sequential: false, median_ns }
}

pub const JOBS: [Job; 8] = [
    job("postgres", 52, &[8, 8, 8, 16], 90.0),
    Job { is_write: true, ..job("postgres", 12, &[8], 40.0) },
    Job { is_write: true, is_sequential: true, ..job("walwriter", 10, &[8, 16, 32], 30.0) },
    Job { is_write: true, ..job("checkpointer", 6, &[8, 64, 128], 120.0) },
    job("autovacuum", 5, &[8, 128], 150.0),
    Job { cgroup: "/system.slice/cache.service", ..job("cache", 9, &[4], 80.0) },
    Job { cgroup: "/backup", is_sequential: true, ..job("backup", 3, &[128, 256, 512], 400.0) },
    Job { cgroup: "/", is_write: true, ..job("kworker/u16:2", 3, &[4, 12, 256], 200.0) },
];

/// Times are since the start.
#[derive(Clone, Copy)]
pub struct Request {
    pub disk: usize,
    pub job: usize,
    pub cpu: u8,
    pub sector: u64,
    pub bytes: u32,
    pub queued: u64,
    pub allocated: u64,
    /// Reads are issued directly.
    pub inserted: Option<u64>,
    pub issued: u64,
    pub completed: u64,
}

impl Request {
    pub fn pid(&self) -> u32 {
        pid(self.job)
    }
}

pub fn pid(job: usize) -> u32 {
    1000 + job as u32
}

/// In the order in which they were queued.
pub fn requests(count: u64, iops: f64) -> impl Iterator<Item = Request> {
    let jobs = JOBS.iter().enumerate().flat_map(|(at, job)| (0..job.percent).map(move |_| at));
    let jobs = Vec::from_iter(jobs);
    let (mut rng, mut queued, mut heads) = (Rng::with_seed(1), 0, [0; JOBS.len()]);
    (0..count).map(move |_| {
        let index = jobs[rng.usize(..jobs.len())];
        let job = &JOBS[index];
        let bytes = job.kib[rng.usize(..job.kib.len())] * 1024;
        let (disk, sector) = match job.is_sequential {
            true => (1, heads[index] + index as u64 * (DISK_SECTORS / 8)),
            false => (rng.usize(..DISKS.len()), rng.u64(..DISK_SECTORS / 8) * 8),
        };
        heads[index] = (heads[index] + u64::from(bytes / 512)) % (DISK_SECTORS / 8);
        queued += 1 + (-(1.0 - rng.f64()).ln() * 1e9 / iops) as u64;
        let allocated = queued + around(600.0, &mut rng);
        let inserted = job.is_write.then(|| allocated + around(900.0, &mut rng));
        let issued = inserted.unwrap_or(allocated) + around(2_000.0, &mut rng);
        let mut completed = issued + around(job.median_ns, &mut rng);
        if disk == 0 && completed % PAUSE_PERIOD_NS >= PAUSE_PERIOD_NS - PAUSE_NS {
            completed = completed.next_multiple_of(PAUSE_PERIOD_NS) + rng.u64(..2_000_000);
        }
        let cpu = rng.u8(..8);
        Request {
            disk,
            job: index,
            cpu,
            sector,
            bytes,
            queued,
            allocated,
            inserted,
            issued,
            completed,
        }
    })
}

/// Log-logistic, for a long tail: one value in a thousand is over four times the median.
fn around(median: f64, rng: &mut Rng) -> u64 {
    let uniform = rng.f64();
    1 + (median * (uniform / (1.0 - uniform)).powf(0.2)) as u64
}
