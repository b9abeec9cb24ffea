//! Reaches tracefs, whether or not it is mounted.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::Path;

use nix::errno::Errno;

const MOUNT_POINT: &str = "/sys/kernel/tracing";

pub fn open() -> io::Result<File> {
    if Path::new(MOUNT_POINT).join("events").exists() {
        return File::open(MOUNT_POINT);
    }
    // A detached mount changes nothing for the host, and ends with its descriptor.
    const CLOSE_ON_EXEC: libc::c_uint = 1;
    const FSCONFIG_CMD_CREATE: libc::c_uint = 6;
    // SAFETY: the name outlives the call, no other pointer is passed, and each descriptor is new.
    unsafe {
        let context = libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC);
        let context = File::from_raw_fd(Errno::result(context)? as i32);
        let (fd, null) = (context.as_raw_fd(), std::ptr::null::<u8>());
        Errno::result(libc::syscall(libc::SYS_fsconfig, fd, FSCONFIG_CMD_CREATE, null, null, 0))?;
        let mount = libc::syscall(libc::SYS_fsmount, fd, CLOSE_ON_EXEC, 0);
        Ok(File::from_raw_fd(Errno::result(mount)? as i32))
    }
}
