use serde_json::json;

use crate::synthetic::{Io, READ, Synthetic, disk, pick};

const NAMES: [&str; 6] = [
    "\x1b]0;x\x07\x1b[2J",
    "=cmd|' /C x'!A0",
    " @SUM(1)",
    "a,\"b\"\r\nc",
    "\u{202e}gpj\u{9b}",
    "\u{fffd}\x7f",
];
const BY_COMM: [&str; 3] = ["latency", "--by", "comm"];

fn hostile_names() -> Synthetic {
    let everywhere =
        |name| Io { disk: name, op: name, comm: Some(name), cgroup: Some(name), error: 5, ..READ };
    let all = NAMES.concat();
    Synthetic::of(NAMES.map(everywhere)).with(|manifest| {
        manifest.disks = NAMES.map(|name| disk(name, &[])).into();
        manifest.disks[0].alias = Some(all.clone());
        manifest.labels.insert(all.clone(), all.clone());
        let ending = manifest.ended.as_mut().unwrap();
        (ending.clean, ending.detail) = (false, all.clone());
        manifest.host = all;
    })
}

#[test]
fn no_control_character_reaches_a_terminal() {
    let tape = hostile_names();
    let views: [&[&str]; 6] = [
        &["report"],
        &["info"],
        &["latency", "--by", "disk,op,comm,cgroup"],
        &["latency", "--comm", "absent"],
        &["sql", "select comm from block"],
        &["sql", "select cast(comm as int) from block"],
    ];
    for view in views {
        for format in ["table", "json", "csv"] {
            let outcome = tape.run(&[view, &["--format", format]].concat());
            let text = outcome.stdout + &outcome.stderr;
            let raw = text.chars().find(|c| (c.is_control() && *c != '\n') || *c == '\u{202e}');
            assert!(raw.is_none() && !text.is_empty(), "{raw:?} in {view:?} as {format}");
        }
    }
}

#[test]
fn json_keeps_names_exact() {
    let mut names = NAMES.map(|name| [name]);
    names.sort();
    assert_eq!(pick(&hostile_names().json(&BY_COMM)["rows"], &["comm"]), json!(names));
}

#[test]
fn csv_has_one_cell_for_each_name_and_no_formula() {
    let csv = hostile_names().run(&[&BY_COMM[..], &["--format", "csv"]].concat()).stdout;
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
    let comms: Vec<_> = records.map(|record| record.unwrap()[0].to_owned()).collect();
    assert_eq!(comms[1..4], ["' @SUM(1)", "'=cmd|' /C x'!A0", r#"a,"b"\r\nc"#]);
    assert_eq!(comms.len(), NAMES.len());
}

#[test]
fn extreme_numbers_overflow_nothing() {
    let extreme = |n: i64| {
        let ns = Some(n);
        Io { at_ns: n, bytes: n, queue_ns: ns, device_ns: ns, pid: n, error: n, ..READ }
    };
    let huge = Io { bytes: i64::MAX, device_ns: Some(i64::MAX), ..READ };
    let overflowing = Io { flush_ns: Some(i64::MAX), ..extreme(i64::MAX) };
    let ios = [extreme(i64::MAX), extreme(-i64::MAX), overflowing, huge, huge, huge, READ];
    let tape = Synthetic::of(ios).with(|manifest| {
        (manifest.start_ns, manifest.end_ns, manifest.next_segment) =
            (i64::MIN, i64::MAX, u64::MAX);
        manifest.disks = vec![disk("sda", &["sdb", "sda"]), disk("sdb", &["sda"])];
    });
    for view in [&["report"][..], &["info"], &["latency", "--by", "size,pid", "--to", "500years"]] {
        assert_eq!(tape.json(view)["recording"]["complete"], false);
        assert!(!tape.text(view).is_empty());
    }
    assert_eq!(pick(&tape.json(&["latency"])["rows"], &["count", "unobserved"]), json!([[5, 2]]));
}
