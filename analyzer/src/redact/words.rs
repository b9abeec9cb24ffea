//! The fixed vocabularies of columns and keys. A value outside its vocabulary is replaced.

use iotape_format::read::declared_columns;
use iotape_format::tables::{CallEnding, FutexOp, FutexResult};
use iotape_format::{EndCause, LossCause, MissingField, Op, Rwbs, State};

use super::lists::is_among;
use super::rule::Rule::{self, Only};

macro_rules! one_of {
    ($words:expr) => {
        Only(|text| is_among($words, text))
    };
}

pub const OP: Rule = Only(|text| Op::parse(text).is_some());
pub const STATE: Rule = Only(|text| State::parse(text).is_some());
pub const LACK: Rule = Only(|text| MissingField::parse(text).is_some());
pub const FUTEX_OP: Rule = Only(|text| FutexOp::parse(text).is_some());
pub const FUTEX_RESULT: Rule = Only(|text| FutexResult::parse(text).is_some());
pub const SOURCE: Rule = Only(is_source);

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

pub const LOSS_CAUSE: Rule = Only(|text| LossCause::parse(text).is_some());
pub const END_CAUSE: Rule = Only(|text| EndCause::parse(text).is_some());
pub const SOURCE_STATE: Rule = one_of!("recorded unavailable");
pub const TOOL: Rule = one_of!("blktrace blkparse biosnoop");
pub const UNIT: Rule = one_of!("requests sectors");
pub const TASK_STATE: Rule = one_of!("interruptible uninterruptible idle stopped other");
pub const PROCESS_STATE: Rule = one_of!("R S D T t Z X x I P W K");
pub const CALL_ENDING: Rule = Only(|text| CallEnding::parse(text).is_some());
pub const METHOD: Rule = one_of!("true fp dwarf uretprobes instructions");

pub const EVENT: Rule = one_of!(
    "task-clock cpu-clock context-switches cpu-migrations page-faults minor-faults major-faults \
     cycles ref-cycles instructions cache-references cache-misses branches branch-misses \
     stalled-cycles-frontend stalled-cycles-backend L1-dcache-loads L1-dcache-load-misses \
     LLC-loads LLC-load-misses dTLB-loads dTLB-load-misses"
);

pub const SYSTEM_FILE: Rule = one_of!(
    "stat diskstats pressure/cpu pressure/io pressure/memory loadavg meminfo vmstat buddyinfo \
     net/dev net/snmp numastat cpu.max memory.max memory.high io.max cpu.stat memory.current \
     memory.events io.stat io.pressure cpu.cfs_quota_us cpu.cfs_period_us cpuacct.usage \
     memory.limit_in_bytes memory.usage_in_bytes memory.failcnt blkio.throttle.read_bps_device \
     blkio.throttle.write_bps_device blkio.throttle.read_iops_device \
     blkio.throttle.write_iops_device blkio.throttle.io_service_bytes blkio.throttle.io_serviced"
);
pub const SYSTEM_COUNTER: Rule = one_of!(include_str!("counters.txt"));

pub const QUEUE_SETTINGS: &str = "scheduler nr_requests max_sectors_kb read_ahead_kb nomerges \
    rotational write_cache fua wbt_lat_usec rq_affinity io_poll iostats logical_block_size \
    physical_block_size";

/// Each source has a table of its name.
pub fn is_source(text: &str) -> bool {
    !declared_columns(text).is_empty()
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b".:-TZ".contains(&byte))
}
