//! The `events` source, against programs whose calls are known and against perf.

use std::process::Command;

use iotape_tests::*;
use serde_json::{Value, json};

const COPY: [&str; 5] = ["dd", "if=/dev/zero", "of=/dev/null", "bs=77", "status=none"];
const WRITES: &str = "syscalls:sys_enter_write";

fn record(options: &[&str], command: &[&str]) -> Tape {
    Recorder::run(&[&["--without=block,system"], options, &["--"], command].concat())
}

fn copying(options: &[&str], blocks: u32) -> Tape {
    let tape = record(options, &[&COPY[..], &[&format!("count={blocks}")]].concat());
    assert!(tape.status.success(), "{}", tape.stderr);
    tape
}

fn recorder(arguments: &[&str]) -> Finished {
    Child::spawn(Command::new(program("iotape-record")).args(arguments)).wait()
}

#[test]
fn on_every_kernel_each_hit_is_a_row_with_its_thread_and_typed_fields() {
    needs_root!();
    let events = [
        &format!("{WRITES} if count == 77"),
        "sched:sched_process_ex*",
        "raw_syscalls:sys_enter if id == 1",
    ];
    let tape = copying(&events.map(|it| ["--event", it]).concat(), 300);
    assert_eq!(tape.lost(), 0);
    let writes = tape.rows("syscalls_sys_enter_write");
    assert_eq!(writes.len(), 300);
    let cells = |row: &Value| json!([row["comm"], row["fd"], row["count"], row["stack"]]);
    assert!(writes.iter().all(|row| cells(row) == json!(["dd", 1, 77, null])), "{}", writes[0]);

    let [exec] = &tape.rows("sched_sched_process_exec")[..] else { panic!("not one exec") };
    assert!(exec["filename"].as_str().unwrap().ends_with("/dd"), "{exec}");
    assert_eq!(exec["field_pid"], exec["pid"]);
    assert!(tape.rows("tasks").iter().any(|task| task["pid"] == exec["pid"]));
    let arguments = tape.rows("raw_syscalls_sys_enter")[0]["args"].as_str().unwrap().to_owned();
    let arguments: Vec<i64> = serde_json::from_str(&arguments).unwrap();
    assert_eq!((arguments.len(), arguments[0], arguments[2]), (6, 1, 77));
}

#[test]
fn on_every_kernel_the_format_of_every_tracepoint_is_understood() {
    needs_root!();
    let listing = recorder(&["--list-events"]).success().stdout;
    assert!(listing.lines().filter(|line| !line.starts_with(' ')).count() > 1000);
    assert!(listing.contains("sched:sched_switch\n    char[16] prev_comm\n    pid_t prev_pid\n"));
    let refusals = listing.lines().filter(|line| line.contains("cannot be recorded"));
    assert_eq!(Vec::from_iter(refusals.filter(|it| !it.contains("no table can have"))), [""; 0]);
}

#[test]
fn counts_equal_those_of_perf_stat() {
    needs_root!();
    mount_tracefs();
    let names = [WRITES, "syscalls:sys_exit_read", "syscalls:sys_enter_openat"];
    let perf = ["perf", "stat", "-x,", "-e", &names.join(",")];
    let options = names.map(|it| ["--event", it]).concat();
    let tape = record(&options, &[&perf[..], &COPY, &["count=5000"]].concat());
    for name in names {
        let line = tape.stderr.lines().find(|line| line.contains(&format!(",{name},"))).unwrap();
        let ours =
            &iotape_json(&["count", tape.path(), "--event", name, "--comm", "dd"])["rows"][0];
        assert_eq!(ours["hits"].to_string(), line.split(',').next().unwrap(), "{name}");
    }
}

#[test]
fn rows_and_counted_loss_add_up() {
    needs_root!();
    let tape = copying(&["--event", WRITES, "--buffer", "16KiB"], 200_000);
    let rows = tape.manifest()["rows"]["syscalls_sys_enter_write"].as_u64().unwrap();
    assert!(tape.lost() > 0 && rows + tape.lost() == 200_000, "{rows}, and {} lost", tape.lost());
    assert_eq!(iotape_json(&["count", tape.path()])["recording"]["lost"], tape.lost());
}

#[test]
fn views_group_by_fields_draw_stacks_and_join() {
    needs_root!();
    let script = "for size in 10 10 10 3000; do dd if=/dev/zero of=/dev/null bs=$size count=5 status=none; done";
    let options = ["--event", WRITES, "--event", "syscalls:sys_exit_write", "--with", "stacks"];
    let tape = record(&options, &["sh", "-c", script]);
    let count = |options: &[&str]| {
        iotape_json(&[&["count", tape.path(), "--event", WRITES], options].concat())["rows"].clone()
    };
    assert_eq!(
        count(&["--by", "count"]),
        json!([{"count": 10, "hits": 15}, {"count": 3000, "hits": 5}])
    );
    let sizes = &count(&["--field", "count", "--hist"])[0];
    assert_eq!(
        json!([sizes["sum_value"], sizes["p50_value"], sizes["max_value"]]),
        json!([15_150, 10, 3000])
    );
    assert_eq!(sizes["histogram"][0], json!({"low_value": 8, "high_value": 16, "count": 15}));
    let totals = &iotape_json(&["count", tape.path()])["rows"];
    assert_eq!(totals[1], json!({"event": "syscalls:sys_exit_write", "hits": 20}));

    let folded = iotape(&["flame", tape.path(), "--event", WRITES, "--folded"]).success().stdout;
    let whole =
        folded.lines().filter(|it| it.starts_with("dd;") && it.contains("__libc_start_main"));
    assert_eq!(
        whole.map(|it| it.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum::<u32>(),
        20
    );

    let between = "select count(*) as calls, min(x.time_ns - e.time_ns) as least_ns \
        from (select tid, time_ns, row_number() over (partition by tid order by time_ns) as n from syscalls_sys_enter_write) e \
        join (select tid, time_ns, row_number() over (partition by tid order by time_ns) as n from syscalls_sys_exit_write) x \
        on e.tid = x.tid and e.n = x.n";
    let pairs = &iotape_json(&["sql", tape.path(), between])["rows"][0];
    assert!(pairs["calls"] == 20 && number(&pairs["least_ns"]) > 0.0, "{pairs}");
}

#[test]
fn a_redacted_copy_keeps_the_figures_and_no_text_or_kernel_address() {
    needs_root!();
    let folder = tempfile::tempdir().unwrap();
    let secret = renamed("true", "payroll", folder.path()).display().to_string();
    let events = [
        "--event",
        "sched_process_exec if filename != \"ledger\"",
        "--event",
        "kmem:kmalloc",
        "--event",
        "fib:fib_table_lookup",
    ];
    let tape = record(&events, &[&secret]);
    let copy = folder.path().join("copy.tar.zst").display().to_string();
    iotape(&["redact", tape.path(), "-o", &copy]).success();
    let sql = |path, query| iotape_json(&["sql", path, query])["rows"].clone();
    let execs = "select * from sched_sched_process_exec";
    assert!(sql(tape.path(), execs).to_string().contains("payroll"));
    let kept = sql(&copy, execs).to_string() + &iotape_json(&["info", &copy]).to_string();
    assert!(
        kept.contains("field_pid") && !kept.contains("payroll") && !kept.contains("ledger"),
        "{kept}"
    );
    assert_eq!(iotape_json(&["count", &copy])["rows"].as_array().unwrap().len(), 2);
    let sums = "select sum(bytes_req) as bytes, min(ptr) < 0 or min(call_site) < 0 as has_addresses from kmem_kmalloc";
    let [original, redacted] = [tape.path(), &copy].map(|path| sql(path, sums)[0].clone());
    assert_eq!(original["has_addresses"], true);
    assert_eq!(redacted, json!({"bytes": original["bytes"], "has_addresses": false}));
}

#[test]
fn mistakes_get_their_remedies() {
    needs_root!();
    for (event, remedy) in [
        ("sched:sched_swich", "the nearest are sched:sched_switch"),
        ("sys_enter_openat if dfd < 0", "dfd & 0x80000000"),
        ("sched", "'sched:*'"),
        ("sched:sched_switch if prev_pdi == 1", "Its fields are prev_comm, prev_pid"),
        ("sched:sched_switch prev_pid == 1", "GROUP:NAME if FILTER"),
    ] {
        let tape = record(&["--event", event], &["true"]);
        assert!(!tape.status.success() && tape.stderr.contains(remedy), "{}", tape.stderr);
    }
}

/// Only a guest is recorded as a whole.
#[test]
#[ignore = "runs in the guests"]
fn on_every_kernel_the_recorders_own_hits_and_an_idle_cpus_do_no_harm() {
    assert!(in_guest());
    let events = ["raw_syscalls:sys_enter", "sched:sched_switch", "irq_vectors:irq_work_*"];
    let options = [
        &["--without=block,system", "--duration=1s"],
        &events.map(|it| ["--event", it]).concat()[..],
    ];
    let tape = Recorder::run(&options.concat());
    assert!(tape.status.success(), "{}", tape.stderr);
    assert!(
        tape.stderr.contains("irq_vectors:irq_work_exit cannot be recorded"),
        "{}",
        tape.stderr
    );
    assert!(tape.rows("raw_syscalls_sys_enter").len() < 100_000);
    assert!(tape.rows("sched_sched_switch").iter().any(|row| row["comm"] == "swapper"));
}
