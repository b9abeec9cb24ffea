use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Io, READ, Synthetic, disk, pick};

const NAMES: [&str; 6] = [
    "\x1b]0;x\x07\x1b[2J",
    "=cmd|' /C x'!A0",
    " @SUM(1)",
    "a,\"b\"\r\nc",
    "\u{202e}gpj\u{9b}",
    "\u{fffd}\x7f",
];
const BY_COMM: [&[&str]; 5] = [
    &["latency", "--by", "comm", "--hist"],
    &["stages", "--by", "comm"],
    &["events"],
    &["top"],
    &["sizes"],
];

fn hostile_names() -> Synthetic {
    let everywhere = |name| Io {
        disk: name,
        op: name,
        comm: Some(name),
        cgroup: Some(name),
        file: Some(name),
        error: 5,
        ..READ
    };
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
    let views: [&[&str]; _] = [
        &["report"],
        &["info"],
        &["latency", "--by", "disk,op,comm,cgroup"],
        &["latency", "--comm", "absent"],
        &["latency", "--by", "disk,comm", "--hist", "--interval", "1s"],
        &["latency", "--by", "disk,comm", "--heatmap"],
        &["stages", "--by", "comm"],
        &["events"],
        &["events", "--follow"],
        &["top", "--by", "disk,comm,cgroup,file"],
        &["top", "--follow"],
        &["sizes", "--by", "op,comm"],
        #[cfg(feature = "sql")]
        &["sql", "select comm from block"],
        #[cfg(feature = "sql")]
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
    for view in BY_COMM {
        let answer = hostile_names().json(view);
        let comms = answer["rows"].as_array().unwrap().iter().map(|row| row["comm"].as_str());
        assert_eq!(BTreeSet::from_iter(comms), NAMES.map(Some).into(), "{view:?}");
    }
}

#[test]
fn csv_has_one_cell_for_each_name_and_no_formula() {
    for view in BY_COMM {
        let csv = hostile_names().run(&[view, &["--format", "csv"]].concat()).stdout;
        let mut reader = csv::Reader::from_reader(csv.as_bytes());
        let column = reader.headers().unwrap().iter().position(|name| name == "comm").unwrap();
        let comms =
            BTreeSet::from_iter(reader.records().map(|row| row.unwrap()[column].to_owned()));
        for comm in ["' @SUM(1)", "'=cmd|' /C x'!A0", r#"a,"b"\r\nc"#] {
            assert!(comms.contains(comm), "{view:?}: {comms:?}");
        }
        assert_eq!(comms.len(), NAMES.len(), "{view:?}");
    }
}

#[test]
fn extreme_numbers_overflow_nothing() {
    let extreme = |n: i64| {
        let ns = Some(n);
        let io = Io { sector: ns, bios: ns, q2g_ns: ns, g2i_ns: ns, ..READ };
        Io { at_ns: n, bytes: n, queue_ns: ns, device_ns: ns, pid: n, error: n, ..io }
    };
    let huge = Io { bytes: i64::MAX, device_ns: Some(i64::MAX), ..READ };
    let overflowing = Io { flush_ns: Some(i64::MAX), ..extreme(i64::MAX) };
    let ios = [extreme(i64::MAX), extreme(-i64::MAX), overflowing, huge, huge, huge, READ];
    let tape = Synthetic::of(ios).with(|manifest| {
        (manifest.start_ns, manifest.end_ns, manifest.next_segment) =
            (i64::MIN, i64::MAX, u64::MAX);
        manifest.disks = vec![disk("sda", &["sdb", "sda"]), disk("sdb", &["sda"])];
    });
    let others: [&[&str]; _] = [
        &["report"],
        &["info"],
        &["latency", "--by", "size,pid", "--to", "500years"],
        &["latency", "--heatmap"],
        &["latency", "--interval", "900years"],
    ];
    for view in others.into_iter().chain(BY_COMM) {
        assert_eq!(tape.json(view)["recording"]["complete"], false);
        assert!(!tape.text(view).is_empty());
    }
    assert_eq!(pick(&tape.json(&["latency"])["rows"], &["count", "unobserved"]), json!([[5, 2]]));
}
