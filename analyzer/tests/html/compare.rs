use super::figures::steady;
use crate::support::{Io, MS, READ, Synthetic, assert_says, disk, fixture, iotape};

#[test]
fn both_sides_are_overlaid_and_the_status_is_still_the_verdict() {
    let mut browser = browser!();
    let slower = fixture("compare-device.tape");
    assert_eq!(
        browser.open(&fixture("compare-base.tape"), &["compare", slower.to_str().unwrap()]),
        1
    );
    assert_eq!(browser.text("h1"), "I/O verdict: regression, cause: device");
    assert_eq!(browser.text("#tail-read-chart .legend"), "base new");

    // The new side is twice as long, and has another name for the disk.
    let base = Synthetic::of(steady(0, READ));
    let late = Io { disk: "sdb", queue_ns: Some(2 * MS), ..READ };
    let new = Synthetic::new([steady(0, late), steady(1, late)])
        .with(|manifest| manifest.disks = vec![disk("sdb", &[])]);
    let new = new.path().to_str().unwrap();
    browser.open(base.path(), &["compare", new, "--match", "sda=sdb", "--disk", "sda"]);
    assert_says(&browser.hover("mean", 0.25), "base 1 ms new 3 ms");
    assert_says(&browser.hover("depth", 0.25), "base 1 new 3");
    assert_says(&browser.hover("iops", 0.75), "base - new 1,000");
    assert_says(&browser.text(".split"), "new queue 67% device 33% mean 3.00 ms");
    browser.drag("new", 0.1, 0.2);
    assert!(browser.hover("iops", 0.5).starts_with("+1."));
}

#[test]
fn both_sides_are_drawn_as_the_gate_judged_them() {
    let mut browser = browser!();
    let folder = tempfile::tempdir().unwrap();
    let [whole, device_only] = ["fsync", "issue-complete"].map(|capture| {
        let tape = folder.path().join(capture);
        iotape(&fixture("captures").join(capture), &["import", "-o", tape.to_str().unwrap()])
            .succeeded();
        tape
    });
    browser.open(&whole, &["compare", device_only.to_str().unwrap()]);
    assert_eq!(browser.text("#mean-chart h3"), "Mean device time");
    assert_eq!(browser.text(".split"), "");

    browser.open(&fixture("demo.tape"), &["compare", fixture("stall-hung.tape").to_str().unwrap()]);
    assert_says(&browser.text("#latency"), "new: ▲ 1 unfinished");
    assert_says(&browser.text("#base-chart .legend"), "stall");
}

#[test]
fn a_regression_and_a_changed_command_are_never_cut_off() {
    let mut browser = browser!();
    let disks = Vec::from_iter((10..70).map(|number| &*format!("loop{number}").leak()));
    let run = |last_ns: i64, ending: &str| {
        let io = |n: usize| {
            let device_ns = Some(if n % 60 == 59 { last_ns } else { MS });
            Io { at_ns: n as i64 * MS / 4, disk: disks[n % 60], device_ns, ..READ }
        };
        Synthetic::of(Vec::from_iter((0..18_000).map(io))).with(|manifest| {
            manifest.disks = disks.iter().map(|name| disk(name, &[])).collect();
            manifest.options.command = vec!["fio".repeat(100) + ending];
            manifest.ended.as_mut().unwrap().cause = "command".into();
        })
    };
    let (base, new) = (run(MS, "-old"), run(5 * MS, "-new"));
    assert_eq!(browser.open(base.path(), &["compare", new.argument()]), 1);
    assert!(browser.text("#figures h3").starts_with("loop69 read"));
    assert_says(&browser.text("#notes"), "fio-new");
}

#[test]
fn what_regressed_stands_out_and_what_did_not_count_says_why() {
    let (mut browser, base) = (browser!(), fixture("compare-base.tape"));
    browser.open(&base, &["compare", fixture("compare-device.tape").to_str().unwrap()]);
    let look = "[it.innerText.includes('REGRESSION'), getComputedStyle(it).backgroundColor != 'rgba(0, 0, 0, 0)']";
    let rows = browser.each::<(bool, bool)>("#figures tbody tr", look);
    assert!(
        rows.contains(&(true, true))
            && rows.iter().all(|(regressed, is_tinted)| regressed == is_tinted)
    );
    let signs = browser.each::<String>("th button", "getComputedStyle(it, '::after').content");
    assert!(!signs.is_empty() && signs.iter().all(|sign| sign.contains('↕')));

    assert_eq!(
        browser.open(&base, &["compare", fixture("compare-again.tape").to_str().unwrap()]),
        0
    );
    let findings = browser.text("#findings");
    assert_says(
        &findings,
        "p99.9 went from 6.31 ms to 32.1 ms, and was not judged: that takes 10,000 requests in each run, and one side has 1,309.",
    );
    assert_says(
        &findings,
        "stall time went from 0 to 57.5 ms, and passes, since it takes a rise of more than 10% and 250 ms",
    );
    let whole = browser.text("#range");
    let middle = "(({ runs, length }) => (runs[1].stalls[0].start + runs[1].stalls[0].end) / 2 / length)(JSON.parse(document.getElementById('data').text))";
    let band = browser.eval(middle).as_f64().unwrap();
    browser.drag("new", band, band);
    assert_ne!(browser.text("#range"), whole);
    assert_says(&browser.hover("new", 0.5), "Stall: ");
}

#[test]
fn each_sides_work_and_the_waits_that_grew_are_those_of_the_views() {
    let mut browser = browser!();
    let [base, new] = ["incident-cpu.tape", "incident-cgroup-limit.tape"].map(fixture);
    browser.open(&base, &["compare", new.to_str().unwrap()]);
    assert_eq!(browser.texts("#work [data-label='I/Os']"), ["247", "362"]);
    let first = |label| format!("#work tr:first-child [data-label={label}]");
    let [comm, call, reason, total] =
        ["comm", "call", "reason", "new"].map(|it| browser.text(&first(it)));
    let waits = iotape(&new, &["waits", "--by", "comm,call,reason"]).success();
    assert_says(&waits, &format!("{comm} {call} {reason} {total}"));
    assert_eq!(reason, "cgroup-limit");
}
