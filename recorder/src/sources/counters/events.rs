//! The events that can be counted, under perf's names.

use perf_event_open_sys::bindings::*;

pub const DEFAULT: &str = "task-clock,context-switches,cpu-migrations,page-faults,cycles,\
                           instructions,cache-references,cache-misses,branches,branch-misses";

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub name: &'static str,
    /// A `PERF_TYPE_*`.
    pub family: u32,
    pub config: u64,
}

pub const KINDS: &[Kind] = &[
    software("task-clock", PERF_COUNT_SW_TASK_CLOCK),
    software("cpu-clock", PERF_COUNT_SW_CPU_CLOCK),
    software("context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES),
    software("cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS),
    software("page-faults", PERF_COUNT_SW_PAGE_FAULTS),
    software("minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN),
    software("major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    hardware("cycles", PERF_COUNT_HW_CPU_CYCLES),
    hardware("ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES),
    hardware("instructions", PERF_COUNT_HW_INSTRUCTIONS),
    hardware("cache-references", PERF_COUNT_HW_CACHE_REFERENCES),
    hardware("cache-misses", PERF_COUNT_HW_CACHE_MISSES),
    hardware("branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
    hardware("branch-misses", PERF_COUNT_HW_BRANCH_MISSES),
    hardware("stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
    hardware("stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
    loads("L1-dcache-loads", PERF_COUNT_HW_CACHE_L1D, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
    loads("L1-dcache-load-misses", PERF_COUNT_HW_CACHE_L1D, PERF_COUNT_HW_CACHE_RESULT_MISS),
    loads("LLC-loads", PERF_COUNT_HW_CACHE_LL, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
    loads("LLC-load-misses", PERF_COUNT_HW_CACHE_LL, PERF_COUNT_HW_CACHE_RESULT_MISS),
    loads("dTLB-loads", PERF_COUNT_HW_CACHE_DTLB, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
    loads("dTLB-load-misses", PERF_COUNT_HW_CACHE_DTLB, PERF_COUNT_HW_CACHE_RESULT_MISS),
];

const fn software(name: &'static str, config: u32) -> Kind {
    Kind { name, family: PERF_TYPE_SOFTWARE, config: config as u64 }
}

const fn hardware(name: &'static str, config: u32) -> Kind {
    Kind { name, family: PERF_TYPE_HARDWARE, config: config as u64 }
}

const fn loads(name: &'static str, cache: u32, result: u32) -> Kind {
    let config = cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | result << 16;
    Kind { name, family: PERF_TYPE_HW_CACHE, config: config as u64 }
}

impl Kind {
    pub fn is_hardware(self) -> bool {
        self.family != PERF_TYPE_SOFTWARE
    }

    /// Whether the event would always count 0 if the kernel were excluded.
    pub fn happens_only_in_kernel(self) -> bool {
        matches!(self.name, "context-switches" | "cpu-migrations")
    }
}
