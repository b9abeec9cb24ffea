//! However a binary capture is stored or named, it gives the same rows.

use crate::records::{self, Dialect};
use crate::support::*;

#[test]
fn files_are_found_one_by_one_by_folder_and_by_base_name() {
    let whole = import(&[&fixture("fsync")]).rows;
    let [first, second] = [0, 1].map(|cpu| fixture(&format!("fsync/sda.blktrace.{cpu}")));
    assert_eq!(import(&[&second, &first]).rows, whole);
    assert_eq!(import(&[&first, &fixture("fsync/")]).rows, whole);
    assert_eq!(import(&[&fixture("fsync/sda")]).rows, whole);
    assert_eq!(import(&[&fixture("fsync/sda.blktrace")]).rows, whole);
    assert_eq!(import(&[&fixture("dm-delay/dm-0")]).count(|row| row.leaf), 200);
}

#[test]
fn a_cpus_file_that_was_left_out_is_named_and_nothing_seems_to_hang() {
    let tape = import(&[&fixture("queueing/nullb0.blktrace.0")]);
    assert_says(&tape.stderr, "nullb0.blktrace.1 was not imported");
    assert!(!tape.is_complete());
    assert_eq!(tape.count(|row| row.state == "unfinished"), 0);
}

#[test]
fn compressed_piped_and_joined_files_read_the_same() {
    let whole = essence(&import(&[&fixture("merges")]).rows);
    for script in [
        "cp $captures/merges/* .; gzip *.0; zstd -q --rm *.1; : >nullb0.blktrace.2
         echo x >._nullb0.blktrace.0; $iotape import . -o out.tape",
        "cat $captures/merges/*.[01] | $iotape import - -o out.tape",
        "gzip -c $captures/merges/*.[01] | $iotape import - -o out.tape",
        "$iotape import <(zstd -c $captures/merges/*.0) <(cat $captures/merges/*.1) -o out.tape",
    ] {
        let scratch = Scratch::new();
        scratch.sh(script);
        assert_eq!(essence(&rows_of(&scratch.path("out.tape"))), whole, "{script}");
    }
}

#[test]
fn what_blktrace_wrote_to_a_pipe_is_put_in_order() {
    let tape = import(&[&fixture("piped"), "--rename", "253:0=nullb0"]);
    let is_whole = |row: &iotape_tests::Request| row.is_from("fio") && row.total_ns() > 0;
    assert_eq!((tape.rows.len(), tape.count(is_whole)), (100, 100));
    assert!(tape.rows[0].disk == "nullb0" && !tape.lacks("wall-clock") && tape.is_complete());
}

#[test]
fn a_dump_has_the_same_rows_and_no_wall_clock() {
    let scratch = Scratch::new();
    scratch.sh("blkparse -q -O -D $captures/dm-delay -i dm-0 -i nvme0n1 -d dump");
    let tape = import(&[&scratch.path("dump")]);
    assert_eq!(essence(&tape.rows), essence(&import(&[&fixture("dm-delay")]).rows));
    assert_eq!(tape.count(|row| row.disk == "253:0"), 200);
    assert!(tape.lacks("wall-clock"));
    assert_says(&refusal(&[&scratch.path("dump"), &fixture("fsync")]), "dump is a dump");
}

#[test]
fn both_versions_and_byte_orders_read_the_same() {
    let whole = import(&[&fixture("hard-paths")]).rows;
    let all = records::read(&fixture("hard-paths"));
    for bits in 1..8 {
        let [is_v2, is_big_endian, has_cgroups] = [1, 2, 4].map(|bit| bits & bit != 0);
        let dialect = Dialect { is_v2, is_big_endian, has_cgroups };
        let rows = import_bytes(records::encode(&all, dialect)).rows;
        assert_eq!(essence(&rows), essence(&whole), "{dialect:?}");
        assert_eq!(rows[0].time_ns / 1_000_000, whole[0].time_ns / 1_000_000, "{dialect:?}");
    }
}

#[test]
fn more_files_than_may_be_open_at_once_are_read() {
    let (scratch, mut all) = (Scratch::new(), records::read(&fixture("queueing")));
    (0..).zip(&mut all).for_each(|(index, record)| record.cpu = index % 300);
    records::renumber(&mut all);
    for cpu in 0..300 {
        let bytes = records::encode(all.iter().filter(|it| it.cpu == cpu), Dialect::default());
        scratch.file(&format!("nullb0.blktrace.{cpu}"), bytes);
    }
    scratch.sh("ulimit -n 256; $iotape import nullb0 -o out.tape");
    assert_eq!(rows_of(&scratch.path("out.tape")), import(&[&fixture("queueing")]).rows);
}

#[test]
fn captures_that_do_not_belong_together_are_refused() {
    assert_says(&refusal(&[&fixture("queueing"), &fixture("merges")]), "two captures");
    assert_says(&refusal(&[&fixture("queueing"), &fixture("piped")]), "clocks disagree");
    let text = fixture("fsync/sda.blkparse.txt");
    assert_says(&refusal(&[&text, &fixture("merges")]), "sda.blkparse.txt is text");
}

#[test]
fn what_is_no_capture_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch.sh("tar cf all.tar -C $captures biosnoop; : >empty; mkdir bare; head -c 48 $captures/piped >stub");
    for (path, cause) in [
        (fixture("fsync/sda.btt.txt"), "sda.btt.txt: line 1 is not understood"),
        (
            fixture("hard-paths.tape/block/000001.parquet"),
            "000001.parquet: line 1 is not understood",
        ),
        ("/dev/zero".into(), "/dev/zero: line 1 is not understood"),
        (scratch.path("all.tar"), "all.tar: it is a tar archive"),
        (scratch.path("absent"), "absent: there is no such file"),
        (scratch.path("bare"), "bare: it holds no NAME.blktrace.N"),
        (scratch.path("empty"), "the capture is empty"),
        (scratch.path("stub"), "stub is cut off"),
    ] {
        assert_says(&refusal(&[&path]), cause);
    }
}
