//! Refuses --uretprobes where they would crash the target. On x86-64, a uretprobe returns by a
//! system call since Linux 6.11. Until 6.12.14 and 6.13.3, a seccomp filter that does not know the
//! call crashes its process.

use anyhow::{Result, ensure};
use procfs::process::{Process, Status};

use crate::host::proc::parsed;

/// Without `pids`, any process may reach a probe.
pub fn check(release: &str, pids: &[u32]) -> Result<()> {
    let is_unfiltered = |pid: &u32| {
        let threads = Process::new(*pid as i32).and_then(|process| process.tasks());
        threads.is_ok_and(|threads| {
            let status = |tid| parsed::<Status>(format!("/proc/{pid}/task/{tid}/status"));
            threads
                .flatten()
                .all(|it| status(it.tid).is_some_and(|it| it.seccomp.unwrap_or(0) == 0))
        })
    };
    ensure!(
        !filters_uretprobes(release) || (!pids.is_empty() && pids.iter().all(is_unfiltered)),
        "on Linux {release}, a uretprobe crashes a process with a seccomp filter, as most containers \
         have: leave out --uretprobes, or give the --pid of a process without one"
    );
    Ok(())
}

/// Tests the kernel's version, since the only feature test would be to crash a process.
fn filters_uretprobes(release: &str) -> bool {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit());
    let version = [(); 3].map(|()| numbers.next().and_then(|n| n.parse().ok()).unwrap_or(0_u32));
    cfg!(target_arch = "x86_64") && matches!(version, [6, 11, _] | [6, 12, ..14] | [6, 13, ..3])
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn only_the_affected_kernels_are_refused() {
        for release in ["6.11.0-29-generic", "6.12.13", "6.13-rc1"] {
            assert!(check(release, &[]).is_err(), "{release}");
        }
        for release in ["5.10.0-35-amd64", "6.10.14", "6.12.14+deb13", "6.13.3", "6.14.0"] {
            assert!(check(release, &[]).is_ok(), "{release}");
        }
    }
}
