//! The fast disk.

use std::fs::File;
use std::ops::Deref;

use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::Disk;
use crate::loop_device::{LoopDevice, PARTSCAN};

/// A loop device over memory. It starts idle and full of zeroes, with no scheduler.
pub struct ScratchDisk(LoopDevice);

impl ScratchDisk {
    pub fn new(bytes: u64) -> Self {
        Self(LoopDevice::attach(&memory_file(bytes), 0))
    }

    /// A disk whose partitions get devices of their own.
    pub fn partitionable(bytes: u64) -> Self {
        Self(LoopDevice::attach(&memory_file(bytes), PARTSCAN))
    }
}

impl Deref for ScratchDisk {
    type Target = Disk;

    fn deref(&self) -> &Disk {
        &self.0.disk
    }
}

/// A sparse file with no name, so only what is written takes memory and nothing can be left behind.
pub(crate) fn memory_file(bytes: u64) -> File {
    let file = File::from(
        memfd_create("iotape-lab", MFdFlags::MFD_CLOEXEC).expect("create a file in memory"),
    );
    file.set_len(bytes).expect("size a file in memory");
    file
}
