use iotape_format::manifest::Disk;
use iotape_format::tables::{BLOCK, Block, CPU, FUTEX, FutexCall, OFFCPU, Sample, Sleep};

use super::svg::Svg;
use crate::support::{MS, START_NS, Synthetic, assert_says, sample, write};

/// Each is when it began, how long it took, its state and its stack.
fn sleeps(rows: &[(i64, Option<i64>, &str, i64)]) -> Synthetic {
    Synthetic::with_stacks_of("offcpu").stacks(&["a", "b", "c"]).table(&OFFCPU, rows, |w, row| {
        let (at_ns, duration_ns, state, stack) = *row;
        let [comm, state, task_state] = ["app", state, "idle"].map(|text| w.text(text));
        let (time_ns, stack) = (START_NS + at_ns, Some(stack));
        Sleep { time_ns, comm, duration_ns, state, task_state, stack, ..Sleep::default() }
    })
}

#[test]
fn every_sample_counts_under_its_comm() {
    let rows = [("db", 1), ("db", 1), ("db", 2), ("cron", 1), ("db", 0), ("db", 99)];
    let tape =
        Synthetic::with_stacks_of("cpu").stacks(&["main > c:write > k:vfs_write", "main > ?"]);
    let tape = tape.table(&CPU, rows, |w, (comm, stack)| sample(w, comm, stack));
    let folded = tape.folded(&[]);
    let expected = [
        "cron;main;write;vfs_write_[k] 1",
        "db;[no stack] 2",
        "db;main;app+0x1000 1",
        "db;main;write;vfs_write_[k] 2",
    ];
    assert_eq!((folded.lines(), folded.stderr.as_str()), (expected.into(), ""));
    assert_eq!(tape.folded(&["--comm", "cron"]).lines(), expected[..1]);
}

#[test]
fn the_best_named_copy_of_a_stack_counts_in_every_interval() {
    let mut tape = Synthetic::with_stacks_of("cpu");
    for (index, path) in ["? > ?", "main > work", "main > ?"].into_iter().enumerate() {
        tape = if index > 0 { tape.next_interval() } else { tape };
        tape = tape.stacks(&[path]).table(&CPU, [1], |w, stack| sample(w, "app", stack));
    }
    assert_eq!(tape.folded(&[]).lines(), ["app;main;work 3"]);

    std::fs::write(tape.file("stacks/000001.parquet"), "damaged").unwrap();
    let folded = tape.folded(&[]);
    assert_eq!(folded.lines(), ["app;main;app+0x1000 3"]);
    assert_says(&folded.stderr, "stacks/000001.parquet");
}

#[test]
fn nanoseconds_are_summed_before_they_are_rounded() {
    let tape = sleeps(&[(0, Some(400), "done", 1); 1_000]);
    assert_eq!(tape.folded(&[]).lines(), ["app;a 400"]);
}

#[test]
fn sleeps_are_clipped_to_the_window_and_what_is_left_out_is_said() {
    let tape = sleeps(&[
        (0, Some(1_500 * MS), "done", 1),
        (1_900 * MS, Some(3_100 * MS), "unfinished", 2),
        (1_200 * MS, None, "partial", 3),
        (3_000 * MS, Some(MS), "done", 3),
    ]);
    let tape = tape.source("offcpu", |source| {
        source.settings.insert("shortest_ns".into(), "10000".into());
        source.diagnostics.extend([("short_sleeps".into(), 7), ("short_sleeps_ns".into(), 21_000)]);
    });
    let folded = tape.folded(&["--from", "1s", "--to", "2s"]);
    assert_eq!(folded.lines(), ["app;a 500000", "app;b 100000"]);
    assert_says(&folded.stderr, "leave out 1 sleep whose start");
    assert_says(&folded.stderr, "1 sleep unfinished");

    assert_says(
        &folded.stderr,
        "shorter than 10.0 µs are only counted: the whole recording had 7, of 21.0 µs",
    );
}

#[test]
fn sampled_futex_waits_are_scaled_and_labelled() {
    let rows = [("wait", Some(MS), 8, 1), ("wait", Some(MS), 0, 2), ("wake", None, 8, 3)];
    let tape = Synthetic::with_stacks_of("block,futex").stacks(&["a", "b", "c"]);
    let tape = tape.table(&FUTEX, rows, |w, (op, wait_ns, weight, stack)| {
        let [comm, state, op] = ["app", "done", op].map(|text| w.text(text));
        let (time_ns, stack, expected) = (START_NS, Some(stack), Some(2));
        FutexCall {
            time_ns,
            comm,
            state,
            op,
            wait_ns,
            weight,
            stack,
            expected,
            ..FutexCall::default()
        }
    });
    let folded = tape.folded(&[]);
    assert_eq!(folded.lines(), ["app;a 8000", "app;b 1000"]);
    assert_says(&folded.stderr, "One call in 8 was recorded, so the figures are estimates");
    assert_says(&folded.stderr, "This is --of futex. The recording also has --of io.");
}

#[test]
fn each_io_counts_once_by_latency_count_or_bytes() {
    let rows = [
        ("dm-0", "write", 1),
        ("dm-0", "write", 1),
        ("dm-0", "discard", 2),
        ("sda", "write", 3),
        ("sda", "write", 3),
        ("sda", "device-flush", 0),
    ];
    let tape = Synthetic::with_stacks_of("block").stacks(&["save", "trim", "k:kcryptd"]);
    let tape = tape.table(&BLOCK, rows, |w, (disk, op, stack)| Block {
        leaf: disk == "sda",
        disk: w.text(disk),
        op: w.text(op),
        ..write(w, stack, 2 * MS)
    });
    let tape = tape.with(|manifest| {
        let upper = Disk { name: "dm-0".into(), beneath: vec!["sda".into()], ..Disk::default() };
        manifest.disks = vec![upper, Disk { name: "sda".into(), ..Disk::default() }];
    });
    assert_eq!(tape.folded(&[]).lines(), ["app;save 4000", "app;trim 2000"]);
    assert_eq!(tape.folded(&["--weight", "count"]).lines(), ["app;save 2", "app;trim 1"]);
    assert_eq!(tape.folded(&["--weight", "bytes"]).lines(), ["app;save 8192"]);
    assert_eq!(tape.folded(&["--disk", "sda"]).lines(), ["app;kcryptd_[k] 4000"]);
}

#[test]
fn the_svg_has_one_box_for_each_path_and_tells_the_kernel_apart() {
    let tape = Synthetic::of_samples(&[("f", 1), ("f2", 2), ("f > k:g", 1)]);
    let file = format!("{}/flame.svg", tape.argument());
    assert_eq!(tape.run(&["flame", "-o", &file]).succeeded().stdout, "");
    let text = std::fs::read_to_string(file).unwrap();
    assert_eq!(tape.run(&["flame"]).succeeded().stdout, text);
    let svg = Svg::parse(&text);
    let expected = [
        "all (4 samples, 100%)",
        "app (4 samples, 100.00%)",
        "f (2 samples, 50.00%)",
        "f2 (2 samples, 50.00%)",
        "g [k] (1 samples, 25.00%)",
    ];
    assert_eq!(svg.tooltips(), expected);
    assert_eq!([svg.is_blue("g [k]"), svg.is_blue("f2")], [true, false]);
}

#[test]
fn loss_and_warnings_reach_standard_error_and_the_subtitle() {
    let warning = format!("{}Use --unwind dwarf & <more>.", "Stacks are short. ".repeat(10));
    let tape = Synthetic::of_samples(&[("f", 1)]).losing("stacks", 3);
    let drawn =
        tape.source("stacks", |it| it.warnings.push(warning.clone())).run(&["flame"]).succeeded();
    let svg = Svg::parse(&drawn.stdout);
    assert!(svg.subtitle.starts_with("Incomplete: the recorder lost 3 rows"), "{}", svg.subtitle);
    for text in [&drawn.stderr, &svg.subtitle_tooltip] {
        assert_says(text, "lost 3 rows");
        assert_says(text, &warning);
    }
    assert_eq!(Synthetic::of_samples(&[("f", 1)]).losing("block", 3).folded(&[]).stderr, "");
}

#[test]
fn a_comparison_has_both_columns_and_colours_the_change() {
    let base = Synthetic::of_samples(&[("gone", 1), ("grew", 1), ("shrank", 8)]).losing("cpu", 2);
    let new = Synthetic::of_samples(&[("added", 5), ("shrank", 5), ("grew", 10)]);
    let folded = new.folded(&["--diff", base.argument()]);
    assert_eq!(
        folded.lines(),
        ["app;added 0 5", "app;gone 1 0", "app;grew 1 10", "app;shrank 8 5"]
    );
    assert_says(&folded.stderr, "10% of the base is in paths that are gone");
    assert_says(&folded.stderr, "in the base, the recorder lost 2 rows");
    assert_eq!(
        new.folded(&["--diff", base.argument(), "--normalize"]).lines()[3],
        "app;shrank 16 5"
    );

    let svg = Svg::parse(&new.run(&["flame", "--diff", base.argument()]).succeeded().stdout);
    assert!(svg.tooltips().contains(&"grew (10 samples, 50.00%; +45.00%)"), "{:?}", svg.boxes);
    assert_eq!([svg.is_blue("grew"), svg.is_blue("shrank")], [false, true]);
}

#[test]
fn what_cannot_be_drawn_says_why() {
    let tape = Synthetic::of_samples(&[("f", 2)]).table(&BLOCK, [0], |w, id| write(w, id, MS));
    let failure = |options: &[&str]| tape.run(&[&["flame"], options].concat()).failure();
    assert_says(&failure(&["--of", "offcpu"]), "record with --with offcpu");
    assert_says(&failure(&["--of", "io"]), "record with --with stacks");
    assert_says(&failure(&["--of", "cpu", "--weight", "bytes"]), "only for --of io");
    assert_says(&failure(&["--comm", "db"]), "The recording holds the comms app");
    assert_says(&failure(&["--symbols", "no-such-folder"]), "--symbols no-such-folder");
    assert_eq!(tape.folded(&["--comm", "db"]).stdout, "");
    assert_says(&Synthetic::with_stacks_of("").run(&["flame"]).failure(), "has no stacks");
}

/// `f` has three samples and `g` one, with these periods.
fn sampled(host: &str, event: &str, [f, g]: [i64; 2]) -> Synthetic {
    let rows = [(1, f), (1, f), (1, f), (2, g)];
    let tape = Synthetic::with_stacks_of("cpu").stacks(&["f", "g"]);
    tape.table(&CPU, rows, |w, (stack, period)| Sample { period, ..sample(w, "app", stack) })
        .source("cpu", |source| drop(source.settings.insert("event".into(), event.into())))
        .with(|manifest| manifest.host = host.into())
}

#[test]
fn samples_weigh_their_periods_where_those_vary() {
    let tape = sampled("a", "cycles", [10, 970]);
    assert_eq!(tape.json(&["profile"])["rows"][0]["self_share"], 0.97);
    assert_eq!(tape.folded(&[]).lines(), ["app;f 30", "app;g 970"]);
    let svg = Svg::parse(&tape.run(&["flame"]).succeeded().stdout);
    assert!(svg.tooltips().contains(&"g (970 cycles, 97.00%)"), "{:?}", svg.boxes);
    let page = tape.file("page.html");
    tape.run(&["report", "--html", page.to_str().unwrap()]).succeeded();
    assert!(std::fs::read_to_string(page).unwrap().contains(r#"[1,"user","g",[1,970]]"#));
    for periods in [[500, 500], [0, 500]] {
        assert_eq!(sampled("a", "cycles", periods).folded(&[]).lines(), ["app;f 3", "app;g 1"]);
    }
}

#[test]
fn recordings_that_were_sampled_differently_are_drawn_in_one_unit() {
    let [slow, fast] =
        [("a", 100), ("b", 10)].map(|(host, ns)| sampled(host, "cpu-clock", [ns; 2]));
    let diff = ["--diff", slow.argument()];
    assert_eq!(fast.folded(&diff).lines(), ["app;f 300 30", "app;g 100 10"]);
    let normalized = fast.folded(&[&diff[..], &["--normalize"]].concat());
    assert_eq!(normalized.lines(), ["app;f 3 3", "app;g 1 1"]);
    let fleet = fast.folded(&[slow.argument()]);
    assert_eq!(fleet.lines(), ["a;app;f 300", "a;app;g 100", "b;app;f 30", "b;app;g 10"]);

    let cycles = sampled("c", "cycles", [10, 970]);
    assert_eq!(cycles.folded(&diff).lines(), ["app;f 750 30", "app;g 250 970"]);
    assert_says(&cycles.run(&["flame", slow.argument()]).failure(), "another event");
}
