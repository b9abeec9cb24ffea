//! The `futex` source and its view.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::{Value, json};

const FUTEX_ALONE: [&str; 4] = ["--without", "block,system", "--with", "futex"];

fn record(options: &[&str], command: &[&str]) -> Tape {
    let tape = Recorder::run(&[&FUTEX_ALONE, options, &["--"], command].concat());
    assert!(tape.status.success(), "{}", tape.stderr);
    tape
}

fn view(tape: &Tape, options: &[&str]) -> Vec<Value> {
    iotape_json(&[&["futex", tape.path()], options].concat())["rows"].as_array().unwrap().clone()
}

#[track_caller]
fn named<'a>(rows: &'a [Value], name: &str) -> &'a Value {
    let found = Vec::from_iter(rows.iter().filter(|row| row["name"] == name));
    assert_eq!(found.len(), 1, "{name} in {rows:#?}");
    found[0]
}

#[track_caller]
fn assert_has(row: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key} in {row:#}");
    }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

/// How often each "name op result state" occurs among the calls on named futexes.
fn tally(tape: &Tape) -> BTreeMap<String, u64> {
    let locks = tape.rows("locks");
    let mut tally = BTreeMap::new();
    for call in tape.rows("futex") {
        let Some(lock) = locks.iter().find(|lock| lock["lock"] == call["lock"]) else { continue };
        let name = if lock["symbol"].is_null() { &lock["file"] } else { &lock["symbol"] };
        let words = [name, &call["op"], &call["result"], &call["state"]];
        *tally.entry(words.map(|it| it.as_str().unwrap_or("-")).join(" ")).or_default() += 1;
    }
    tally
}

fn tally_of<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> BTreeMap<String, u64> {
    counts.into_iter().map(|(call, count)| (call.into(), count)).collect()
}

/// `futex_calls park`, once it is ready. `setup` is for the shell that becomes it.
fn parked(subject: &Subject, setup: &str) -> Child {
    let script = format!("{setup}\nexec {} park", subject.path());
    let child = Child::spawn(Command::new("sh").args(["-ec", &script]));
    wait_until("its threads are parked", || child.stderr().contains("ready"));
    child
}

/// Records while each of `children` does its part, of which only the first's may show.
fn assert_follows_first(options: &[&str], children: &mut [Child]) {
    let recorder = Recorder::start(&[&FUTEX_ALONE, options].concat());
    for child in children.iter_mut() {
        child.signal(Signal::SIGUSR1);
        wait_until("it has done its part", || child.stderr().contains("done"));
    }
    let tape = recorder.stop();
    let expected = [
        ("never wait - unfinished", 1),
        ("begun wait - unfinished", 1),
        ("late wait ok partial", 1),
        ("late wake ok done", 1),
    ];
    assert_eq!((tally(&tape), tape.lost()), (tally_of(expected), 0));
    for call in tape.rows("futex") {
        assert_eq!(call["pid"], children[0].pid());
        assert_eq!(call["wait_ns"].is_null(), call["state"] == "partial" || call["op"] == "wake");
    }
}

#[test]
fn on_every_kernel_known_calls_give_exact_counts() {
    needs_root!();
    let subject = Subject::build("futex_calls.c", &[]);
    let tape = record(&[], &[subject.path(), "known"]);
    let mut expected = vec![
        ("handoff wait ok done", 20),
        ("handoff wake ok done", 10),
        ("handoff wake-bitset ok done", 10),
        ("timed wait timeout done", 5),
        ("timed wait-bitset timeout done", 5),
        ("nobody wake ok done", 7),
        ("stale wait again done", 3),
        ("refused wait-bitset error done", 1),
        ("zeroes wake ok done", 1),
        ("initialised wake ok done", 1),
        ("herd wait ok done", 6),
        ("herd wake ok done", 1),
        ("queue_from wait ok done", 3),
        ("queue_from cmp-requeue ok done", 1),
        ("queue_to wake ok done", 1),
        ("op_first wait ok done", 1),
        ("op_first wake-op ok done", 1),
        ("pi lock-pi ok done", 1),
        ("pi unlock-pi ok done", 2),
        ("pi_condition wait-requeue-pi ok done", 1),
        ("pi_condition cmp-requeue-pi ok done", 1),
        ("signalled wait interrupted done", 1),
        ("restarted wait interrupted done", 2),
        ("/memfd:shared wait ok done", 1),
        ("/memfd:shared wake ok done", 1),
    ];
    if tape.stdout.contains("futex_waitv") {
        expected.extend([("list_second futex_waitv ok done", 1), ("list_second wake ok done", 1)]);
    }
    if tape.stdout.contains("futex_wake") {
        expected.extend([("newer futex_wait ok done", 1), ("newer futex_requeue ok done", 1)]);
        expected.push(("newer_to futex_wake ok done", 1));
    }
    assert_eq!((tally(&tape), tape.lost()), (tally_of(expected), 0));
    let calls = tape.rows("futex");
    let matching = |key, value| calls.iter().filter(move |call| call[key] == value);
    assert_eq!(matching("result", "interrupted").count(), 3, "other restarts are no futex calls");
    assert_eq!(matching("state", "done").count(), calls.len());
    let pi = matching("op", "lock-pi").next().unwrap();
    assert_has(pi, json!({"owner_tid": pi["pid"], "owner_priority": pi["priority"]}));

    let rows = view(&tape, &[]);
    let has = |name, figures| assert_has(named(&rows, name), figures);
    has("handoff", json!({"count": 20, "wakes": 20, "asked": 40, "woken": 20, "empty_wakes": 0}));
    has("timed", json!({"count": 10, "timeouts": 10, "wakes": 0}));
    assert!(number(&named(&rows, "timed")["total_ns"]) >= 5 * 2 * MS);
    has("nobody", json!({"count": 0, "wakes": 7, "empty_wakes": 7}));
    has("stale", json!({"count": 0, "again": 3}));
    has("herd", json!({"count": 6, "broadcasts": 1, "herds": 1, "most_woken": 6}));
    has("queue_from", json!({"asked": 1, "woken": 1, "requeued": 2}));
    has("op_first", json!({"asked": 3, "woken": 1}));
    has("pi", json!({"kind": "pi", "wakes": 2, "empty_wakes": null, "inversions": 0}));
    has("pi_condition", json!({"wakes": 1, "empty_wakes": 0, "woken": null, "requeued": 1}));
    has("zeroes+0x200000", json!({"wakes": 1, "file": subject.path()}));

    let shared = rows.iter().find(|row| row["shared"] == true).unwrap();
    assert_has(shared, json!({"processes": 2, "count": 1, "wakes": 1, "woken": 1}));
    let addresses = calls.iter().filter(|call| call["shared"] == true).map(|it| &it["address"]);
    assert!(matches!(Vec::from_iter(addresses)[..], [one, other] if one != other));

    let mut children = [parked(&subject, ""), parked(&subject, "")];
    assert_follows_first(&["--pid", &children[0].pid().to_string()], &mut children);
}

#[test]
fn each_kind_of_pthread_mutex_ranks_first_beside_an_idle_pool() {
    needs_root!();
    let subject = Subject::build("futex_locks.c", &[]);
    for (mode, kind) in [("mutex", "lock"), ("robust", "lock"), ("pi", "pi")] {
        let tape = record(&["--with", "sched"], &[subject.path(), mode]);
        let rows = view(&tape, &[]);
        assert_has(&rows[0], json!({"name": "hot", "kind": kind, "count": 20}));
        let (total_ns, own_ns) = (number(&rows[0]["total_ns"]), tape.stdout.trim().parse());
        assert!((20 * 3 * MS..=own_ns.unwrap()).contains(&total_ns), "{total_ns} {}", tape.stdout);
        let pool = rows.iter().find(|row| row["symbol"] == "Pv").unwrap();
        assert_has(pool, json!({"kind": "idle", "count": 4}));
        assert!(number(&pool["total_ns"]) > total_ns);

        // The same join, the slow way.
        let (delays, mut run_queue_ns) = (tape.rows("sched"), 0);
        let is_hot = |call: &&Value| call["address"] == rows[0]["address"];
        for wait in tape.rows("futex").iter().filter(is_hot).filter(|it| !it["wait_ns"].is_null()) {
            let start = number(&wait["time_ns"]);
            let during = start..=start + number(&wait["wait_ns"]);
            let own = delays.iter().filter(|it| it["tid"] == wait["tid"]);
            let wakes = own.filter(|it| it["preempted"] == false);
            let wakes = wakes.map(|it| (number(&it["time_ns"]), number(&it["delay_ns"])));
            // Where the kernel skipped a switch, the delay's end is an estimate, which can lie after
            // the wait's. Only the part within the wait counts.
            let last = wakes.filter(|(at, _)| during.contains(at)).max();
            run_queue_ns += last.map_or(0, |(at, delay_ns)| delay_ns.min(during.end() - at));
        }
        assert!(run_queue_ns > 0);
        assert_eq!(rows[0]["run_queue_ns"], run_queue_ns);

        let threads = view(&tape, &["--by", "lock,thread"]);
        let waiters = threads.iter().filter(|row| row["name"] == "hot" && row["count"] == 1);
        assert_eq!(waiters.count(), 20);
    }
}

#[test]
fn a_rust_mutex_ranks_first_beside_an_idle_pool() {
    needs_root!();
    let subject = Subject::build("futex_mutex.rs", &[]);
    let rows = view(&record(&[], &[subject.path()]), &[]);
    assert_has(&rows[0], json!({"symbol": "futex_mutex::HOT", "kind": "lock"}));
    let pool = named(&rows, "futex_mutex::WORK");
    assert_eq!(pool["kind"], "idle");
    assert!(number(&pool["total_ns"]) > number(&rows[0]["total_ns"]));
}

#[test]
fn an_inversion_is_flagged_with_both_priorities_even_in_a_pid_namespace() {
    needs_root!();
    let subject = Subject::build("futex_locks.c", &[]);
    let contained = ["unshare", "--pid", "--fork", "--mount-proc", subject.path(), "inversion"];
    let tape = record(&["--with", "stacks"], &contained);
    let priorities = json!({"inversions": 20, "waiter_priority": 115, "owner_priority": 139});
    assert_has(named(&view(&tape, &[]), "hot"), priorities);
    let text = iotape(&["futex", tape.path()]).success().stdout;
    assert!(text.contains("nice -5") && text.contains("nice 19"), "{text}");
    for call in tape.rows("futex").iter().filter(|call| call["op"] == "lock-pi") {
        assert_eq!(call["owner_tid"], call["pid"]);
        assert!(call["stack"].is_i64(), "{call}");
    }
}

#[test]
fn sampling_is_scaled_and_keeps_no_step_with_a_rhythm() {
    needs_root!();
    let subject = Subject::build("futex_calls.c", &[]);
    let tape = record(&["--sample", "10"], &[subject.path(), "rhythm", "20000"]);
    let (rows, kept) = (view(&tape, &[]), tally(&tape));
    for name in ["even", "odd"] {
        let wakes = number(&named(&rows, name)["wakes"]);
        assert_eq!(wakes, 10 * kept[&format!("{name} wake ok done")]);
        // Seven standard deviations.
        assert!(wakes.abs_diff(20_000) < 3_000, "{wakes}");
    }
    assert_eq!(kept.len(), 2, "calls that were passed over are not partial: {kept:?}");
    assert!(iotape(&["futex", tape.path()]).success().stdout.contains("1 call in 10"));
}

#[test]
fn rows_and_loss_add_up_exactly_under_a_tiny_buffer() {
    needs_root!();
    let subject = Subject::build("futex_calls.c", &[]);
    let script = format!("kill -STOP $PPID; {} rhythm 20000; kill -CONT $PPID", subject.path());
    let tape = record(&["--buffer", "64k"], &["sh", "-c", &script]);
    assert!(tape.lost() > 0);
    assert_eq!(tape.rows("futex").len() as u64 + tape.lost(), 40_000);
    let recording = &iotape_json(&["futex", tape.path()])["recording"];
    assert_has(recording, json!({"complete": false, "lost": tape.lost()}));
}

#[test]
fn threads_that_die_leave_room_for_others() {
    needs_root!();
    let subject = Subject::build("futex_calls.c", &[]);
    // At most 7 of its 40 threads live at once.
    let tape = record(&["--max-inflight", "16"], &[subject.path(), "known"]);
    assert_eq!((tally(&tape)["handoff wait ok done"], tape.lost()), (20, 0));
}

#[test]
fn a_cgroup_chooses_its_threads() {
    needs_root!();
    let subject = Subject::build("futex_calls.c", &[]);
    let mounts = run(Command::new("findmnt").args(["-n", "-t", "cgroup2", "-o", "TARGET"]));
    let name = format!("/iotape-futex-{}", std::process::id());
    let folder = format!("{}{name}", mounts.lines().next().expect("cgroup v2 is mounted"));
    fs::create_dir(&folder).unwrap();
    let outcome = std::panic::catch_unwind(|| {
        let inside = parked(&subject, &format!("echo $$ > {folder}/cgroup.procs"));
        assert_follows_first(&["--cgroup", &name], &mut [inside, parked(&subject, "")]);
    });
    wait_until("the cgroup can be removed", || fs::remove_dir(&folder).is_ok());
    outcome.unwrap();
}

#[test]
#[cfg(target_arch = "x86_64")]
fn calls_of_32_bit_programs_are_left_out_and_said_to_be() {
    needs_root!();
    let subject = Subject::build("futex_calls.c", &[]);
    if !Command::new(subject.path()).arg("compat").status().unwrap().success() {
        return skip("this kernel runs no 32-bit programs");
    }
    let answer = iotape_json(&["futex", record(&[], &[subject.path(), "compat"]).path()]);
    assert_eq!(answer["rows"], json!([]));
    assert!(answer["notes"].to_string().contains("3 futex calls of 32-bit programs"), "{answer}");
}
