//! The system calls that may wait for storage, and how each names its file.

use Names::{Fd, Iocbs, Nothing, Path, Transferred};

/// Each holds the index of the argument.
#[derive(Clone, Copy)]
pub enum Names {
    Nothing,
    Fd(u8),
    /// By a descriptor too, and the kernel counts the call as a read or a write.
    Transferred(u8),
    Path(u8),
    Iocbs(u8),
}

#[derive(Clone, Copy)]
pub struct Syscall {
    pub number: i64,
    pub name: &'static str,
    pub names: Names,
}

macro_rules! calls {
    ($($names:expr => $($constant:ident)+;)+) => {
        &[$($(Syscall {
            number: libc::$constant,
            name: stringify!($constant).split_at("SYS_".len()).1,
            names: $names,
        },)+)+]
    };
}

const EVERYWHERE: &[Syscall] = calls! {
    Transferred(0) => SYS_read SYS_pread64 SYS_readv SYS_preadv SYS_preadv2
        SYS_write SYS_pwrite64 SYS_writev SYS_pwritev SYS_pwritev2;
    Transferred(2) => SYS_splice SYS_copy_file_range;
    Fd(0) => SYS_fsync SYS_fdatasync SYS_syncfs SYS_sync_file_range SYS_readahead SYS_fallocate
        SYS_ftruncate SYS_ioctl SYS_lseek SYS_getdents64 SYS_fstat SYS_fchmod SYS_fchown
        SYS_fgetxattr SYS_fsetxattr;
    Path(0) => SYS_truncate SYS_execve SYS_getxattr SYS_lgetxattr SYS_setxattr SYS_lsetxattr;
    Path(1) => SYS_openat SYS_openat2 SYS_mkdirat SYS_mknodat SYS_unlinkat SYS_renameat2 SYS_linkat
        SYS_readlinkat SYS_newfstatat SYS_statx SYS_faccessat SYS_faccessat2 SYS_fchmodat
        SYS_fchownat SYS_utimensat;
    Path(2) => SYS_symlinkat;
    Iocbs(2) => SYS_io_submit;
    // The descriptor of a close may already be another file's.
    Nothing => SYS_close SYS_sync SYS_msync SYS_io_uring_enter SYS_mount SYS_umount2;
};

#[cfg(target_arch = "x86_64")]
const OF_THIS_ARCHITECTURE: &[Syscall] = calls! {
    Transferred(0) => SYS_sendfile;
    Fd(0) => SYS_fadvise64;
    Path(0) => SYS_open SYS_creat SYS_mkdir SYS_rmdir SYS_unlink SYS_rename SYS_link SYS_readlink
        SYS_stat SYS_lstat SYS_access SYS_chmod SYS_chown SYS_lchown;
    Path(1) => SYS_renameat SYS_symlink;
};

/// The libc crate lacks these for some C libraries.
#[cfg(target_arch = "aarch64")]
const OF_THIS_ARCHITECTURE: &[Syscall] = &[
    Syscall { number: 38, name: "renameat", names: Path(1) },
    Syscall { number: 71, name: "sendfile", names: Transferred(0) },
    Syscall { number: 223, name: "fadvise64", names: Fd(0) },
];

pub fn on_storage() -> impl Iterator<Item = &'static Syscall> {
    EVERYWHERE.iter().chain(OF_THIS_ARCHITECTURE)
}

pub fn names_a_path(number: i64) -> bool {
    on_storage().any(|call| call.number == number && matches!(call.names, Path(_)))
}

#[cfg(test)]
mod tests {
    use iotape_format::redaction::words::is_among;
    use iotape_format::tables::WAIT_CALLS;

    #[test]
    fn a_redacted_copy_keeps_every_name() {
        for call in super::on_storage() {
            assert!(is_among(WAIT_CALLS, call.name), "{}", call.name);
        }
    }
}
