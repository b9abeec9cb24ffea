//! Helpers for reading /proc, which several sources share.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use procfs::FromRead;

/// The kernel's PROC_PID_INIT_INO.
pub const HOST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Reads a file as lossy UTF-8, since a comm or a path may hold any bytes.
pub fn text_of(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(8192);
    // `take` keeps `read_to_end` from first asking for the size, which /proc files do not have.
    File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Parses a /proc file through lossy UTF-8. procfs's own readers refuse a whole file for one name
/// that is not UTF-8.
pub fn parsed<T: FromRead>(path: impl AsRef<Path>) -> Option<T> {
    T::from_read(text_of(path.as_ref()).ok()?.as_bytes()).ok()
}

/// A path to an open file, even one that has been deleted.
pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// This asks the kernel, since /proc may hide a process or be another namespace's.
pub fn exists(pid: u32) -> bool {
    kill(Pid::from_raw(pid as i32), None) != Err(Errno::ESRCH)
}

pub fn no_such_process(pid: u32) -> String {
    format!("there is no process {pid}: give --pid a number that `ps` shows here")
}

pub fn process_of(thread: u32) -> Option<u32> {
    process_at(Path::new(&format!("/proc/{thread}")))
}

/// The PID of the process that owns the thread with this /proc folder.
pub fn process_at(folder: &Path) -> Option<u32> {
    let status = text_of(&folder.join("status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:"))?.trim().parse().ok()
}

/// A thread through which /proc shows the process's memory and files. Its first may have left.
pub fn living_thread(pid: u32) -> u32 {
    let is_alive = |tid: &u32| fs::read_link(format!("/proc/{tid}/root")).is_ok();
    let others = || {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        threads.filter_map(|it| it.file_name().to_str()?.parse().ok()).find(is_alive)
    };
    Some(pid).filter(is_alive).or_else(others).unwrap_or(pid)
}

/// A process and its current descendants.
pub fn tree(root: u32) -> Vec<u32> {
    [vec![root], descendants(root)].concat()
}

/// The current descendants of `ancestor`, with children after their parents.
pub fn descendants(ancestor: u32) -> Vec<u32> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for stat in all.filter_map(|process| process.stat().ok()) {
        children.entry(stat.ppid as u32).or_default().push(stat.pid as u32);
    }
    let (mut found, mut next) = (children.remove(&ancestor).unwrap_or_default(), 0);
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use nix::sys::memfd::{MFdFlags, memfd_create};

    use super::*;

    #[test]
    fn a_thread_whose_name_was_cut_inside_a_character_has_a_process() {
        let found = std::thread::spawn(|| {
            fs::write("/proc/thread-self/comm", b"caf\xc3").unwrap();
            process_of(nix::unistd::gettid().as_raw() as u32)
        });
        assert_eq!(found.join().unwrap(), Some(std::process::id()));
    }

    #[test]
    fn a_mount_in_latin_1_hides_no_other() {
        let file = memfd_create("mountinfo", MFdFlags::empty()).unwrap();
        let lines =
            b"1 0 8:1 / /caf\xe9 rw - ext4 /dev/sda1 rw\n2 0 8:2 / /db rw - xfs /dev/sda2 rw\n";
        fs::write(path_of(&file), lines).unwrap();
        let mounts: procfs::process::MountInfos = parsed(path_of(&file)).unwrap();
        assert_eq!(mounts.0[1].mount_point, Path::new("/db"));
    }
}
