//! Every view takes the same filters, keys and formats. The recording is real.

use serde_json::Value;

use crate::support::{Io, Outcome, READ, Synthetic, assert_says, fixture, iotape};

/// Each view of groups, with the key under which its rows are counted.
const GROUPED: [(&str, &str); 10] = [
    ("latency", "count"),
    ("top", "ios"),
    ("sizes", "count"),
    ("sched", "count"),
    ("funcs", "count"),
    ("futex", "count"),
    ("latency --of offcpu", "count"),
    ("latency --of sched", "count"),
    ("latency --of funcs", "count"),
    ("latency --of futex", "count"),
];

fn run(command: &str) -> Outcome {
    iotape(&fixture("sources.tape"), &Vec::from_iter(command.split(' ')))
}

fn rows(command: &str) -> Vec<Value> {
    let answer = run(&format!("{command} --format json")).succeeded().stdout;
    serde_json::from_str::<Value>(&answer).unwrap()["rows"].as_array().unwrap().clone()
}

fn sum(rows: &[Value], key: &str) -> u64 {
    rows.iter().filter_map(|row| row[key].as_u64()).sum()
}

#[test]
fn groups_and_intervals_add_up_and_a_tid_chooses_its_group() {
    for (view, count) in GROUPED {
        let all = sum(&rows(&format!("{view} --by all")), count);
        assert!(all > 0, "{view}");
        for split in ["--by thread", "--by cgroup,comm", "--by all --interval 500ms"] {
            assert_eq!(sum(&rows(&format!("{view} {split}")), count), all, "{view} {split}");
        }
        let threads = rows(&format!("{view} --by tid"));
        let busiest = threads.iter().max_by_key(|row| row[count].as_u64()).unwrap();
        let alone = rows(&format!("{view} --by all --tid {}", busiest["tid"]));
        assert_eq!(busiest[count], sum(&alone, count), "{view}");
    }
}

#[test]
fn a_histogram_holds_each_row_of_its_distribution() {
    for view in ["latency", "stages", "top", "sched", "funcs", "futex", "latency --of offcpu"] {
        let rows = rows(&format!("{view} --hist"));
        assert!(sum(&rows, "count") > 0, "{view}");
        for row in rows {
            assert_eq!(row["count"], sum(row["histogram"].as_array().unwrap(), "count"), "{view}");
        }
    }
}

#[test]
fn every_view_has_markdown_and_a_finished_recording_can_be_followed() {
    let followed = ["latency", "stages", "top", "sizes", "sched", "funcs", "futex", "profile"];
    for view in followed.iter().chain(&["report", "info", "counters", "system"]) {
        let page = run(&format!("{view} --format markdown")).succeeded().stdout;
        assert!(page.lines().any(|line| line.starts_with('|') && line.contains("--")), "{page}");
    }
    for view in ["events -n 3", "latency --heatmap"] {
        let [text, page] =
            ["table", "markdown"].map(|it| run(&format!("{view} --format {it}")).stdout);
        assert!(
            text.lines().zip(page.lines()).take(4).all(|(a, b)| format!("    {a}") == b),
            "{page}"
        );
    }
    for view in followed {
        assert_eq!(rows(&format!("{view} --follow")), rows(view), "{view}");
    }
}

#[test]
fn an_option_that_would_do_nothing_is_an_error() {
    for (command, words) in [
        ("sched --disk sda", "sched rows have no disk: leave out --disk"),
        ("futex --file log", "futex rows have no file"),
        ("latency --of funcs --by op", "funcs rows have no op"),
        ("latency --of sched --part queue", "leave out --part"),
        ("latency --file log", "--file needs a recording made with --files"),
        ("events --symbols .", "--stacks"),
        ("profile --by comm --sort children", "leave them out"),
        ("top --follow --interval 1s", "cannot be used with"),
    ] {
        assert_says(&run(command).failure(), words);
    }
    let other = fixture("demo.tape");
    let by_disk =
        iotape(&fixture("sources.tape"), &["compare", other.to_str().unwrap(), "--by=disk"]);
    assert_says(&by_disk.failure(), "--by");
}

#[test]
fn a_file_goes_by_its_path_a_folder_above_it_or_its_name() {
    let files = ["/db/wal/0001", "/db/base/16384", "/dbx/0001"];
    let tape = Synthetic::of(files.map(|file| Io { file: Some(file), ..READ }))
        .with(|manifest| manifest.options.files = true);
    let passing = |file| {
        let answer = tape.json(&["events", "--file", file]);
        Vec::from_iter(answer["rows"].as_array().unwrap().iter().map(|row| row["file"].clone()))
    };
    assert_eq!(passing("/db/wal/0001"), files[..1]);
    assert_eq!(passing("/db"), files[..2]);
    assert_eq!(passing("0001"), [files[0], files[2]]);
    assert_eq!(passing("001"), [""; 0]);
}
