//! The sources besides `block`, in synthetic recordings.

use iotape_format::tables::{Call, Delay, FUNCS, FUTEX, FutexCall, SCHED, SYSTEM, SystemCounter};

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
    assert_says(&browser.hover("pressure", 0.3), "I/O, some 25% I/O, full -");
    assert!(browser.hover("pressure", 0.8).ends_with("- Data is missing here"));

    assert_eq!(browser.texts(".flame button"), ["all", "app", "main", "parse", "read", NAME]);
    assert_says(&browser.text("#flames"), "The narrowest frames are left out");
    assert!(browser.page_bytes() < 700_000);
    browser.click(".flame button:nth-child(6)");
    assert_eq!(browser.text("#tooltip"), format!("{NAME} 3,000 samples 25%"));
    assert_eq!(browser.texts(".flame button"), ["all", "app", "main", NAME]);
    browser.click(".flame button");
    assert_eq!(browser.texts(".flame button").len(), 6);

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
        assert!(tooltip.ends_with(&format!("run-queue delays {threads}")), "{tooltip}");
    }
}
