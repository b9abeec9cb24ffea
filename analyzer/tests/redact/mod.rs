//! `iotape redact` on the fixtures. tests/tests/redact.rs searches a copy of every source for secrets.

// These read the copy with `iotape sql`.
#[cfg(feature = "sql")]
mod leaks;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support;

/// A folder with a copy of a fixture, as `x.tape`.
struct Desk(TempDir);

impl Desk {
    fn with(fixture: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.shell(&format!("cp -r '{}' x.tape", support::fixture(fixture).display()));
        desk
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn shell(&self, script: &str) {
        let status = Command::new("sh").current_dir(self.path()).args(["-c", script]).status();
        assert!(status.unwrap().success(), "{script}");
    }

    /// Standard output on success, and otherwise standard error.
    fn iotape(&self, arguments: &str) -> Result<String, String> {
        let mut iotape = Command::new(env!("CARGO_BIN_EXE_iotape"));
        let output = iotape.current_dir(self.path()).args(arguments.split(' ')).output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.success() { Ok(out) } else { Err(error) }
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path().join(file)).unwrap()).unwrap()
    }

    #[track_caller]
    fn assert_same_figures(&self, tape: &str) {
        self.assert_same(
            tape,
            &["report", "stalls", "stages", "latency", "top --by cgroup,comm", "sizes"],
        );
    }

    #[track_caller]
    fn assert_same(&self, tape: &str, views: &[&str]) {
        self.iotape(&format!("redact {tape} -o c.tar.zst --force")).unwrap();
        for view in views {
            let [original, copy] = [tape, "c.tar.zst"].map(|tape| {
                let json = self.iotape(&format!("{view} {tape} --format json")).unwrap();
                let mut found = Vec::new();
                figures(&serde_json::from_str(&json).unwrap(), "", &mut found);
                // Ties are in order of name.
                found.sort();
                found
            });
            assert_eq!(original, copy, "{view}");
        }
    }
}

fn figures(value: &Value, path: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(all) => {
            all.iter().for_each(|(key, it)| figures(it, &format!("{path}.{key}"), found))
        }
        Value::Array(all) => all.iter().for_each(|it| figures(it, path, found)),
        _ if value.is_string() || path.ends_with(".address") => found.push(path.into()),
        _ => found.push(format!("{path}={value}")),
    }
}

#[test]
fn a_copy_has_the_same_figures() {
    for fixture in ["demo.tape", "stall-hung.tape", "captures/hard-paths.tape"] {
        Desk::with(fixture).assert_same_figures("x.tape");
    }
    let desk = Desk::with("sources.tape");
    desk.assert_same("x.tape", &["funcs", "futex", "sched", "counters", "system", "profile"]);
    assert!(!desk.json("c.map.json").to_string().contains("word-"));
}

#[test]
fn damage_is_copied_as_far_as_it_goes() {
    let desk = Desk::with("demo.tape");
    let segment = desk.path().join("x.tape/block/000001.parquet");
    let sound = fs::read(&segment).unwrap();
    // Some of these hit a column that only some views read.
    for tenth in [1, 5, 8] {
        let mut bytes = sound.clone();
        bytes[sound.len() * tenth / 10..][..16].fill(0);
        fs::write(&segment, bytes).unwrap();
        desk.assert_same_figures("x.tape");
        assert!(desk.iotape("info c.tar.zst").unwrap().contains("000001.parquet is damaged"));
    }
    fs::write(&segment, sound).unwrap();
    desk.shell("echo secret > x.tape/block/000000.parquet; rm x.tape/tasks/000000.parquet");
    desk.shell("tar cf x.tar x.tape/manifest.json x.tape/block x.tape/tasks; head -c 70 x.tape/block/000001.parquet > y");
    desk.shell("head -c $(($(wc -c < x.tar) / 2 + 1)) x.tar > cut.tar");
    desk.assert_same_figures("x.tape");
    desk.assert_same_figures("cut.tar");
    assert!(desk.iotape("info c.tar.zst").unwrap().contains("cut off"));
}

#[test]
fn nothing_is_overwritten_or_left_behind() {
    let desk = Desk::with("demo.tape");
    desk.shell(r#"echo '{"name": "mine"}' > c.map.json; echo mine > old.tar.zst"#);
    for (arguments, why) in [
        ("-o old.tar.zst --force", "not a recording"),
        ("-o c.zip", "end its name in .tar.zst"),
        ("-o x.tape/c.tar.zst", "inside the recording"),
        ("-o d.tar.zst --map ./d.tar.zst", "given for two outputs"),
        ("-o d.tar.zst --map absent/map", "cannot write"),
        ("-o c.tar.zst --force", "cannot read the map"),
    ] {
        let error = desk.iotape(&format!("redact x.tape {arguments}")).unwrap_err();
        assert!(error.contains(why), "{error}");
        assert_eq!(fs::read_dir(desk.path()).unwrap().count(), 3);
    }
    desk.iotape("redact x.tape -o new.tar.zst").unwrap();
    assert!(desk.iotape("redact x.tape -o new.tar.zst").unwrap_err().contains("add --force"));
    desk.iotape("redact x.tape -o new.tar.zst --force").unwrap();
    desk.shell("echo mine > thesis.txt; tar -cf both.tar.zst x.tape thesis.txt");
    assert!(
        desk.iotape("redact x.tape -o both.tar.zst --force").unwrap_err().contains("thesis.txt")
    );
    desk.shell("cp new.tar.zst kept");
    assert!(desk.iotape("report x.tape --html kept").unwrap_err().contains("is a recording"));
    desk.shell("grep -qx mine old.tar.zst && ls -l new.map.json | grep -q '^-rw-------'");
}

#[test]
fn one_map_gives_the_same_stand_ins_and_two_share_none() {
    let desk = Desk::with("demo.tape");
    desk.shell(&format!(
        "cp -r '{}' y.tape",
        support::fixture("stall-heavy-writer.tape").display()
    ));
    for arguments in
        ["x.tape -o x.tar.zst", "y.tape -o y.tar.zst --map x.map.json", "y.tape -o z.tar.zst"]
    {
        desk.iotape(&format!("redact {arguments}")).unwrap();
    }
    let ios = |tapes: &str, map: &Value| {
        let top = desk.iotape(&format!("top {tapes} --format json")).unwrap();
        let rows = serde_json::from_str::<Value>(&top).unwrap()["rows"].as_array().unwrap().clone();
        let name = |comm: &Value| map["names"].get(comm.as_str().unwrap()).unwrap_or(comm).clone();
        Vec::from_iter(rows.iter().map(|row| (name(&row["comm"]), row["ios"].clone())))
    };
    let (map, none) = (desk.json("x.map.json"), Value::Null);
    assert_eq!(ios("x.tar.zst y.tar.zst", &map), ios("x.tape y.tape", &none));
    assert_ne!(ios("x.tar.zst", &none), ios("x.tape", &none));
    let apart = ios("x.tape", &none).len() + ios("y.tape", &none).len();
    assert_eq!(ios("x.tar.zst z.tar.zst", &none).len(), apart);
    assert!(desk.iotape("top y.tar.zst z.tar.zst").unwrap_err().contains("the same recording"));
}

#[test]
fn an_import_and_its_copy_are_one_recording() {
    let desk = Desk::with("captures/queueing");
    desk.iotape("import x.tape -o y.tape").unwrap();
    desk.iotape("redact y.tape -o y.tar.zst").unwrap();
    assert!(desk.iotape("top y.tape y.tar.zst").unwrap_err().contains("the same recording"));
}
