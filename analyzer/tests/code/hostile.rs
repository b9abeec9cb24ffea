//! Names and values that no honest recording holds.

use iotape_format::tables::{BLOCK, CPU, FUTEX, Frame, FutexCall, STACKS, Sample};
use serde_json::json;

use super::svg::Svg;
use crate::support::{MS, Synthetic, assert_says, pick, sample, write};

/// Each with its folded form.
const NAMES: [(&str, &str); 13] = [
    ("a;b", "a:b"),
    ("x 9\nforged 1", r"x 9\nforged_1"),
    ("\u{1b}[2J\u{0}\u{202e}", r"\u{1b}[2J\u{0}\u{202e}"),
    ("worker 12", "worker_12"),
    ("v 1.5\u{a0}", "v_1.5"),
    ("# comment", "#_comment"),
    ("", "[blank]"),
    ("fake_[k]", "fake_(k)"),
    ("fake [k]", "fake (k)"),
    ("</title><script>alert(1)</script>", "</title><script>alert(1)</script>"),
    ("]]>--><&\"", "]]>--><&\""),
    ("\u{ffff}", "\u{fffd}"),
    ("=cmd()", "=cmd()"),
];

#[test]
fn names_stay_one_frame_of_text() {
    for (name, folded) in NAMES {
        let tape = Synthetic::with_stacks_of("cpu,block").stacks(&[name]);
        let tape = tape.table(&CPU, [1; 3], |w, stack| sample(w, name, stack));
        let tape = tape.table(&BLOCK, [1], |w, stack| write(w, stack, MS));
        let tape = tape.source("stacks", |source| source.warnings.push(name.into()));
        assert_eq!(tape.folded(&[]).lines(), [format!("{folded};{folded} 3")]);

        let svg = Svg::parse(&tape.run(&["flame"]).succeeded().stdout);
        let tooltip = format!("{folded} (3 samples, 100.00%)");
        assert_eq!(
            svg.tooltips().iter().filter(|it| **it == tooltip).count(),
            2,
            "{:?}",
            svg.boxes
        );
        assert_eq!((svg.boxes.len(), svg.scripts), (3, 1));

        assert_eq!(tape.json(&["profile"])["rows"][0]["function"], name);
        for view in [&["profile"][..], &["events", "--stacks"]] {
            for format in ["table", "csv"] {
                let shown = tape.run(&[view, &["--format", format]].concat()).succeeded().stdout;
                let is_active = |it: char| it != '\n' && it.is_control() || it == '\u{202e}';
                assert!(!shown.contains(is_active) && !shown.contains("\nforged"), "{shown:?}");
                assert!(
                    format == "table" || !shown.contains(",=") && !shown.contains("\n="),
                    "{shown}"
                );
            }
        }
    }
}

#[test]
fn huge_weights_are_refused_and_negative_ones_ignored() {
    let tape = Synthetic::with_stacks_of("futex").stacks(&["f"]);
    let tape = tape.table(&FUTEX, [i64::MAX, i64::MAX, i64::MIN], |w, value| {
        let [comm, state, op] = ["app", "done", "wait"].map(|text| w.text(text));
        FutexCall { comm, state, op, wait_ns: Some(value), weight: value, ..FutexCall::default() }
    });
    assert_says(&tape.run(&["flame", "--folded", "--idle"]).failure(), "too large to be true");
}

#[test]
fn impossible_periods_and_frames_still_give_shares() {
    let tape = Synthetic::with_stacks_of("cpu").table(
        &STACKS,
        [i64::MAX, i64::MIN, i64::MIN],
        |_, value| {
            let (offset, line) = (Some(value), Some(value));
            Frame { stack: 1, depth: value, offset, line, ..Frame::default() }
        },
    );
    let tape = tape.table(&CPU, [i64::MAX, i64::MAX, -1], |w, period| Sample {
        period,
        time_ns: period,
        pid: period,
        ..sample(w, "app", 1)
    });
    let profile = tape.json(&["profile"]);
    assert_eq!(profile["weighed_by"], "samples");
    assert_eq!(pick(&profile["rows"], &["function", "self_share"]), json!([["[unknown]", 1.0]]));
}
