//! Each source's load, and the tracers that are compared on it.

use std::fs;
use std::os::unix::fs::MetadataExt;

use iotape_tests::Disk;

/// In `script`, `$0` is the output, `$PID` and `$LOAD` are the load's process and file, `$PEERS`
/// is the folder of libbpf-tools, and `$RECORD` starts iotape with no source.
pub struct Tracer {
    pub name: &'static str,
    pub script: String,
}

pub struct Case {
    pub source: &'static str,
    pub load: Vec<String>,
    /// What costs are given for, and how many of them the load makes.
    pub unit: (&'static str, u64),
    pub tracers: Vec<Tracer>,
    pub target: Option<Target>,
}

/// The first tracer should cost no more than the last.
pub struct Target {
    pub words: &'static str,
    /// Both have the kernel do the same work, which is far less than the load's own noise.
    pub leaves_out_load: bool,
}

fn tracer(name: &'static str, script: impl Into<String>) -> Tracer {
    Tracer { name, script: script.into() }
}

fn iotape(name: &'static str, options: &str) -> Tracer {
    tracer(name, format!("$RECORD --without block {options}"))
}

fn case(source: &'static str, load: &str, unit: (&'static str, u64), tracers: Vec<Tracer>) -> Case {
    Case { source, load: load.split(' ').map(String::from).collect(), unit, tracers, target: None }
}

impl Case {
    fn held_to(self, words: &'static str, leaves_out_load: bool) -> Self {
        Self { target: Some(Target { words, leaves_out_load }), ..self }
    }
}

pub fn all(disk: &Disk) -> Vec<Case> {
    let (turns, switches) = ("futex 200000", ("switch", 400_000));
    let (spin, run) = ("spin 1500", ("run", 1));
    let sampling = |unwind: &str| {
        let ours = format!("--with cpu --frequency 999 --unwind {unwind} --pid $PID");
        let theirs = format!("perf record -F 999 --call-graph {unwind} -N -p $PID -o $0");
        vec![iotape("iotape", &ours), tracer("perf record", theirs)]
    };
    let offcpu = vec![
        iotape("iotape", "--with offcpu --min-offcpu 1us --pid $PID"),
        tracer("offcputime", "$PEERS/offcputime -p $PID >$0"),
    ];
    let sched = vec![
        iotape("iotape", "--with sched --pid $PID"),
        tracer("runqlat", "$PEERS/runqlat -p $PID >$0"),
    ];
    let counters = vec![
        iotape("iotape", "--with counters --pid $PID"),
        tracer("perf stat", "perf stat -I 1000 -p $PID -o $0"),
    ];
    let funcs = vec![
        iotape("iotape", "--func $LOAD:traced_function --pid $PID"),
        tracer(
            "bpftrace",
            "bpftrace -o $0 -p $PID -e \"uprobe:$LOAD:traced_function { @start[tid] = nsecs } \
             uretprobe:$LOAD:traced_function { @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }\"",
        ),
    ];
    let events = vec![
        iotape("iotape", "--event syscalls:sys_enter_pread64 --pid $PID"),
        tracer("perf record", "perf record -N -e syscalls:sys_enter_pread64 -p $PID -o $0"),
    ];
    vec![
        case("events", "cached 500000 /bin/sh", ("hit", 500_000), events)
            .held_to("a tracepoint's hit costs at most perf record's", false),
        stacks(disk).held_to("stacks cost at most perf record's", false),
        case("cpu", spin, run, sampling("fp")).held_to("cpu costs at most perf record's", true),
        case("dwarf", spin, run, sampling("dwarf")).held_to("so does --unwind dwarf", true),
        case("offcpu", turns, switches, offcpu).held_to("offcpu costs at most offcputime's", false),
        case("sched", turns, switches, sched).held_to("sched costs at most runqlat's", false),
        case("counters", spin, run, counters).held_to("counters cost at most perf stat's", true),
        case("futex", turns, ("turn", 400_000), futex("--with futex")),
        case("funcs", "calls 200000", ("call", 200_000), funcs),
    ]
}

/// biostacks needs kprobes or fentry, which not every kernel allows.
fn stacks(disk: &Disk) -> Case {
    let device = fs::metadata(disk.path()).expect("find the disk").rdev();
    let device = libc::major(device) << 20 | libc::minor(device);
    let perf = format!("-g -N -p $PID -e block:block_bio_queue --filter dev=={device}");
    let tracers = vec![
        tracer("iotape", format!("$RECORD --disk {} --with stacks", disk.name())),
        tracer("iotape, without stacks", format!("$RECORD --disk {}", disk.name())),
        tracer("perf record, at Q alone", format!("perf record {perf} -o $0")),
    ];
    case("stacks", &format!("reads 50000 {}", disk.path()), ("I/O", 50_000), tracers)
}

fn futex(options: &str) -> Vec<Tracer> {
    vec![
        iotape("iotape, matching nothing", &format!("{options} --pid $PPID")),
        tracer("futexctn", "$PEERS/futexctn -p $PID >$0"),
        iotape("iotape --pid", &format!("{options} --pid $PID")),
        iotape("iotape --pid --sample 100", &format!("{options} --pid $PID --sample 100")),
    ]
}

pub fn futex_with_whole_host() -> Case {
    let options = "--with futex --without stacks";
    let mut tracers = futex(options);
    tracers.push(iotape("iotape, unfiltered", options));
    case("futex", "futex 10000", ("turn", 20_000), tracers)
}
