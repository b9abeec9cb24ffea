//! A recording with a segment that is not its own is never called complete.

use std::fs;
use std::process::Command;

use iotape_tests::*;

use crate::support::*;

/// What the analyzer says is wrong with a copy of a recording, once `change` has had the path of its
/// second `block` segment.
fn reasons(tape: &str, change: impl FnOnce(&str)) -> String {
    let (_folder, copy) = shared_folder();
    run(Command::new("cp").args(["-r", tape, &copy]));
    change(&format!("{copy}/block/000001.parquet"));
    let recording = analyzed(&copy).1;
    let verdict = iotape(&["compare", &copy, &copy]).status.code();
    let reasons = recording["reasons"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let reasons = String::from_iter(reasons);
    assert!(reasons.is_empty() || (recording["complete"] == false && verdict == Some(3)));
    reasons
}

fn check(own: &str, other: &str, foreign: &str) {
    let other = format!("{other}/block/000001.parquet");
    let rewrite = |query: String| {
        move |segment: &str| {
            duckdb(&format!(
                "copy ({}) to '{segment}.new' (format parquet)",
                query.replace("OWN", segment)
            ));
            fs::rename(format!("{segment}.new"), segment).unwrap();
        }
    };
    assert_eq!(reasons(own, |_| {}), "");
    assert_eq!(reasons(own, rewrite("from 'OWN'".into())), "");
    let beyond_the_end =
        |segment: &str| rewrite(format!("from '{segment}'"))(&segment.replace("000001", "000099"));
    for (said, cause) in [
        (reasons(own, beyond_the_end), "another time"),
        (reasons(own, |segment| _ = fs::copy(&other, segment).unwrap()), foreign),
        (
            reasons(own, |segment| {
                _ = fs::copy(segment.replace("01.par", "00.par"), segment).unwrap()
            }),
            "renamed",
        ),
        (
            reasons(
                own,
                rewrite("select * replace (time_ns + 60000000000 as time_ns) from 'OWN'".into()),
            ),
            "another time",
        ),
        (reasons(own, rewrite("from 'OWN' offset 5".into())), "a segment was changed"),
    ] {
        assert!(said.contains(cause), "{said:?} lacks {cause:?}");
    }
}

#[test]
fn an_id_shows_a_segment_of_a_recording_made_at_the_same_time() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let options = ["--disk", disk.name(), "--segment=300ms", "--without=system"];
    let _load =
        Fio::new(disk.path(), "randread").set("rate_iops", 500).runtime(millis(100_000)).spawn();
    wait_until("the load runs", || disk.stats().reads > 0);
    let recorders = [(); 2].map(|()| Recorder::start(&options));
    std::thread::sleep(millis(700));
    let [own, other] = recorders.map(Recorder::stop);
    assert_ne!(own.manifest()["id"], other.manifest()["id"]);
    check(own.path(), other.path(), "it is from another recording");
}

#[test]
fn times_show_one_in_a_recording_without_an_id() {
    let [own, other] = ["compare-base", "compare-again"]
        .map(|name| format!("{}/fixtures/{name}.tape", checkout().display()));
    check(&own, &other, "covers another time");
}
