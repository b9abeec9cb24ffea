//! `flame`, `profile` and `events --stacks` on live recordings, held against what the recorded
//! programs measured themselves, DuckDB and binutils.

use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

const SAMPLING: [&str; 6] = ["--without", "block", "--with", "cpu", "--frequency", "999"];

/// The debug file of such a program cannot tell where the code lay in the program's file.
const FAR_CODE: &str = "-Wl,-Ttext=0x40000";

/// Of two_loops, with the share that it measured for `first`.
fn sample(program: &Subject, arguments: [&str; 3]) -> (Tape, f64) {
    let tape = Recorder::run(&[&SAMPLING[..], &["--", program.path()], &arguments].concat());
    let share = tape.stdout.trim().parse().unwrap_or_else(|_| panic!("{}", tape.stderr));
    (tape, share)
}

fn rows(answer: &Value) -> &[Value] {
    answer["rows"].as_array().unwrap()
}

/// 0 for a function without a row.
fn figure(profile: &Value, function: &str, field: &str) -> f64 {
    let row = rows(profile).iter().find(|row| row["function"] == function);
    row.map_or(0.0, |row| row[field].as_f64().unwrap())
}

/// A column of folded stacks, summed over the lines that hold `path`.
fn weight(folded: &str, path: &str, column_from_right: usize) -> u64 {
    let lines = folded.lines().filter(|line| line.contains(path));
    lines.map(|line| line.rsplit(' ').nth(column_from_right).unwrap().parse::<u64>().unwrap()).sum()
}

fn folded(tape: &Tape, options: &[&str]) -> String {
    iotape(&[&["flame", tape.path(), "--folded"], options].concat()).success().stdout
}

#[test]
fn profiles_and_their_differences_show_the_shares_that_the_program_measured() {
    needs_root!();
    let program = Subject::build("two_loops.c", &[]);
    let (base, before) = sample(&program, ["1500", "3", "1"]);
    let (new, after) = sample(&program, ["1000", "1", "3"]);

    let profile = iotape_json(&["profile", base.path()]);
    assert!((figure(&profile, "first", "self_share") - before).abs() < 0.05, "{profile:#}");
    assert!((figure(&profile, "second", "self_share") - (1.0 - before)).abs() < 0.05);
    assert!(figure(&profile, "main", "children_share") > 0.9, "{profile:#}");
    assert_eq!(profile["samples"], base.rows("cpu").len());
    assert_eq!(
        rows(&iotape_json(&["profile", base.path(), "--callers", "first"]))[0]["function"],
        "main"
    );

    let line = rows(&iotape_json(&["profile", base.path(), "--lines", "first"]))[0].clone();
    let source = fs::read_to_string(line["file"].as_str().unwrap()).unwrap();
    let hottest = source.lines().nth(line["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(hottest.contains("step++"), "{hottest}");

    let changes = iotape_json(&["profile", new.path(), "--diff", base.path()]);
    assert!(
        (figure(&changes, "first", "self_change") - (after - before)).abs() < 0.1,
        "{changes:#}"
    );

    let both = folded(&new, &["--diff", base.path()]);
    let counts = [&base, &new].map(|tape| tape.rows("cpu").len() as u64);
    assert_eq!([1, 0].map(|column| weight(&both, "", column)), counts);
    let svg = iotape(&["flame", new.path(), "--diff", base.path()]).success().stdout;
    for (function, sign) in [("first", "; -"), ("second", "; +")] {
        let start = format!("{function} (");
        let mut tooltips = svg.split("<title>").filter_map(|it| it.split_once('<')).map(|it| it.0);
        assert!(tooltips.any(|it| it.starts_with(&start) && it.contains(sign)), "{both}");
    }
}

/// perf samples the same run, at a rate that does not keep step with the recorder's.
#[test]
fn an_annotated_function_has_the_instructions_and_shares_of_perf_annotate() {
    needs_root!();
    let (program, folder) = (Subject::build("two_loops.c", &[]), tempfile::tempdir().unwrap());
    let data = format!("{}/perf.data", folder.path().display());
    let perf = ["--", "perf", "record", "-qBN", "--no-bpf-event", "-F", "1103", "-o", &data];
    let tape = Recorder::run(&[&SAMPLING[..], &perf, &[program.path(), "2000", "9", "1"]].concat());
    assert!(tape.status.success(), "{}", tape.stderr);

    let listing = run(Command::new("perf").args(["annotate", "--stdio", "-i", &data, "first"]));
    let by_perf = Vec::from_iter(listing.lines().filter_map(|line| {
        let mut cells = line.split(':').map(str::trim);
        let percent = cells.next()?.parse::<f64>().ok()?;
        Some((u64::from_str_radix(cells.next()?, 16).ok()?, percent / 100.0))
    }));
    let ours = iotape_json(&["profile", tape.path(), "--annotate", "first"]);
    assert_eq!(rows(&ours).len(), by_perf.len(), "{listing}{ours:#}");
    for (row, (address, share)) in rows(&ours).iter().zip(&by_perf) {
        assert_eq!(row["function_offset"], address - by_perf[0].0, "{listing}{ours:#}");
        // With 1,800 samples on each side, that is six standard errors.
        assert!((number(&row["function_share"]) - share).abs() < 0.1, "{listing}{ours:#}");
    }
    let hottest = rows(&ours).iter().max_by_key(|row| row["self_samples"].as_u64()).unwrap();
    assert!(hottest["source"].as_str().unwrap().contains("step++"), "{hottest}");
}

#[test]
fn symbols_name_a_stripped_and_deleted_program_by_its_build_id() {
    needs_root!();
    let other_build = Subject::build("two_loops.c", &["-O0"]);
    // Each puts the code at another distance from its address.
    for flags in [&["-pie"][..], &["-no-pie"], &["-Wl,-z,noseparate-code"], &[FAR_CODE]] {
        let program = Subject::build("two_loops.c", flags);
        let notes = run(Command::new("readelf").args(["-n", program.path()]));
        let id = notes.split("Build ID: ").nth(1).unwrap().split_whitespace().next().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let place = |kind: &str| {
            let parent = folder.path().join(kind).join(".build-id").join(&id[..2]);
            fs::create_dir_all(&parent).unwrap();
            parent.join(format!("{}.debug", &id[2..]))
        };
        fs::copy(program.path(), place("whole")).unwrap();
        fs::copy(other_build.path(), place("wrong")).unwrap();
        fs::write(place("wrong").with_extension("txt"), "no program").unwrap();
        run(Command::new("objcopy")
            .args(["--only-keep-debug", program.path()])
            .arg(place("debug")));
        run(Command::new("strip").arg(program.path()));
        if flags == [FAR_CODE] {
            fs::copy(program.path(), place("both").with_extension("")).unwrap();
            fs::copy(place("debug"), place("both")).unwrap();
        }
        let (tape, _) = sample(&program, ["200", "3", "1"]);
        program.delete();

        let with = |kind: &str, options: &[&str]| {
            let symbols = format!("{}/{kind}", folder.path().display());
            iotape_json(&[&["profile", tape.path(), "--symbols", &symbols], options].concat())
        };
        let unnamed = with("wrong", &[]);
        assert_eq!(unnamed["rows"], iotape_json(&["profile", tape.path()])["rows"]);
        assert!(rows(&unnamed)[0]["function"].as_str().unwrap().starts_with("two_loops+0x"));
        assert!(unnamed["notes"].to_string().contains(id), "{unnamed:#}");

        let named = with("whole", &[]);
        let [first, second] = ["first", "second"].map(|name| figure(&named, name, "self_share"));
        assert!(first > second && first + second > 0.7, "{flags:?}: {named:#}");
        assert!(!named["notes"].to_string().contains("--symbols DIR"), "{named:#}");
        let mut split = "debug";
        if flags == [FAR_CODE] {
            assert_eq!(with("debug", &[])["rows"], unnamed["rows"]);
            split = "both";
        }
        assert_eq!(with(split, &[])["rows"], named["rows"], "{flags:?}");
        let lines = with(split, &["--lines", "first"]);
        assert!(rows(&lines)[0]["file"].as_str().unwrap().ends_with("two_loops.c"), "{lines:#}");
    }
}

#[test]
fn a_followed_profile_shows_every_sample_once() {
    needs_root!();
    let program = Subject::build("two_loops.c", &[]);
    let command = ["--segment", "200ms", "--", program.path(), "1500", "3", "1"];
    let recorder = Recorder::start(&[&SAMPLING[..], &command].concat());
    let printed = iotape(&["profile", recorder.path(), "--follow", "--format", "json"]).success();
    let tape = recorder.wait();

    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let updates = Vec::from_iter(printed.stdout.lines().map(parse));
    assert!(updates.len() > 1, "{}", printed.stdout);
    let sum = |of: fn(&Value) -> f64| updates.iter().map(of).sum::<f64>();
    assert_eq!(sum(|update| update["samples"].as_f64().unwrap()), tape.rows("cpu").len() as f64);
    assert!(
        sum(|it| figure(it, "first", "self_samples"))
            > sum(|it| figure(it, "second", "self_samples"))
    );
}

#[test]
fn io_and_sleeps_add_up_under_the_functions_that_caused_them() {
    needs_root!();
    let (program, disk) = (Subject::build("page_saver.c", &[]), ScratchDisk::new(64 * MIB));
    let mount = Mount::ext4(disk.path());
    let file = format!("{}/pages", mount.path().display());
    let options = ["--disk", disk.name(), "--with", "stacks,offcpu"];
    let tape = Recorder::run(&[&options[..], &["--", program.path(), &file, "20"]].concat());
    assert!(tape.status.success(), "{}", tape.stderr);

    let (block, offcpu) = (tape.table("block"), tape.table("offcpu"));
    let truth = &duckdb(&format!(
        "select count(*) as ios, (select sum(duration_ns) // 1000 from {offcpu})::bigint as asleep_us
         from {block} where op != 'device-flush'"
    ))[0];
    let saves = 20 - tape.skips().0;
    let ios = folded(&tape, &["--weight", "count"]);
    assert_eq!(weight(&ios, "", 0), truth["ios"]);
    assert!(weight(&ios, ";ext4_sync_file_[k];", 0) >= saves, "{ios}");
    assert!(weight(&ios, ";save_page;", 0) >= saves, "{ios}");

    let sleeps = folded(&tape, &["--of", "offcpu"]);
    let rounding = weight(&sleeps, "", 0).abs_diff(truth["asleep_us"].as_u64().unwrap());
    assert!(rounding <= sleeps.lines().count() as u64, "{truth} {sleeps}");
    assert!(weight(&sleeps, "nanosleep", 0) >= saves * 1_500, "{sleeps}");

    let events =
        iotape_json(&["events", tape.path(), "--stacks", "--comm", "page_saver", "--op", "write"]);
    let is_saved = |event: &&Value| {
        event["stack"].as_array().unwrap().iter().any(|frame| frame["function"] == "save_page")
    };
    assert!(rows(&events).iter().filter(is_saved).count() as u64 >= saves, "{events:#}");
}
