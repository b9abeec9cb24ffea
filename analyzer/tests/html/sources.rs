//! The sources besides `block`, in synthetic recordings.

use iotape_format::tables::{
    Call, Delay, EVENTS, FUNCS, FUTEX, FutexCall, Hit, KLOCKS, LockWait, SCHED, SYSTEM,
    SystemCounter, TRACEPOINTS,
};

use crate::support::{MS, READ, SECOND, START_NS, Synthetic, assert_says};

const NAME: &str = "</script><b>Vec<T>";

#[test]
fn pressure_flames_locks_and_functions_show_where_recorded() {
    let mut browser = browser!();
    let markup = format!("main > {NAME}");
    let many = Vec::from_iter((0..3_000).map(|it| format!("main > f{it}{}", "<".repeat(200))));
    let mut stacks = vec![("main > parse > k:read", 6_000), (&markup, 3_000)];
    stacks.extend(many.iter().map(|path| (path.as_str(), 1)));
    // Tasks wait for I/O for a quarter of each second, and the readings stop after three.
    let tape = Synthetic::of_samples(&stacks)
        .table(&SYSTEM, 0..=3, |w, second| SystemCounter {
            time_ns: START_NS + second * 1_000 * MS,
            file: w.text("pressure/io"),
            counter: w.text("some"),
            value: Some(second * 250_000),
            ..SystemCounter::default()
        })
        .table(&FUNCS, 1..=4, |w, ms| {
            let [comm, function, binary, state, ending] =
                ["app", NAME, "/bin/app", "done", "return"].map(|it| w.text(it));
            let (time_ns, duration_ns) = (START_NS, Some(ms * MS));
            Call { time_ns, duration_ns, comm, function, binary, state, ending, ..Call::default() }
        })
        .table(&FUTEX, 0..3, |w, tid| {
            let [comm, op, state, result] = ["app", "wait", "done", "ok"].map(|it| w.text(it));
            FutexCall {
                time_ns: START_NS,
                tid,
                comm,
                op,
                state,
                result: Some(result),
                wait_ns: Some(7 * MS),
                weight: 1,
                address: Some(0xbeef0),
                lock: Some(1),
                expected: Some(2),
                ..FutexCall::default()
            }
        })
        .losing("funcs", 9);
    assert_eq!(browser.open(tape.path(), &["report"]), 0);
    assert_says(&browser.text("#notes"), "Block I/O was not recorded.");
    assert_eq!(browser.text("#iops-chart"), "");
    assert_says(&browser.hover("host-pressure", 0.3), "I/O, some 25% I/O, full -");
    assert!(browser.hover("host-pressure", 0.8).ends_with("- No reading here"));

    let frames = browser.texts(".flame button");
    assert_eq!(frames, ["all", "app", "main", NAME, "[narrower frames]", "parse", "read"]);
    assert_says(&browser.text("#flames"), "The narrowest frames are left out");
    assert!(browser.page_bytes() < 700_000);
    browser.click(".flame button:nth-child(4)");
    assert_eq!(browser.text("#tooltip"), format!("{NAME} 3,000 samples 25%"));
    assert_eq!(browser.texts(".flame button"), ["all", "app", "main", NAME]);
    browser.click(".flame button");
    assert_eq!(browser.texts(".flame button"), frames);

    // With no block I/O, the timeline is of what there is.
    assert_eq!(
        browser.each::<String>("#timeline figure", "it.id").join(" "),
        "cpu-chart funcs-chart futex-chart host-pressure-chart"
    );
    assert_says(&browser.text("#locks"), "0xbeef0");
    assert_says(&browser.text("#locks"), "7.00 ms");
    assert_says(&browser.text("#functions"), &format!("{NAME} 4 1.00 ms 2.50 ms"));
    assert_says(&browser.text("#functions"), "Incomplete: the recorder lost 9 rows");
    browser.keep_as("sources.html");
}

#[test]
fn run_queue_delays_are_charted_as_threads_waiting_at_once() {
    let mut browser = browser!();
    // Two threads wait through the first two of five seconds, and a third through the first.
    let tape = Synthetic::of([READ]).table(&SCHED, [2, 2, 1], |w, seconds| Delay {
        time_ns: START_NS,
        delay_ns: seconds * SECOND,
        state: w.text("done"),
        ..Delay::default()
    });
    assert_eq!(browser.open(tape.path(), &["report"]), 0);
    for (share, threads) in [(0.1, 3), (0.3, 2), (0.7, 0)] {
        let tooltip = browser.hover("sched", share);
        let value = tooltip.split_once("run-queue delays ").unwrap().1.split(' ').next();
        assert_eq!(value, Some(&*threads.to_string()), "{tooltip}");
    }
}

#[test]
fn kernel_locks_and_tracepoints_have_charts_and_tables_that_narrow() {
    let (mut browser, mut forks) = (browser!(), EVENTS);
    forks.name = "sched_process_fork";
    // In each of the first four seconds, a wait of 500 ms and 1,000 hits.
    let tape = Synthetic::of([READ])
        .table(&KLOCKS, 0..4, |w, second| {
            let [comm, lock, kind, state] =
                ["app", "mmap_lock", "rwsem", "done"].map(|it| w.text(it));
            let (time_ns, wait_ns) = (START_NS + second * SECOND, 500 * MS);
            LockWait {
                time_ns,
                wait_ns,
                comm,
                lock: Some(lock),
                kind,
                state,
                ..LockWait::default()
            }
        })
        .table(&forks, 0..4_000, |w, ms| Hit {
            time_ns: START_NS + ms * MS,
            comm: w.text("make"),
            ..Hit::default()
        })
        .source(EVENTS.name, |it| {
            _ = it.settings.insert(TRACEPOINTS.into(), "sched:process_fork".into())
        });
    browser.open(tape.path(), &["report"]);
    assert_says(&browser.hover("klocks", 0.05), "waits for kernel locks 1");
    assert_says(&browser.hover(forks.name, 0.5), "hits of sched:process_fork 1,000");
    assert_says(&browser.text("#klocks-table tbody"), "mmap_lock rwsem 2.00 s");
    browser.drag("klocks", 0.205, 0.395);
    assert_says(&browser.text("#klocks-table tbody"), "mmap_lock rwsem 500 ms");
    assert_says(&browser.text("#tracepoints tbody"), "make 1,000");
    let options = "--event sched_process_fork --by comm --from 1.000s --to 2.000s";
    assert_says(&browser.text("#tracepoints pre"), options);
    assert_says(
        &tape.text(&Vec::from_iter(["count"].into_iter().chain(options.split(' ')))),
        "make 1,000",
    );
}
