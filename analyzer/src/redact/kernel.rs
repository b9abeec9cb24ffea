//! Recognises the names that the kernel gives, which are the same on every host and so may stay.
//!
//! Each test matches the whole name: a user can call a thread `kworker/billing`, or an array
//! `md_billing`.

use iotape_format::SYNC_COMM;

use iotape_format::redaction::words::is_among;

use super::names::Names;

/// Disk name prefixes that numbers follow: `nvme0n1p2`, `dm-3`.
const NUMBERED_DISKS: &str = "ada bcache cciss!c dm- drbd fd loop md mmcblk mtdblock nbd nullb nvme \
                              pmem ram rbd scm sr ublkb zd zram";

/// Disk name prefixes that a letter or two follow, and then a partition's number.
const LETTERED_DISKS: &str = "dasd sd vd xvd";

/// Kernel threads' names, without any number at their end or anything from a slash on. The kernel
/// cuts names at 15 bytes.
const THREADS: &str = "btrfs-cleaner btrfs-transacti btrfs-transaction cpuhp dmcrypt_write \
    ext4lazyinit idle_inject iou-sqp- iou-wrk- jbd2 kauditd kblockd kcompactd kdevtmpfs kdmflush \
    khugepaged khungtaskd kjournald kmmpd ksmd ksoftirqd kswapd kthreadd kworker oom_reaper \
    rcu_preempt rcu_sched rcuc rcuog rcuop scsi_eh_ txg_sync watchdogd xfsaild z_rd_int z_wr_int \
    z_wr_iss";

/// Thread names that anyone might choose, so they count as the kernel's only before a slash.
const COMMON_WORDS: &str = "irq migration swapper watchdog";

const RAID_THREADS: &str = "raid recovery reshape resync";

const ZONES: &str = "DMA DMA32 Device HighMem Movable Normal";

/// The modules of Linux 6.12 and OpenZFS for storage, filesystems, virtual machines and servers'
/// networks. Any other may be a company's own.
const MODULES: &str = include_str!("modules.txt");

/// What /proc/kallsyms gives in a module's place for the kernel's own code.
const BUILT_IN: &str = "kernel bpf __builtin__ftrace __builtin__kprobes";

/// The words that distributions put in a release, between its numbers.
const RELEASE_WORDS: &str = "aarch amd amzn arch arm aws azure bpo cloud deb default eks el elrepo \
    fc gcp generic gke k kvm lowlatency lts microsoft oem oracle pve raspi rc rt standard uek WSL x";

/// Whether `binary` is the kernel or a well-known module: `[kernel]`, `[nvme_core]`.
pub fn is_public_module(binary: &str) -> bool {
    let name = binary.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    name.is_some_and(|name| is_among(BUILT_IN, name) || is_among(MODULES, name))
}

/// Redacts a kernel release. Whoever builds a kernel can end its release as they like, so the
/// release is kept only up to the first word that no distribution uses.
pub fn release(release: &str, names: &mut Names) -> String {
    let ends_word = |c: char| c.is_ascii_digit() || ".-+_~".contains(c);
    let mut public_bytes = 0;
    for piece in release.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word);
        if !word.is_empty() && !is_among(RELEASE_WORDS, word) {
            break;
        }
        public_bytes += piece.len();
    }
    let (public, own) = release.split_at(public_bytes);
    format!("{public}{}", names.replace("build", own))
}

pub fn is_disk(name: &str) -> bool {
    let after = |starts: &'static str| starts.split(' ').filter_map(|it| name.strip_prefix(it));
    let is_numbers = |rest: &str| rest.split(['n', 'c', 'd', 'p']).all(is_small_number);
    let is_letters = |rest: &str| {
        let letters = without_number(rest);
        matches!(letters.len(), 1 | 2) && letters.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    after(NUMBERED_DISKS).any(is_numbers)
        || after(LETTERED_DISKS).any(is_letters)
        || is_device_number(name)
}

/// `8:16`, or `8,16` as blktrace has it.
fn is_device_number(name: &str) -> bool {
    name.split_once([':', ',']).is_some_and(|(a, b)| is_small_number(a) && is_small_number(b))
}

/// Whether `name` is a CPU, a node or a zone: `cpu3`, `node0`, `node0/Normal`.
pub fn is_device(name: &str) -> bool {
    let (owner, zone) = name.split_once('/').unwrap_or((name, "Normal"));
    matches!(without_number(owner), "cpu" | "node") && is_among(ZONES, zone)
}

/// Redacts a thread's name. Views treat `kworker/` and `jbd2/` as roles, so a known prefix is kept
/// whatever follows it.
pub fn comm(comm: &str, names: &mut Names) -> String {
    let (head, tail) = comm.split_once('/').map_or((comm, None), |(head, tail)| (head, Some(tail)));
    let is_raid = head
        .split_once('_')
        .is_some_and(|(array, job)| is_disk(array) && is_among(RAID_THREADS, without_number(job)));
    let is_known = is_raid
        || head == SYNC_COMM
        || (head.starts_with("loop") && is_disk(head))
        || (tail.is_some() && is_among(COMMON_WORDS, head))
        || [head, without_number(head)].iter().any(|it| is_among(THREADS, it));
    match is_known {
        true if tail.is_none_or(is_instance) => comm.into(),
        true => format!("{head}/{}", names.replace_comm(comm)),
        false => names.replace_comm(comm),
    }
}

/// Whether a comm's part after the slash is the kernel's own: `u8:2`, `0:1H`, `sda1-8`, `dm-0-8`,
/// `u8:2+flush-8:0`.
fn is_instance(tail: &str) -> bool {
    tail.split([':', '-', '+']).all(|part| {
        is_small_number(part.trim_start_matches('u').trim_end_matches('H'))
            || is_disk(part)
            || matches!(part, "" | "dm" | "events" | "flush" | "kblockd" | "writeback")
    })
}

fn is_small_number(text: &str) -> bool {
    !text.is_empty() && without_number(text).is_empty()
}

/// Strips a trailing number. A number longer than a PID could be someone's account, and so is not
/// stripped.
fn without_number(text: &str) -> &str {
    let rest = text.trim_end_matches(|c: char| c.is_ascii_digit());
    if text.len() - rest.len() <= 7 { rest } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_stays_as_far_as_a_distribution_named_it() {
        let mut names = Names::new();
        for kept in ["6.12.117+deb13-amd64", "5.14.0-427.el9_4.x86_64", "6.8.0-1015-aws", ""] {
            assert_eq!(release(kept, &mut names), kept);
        }
        for (own, start) in [("6.1.0-acme2-amd64", "6.1.0-build-"), ("6.1-éco", "6.1-build-")] {
            let copy = release(own, &mut names);
            assert!(copy.starts_with(start) && !copy.contains("amd64"), "{copy}");
        }
    }

    #[test]
    fn only_whole_kernel_names_stay() {
        for disk in ["sda", "sdab3", "nvme0n1p2", "nvme0c1n1", "dm-12", "md127", "loop0", "8:16"] {
            assert!(is_disk(disk), "{disk}");
        }
        for name in ["md_billing", "sdata", "nvme", "dm-crypt", "loop0-pay", "vg-lv", "hdfs", ""] {
            assert!(!is_disk(name), "{name}");
        }
        let mut names = Names::new();
        for kept in [
            "kworker/u8:2",
            "kworker/0:1H",
            "jbd2/dm-0-8",
            "kswapd0",
            "md0_raid10",
            "loop3",
            "migration/1",
        ] {
            assert_eq!(comm(kept, &mut names), kept);
        }
        assert!(comm("jbd2/md_pay-8", &mut names).starts_with("jbd2/comm-"));
        for replaced in ["kworker-pay", "md0_pay", "migration", "loop", "writeback2024"] {
            assert!(comm(replaced, &mut names).starts_with("comm-"), "{replaced}");
        }
    }
}
