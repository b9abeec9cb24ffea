//! The fixed vocabularies of columns and keys. A value outside its vocabulary is replaced.

use super::Rule::{self, OneOf, Only};
use crate::{EndCause, LossCause, MissingField, Op, Rwbs, State};

pub const OP: Rule = Only(Op::is_word);
pub const STATE: Rule = Only(State::is_word);
pub const LACK: Rule = Only(MissingField::is_word);

pub const RWBS: Rule = Only(Rwbs::is_valid);

/// A number, a time or `major:minor`.
pub const DIGITS: Rule = Only(is_digits);

pub const WRITER: Rule = Only(|text| {
    let (program, version) = text.rsplit_once(' ').unwrap_or_default();
    matches!(program, "iotape-record" | "iotape import") && is_digits(version)
});

pub const QUEUE_VALUE: Rule = Only(|text| {
    is_digits(text)
        || matches!(text, "write back" | "write through")
        || is_among("none mq-deadline kyber bfq noop deadline cfq", text)
});

pub const LOSS_CAUSE: Rule = Only(LossCause::is_word);
pub const END_CAUSE: Rule = Only(EndCause::is_word);
pub const SOURCE_STATE: Rule = OneOf("recorded unavailable");
pub const TOOL: Rule = OneOf("blktrace blkparse tracepoints biosnoop iosnoop");
pub const UNIT: Rule = OneOf("requests sectors");
pub const METHOD: Rule = OneOf("true fp dwarf uretprobes instructions");

pub const EVENT: Rule = OneOf(
    "task-clock cpu-clock context-switches cpu-migrations page-faults minor-faults major-faults \
     cycles ref-cycles instructions cache-references cache-misses branches branch-misses \
     stalled-cycles-frontend stalled-cycles-backend L1-dcache-loads L1-dcache-load-misses \
     LLC-loads LLC-load-misses dTLB-loads dTLB-load-misses",
);

pub const SYSTEM_FILE: Rule = OneOf(
    "stat diskstats pressure/cpu pressure/io pressure/memory loadavg meminfo vmstat buddyinfo \
     net/dev net/snmp numastat cpu.max memory.max memory.high io.max cpu.stat memory.current \
     memory.events io.stat io.pressure cpu.cfs_quota_us cpu.cfs_period_us cpuacct.usage \
     memory.limit_in_bytes memory.usage_in_bytes memory.failcnt blkio.throttle.read_bps_device \
     blkio.throttle.write_bps_device blkio.throttle.read_iops_device \
     blkio.throttle.write_iops_device blkio.throttle.io_service_bytes blkio.throttle.io_serviced",
);
pub const SYSTEM_COUNTER: Rule = OneOf(include_str!("counters.txt"));

pub const QUEUE_SETTINGS: &str = "scheduler nr_requests max_sectors_kb read_ahead_kb nomerges \
    rotational write_cache fua wbt_lat_usec rq_affinity io_poll iostats logical_block_size \
    physical_block_size";

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b".:-TZ".contains(&byte))
}

/// The recorder's and the importer's fixed messages, without their numbers.
const STOCK_PHRASES: [&str; 12] = [
    "the command exited with status ",
    "the time was up",
    "stopped by SIGINT",
    "stopped by SIGTERM",
    "stopped by SIGHUP",
    "an I/O took s or more",
    "an I/O took ms or more",
    "an I/O took µs or more",
    "it reached --max-size",
    "free space fell to --min-free",
    "blktrace says that it dropped  events",
    " futex calls of -bit programs are left out: record a -bit build",
];

pub fn is_stock_phrase(text: &str) -> bool {
    STOCK_PHRASES.contains(&text.replace(|c: char| c.is_ascii_digit() || c == '.', "").as_str())
}

pub fn is_among(words: &str, text: &str) -> bool {
    words.split_ascii_whitespace().any(|word| word == text)
}

/// Groups of tracepoints that are in the mainline kernel. Any other name may be one that a user or a vendor chose.
const PUBLIC_GROUPS: &str = "block btrfs cgroup compaction exceptions ext4 filelock filemap \
    huge_memory io_uring iomap ipi irq irq_vectors jbd2 kmem lock migrate mmap mmap_lock module napi \
    net nfs nvme oom pagemap power raw_syscalls rcu sched scsi signal skb sock sunrpc syscalls task \
    tcp timer tlb udp vmscan wbt workqueue writeback xfs";

pub fn is_public_tracepoint(tracepoint: &str) -> bool {
    tracepoint.split_once(':').is_some_and(|(group, _)| is_among(PUBLIC_GROUPS, group))
}
