//! The `sched` source.

use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

const SCHED: [&str; 4] = ["--without", "block", "--with", "sched"];

#[test]
fn on_every_kernel_two_threads_on_one_cpu_wait_as_long_as_the_kernel_says() {
    needs_root!();
    let subject = Subject::build("waits.c", &[]);
    let tape = Recorder::run(&[&SCHED[..], &["--", subject.path(), "share", "1500"]].concat());
    let accounts: Vec<Value> = serde_json::from_str(&tape.stdout).expect(&tape.stderr);
    let view = iotape_json(&["sched", tape.path()]);
    assert_eq!(tape.loss_causes(), "");
    let lost = tape.skips().0 as f64;

    for account in &accounts {
        let rows = view["rows"].as_array().unwrap();
        let row = rows.iter().find(|row| row["tid"] == account["tid"]).unwrap();
        let figure = |of: &Value, name: &str| of[name].as_f64().unwrap();
        // It can wait a little more after reading its account.
        let more_turns = figure(row, "count") - figure(account, "turns");
        assert!((-lost..=10.0).contains(&more_turns), "{row} against {account}");
        let mut delays = tape.rows("sched");
        delays.retain(|it| it["tid"] == account["tid"]);
        delays.sort_by_key(|it| it["time_ns"].as_u64());
        let accounted = delays.iter().take(figure(account, "turns") as usize);
        let seen_ns: f64 = accounted.filter_map(|it| it["delay_ns"].as_f64()).sum();
        let waited_ns = figure(account, "waited_ns");
        let most_ns = seen_ns + lost * figure(row, "max_ns");
        assert!(most_ns > 0.95 * waited_ns && seen_ns < 1.1 * waited_ns, "{row} against {account}");
        // Each waits half of the time, or more on a busy machine.
        assert!(most_ns > 0.4 * 1.5e9, "{row}");
        assert!(figure(row, "preempted") > 0.8 * figure(row, "count"), "{row}");
    }
}

#[test]
fn percentiles_and_groups_agree_with_duckdb() {
    needs_root!();
    let subject = Subject::build("pingpong.c", &[]);
    let tape = Recorder::run(&[&SCHED[..], &["--", subject.path(), "5000"]].concat());
    let rank = "(list_sort(list(delay_ns)))[ceil(0.99 * count(*))::int]";
    for (by, key) in [("thread", "tid"), ("cpu", "cpu")] {
        let columns = format!(
            "{key}, count(*) as count, sum(delay_ns)::bigint as total_ns, {rank} as p99_ns"
        );
        let from = format!("{} where state = 'done' and comm = 'pingpong'", tape.table("sched"));
        let expected = duckdb(&format!("select {columns} from {from} group by 1 order by 3 desc"));
        let view = iotape_json(&["sched", tape.path(), "--by", by, "--comm", "pingpong"]);
        assert_eq!(view["rows"].as_array().unwrap().len(), expected.len());
        for (row, expected) in view["rows"].as_array().unwrap().iter().zip(&expected) {
            expected.as_object().unwrap().iter().for_each(|(name, it)| assert_eq!(&row[name], it));
        }
    }
    let text = iotape(&["sched", tape.path(), "--by", "all", "--hist"]).success().stdout;
    assert!(text.contains("Run-queue delay") && text.contains("All run-queue delays"), "{text}");
    let refused = iotape(&["sched", tape.path(), "--disk", "sda"]);
    assert!(refused.stderr.contains("sched rows have no disk"), "{}", refused.stderr);
    let absent = iotape(&["counters", tape.path()]);
    assert!(absent.stderr.contains("record with --with counters"), "{}", absent.stderr);
}

#[test]
fn rows_and_loss_add_up_to_the_kernels_count_of_turns() {
    needs_root!();
    let mut busy = Child::spawn(
        Command::new("sh").args(["-c", "while :; do read x </dev/null; sleep 0; done"]),
    );
    let pid = busy.pid().to_string();
    let mut turns_once_stopped = || {
        busy.signal(Signal::SIGSTOP);
        let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
        wait_until("it stops", || read("stat").contains(") T "));
        read("schedstat").split_whitespace().nth(2).unwrap().parse::<u64>().unwrap()
    };
    let before = turns_once_stopped();
    let mut recorder = Recorder::start(&[&SCHED[..], &["--pid", &pid, "--buffer", "8k"]].concat());
    recorder.signal(Signal::SIGSTOP);
    run(Command::new("kill").args(["-CONT", &pid]));
    std::thread::sleep(millis(700));
    let turns = turns_once_stopped() - before;
    let tape = recorder.stop();

    assert!(tape.lost() > 0);
    assert_eq!(tape.rows("sched").len() as u64 + tape.lost(), turns);
    let recording = &iotape_json(&["sched", tape.path()])["recording"];
    assert_eq!((&recording["complete"], &recording["lost"]), (&false.into(), &tape.lost().into()));
}
