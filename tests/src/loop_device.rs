//! Loop devices that the kernel detaches by itself, however this process ends.

use std::fs::File;
use std::os::fd::AsRawFd;

use nix::errno::Errno;

use crate::{Disk, wait_until};

const AUTOCLEAR: u32 = 4;
pub const PARTSCAN: u32 = 8;
pub const DIRECT_IO: u32 = 16;

/// `struct loop_config` of linux/loop.h, with names for only the fields in use.
#[repr(C)]
struct LoopConfig {
    backing_fd: u32,
    block_size: u32,
    before_flags: [u32; 13],
    flags: u32,
    after_flags: [u64; 30],
}
const _: () = assert!(size_of::<LoopConfig>() == 304);

mod ioctl {
    nix::ioctl_none_bad!(get_free, 0x4c82);
    nix::ioctl_write_ptr_bad!(configure, 0x4c0a, libc::c_void);
}

pub struct LoopDevice {
    // Dropped first, so that its settings are restored while the device is still ours.
    pub disk: Disk,
    _open: File,
}

impl LoopDevice {
    pub fn attach(backing: &File, flags: u32) -> Self {
        let config = LoopConfig {
            backing_fd: backing.as_raw_fd().cast_unsigned(),
            block_size: 512,
            before_flags: [0; 13],
            flags: flags | AUTOCLEAR,
            after_flags: [0; 30],
        };
        let mut claimed = None;
        wait_until("a loop device is free", || {
            claimed = Self::claim(&config);
            claimed.is_some()
        });
        let device = claimed.expect("the wait ends with a device");
        // A loop device keeps the settings of its previous user.
        device.disk.set("scheduler", "none").set("nomerges", 0).set("iostats", 1);
        device.disk.wait_until_quiet();
        device
    }

    /// Attaches the first free device, unless someone else gets to it first.
    fn claim(config: &LoopConfig) -> Option<Self> {
        let control = open("/dev/loop-control");
        // SAFETY: the descriptor is open, and the request takes no argument.
        let number =
            unsafe { ioctl::get_free(control.as_raw_fd()) }.expect("find a free loop device");
        let name = format!("loop{number}");
        let device = open(&format!("/dev/{name}"));
        // udev leaves a locked disk alone. Otherwise it would read it whenever a writer closed it.
        device.try_lock().ok()?;
        // SAFETY: the descriptor is open, and `config` has the layout that the request reads.
        match unsafe { ioctl::configure(device.as_raw_fd(), std::ptr::from_ref(config).cast()) } {
            Ok(_) => Some(Self { disk: Disk::named(&name), _open: device }),
            Err(Errno::EBUSY) => None,
            Err(error) => panic!("cannot attach {name}: {error}"),
        }
    }
}

fn open(path: &str) -> File {
    let file = File::options().read(true).write(true).open(path);
    file.unwrap_or_else(|error| panic!("cannot open {path}: {error}"))
}
