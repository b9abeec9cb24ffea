//! The one clock of a recording: the kernel's monotonic clock, plus an offset taken at the start.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use nix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy)]
pub struct Clock {
    /// The offset from this process's monotonic clock to the Unix epoch.
    to_epoch: i64,
    /// How far a time namespace sets this process's clock ahead of the one that BPF reads.
    ahead_of_kernel: i64,
}

impl Clock {
    pub fn new() -> Self {
        Self {
            to_epoch: read(ClockId::CLOCK_REALTIME) - read(ClockId::CLOCK_MONOTONIC),
            ahead_of_kernel: namespace_offset().unwrap_or(0),
        }
    }

    /// Nanoseconds since the Unix epoch.
    pub fn now(self) -> i64 {
        read(ClockId::CLOCK_MONOTONIC) + self.to_epoch
    }

    /// How far the wall clock has been set since the start, either way. A suspend counts too.
    pub fn stepped(self) -> Duration {
        Duration::from_nanos(read(ClockId::CLOCK_REALTIME).abs_diff(self.now()))
    }

    /// The current time as a BPF program would read it.
    pub fn kernel_now(self) -> u64 {
        (read(ClockId::CLOCK_MONOTONIC) - self.ahead_of_kernel) as u64
    }

    pub fn epoch_time(self, kernel_time: u64) -> i64 {
        kernel_time as i64 + self.ahead_of_kernel + self.to_epoch
    }
}

pub fn nanos(duration: Duration) -> i64 {
    duration.as_nanos() as i64
}

pub fn rfc3339(time_ns: i64) -> String {
    humantime::format_rfc3339_nanos(UNIX_EPOCH + Duration::from_nanos(time_ns as u64)).to_string()
}

fn read(clock: ClockId) -> i64 {
    nanos(clock_gettime(clock).expect("every Linux has this clock").into())
}

fn namespace_offset() -> Option<i64> {
    let offsets = fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let line = offsets.lines().find_map(|line| line.strip_prefix("monotonic"))?;
    let mut numbers = line.split_whitespace().map(|number| number.parse::<i64>().ok());
    Some(numbers.next()?? * 1_000_000_000 + numbers.next()??)
}
