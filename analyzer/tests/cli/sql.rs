use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{Interval, Io, MS, READ, START_NS, Synthetic, assert_says};

fn tape() -> Synthetic {
    let first = Interval { tasks: vec![(100, 1)], ..[READ, Io { queue_ns: None, ..READ }].into() };
    Synthetic::new([first, [Io { queue_ns: Some(MS), pid: 7, ..READ }].into()])
}

#[test]
fn total_ns_is_null_if_any_part_is() {
    let answer = tape().json(&["sql", "select total_ns from block order by total_ns nulls first"]);
    assert_eq!(answer["rows"], json!([{"total_ns": null}, {"total_ns": MS}, {"total_ns": 2 * MS}]));
}

#[test]
fn tables_join_and_print_in_every_format() {
    let query = "with named as (select * from block join tasks using (pid))
                 select ns_pid, count(*) as n, avg(bytes) as mean from named group by ns_pid";
    let tape = tape();
    assert_eq!(tape.json(&["sql", query])["rows"], json!([{"ns_pid": 1, "n": 2, "mean": 4096.0}]));
    assert_eq!(tape.text(&["sql", query, "--format", "csv"]), "ns_pid,n,mean\n1,2,4096.0\n");
    assert_says(&tape.text(&["sql", query]), "ns_pid n mean 1 2 4096.0");
}

#[test]
fn tables_are_found_wherever_a_query_names_them() {
    let query = "select count(*) as n from block where pid in (select pid from tasks)";
    assert_eq!(tape().json(&["sql", query])["rows"], json!([{"n": 2}]));
}

#[test]
fn show_tables_lists_them_all() {
    let csv = tape().text(&["sql", "show tables", "--format", "csv"]);
    assert_eq!(csv, "name\nblock\ninflight\nloss\ntasks\n");
}

#[test]
fn unknown_tables_and_segments_with_other_columns_can_be_queried() {
    let tape = tape();
    fs::rename(tape.file("tasks"), tape.file("newer")).unwrap();
    fs::copy(tape.file("block/000001.parquet"), tape.file("newer/000001.parquet")).unwrap();
    let answer = tape.json(&["sql", "select ns_pid, bytes from newer order by pid"]);
    assert_eq!(
        answer["rows"],
        json!([{"ns_pid": null, "bytes": 4096}, {"ns_pid": 1, "bytes": null}])
    );
}

#[test]
fn a_bad_query_is_one_line_that_names_the_tables() {
    let tape = tape();
    for query in ["selct", "select nothing from block", "select * from nowhere"] {
        let message = tape.run(&["sql", query]).failure();
        assert_says(&message, "tables: block, inflight, loss, tasks");
        assert_eq!(message.lines().count(), 1, "{message}");
    }
}

#[test]
fn a_sum_never_wraps() {
    let tape = Synthetic::of([READ; 12]);
    let total = (12 * i128::from(START_NS)).to_string();
    for query in [
        "select sum(time_ns) as it from block",
        "select SUM(time_ns) as it from block group by comm having sum(time_ns) > 0",
        "select sum(time_ns) filter (where leaf) as it from block",
        "select sum(time_ns) over (partition by comm) as it from block",
        "select sum(time_ns) over (order by time_ns) as it from block order by it desc",
        "with sums as (select sum(time_ns) as it from block) select * from sums",
        "select sum(12 * time_ns) - 11 * sum(time_ns) as it from block",
    ] {
        assert_eq!(tape.json(&["sql", query])["rows"][0]["it"], total, "{query}");
    }
}

#[test]
fn a_sum_keeps_its_name_and_its_kind_of_number() {
    let query =
        "select sum(bytes), sum(bios / 4) as part, sum(leaf) as leaves, sum(sector) as none,
                 sum(bytes) / count(*) as mean,
                 sum(case when comm = 'it''s' then 0 else 1 end) as others from block";
    let expected = json!([{
        "bytes": 12_288, "part": 0.75, "leaves": 3, "none": null, "mean": 4096.0,
        "others": 3,
    }]);
    assert_eq!(tape().json(&["sql", query])["rows"], expected);
}

#[test]
fn a_sum_of_a_constant_counts_every_row() {
    let query = "select sum(1) as n, sum(2.5) as halves from block group by comm";
    assert_eq!(tape().json(&["sql", query])["rows"], json!([{"n": 3, "halves": 7.5}]));
    assert_eq!(tape().json(&["sql", "select sum(1) as n from block"])["rows"], json!([{"n": 3}]));
    let query = "select sum(sum(bytes)) over () from block group by pid";
    assert_says(&tape().run(&["sql", query]).failure(), "WITH clause");
}

#[test]
fn a_result_without_rows_has_its_columns() {
    let tape = Synthetic::new([[READ]; 0]);
    assert_eq!(tape.text(&["sql", "select comm, pid from block", "--format=csv"]), "comm,pid\n");
    assert_eq!(tape.json(&["sql", "select comm from block"])["rows"], json!([]));
    assert_eq!(
        tape.json(&["sql", "select count(total_ns) as n from block"])["rows"],
        json!([{"n": 0}])
    );
}

#[test]
fn the_word_host_in_a_string_adds_no_column() {
    let answer = tape().json(&["sql", "select * from block where comm <> 'host'"]);
    assert!(answer["rows"][0].get("comm").is_some() && answer["rows"][0].get("host").is_none());
}

#[test]
fn a_long_result_comes_whole_and_in_order_and_a_closed_pipe_ends_it_quietly() {
    const ROWS: i64 = 25_000;
    let tape = Synthetic::of(Vec::from_iter((0..ROWS).map(|pid| Io { pid, ..READ })));
    let query = "select pid from block";
    let pids = Vec::from_iter((0..ROWS).map(|pid| pid.to_string()));
    for format in ["table", "csv"] {
        let text = tape.text(&["sql", query, "--format", format]);
        assert!(text.lines().skip(1).take(pids.len()).map(str::trim).eq(&pids), "{format}");
    }
    assert_eq!(tape.json(&["sql", query])["rows"][ROWS as usize - 1], json!({"pid": ROWS - 1}));

    let mut command = Command::new(env!("CARGO_BIN_EXE_iotape"));
    command.args(["sql", tape.argument(), "select * from block"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &ended.stderr[..]), (Some(0), &[][..]));
}
