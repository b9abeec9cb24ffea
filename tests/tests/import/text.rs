//! blkparse's text, and text of either tool as people save it.

use std::fs;

use crate::support::*;

const SAMPLES: [&str; 2] = ["fsync/sda.blkparse.txt", "biosnoop/libbpf-tools-Q.txt"];

fn sample(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

#[test]
fn blkparses_text_gives_the_rows_of_the_binary() {
    for (capture, options) in [
        ("fsync", "sda"),
        ("fsync", "-s sda"),
        ("merges", "-t nullb0"),
        ("splits", "-q nullb0"),
        ("dm-delay", "dm-0 nvme0n1"),
        ("hard-paths", "dm-0 dm-1 loop0 nullb0 nvme0n1 sda sdb"),
    ] {
        let text = Scratch::new().sh(&format!("cd $captures/{capture}; blkparse {options}"));
        let (tape, binary) = (import_bytes(text), import(&[&fixture(capture)]));
        for (ours, theirs) in essence(&tape.rows).iter().zip(essence(&binary.rows)) {
            assert_eq!(*ours, theirs, "{capture}");
        }
        assert_eq!(tape.rows.len(), binary.rows.len(), "{capture}");
        assert!(tape.is_complete(), "{}", tape.stderr);
        let has_names = tape.rows.iter().zip(&binary.rows).all(|(a, b)| a.disk == b.disk);
        assert_eq!(has_names, !options.contains("-q"), "{capture}");
    }
}

#[test]
fn messages_and_comments_are_passed_over() {
    let clean = sample(SAMPLES[0]);
    let message =
        "  8,0    0        0     0.000072961     0  m   N bfq172S add_request [1]\n# a remark\n";
    let second = clean.find('\n').unwrap() + 1;
    let tape = import_bytes([&clean[..second], message, &clean[second..]].concat());
    assert_eq!(tape.rows, import_bytes(&clean).rows);
    assert!(tape.is_complete());
}

#[test]
fn text_as_people_save_it_reads_the_same() {
    let tools = ["6.12/perf", "6.12/ftrace", "5.10/trace-cmd", "6.1/iosnoop", "6.12/bpftrace"];
    let tools = tools.map(|name| sample(&format!("tools/{name}.txt")));
    for clean in SAMPLES.map(sample).into_iter().chain(tools) {
        let rows = import_bytes(&clean).rows;
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let forms: [Vec<u8>; 12] = [
            clean.replace('\n', "\r").into(),
            clean.replace('\n', "\r\r\n").into(),
            clean.replace('\n', "\n> ").into(),
            clean.replace('\n', "\n--\n").into(),
            format!("```text\n{clean}```\n").into(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into(),
            clean.replace('\n', " \n\n").into(),
            clean.replace("  ", "\t").into(),
            clean.trim_end().into(),
            format!("root@db1:~$ sudo trace -Q | tee 1.txt\n3 warnings generated.\n{clean}^C\n")
                .into(),
            [b"caf\xe9$ trace\n", clean.as_bytes()].concat(),
        ];
        for (index, form) in forms.iter().enumerate() {
            let tape = import_bytes(form);
            assert!(tape.rows == rows && tape.is_complete(), "form {index}: {}", tape.stderr);
        }
    }
}

#[test]
fn unreadable_lines_are_counted_and_the_first_are_named_but_never_stored() {
    for clean in SAMPLES.map(sample) {
        let mut lines = Vec::from_iter(clean.lines().map(String::from));
        lines.insert(3, "$ mysql --password=hunter2".into());
        lines.insert(9, "x".repeat(1 << 20));
        lines.splice(20..20, vec!["0.5 ???".into(); 6]);
        let tape = import_bytes(lines.join("\n"));
        assert_eq!(tape.rows, import_bytes(&clean).rows);
        for said in [&tape.stderr, &tape.text("top")] {
            assert_says(said, "capture, line 4 cannot be read");
            assert_says(said, "line 10 cannot be read");
            assert_says(said, "8 lines of capture cannot be read");
            assert!(said.len() < 3000 && !said.contains("line 24"), "{said}");
        }
        assert_eq!(tape.manifest()["sources"]["block"]["diagnostics"]["unreadable_lines"], 8);
        assert!(!tape.manifest().to_string().contains("hunter2"));
    }
}

#[test]
fn a_first_line_that_is_cut_is_not_taken_for_a_prompt() {
    assert_says(&import_bytes(&sample(SAMPLES[0])[8..]).stderr, "line 1 cannot be read");
    let cut = &sample("tracepoints/perf.txt")[45..];
    assert_says(&import_bytes(cut).stderr, "line 1 cannot be read");
}

#[test]
fn two_runs_in_one_file_are_refused_with_the_line() {
    for clean in SAMPLES.map(sample) {
        let first_event = clean.lines().count() + 1 + usize::from(clean.starts_with("TIME"));
        let message = refusal(&[&Scratch::new().file("twice", clean.repeat(2))]);
        assert_says(&message, &format!("line {first_event}"));
        assert_says(&message, "import each by itself");
    }
}

#[test]
fn a_custom_format_is_refused_and_a_missing_header_is_not() {
    let scratch = Scratch::new();
    scratch.sh("blkparse -D $captures/fsync sda -f '%T.%t %a %S\\n' >custom
                tail -n +2 $captures/biosnoop/*-Q.txt >headless");
    assert_says(&refusal(&[&scratch.path("custom")]), "in its default format");
    assert_eq!(import(&[&scratch.path("headless")]).rows, import_bytes(sample(SAMPLES[1])).rows);
}
