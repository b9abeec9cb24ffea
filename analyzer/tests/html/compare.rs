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
