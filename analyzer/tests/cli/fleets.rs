//! Several synthetic recordings at once.

use std::fs;

use iotape_format::manifest::Import;
use serde_json::{Value, json};

use crate::support::{Interval, Io, MS, READ, SECOND, Synthetic, assert_says, disk, pick};

fn on(host: &str, tape: Synthetic) -> Synthetic {
    tape.with(|manifest| manifest.host = host.into())
}

/// A read for each of these times in ms, which also says when it began.
fn reads(host: &str, times: impl Iterator<Item = i64>) -> Synthetic {
    let read = |ms| Io { at_ns: ms * MS, device_ns: Some(ms * MS), ..READ };
    on(host, Synthetic::of(Vec::from_iter(times.map(read))))
}

fn both(a: &Synthetic, b: &Synthetic, arguments: &[&str]) -> Value {
    a.json(&[&[arguments[0], b.argument()], &arguments[1..]].concat())
}

#[test]
fn percentiles_are_over_all_rows_and_disks_and_pids_stay_apart() {
    let (a, b) = (reads("a", 1..=90), reads("b", 91..=100));
    let rows = |arguments, fields| pick(&both(&a, &b, arguments)["rows"], fields);
    let all = rows(&["latency", "--by", "op"], &["count", "p50_ns", "p99_ns"]);
    assert_eq!(all, json!([[100, 50 * MS, 99 * MS]]));
    for by in [["latency", "--by", "disk"], ["top", "--by", "pid"], ["sizes", "--by", "host"]] {
        let answer = both(&a, &b, &by);
        assert_eq!(pick(&answer["rows"], &["host", "count"]), json!([["a", 90], ["b", 10]]));
    }
    if cfg!(feature = "sql") {
        let query = "select host, count(*) as n from block group by host order by host";
        let counts = both(&a, &b, &["sql", query]);
        assert_eq!(pick(&counts["rows"], &["host", "n"]), json!([["a", 90], ["b", 10]]));
        assert_eq!(a.text(&["sql", "--format", "csv", query]), "host,n\na,90\n");
        assert_eq!(both(&a, &b, &["sql", "select count(*) as n from block"])["rows"][0]["n"], 100);
    }
}

#[test]
fn each_recording_has_its_own_stack_of_disks() {
    let stacked = Synthetic::of([Io { disk: "dm-0", leaf: false, ..READ }, READ])
        .with(|manifest| manifest.disks.push(disk("dm-0", &["sda"])));
    let answer = both(&stacked, &reads("b", 1..=2), &["top"]);
    assert_eq!(pick(&answer["rows"], &["comm", "ios"]), json!([["app", 3]]));
}

#[test]
fn rates_and_offsets_go_by_each_recordings_own_time() {
    // The second begins as the first ends, and lasts twice as long.
    let first = reads("a", 1..=10);
    let later = |host| {
        let block = vec![Io { at_ns: 6 * SECOND, ..READ }; 50];
        let tape = on(host, Synthetic::new([Vec::new(), block, Vec::new()]));
        tape.with(|manifest| {
            (manifest.first_segment, manifest.start_ns) = (1, manifest.start_ns + 5 * SECOND)
        })
    };
    let iops = |other| both(&first, &other, &["top"])["rows"][0]["iops"].as_f64().unwrap();
    assert!((iops(later("b")) - (10.0 / 5.0 + 50.0 / 10.0)).abs() < 1e-9);
    assert!((iops(later("a")) - 60.0 / 15.0).abs() < 1e-9);
    assert_eq!(both(&first, &later("b"), &["top", "--to", "2s"])["rows"][0]["ios"], 60);

    let series = both(&first, &later("b"), &["latency", "--by", "op", "--interval", "5s"]);
    assert_eq!(
        pick(&series["rows"], &["count", "gap"]),
        json!([[10, true], [50, true], [0, true]])
    );
}

#[test]
fn no_request_counts_twice() {
    let a = reads("a", 1..=3);
    for view in ["latency", "report"] {
        assert_says(
            &a.run(&[view, reads("a", 1..=3).argument()]).failure(),
            "are the same recording",
        );
    }
    let relabelled = reads("a", 1..=3).with(|it| drop(it.labels.insert("run".into(), "2".into())));
    assert_says(&a.run(&["top", relabelled.argument()]).failure(), "are the same recording");
    let alongside = reads("a", 1..=3).with(|manifest| manifest.recorder.pid = Some(7));
    for view in [
        &["top"][..],
        &["flame", "--of", "io"],
        #[cfg(feature = "sql")]
        &["sql", "select * from block"],
    ] {
        let arguments = [&view[..1], &[alongside.argument()], &view[1..]].concat();
        assert_says(&a.run(&arguments).failure(), "both recorded sda on a");
    }
    assert_says(
        &a.run(&["top", alongside.argument(), "--follow"]).failure(),
        "one recording at a time",
    );
}

#[test]
fn loss_and_damage_name_their_recording() {
    let lossy = on("a", Synthetic::new([Interval { lost: 7, ..[READ].into() }]));
    let damaged = reads("b", 1..=5);
    let mut bytes = fs::read(damaged.file("block/000000.parquet")).unwrap();
    let half = bytes.len() / 4;
    bytes[4..half].fill(0);
    fs::write(damaged.file("block/000000.parquet"), bytes).unwrap();
    for view in ["latency", "info"] {
        let answer = both(&lossy, &damaged, &[view]);
        let reasons = answer["recording"]["reasons"].as_array().unwrap();
        assert_eq!((reasons.len(), &answer["recording"]["lost"]), (2, &json!(7)), "{answer}");
        assert_says(
            &reasons[0].to_string(),
            &format!("a ({}): the recorder lost 7", lossy.argument()),
        );
        assert_says(&reasons[1].to_string(), &format!("b ({}): block/000000", damaged.argument()));
    }
}

#[test]
fn a_view_of_one_machine_answers_for_each_in_turn() {
    let (a, b) = (reads("a", 1..=9), reads("b", 1..=4));
    for view in ["report", "stages", "stalls", "info"] {
        let all = both(&a, &b, &[view]);
        assert_eq!(pick(&all["answers"], &["host"]), json!([["a"], ["b"]]));
        assert_eq!(all["answers"][1]["rows"], b.json(&[view])["rows"]);
        let [first, second] = [("a", &a), ("b", &b)].map(|(host, tape)| {
            format!("==> {host} ({}) <==\n{}", tape.argument(), tape.text(&[view]))
        });
        assert_eq!(a.text(&[view, b.argument()]), format!("{first}\n{second}"));
    }
    let csv = a.text(&["info", b.argument(), "--format", "csv"]);
    assert!(csv.starts_with("host,tape,table,rows,") && csv.lines().count() == 9, "{csv}");
    assert_says(&csv, &format!("b,{},block,4,", b.argument()));
}

#[test]
fn events_are_in_one_order() {
    let (a, b) = (reads("a", [1, 4].into_iter()), reads("b", 2..=3));
    let hosts = |arguments| pick(&both(&a, &b, arguments)["rows"], &["host"]);
    assert_eq!(hosts(&["events"]), json!([["a"], ["b"], ["b"], ["a"]]));
    assert_eq!(hosts(&["events", "--sort", "total", "-n", "2"]), json!([["a"], ["b"]]));
    assert!(a.text(&["events", b.argument()]).starts_with("host  time"));
    assert!(a.text(&["events", b.argument(), "--format", "csv"]).starts_with("host,time_ns"));
}

#[test]
fn a_recording_of_another_disk_dilutes_no_rate_and_hides_no_gap() {
    let of_sdb = |intervals: Vec<Interval>| {
        on("a", Synthetic::new(intervals)).with(|it| it.disks = vec![disk("sdb", &[])])
    };
    let (sda, block) = (reads("a", 1..=10), vec![Io { disk: "sdb", ..READ }; 40]);
    let lost_during = SECOND..2 * SECOND;
    let sdb = of_sdb(vec![Interval { lost: 1, lost_during, ..block.into() }, Interval::default()]);
    let rows = |arguments, fields| pick(&both(&sda, &sdb, arguments)["rows"], fields);
    assert_eq!(
        rows(&["top", "--by", "disk"], &["disk", "iops"]),
        json!([["sdb", 4.0], ["sda", 2.0]])
    );
    assert_eq!(rows(&["top", "--disk", "sda"], &["iops"]), json!([[2.0]]));
    assert_eq!(rows(&["top", "--by", "host"], &["iops"]), json!([[6.0]]));
    let series = rows(&["latency", "--by", "op", "--interval", "5s"], &["count", "gap"]);
    assert_eq!(series, json!([[50, true]]));
}

#[test]
fn each_host_has_its_own_gap_rows() {
    let a = on("a", Synthetic::new([[READ], [READ]]));
    let b = reads("b", 1..=2);
    fs::remove_file(a.file("block/000001.parquet")).unwrap();
    let series = both(&a, &b, &["latency", "--by", "host", "--interval", "5s"]);
    let expected = json!([["a", 1, false], ["b", 2, false], ["a", 0, true], ["b", 0, true]]);
    assert_eq!(pick(&series["rows"], &["host", "count", "gap"]), expected);
}

#[test]
fn a_disk_that_became_another_volume_is_said_to_have() {
    let named =
        |tape: Synthetic, alias: &str| tape.with(|it| it.disks[0].alias = Some(alias.into()));
    let later = on("a", Synthetic::new([Vec::new(), vec![Io { at_ns: 6 * SECOND, ..READ }]]))
        .with(|it| (it.first_segment, it.start_ns) = (1, it.start_ns + 5 * SECOND));
    let text =
        named(reads("a", 1..=2), "vg-data").text(&["latency", named(later, "vg-logs").argument()]);
    assert_says(&text, "sda on a is not the same volume in every recording");
    assert!(!text.contains("vg-data"), "{text}");
}

#[test]
fn one_recording_that_cannot_answer_does_not_stop_the_rest() {
    let (a, b) = (on("a", Synthetic::with_stacks_of("cpu")), reads("b", 1..=4));
    let outcome = a.run(&["stages", b.argument(), "--format", "json"]);
    assert_eq!(outcome.status, Some(2));
    assert_says(&outcome.stderr, "there is no answer for a (");
    let all: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(pick(&all["answers"], &["host"]), json!([["b"]]));
    assert_says(&all["recording"]["reasons"].to_string(), "has no block table");
}

#[test]
fn times_without_a_clock_are_not_ordered_among_others() {
    let undated = reads("b", 1..=2).with(|manifest| {
        manifest.import = Some(Import { lacks: vec!["wall-clock".into()], ..Import::default() });
    });
    let refusal = reads("a", 1..=2).run(&["events", undated.argument()]).failure();
    assert_says(&refusal, "it has no wall clock");
}
