//! The fault disk: a real block device that misbehaves on cue.

mod cap;
mod file;
mod script;
mod server;
mod timer;

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Disk;
use crate::loop_device::{DIRECT_IO, LoopDevice};
pub use cap::Cap;
use script::Script;
pub use script::Served;

/// A loop device over a FUSE file in memory. It starts with no faults, and can be given new
/// ones while it runs. Delays that meet in one request add up.
pub struct FaultDisk {
    device: LoopDevice,
    script: Arc<Script>,
}

impl FaultDisk {
    /// A disk that serves one request at a time.
    pub fn new(bytes: u64) -> Self {
        Self::attach(bytes, false)
    }

    /// A disk like a cloud volume: it serves many requests at once, of at most 256 KiB each.
    pub fn cloud(bytes: u64) -> Self {
        let disk = Self::attach(bytes, true);
        disk.set("max_sectors_kb", 256);
        disk
    }

    /// Only for a cloud disk.
    pub fn cap(&self, cap: Cap) -> &Self {
        self.script.edit(|faults| faults.cap = Some(cap));
        self
    }

    fn attach(bytes: u64, is_concurrent: bool) -> Self {
        let script = Arc::<Script>::default();
        let file = server::open(bytes, Arc::clone(&script), is_concurrent);
        // Without direct I/O, older kernels would send a large request to the file page by page.
        let device = LoopDevice::attach(&file, DIRECT_IO);
        // Attaching flushes the file, though the disk has had no request.
        script.reset_counts();
        Self { device, script }
    }

    /// Every read, write and discard takes this long.
    pub fn service_time(&self, time: Duration) -> &Self {
        self.script.edit(|faults| faults.service_time = time);
        self
    }

    /// Reads, writes and discards take this much longer for each MiB.
    pub fn time_per_mib(&self, time: Duration) -> &Self {
        self.script.edit(|faults| faults.time_per_mib = time);
        self
    }

    /// Every flush takes this long.
    pub fn flush_time(&self, time: Duration) -> &Self {
        self.script.edit(|faults| faults.flush_time = time);
        self
    }

    /// A request that touches these bytes takes `delay` longer.
    pub fn slow_region(&self, bytes: Range<u64>, delay: Duration) -> &Self {
        self.script.edit(|faults| faults.slow_regions.push((bytes, delay)));
        self
    }

    /// A request that touches these bytes fails with EIO.
    pub fn error_region(&self, bytes: Range<u64>) -> &Self {
        self.script.edit(|faults| faults.error_regions.push(bytes));
        self
    }

    /// Every `nth` read, write or discard, counted from now, takes `delay` longer.
    pub fn slow_every(&self, nth: u64, delay: Duration) -> &Self {
        assert!(nth > 0, "requests are counted from 1");
        self.script.edit(|faults| faults.periodic = Some(script::Periodic { nth, delay, seen: 0 }));
        self
    }

    /// The disk starts no request for this long, from now. Returns at once.
    pub fn pause(&self, time: Duration) -> &Self {
        self.script.edit(|faults| faults.paused_until = Some(Instant::now() + time));
        self
    }

    /// The disk starts no request until the hold is released or dropped.
    pub fn hold(&self) -> Hold<'_> {
        self.script.edit(|faults| faults.holds += 1);
        Hold(&self.script)
    }

    /// Removes every fault and hold, and cuts short any delay under way.
    pub fn heal(&self) {
        self.script.heal();
    }

    /// The requests that the disk has answered so far.
    pub fn served(&self) -> Served {
        self.script.served()
    }
}

impl Deref for FaultDisk {
    type Target = Disk;

    fn deref(&self) -> &Disk {
        &self.device.disk
    }
}

impl Drop for FaultDisk {
    fn drop(&mut self) {
        // Restoring the settings and detaching both wait for the requests that are still out.
        self.heal();
    }
}

#[must_use = "the disk is released when this is dropped"]
pub struct Hold<'disk>(&'disk Script);

impl Hold<'_> {
    pub fn release(self) {}
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.edit(|faults| faults.holds = faults.holds.saturating_sub(1));
    }
}
