//! Load from threads of this process, which unlike fio can start at a known moment.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::MIB;

pub const DISK_BYTES: u64 = 1024 * MIB;
const ALIGNMENT: usize = 4096;

nix::ioctl_write_ptr_bad!(discard, 0x1277, [u64; 2]);

#[derive(Clone, Copy)]
pub enum Action {
    Read,
    Write,
    WriteAndSync,
    Discard,
}

/// Threads that each keep one direct request out, at a random place.
#[derive(Clone)]
pub struct Task {
    pub comm: &'static str,
    pub action: Action,
    pub bytes: u64,
    pub threads: u32,
    /// Requests a second over all threads, at random times. `None` is as fast as it can.
    pub rate: Option<u32>,
    /// Since the scenario's start.
    pub during: Range<Duration>,
}

impl Task {
    /// One thread's work. `note` is told of the bytes of each request just before it is sent.
    pub fn run(&self, disk: &File, start: Instant, mut rng: Rng, note: impl Fn(Range<u64>)) {
        let length = if matches!(self.action, Action::Discard) { 0 } else { self.bytes as usize };
        let mut memory = vec![0u8; length + ALIGNMENT];
        let skip = memory.as_ptr().align_offset(ALIGNMENT);
        let buffer = &mut memory[skip..skip + length];
        let mut next = start + self.during.start;
        loop {
            let mean = self.rate.map_or(0.0, |rate| f64::from(self.threads) / f64::from(rate));
            next += Duration::from_secs_f64(-mean * (1.0 - rng.f64()).ln());
            if next >= start + self.during.end {
                return;
            }
            sleep_until(next);
            let offset = rng.u64(..DISK_BYTES / self.bytes) * self.bytes;
            note(offset..offset + self.bytes);
            let result = match self.action {
                Action::Read => disk.read_exact_at(buffer, offset),
                Action::Write => disk.write_all_at(buffer, offset),
                Action::WriteAndSync => {
                    disk.write_all_at(buffer, offset).and_then(|()| disk.sync_data())
                }
                // SAFETY: the descriptor is open, and the request reads an offset and a length.
                Action::Discard => unsafe { discard(disk.as_raw_fd(), &[offset, self.bytes]) }
                    .map(drop)
                    .map_err(Into::into),
            };
            result.expect("do I/O on the fault disk");
            next = Instant::now();
        }
    }
}

pub fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}
