//! What a process costs, by the kernel's own accounts.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{FromRawFd, OwnedFd};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// The kernel times every BPF program for as long as this descriptor is open, and no longer.
pub fn time_bpf_programs() -> OwnedFd {
    const BPF_ENABLE_STATS: libc::c_int = 32;
    let run_time = 0u32;
    // SAFETY: the call reads only that one integer.
    let fd = unsafe { libc::syscall(libc::SYS_bpf, BPF_ENABLE_STATS, &raw const run_time, 4) };
    assert!(fd >= 0, "cannot turn on BPF statistics: {}", std::io::Error::last_os_error());
    // SAFETY: the kernel has just opened it for us.
    unsafe { OwnedFd::from_raw_fd(fd as i32) }
}

/// The sum of `figure` over the distinct BPF objects, told apart by `id`, that a process holds.
fn sum_over_objects(pid: u32, id: &str, figure: impl Fn(&str) -> Option<u64>) -> u64 {
    let files = fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
    let infos = files.filter_map(|file| fs::read_to_string(file.path()).ok());
    let objects: HashMap<_, _> =
        infos.filter_map(|info| number(&info, id).zip(figure(&info))).collect();
    objects.values().sum()
}

fn number(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

pub fn bpf_ns(pid: u32) -> u64 {
    sum_over_objects(pid, "prog_id:", |info| number(info, "run_time_ns:"))
}

/// CPU time so far, over all threads of a running process.
pub fn cpu_ns(pid: u32) -> u64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("list threads").flatten();
    let stats =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    stats.filter_map(|stat| number(&stat, "")).sum()
}

/// CPU time of all the children that have been waited for.
pub fn ended_children_ns() -> u64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("read resource usage");
    (usage.user_time() + usage.system_time()).num_nanoseconds() as u64
}

/// Resident memory and BPF maps. A map that is also mapped into the process counts once.
pub fn memory_bytes(pid: u32) -> u64 {
    let mappings =
        fs::read_to_string(format!("/proc/{pid}/smaps")).expect("read a process's mappings");
    let (mut is_map, mut resident_kib, mut ring_kib) = (false, 0, 0);
    for line in mappings.lines() {
        // A mapping's first line begins with its range of addresses, and the rest with a label.
        if !line.split(' ').next().is_some_and(|word| word.ends_with(':')) {
            is_map = line.ends_with("bpf-map");
            // A ring has no descriptor. Its data follows a page of its own, and is mapped twice.
            let address =
                |at| u64::from_str_radix(line.split(['-', ' ']).nth(at).unwrap_or(""), 16);
            if is_map && line.split(' ').nth(2) != Some("00000000") {
                ring_kib += (address(1).unwrap_or(0) - address(0).unwrap_or(0)) / 2 / 1024;
            }
        } else if !is_map {
            resident_kib += number(line, "Rss:").unwrap_or(0);
        }
    }
    (resident_kib + ring_kib) * 1024
        + sum_over_objects(pid, "map_id:", |info| number(info, "memlock:"))
}

/// What each further CPU would add to the maps that have a value for each.
pub fn per_cpu_bytes(pid: u32) -> u64 {
    const PER_CPU_TYPES: [u64; 2] = [5, 6];
    sum_over_objects(pid, "map_id:", |info| {
        let bytes =
            number(info, "value_size:")?.next_multiple_of(8) * number(info, "max_entries:")?;
        PER_CPU_TYPES.contains(&number(info, "map_type:")?).then_some(bytes)
    })
}
