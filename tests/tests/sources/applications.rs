//! What `report` and the views of threads say of programs in five languages.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use iotape_tests::applications::{Plan, SCENARIOS};
use iotape_tests::*;
use serde_json::Value;

const THREADS_ONLY: [&str; 2] = ["--without", "block,waits"];

fn contend() -> Subject {
    Subject::build("contend.c", &["-O2", "-fomit-frame-pointer"])
}

fn record(options: &[&str], command: &[&str]) -> Tape {
    Recorder::run(&[&THREADS_ONLY, options, &["--"], command].concat())
}

#[test]
fn the_first_finding_is_right_in_each_scenario() {
    needs_root!();
    let disk = ScratchDisk::new(16 * MIB);
    let mut wrong = Vec::new();
    for plan in (0..SCENARIOS.len() as u64).map(Plan::new) {
        let (report, is_right) = plan.judge(plan.play(&disk).path());
        wrong.extend((!is_right).then(|| format!("{plan:?}: {:#}", report["findings"])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_lock_among_threads_that_fill_the_cpus_is_only_a_note() {
    needs_root!();
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("lines").display().to_string();
    run(Command::new("shuf").args(["-i", "1-4000000", "-o", &input]));
    let threads = format!("--parallel={}", 8 * std::thread::available_parallelism().unwrap().get());
    let sort = ["sort", &threads, "-S", "1G", "-o", "/dev/null", &input];
    let report = iotape_json(&["report", record(&["--with", "futex,sched"], &sort).path()]);
    let lock = report["findings"].as_array().unwrap().iter().find(|it| it["cause"] == "contention");
    assert_eq!(
        lock.expect("sort's threads take turns at its merge's nodes")["severity"],
        "note",
        "{report:#}"
    );
    // Each node has a lock of its own, and one finding tells of all that the same code takes.
    let texts = report["findings"].as_array().unwrap().iter().filter_map(|it| it["text"].as_str());
    let places = Vec::from_iter(
        texts.filter_map(|text| Some(text.split_once(" in sort+")?.1.split_once(". That was")?.0)),
    );
    let repeats = places.iter().enumerate().filter(|(at, it)| places[..*at].contains(it));
    assert_eq!(repeats.count(), 0, "{report:#}");
}

#[test]
fn a_holder_is_named_through_a_tail_call_and_an_idle_pool_is_left_out() {
    needs_root!();
    let subject = Subject::build("cache.cpp", &["-O2", "-fomit-frame-pointer"]);
    for sources in ["offcpu", "futex,offcpu"] {
        let tape =
            record(&["--with", sources], &[subject.path(), "mutex", "3", "20000", "10000", "1"]);
        for of in sources.split(',') {
            let flame = |more: &[&str]| {
                iotape(&[&["flame", tape.path(), "--folded", "--of", of], more].concat()).success()
            };
            let (default, whole) = (flame(&[]), flame(&["--idle"]));
            assert!(
                default.stdout.contains(";lookup(Cache&);") && !default.stdout.contains("pool;"),
                "{default:?}"
            );
            assert!(
                default.stderr.contains("--idle") && whole.stdout.contains("pool;"),
                "{default:?} {whole:?}"
            );
        }
        let profile = iotape_json(&["profile", tape.path(), "--of", "offcpu", "--comm", "client"]);
        assert_eq!(profile["rows"][0]["function"], "lookup(Cache&)", "{profile:#}");
        assert!(
            (500.0..3000.0).contains(&(number(&profile["rows"][0]["self_ns"]) / MS as f64)),
            "{profile:#}"
        );
        if sources != "offcpu" {
            let lock = &iotape_json(&["futex", tape.path()])["rows"][0];
            let parties = ["kind", "waited_in", "holder", "held_in"].map(|key| lock[key].as_str());
            assert_eq!(parties, ["lock", "lookup", "compactor", "compact"].map(Some), "{lock:#}");
        }
    }
}

#[test]
fn on_every_kernel_a_deadlock_from_before_the_recording_has_its_cycle_and_stacks() {
    needs_root!();
    let subject = contend();
    let child = Child::spawn(Command::new(subject.path()).args(["deadlock", "0", "0", "0", "0"]));
    let mutex_waits = || {
        let threads = fs::read_dir(format!("/proc/{}/task", child.pid())).unwrap();
        let calls =
            threads.map(|it| fs::read_to_string(it.unwrap().path().join("syscall")).unwrap());
        calls.filter(|call| call.contains(" 0x80 0x2 ")).count()
    };
    wait_until("both threads wait", || mutex_waits() == 2);
    let pid = child.pid().to_string();
    let tape = Recorder::run(&[
        "--without",
        "block,system,waits",
        "--with=futex,offcpu",
        "--target",
        &pid,
        "--duration=1s",
    ]);
    let first = &iotape_json(&["report", tape.path()])["findings"][0];
    assert_eq!([&first["cause"], &first["severity"]], ["deadlock", "critical"], "{first:#}");
    let cycle = first["cycle"].as_array().unwrap();
    assert_eq!([&cycle[0]["lock"], &cycle[1]["lock"]], ["other_lock", "index_lock"]);
    for (link, next) in [(&cycle[0], &cycle[1]), (&cycle[1], &cycle[0])] {
        assert_eq!(link["holder_tid"], next["tid"]);
        assert!(link["stack"].to_string().contains(r#""cross","#), "{link:#}");
    }
    let sleeps = tape.rows_with_paths("offcpu");
    let in_cross = sleeps
        .iter()
        .filter(|it| it["state"] == "unfinished" && it["path"].to_string().contains(";cross;"));
    assert_eq!(in_cross.count(), 2, "{sleeps:#?}");
}

#[test]
fn on_every_kernel_sleeps_and_futex_calls_have_whole_stacks_without_frame_pointers() {
    needs_root!();
    let subject = contend();
    let options = ["--without", "block,system,waits", "--with=futex,offcpu", "--"];
    let tape = Recorder::run(
        &[&options[..], &[subject.path(), "mutex", "2", "20000", "10000", "2"]].concat(),
    );
    for table in ["futex", "offcpu"] {
        let rows = tape.rows_with_paths(table);
        let paths = Vec::from_iter(
            rows.iter().filter(|it| it["comm"] == "client").map(|it| it["path"].to_string()),
        );
        let whole = paths
            .iter()
            .filter(|it| it.contains(";start_thread;repeat;") && !it.contains("[truncated]"));
        assert!(paths.len() > 20 && whole.count() * 100 >= paths.len() * 95, "{table}: {paths:#?}");
    }
}

fn report_on_a_lock_held_throughout(sources: &str) -> Value {
    let subject = contend();
    let tape = record(
        &["--with", sources, "--duration=2s"],
        &[subject.path(), "mutex", "2", "9000000", "0", "9"],
    );
    iotape_json(&["report", tape.path()])
}

#[test]
fn a_lock_whose_holder_never_shows_leaves_the_verdict_unknown() {
    needs_root!();
    let report = report_on_a_lock_held_throughout("futex");
    assert_eq!(
        [&report["verdict"], &report["findings"][0]["kind"]],
        ["unknown", "stuck"],
        "{report:#}"
    );
    assert!(
        report["summary"]
            .to_string()
            .contains("client waits in lookup for index_lock (held by thread"),
        "{report:#}"
    );
}

#[test]
fn a_stuck_locks_holder_is_named_with_where_it_sleeps() {
    needs_root!();
    let summary = report_on_a_lock_held_throughout("futex,offcpu")["summary"].to_string();
    assert!(
        summary.contains("which compactor (thread ") && summary.contains("while asleep in compact"),
        "{summary}"
    );
}

#[test]
fn a_wait_for_a_monitor_that_keeps_timing_out_counts_whole() {
    needs_root!();
    let subject = Subject::build("Contend.java", &[]);
    let java = ["java", "-cp", subject.path(), "Contend", "deadlock", "0", "0", "0", "9"];
    let report = iotape_json(&["report", record(&["--with=futex", "--duration=4s"], &java).path()]);
    let first = &report["findings"][0];
    assert_eq!([&report["verdict"], &first["kind"]], ["degraded", "deadlock"], "{report:#}");
    // Each of the two threads wakes at least once a second.
    assert!(number(&first["lost_ns"]) > 4e9, "{first:#}");
}

#[test]
fn a_table_or_row_that_one_session_of_postgres_has_locked_names_that_session() {
    needs_root!();
    let folder = tempfile::tempdir().unwrap();
    let postgres = Postgres::start(folder.path(), "postgres", 1, &["fsync=off"], Command::new);
    let target = postgres.pid().to_string();
    let clients = "select count(*) from pg_stat_activity where application_name = 'pgbench'";
    for (script, statement, what) in [
        ("select-only", "lock pgbench_accounts", "table"),
        ("tpcb-like", "update pgbench_branches set bbalance = 0", "row"),
    ] {
        let recorder =
            Recorder::start(&[&THREADS_ONLY[..], &["--with=offcpu", "--target", &target]].concat());
        let load = Child::spawn(
            postgres
                .client("pgbench")
                .args(["-n", "-b", script, "-c", "3", "-R", "100", "-T", "3"]),
        );
        wait_until("pgbench connects", || postgres.sql(clients).trim() == "3");
        let holder =
            postgres.sql(&format!("{statement}; select pg_backend_pid() from pg_sleep(1.5)"));
        load.wait().success();
        let report = iotape_json(&["report", recorder.stop().path()]);
        let holder = holder.lines().last().unwrap();
        let expected =
            format!("waiting for a {what}'s lock that postgres (backend) holds as PID {holder}.");
        assert!(report["summary"].to_string().contains(&expected), "{report:#}");
    }
}

#[test]
fn a_functions_tail_says_what_its_slow_calls_did_and_follows_the_lock_that_explains_it() {
    needs_root!();
    let subject = contend();
    let (probe, command) = (
        format!("{}:lookup", subject.path()),
        [subject.path(), "mutex", "3", "30000", "30000", "2"],
    );
    for (sources, causes, doing) in [
        ("offcpu,sched", &["function"][..], "they were asleep for a reason not recorded"),
        ("offcpu,sched,futex", &["contention", "function"], "they were waiting for a lock"),
    ] {
        let tape = record(&["--with", sources, "--func", &probe], &command);
        let report = iotape_json(&["report", tape.path()]);
        let findings = report["findings"].as_array().unwrap();
        assert_eq!(report["verdict"], "degraded");
        assert_eq!(
            Vec::from_iter(findings.iter().take(causes.len()).map(|it| &it["cause"])),
            causes,
            "{findings:#?}"
        );
        assert!(findings[causes.len() - 1]["text"].to_string().contains(doing), "{findings:#?}");
    }
}

#[test]
fn a_jvms_hottest_method_is_named_once_it_has_written_its_map() {
    needs_root!();
    let classes = Subject::build("Contend.java", &[]);
    let java =
        ["java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-cp", classes.path()];
    let tape = record(
        &["--with=cpu,futex"],
        &[&java[..], &["Contend", "turns", "4", "0", "0", "3"]].concat(),
    );
    fs::remove_file(format!("/tmp/perf-{}.map", tape.rows("cpu")[0]["pid"])).unwrap();
    let findings = &iotape_json(&["report", tape.path()])["findings"];
    assert!(
        findings[0]["text"].to_string().contains("waiting for a monitor that they hold in turn"),
        "{findings:#}"
    );
    assert!(
        findings.to_string().contains("the hottest code of client-* was long Contend.fib(int)"),
        "{findings:#}"
    );
}

#[test]
fn a_java_locks_owner_is_found_however_the_jvm_keeps_its_pointers() {
    needs_root!();
    let classes = Subject::build("Contend.java", &[]);
    let layouts: [&[&str]; 4] = [
        &["-Xmx64m"],
        &["-Xmx8g", "-XX:+UseG1GC"],
        &["-Xmx64m", "-XX:HeapBaseMinAddress=40g", "-XX:+UseParallelGC"],
        &["-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"],
    ];
    for layout in layouts {
        let subject = ["-cp", classes.path(), "Contend", "pool-lock", "3", "20000", "20000", "1"];
        let tape = record(&["--with=futex"], &[&["java"], layout, &subject].concat());
        let calls = tape.rows("futex");
        let compactor = &calls.iter().find(|it| it["comm"] == "compactor").unwrap()["tid"];
        let is_client = |it: &&Value| it["comm"].as_str().unwrap().starts_with("client");
        let long =
            calls.iter().filter(is_client).filter(|it| it["wait_ns"].as_i64() > Some(10_000_000));
        assert!(long.filter(|it| it["owner_tid"] == *compactor).count() >= 10, "{layout:?}");
        // The acceptor parks only for its jobs' results, and for the pool's own locks.
        let is_wrong = |it: &&Value| it["comm"] == "acceptor" && it["owner_tid"] == *compactor;
        assert_eq!(calls.iter().find(is_wrong), None, "{layout:?}");
    }
}

#[test]
fn the_report_tells_of_a_jvm_whose_locks_cannot_be_read() {
    needs_root!();
    let classes = Subject::build("Contend.java", &[]);
    for (collector, is_told) in [("-XX:+UseZGC", true), ("-XX:+UseG1GC", false)] {
        let java = ["java", collector, "-Xmx64m", "-cp", classes.path(), "Contend"];
        let tape =
            record(&["--with=futex"], &[&java[..], &["idle", "2", "0", "20000", "1"]].concat());
        let report = iotape(&["report", tape.path()]).success().stdout;
        assert_eq!(report.contains("jstack"), is_told, "{report}");
    }
}

#[test]
fn a_target_is_followed_with_its_old_and_new_descendants_and_no_others() {
    needs_root!();
    let folder = tempfile::tempdir().unwrap();
    let [old, new, stranger] =
        ["old", "new", "stranger"].map(|name| renamed("sleep", name, folder.path()));
    let naps = |path: &std::path::Path| format!("while :; do {} 0.05; done", path.display());
    let shell = |script: &str| Child::spawn(Command::new("sh").args(["-c", script]));
    let (service, _other) =
        (shell(&format!("{} 20 & {}", old.display(), naps(&new))), shell(&naps(&stranger)));
    let pid = service.pid().to_string();
    let tape = Recorder::run(
        &[&THREADS_ONLY[..], &["--with=offcpu", "--target", &pid, "--duration=1s"]].concat(),
    );
    let sleeps = iotape_json(&["profile", tape.path(), "--of=offcpu", "--by=comm", "--in-command"]);
    let mut comms = Vec::from_iter(
        sleeps["rows"].as_array().unwrap().iter().map(|it| it["comm"].as_str().unwrap()),
    );
    comms.sort_unstable();
    assert_eq!(comms, ["new", "old", "sh"]);
}

#[test]
fn a_cgroup_is_a_target_too() {
    needs_root!();
    let (cgroups, subject) = (CgroupTree::in_v2(), contend());
    let cgroup = cgroups.make("service");
    let run = |procs: &str| {
        let script = format!("{procs} exec {} mutex 2 20000 10000 60", subject.path());
        Child::spawn(Command::new("sh").args(["-c", &script]))
    };
    let (service, _other) =
        (run(&format!("echo $$ > {}{cgroup}/cgroup.procs;", cgroups.root)), run(""));
    let tape = Recorder::run(
        &[&THREADS_ONLY[..], &["--with=futex,cpu", "--target", &cgroup, "--duration=1s"]].concat(),
    );
    let calls = tape.rows("futex");
    assert!(calls.len() > 20 && calls.iter().all(|it| it["pid"] == service.pid()), "{calls:#?}");
}

#[test]
fn a_spent_quota_is_the_first_finding() {
    needs_root!();
    let (quota, subject, disk) =
        (Confinement::new("quota", Limit::Cpu(10)), contend(), ScratchDisk::new(16 * MIB));
    quota.enforce(&disk, true);
    let busy = Child::spawn(quota.command(subject.path()).args(["ticks", "16", "0", "0", "60"]));
    let pid = busy.pid().to_string();
    let tape =
        Recorder::run(&["--disk", disk.name(), "--with=all", "--target", &pid, "--duration=3s"]);
    let report = iotape_json(&["report", tape.path()]);
    let first = &report["findings"][0];
    assert_eq!([&report["verdict"], &first["cause"]], ["degraded", "cpu"], "{report:#}");
    assert_eq!(first["culprit_cgroup"], quota.path, "{first:#}");
    assert!(first["text"].to_string().contains("spent its CPU quota"), "{first:#}");
}

#[test]
fn a_stack_has_one_id_once_its_code_has_been_learnt() {
    needs_root!();
    let tape = record(&["--with=offcpu"], &[contend().path(), "ticks", "1", "0", "0", "3"]);
    let sleeps = tape.rows("offcpu");
    let ids =
        BTreeSet::from_iter(sleeps.iter().skip(sleeps.len() / 2).map(|it| it["stack"].as_i64()));
    assert!(
        sleeps.len() > 1000 && ids.len() <= 10,
        "{} ids for {} sleeps",
        ids.len(),
        sleeps.len()
    );
}

#[test]
fn pythons_locks_are_contention_and_its_queues_are_not() {
    needs_root!();
    let cause = |command: &[&str]| {
        let report = iotape_json(&["report", record(&["--with=futex"], command).path()]);
        report["findings"][0]["cause"].as_str().map(str::to_owned)
    };
    let script = checkout().join("tests/subjects/threads.py").display().to_string();
    for (kind, expected) in [
        ("gil", Some("contention")),
        ("lock", Some("contention")),
        ("idle", None),
        ("processes", None),
    ] {
        assert_eq!(cause(&["/usr/bin/python3", &script, kind]).as_deref(), expected, "{kind}");
    }
}

#[test]
fn a_process_whose_threads_all_wait_for_each_other_is_stuck_and_one_that_waits_for_input_is_not() {
    needs_root!();
    let script = checkout().join("tests/subjects/threads.py").display().to_string();
    let report = |kind: &str| {
        let child = Child::spawn(Command::new("/usr/bin/python3").args([&script, kind]));
        let options = ["--with=futex", "--duration=3s", "--target", &child.pid().to_string()];
        iotape_json(&["report", Recorder::run(&[&THREADS_ONLY[..], &options].concat()).path()])
    };
    let (deadlock, input) = (report("deadlock"), report("input"));
    assert_eq!([&deadlock["verdict"], &input["verdict"]], ["unknown", "healthy"], "{input:#}");
    assert!(deadlock["summary"].to_string().contains("all 3 threads of python3"), "{deadlock:#}");
}

#[test]
fn a_java_thread_that_waits_for_readers_is_stuck() {
    needs_root!();
    let classes = Subject::build("Contend.java", &[]);
    for (kind, class) in [("upgrade", "ReentrantReadWriteLock"), ("stamped", "StampedLock")] {
        let java = ["java", "-cp", classes.path(), "Contend", kind, "0", "0", "0", "9"];
        let report =
            iotape_json(&["report", record(&["--with=futex", "--duration=3s"], &java).path()]);
        assert_eq!(report["verdict"], "unknown", "{report:#}");
        assert!(
            report["summary"].to_string().contains(&format!("reader waits for a {class}")),
            "{report:#}"
        );
    }
}
