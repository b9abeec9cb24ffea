//! A recorder is played by a manifest that owns up to one more interval at a time.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use iotape_format::manifest::Ending;
use serde_json::{Value, json};

use crate::support::{INTERVAL_NS, Io, READ, Synthetic, assert_says, pick};

fn after_one_interval() -> Synthetic {
    let interval = |(number, comm)| [Io { at_ns: number * INTERVAL_NS, comm: Some(comm), ..READ }];
    Synthetic::new((0..).zip(["a", "b", "c"]).map(interval))
        .with(|manifest| (manifest.next_segment, manifest.ended) = (1, None))
}

fn end(tape: Synthetic, first_segment: u64) -> Synthetic {
    tape.with(|manifest| {
        (manifest.first_segment, manifest.next_segment) = (first_segment, 3);
        manifest.ended = Some(Ending { clean: true, ..Ending::default() });
    })
}

/// Is killed when dropped.
struct Follower {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Follower {
    fn start(tape: &Synthetic, view: &str, format: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_iotape"));
        command.args([view, "--follow", "--format", format]).arg(tape.path());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn line(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    fn assert_ends(&mut self) {
        assert!(self.lines.next().is_none());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn each_interval_is_one_line_of_json() {
    for view in ["events", "top"] {
        let tape = after_one_interval();
        let mut follower = Follower::start(&tape, view, "json");
        let mut comms = || pick(&follower.json()["rows"], &["comm"]);
        assert_eq!(comms(), json!([["a"]]));
        let tape = tape.with(|manifest| manifest.next_segment = 2);
        assert_eq!(comms(), json!([["b"]]));
        let _tape = end(tape, 0);
        assert_eq!(comms(), json!([["c"]]));
        follower.assert_ends();
    }
}

#[test]
fn a_stream_is_followed_as_far_as_it_goes() {
    let tape = after_one_interval();
    let follow = |input: &str| {
        let script = format!("{input} | \"$0\" top - --follow --format json");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_iotape")]).current_dir(tape.path());
        let output = shell.output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
    };
    let [shown, said] = follow("tar -cf - */000000.parquet manifest.json");
    let shown = serde_json::from_str::<Value>(&shown).unwrap();
    assert_eq!(pick(&shown["rows"], &["comm"]), json!([["a"]]));
    assert_says(&said, "the stream stopped before its recording ended");
    assert_says(&follow("cat manifest.json")[1], "is not what `iotape-record -o -` writes");
}

#[test]
fn lines_have_one_header() {
    for (view, format) in [("events", "table"), ("events", "csv"), ("top", "csv")] {
        let tape = after_one_interval();
        let mut follower = Follower::start(&tape, view, format);
        let mut assert_next_has = |word| {
            let line = follower.line();
            assert!(line.split([' ', ',']).any(|cell| cell == word), "{word} is not in {line}");
        };
        ["comm", "a"].into_iter().for_each(&mut assert_next_has);
        let _tape = end(tape, 0);
        ["b", "c"].into_iter().for_each(&mut assert_next_has);
        follower.assert_ends();
    }
}

#[test]
fn intervals_that_age_out_unseen_are_named() {
    let tape = after_one_interval();
    let mut follower = Follower::start(&tape, "top", "json");
    follower.json();
    std::fs::remove_file(tape.file("block/000001.parquet")).unwrap();
    let _tape = end(tape, 2);
    let answer = follower.json();
    assert_says(&answer["recording"].to_string(), "missing: block/000001.parquet");
    assert_eq!(pick(&answer["rows"], &["comm", "iops"]), json!([["c", 0.2]]));
}

#[test]
fn time_that_was_shown_already_is_no_gap() {
    for view in ["stages", "sizes"] {
        let tape = after_one_interval();
        let mut follower = Follower::start(&tape, view, "json");
        follower.line();
        let _tape = end(tape, 0);
        assert_eq!(follower.json()["notes"], json!([]), "{view}");
    }
}
