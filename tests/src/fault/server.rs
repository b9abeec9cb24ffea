//! Serves the scripted file from inside this process, without risk of deadlock when it dies.
//!
//! A dying thread can wait for the disk beyond the reach of any signal: in a direct read, in the
//! last close of the loop device, or in an unmount. Only closing /dev/fuse ends that wait, and a
//! descriptor table closes only after its last thread has gone. So the server has a table of its
//! own, and holds nothing that could make it wait for the disk: no other descriptor, and no
//! namespace with a test's mounts.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, mpsc};
use std::{ptr, thread};

use fuser::{Config, Session, SessionACL};
use nix::errno::Errno;
use nix::unistd::gettid;

use super::file::ScriptedFile;
use super::script::Script;
use crate::namespace;

/// Opens a new scripted file. Its server ends once the file is no longer in use.
pub fn open(size: u64, script: Arc<Script>, is_concurrent: bool) -> File {
    let (send_path, receive_path) = mpsc::channel();
    let (_opening, opened) = mpsc::channel::<()>();
    thread::spawn(move || {
        namespace::return_to_original();
        drop_inherited_descriptors();
        let connection = File::options().read(true).write(true).open("/dev/fuse");
        let connection = OwnedFd::from(connection.expect("open /dev/fuse"));
        let mount = mount_detached(&connection);
        let file = ScriptedFile::new(size, script, is_concurrent);
        let session = Session::from_fd(file, connection, SessionACL::All, Config::default())
            .and_then(Session::spawn)
            .expect("start the FUSE server");

        let _ = send_path.send(format!("/proc/self/task/{}/fd/{}", gettid(), mount.as_raw_fd()));
        // From then on the open file alone keeps the filesystem alive.
        let _ = opened.recv();
        drop(mount);
        session.join().expect("serve the fault disk");
    });

    let path = receive_path.recv().expect("the FUSE server failed to start");
    let file = File::options().read(true).write(true).custom_flags(libc::O_DIRECT).open(path);
    let file = file.expect("open the fault disk's file");
    // Older loop drivers trust the cached size, which is 0 until somebody asks.
    file.metadata().expect("measure the fault disk's file");
    file
}

fn drop_inherited_descriptors() {
    // SAFETY: this closes only the calling thread's copies, and that thread uses none of them.
    let result =
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
    Errno::result(result).expect("give the FUSE server its own descriptor table");
}

/// Mounts FUSE in an anonymous namespace, where only the returned descriptor leads to it.
fn mount_detached(connection: &OwnedFd) -> OwnedFd {
    // SAFETY: the name is a C string, and the result is a new descriptor or an error.
    let context =
        unsafe { adopt(libc::syscall(libc::SYS_fsopen, c"fuse".as_ptr(), libc::FSOPEN_CLOEXEC)) };
    let configure = |command: libc::fsconfig_command, key: Option<&CStr>, value: Option<&CStr>| {
        let [key_ptr, value_ptr] = [key, value].map(|text| text.map_or(ptr::null(), CStr::as_ptr));
        // SAFETY: each pointer is null or a C string that outlives the call.
        let result = unsafe {
            libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), command, key_ptr, value_ptr, 0)
        };
        Errno::result(result)
            .unwrap_or_else(|error| panic!("cannot configure FUSE ({key:?}): {error}"));
    };

    let fd = CString::new(connection.as_raw_fd().to_string()).expect("digits hold no NUL");
    let regular_file = c"100600";
    for (key, value) in
        [(c"fd", &*fd), (c"rootmode", regular_file), (c"user_id", c"0"), (c"group_id", c"0")]
    {
        configure(libc::FSCONFIG_SET_STRING, Some(key), Some(value));
    }
    configure(libc::FSCONFIG_SET_FLAG, Some(c"allow_other"), None);
    configure(libc::FSCONFIG_CMD_CREATE, None, None);
    // SAFETY: the call takes only integers, and the result is a new descriptor or an error.
    unsafe {
        adopt(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), libc::FSMOUNT_CLOEXEC, 0))
    }
}

/// # Safety
///
/// `result` must be -1 or a descriptor that nothing else owns.
unsafe fn adopt(result: libc::c_long) -> OwnedFd {
    let fd = Errno::result(result).expect("mount FUSE");
    // SAFETY: the caller vouches for the descriptor.
    unsafe { OwnedFd::from_raw_fd(fd as RawFd) }
}
