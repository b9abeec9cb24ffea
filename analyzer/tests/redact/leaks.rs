//! Secrets that are numbers or the kernel's names, in synthetic recordings.

use std::path::PathBuf;

use iotape_format::tables::{FUTEX, Frame, FutexCall, STACKS};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{MS, START_NS, Synthetic, iotape, pick};

struct Copy(TempDir);

impl Copy {
    fn of(tape: &Synthetic) -> Self {
        let copy = Self(TempDir::new().unwrap());
        tape.run(&["redact", "-o", copy.path().to_str().unwrap()]).succeeded();
        copy
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("copy.tar.zst")
    }

    fn json(&self, arguments: &[&str]) -> Value {
        let arguments = [arguments, &["--format=json"]].concat();
        serde_json::from_str(&iotape(&self.path(), &arguments).success()).unwrap()
    }
}

#[test]
fn futexes_keep_their_kinds_but_not_their_addresses_or_values() {
    const ADDRESS: i64 = 0x7f00_1234_0000;
    const SECRET: i64 = 987_654_321;
    const OWNED: i64 = (1 << 31) + 4242;
    let expected = [0, 1, 2, 3, 4, SECRET, OWNED, OWNED + SECRET];
    let values =
        expected.into_iter().flat_map(|it| [0, 1, 2, 3, 4, SECRET].map(|after| (it, after)));
    let waits = (1..).zip(values).flat_map(|wait| [wait; 2]);
    let tape = Synthetic::of([]).table(&FUTEX, waits, |w, (lock, (expected, after))| {
        let [comm, op, state, result] = ["app", "wait", "done", "ok"].map(|it| w.text(it));
        FutexCall {
            time_ns: START_NS,
            comm,
            op,
            state,
            result: Some(result),
            wait_ns: Some(lock * MS),
            weight: 1,
            lock: Some(lock),
            address: Some(ADDRESS + lock),
            address2: Some(ADDRESS),
            expected: Some(expected),
            value_after: Some(after),
            ..FutexCall::default()
        }
    });
    let copy = Copy::of(&tape);
    let figures = |answer: Value| pick(&answer["rows"], &["kind", "count", "total_ns"]);
    assert_eq!(figures(copy.json(&["futex"])), figures(tape.json(&["futex"])));

    let stored = copy.json(&["sql", "select address, address2, expected, value_after from futex"]);
    for value in stored["rows"].as_array().unwrap().iter().flat_map(|it| it.as_object().unwrap()) {
        let number = value.1.as_i64().unwrap();
        assert!(number.abs_diff(ADDRESS) > 100 && ![SECRET, OWNED].contains(&number), "{value:?}");
    }
}

#[test]
fn a_companys_own_kernel_and_modules_are_not_named() {
    let frames = [
        ("[acme_vault]", "acme_seal"),
        ("[acme_vault]", "seal_page"),
        ("[xfs]", "xfs_log_force"),
        ("[kernel]", "vfs_fsync"),
    ];
    let tape = Synthetic::of([]).with(|manifest| manifest.kernel = "6.1.0-7-acme".into());
    let tape = tape.table(&STACKS, (0..).zip(frames), |w, (depth, (binary, function))| {
        let [binary, function] = [binary, function].map(|it| Some(w.text(it)));
        Frame { stack: 1, depth, kernel: true, binary, function, ..Frame::default() }
    });
    let copy = Copy::of(&tape);
    let rows = &copy.json(&["sql", "select * from stacks order by depth"])["rows"];
    let manifest = &copy.json(&["info"])["manifest"];
    let all = format!("{rows} {manifest}");
    assert!(!all.contains("acme") && !all.contains("seal"), "{all}");
    assert!(manifest["kernel"].as_str().unwrap().starts_with("6.1.0-7-"));
    assert!(rows[0]["binary"] == rows[1]["binary"] && rows[0]["function"] != rows[1]["function"]);
    let public = &pick(rows, &["binary", "function"]).as_array().unwrap().clone()[2..];
    assert_eq!(json!(public), json!(frames[2..]));
}
