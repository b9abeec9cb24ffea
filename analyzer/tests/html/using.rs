//! What a reader does with a real report.

use serde_json::json;

use crate::support::{assert_says, fixture, iotape};

const TIME_CHARTS: [&str; 5] = ["latency", "iops", "throughput", "depth", "sector"];

#[test]
fn a_reader_can_zoom_choose_stalls_sort_and_change_the_theme() {
    let (mut browser, tape) = (browser!(), fixture("demo.tape"));
    assert_eq!(browser.open(&tape, &["report"]), 0);
    let report = iotape(&tape, &["report", "--format", "json"]).success();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(browser.texts("h2")[..2], ["Findings", "Timeline"]);
    assert_eq!(browser.texts(".finding p")[0], report["findings"][0]["text"]);
    assert_eq!(browser.texts("#slowest tbody tr").len(), 10);
    assert_says(&browser.hover("tail", 0.999), "read ≈");

    let (whole, before) = (browser.text("#range"), TIME_CHARTS.map(|it| browser.picture(it)));
    assert_eq!(whole, "17:24:13.727 to 17:24:18.109 UTC");
    browser.drag("depth", 0.5, 0.25);
    let zoomed = browser.text("#range");
    assert!(zoomed.starts_with("17:24:14.8") && zoomed.contains("to 17:24:15.9"), "{zoomed}");
    for (chart, before) in TIME_CHARTS.iter().zip(&before) {
        assert!(browser.picture(chart) != *before, "{chart}");
        assert!(browser.hover(chart, 0.5).starts_with("17:24:15.3"), "{chart}");
    }
    browser.click("#reset");
    assert_eq!(browser.text("#range"), whole);
    browser.press("#iops-chart canvas", "+");
    assert_ne!(browser.text("#range"), whole);
    browser.press("#iops-chart canvas", "ArrowRight");
    assert_says(&browser.text("#tooltip"), "read");
    browser.press("#iops-chart canvas", "0");
    assert_eq!(browser.text("#range"), whole);

    let evidence = |stall: usize| report["stalls"][stall]["evidence"].as_str().unwrap();
    assert_eq!(browser.text("#evidence article"), "");
    assert_says(&browser.hover("latency", 0.31), "Stall: device-pause on loop0");
    browser.drag("latency", 0.31, 0.31);
    assert_says(&browser.text("#evidence article"), evidence(1));
    browser.click(".finding button");
    assert_eq!(browser.texts("#evidence article").len(), 1);
    assert_says(&browser.text("#evidence article"), evidence(0));
    assert!(browser.text("#range").starts_with("17:24:16.1"));
    browser.click("#stalls tr:nth-child(2) button");
    assert_says(&browser.text("#evidence article"), evidence(1));

    browser.click("#evidence article:not([hidden]) button");
    assert_eq!(browser.text("#evidence article"), "");
    browser.click("#reset");
    browser.drag("sector", 0.31, 0.31);
    let top = "document.querySelector('#evidence').getBoundingClientRect().top / innerHeight";
    assert!((0.0..1.0).contains(&browser.eval(top).as_f64().unwrap()));
    browser.click("#reset");
    assert_eq!((browser.text("#evidence article"), browser.text("#range")), ("".into(), whole));

    let mut sorted_by = |column: u32| {
        browser.click(&format!("#submitters th:nth-child({column}) button"));
        browser.texts("#submitters td:first-child").remove(0)
    };
    // By name, then written (3.1 MiB, 0 B) both ways, then rate (2.9 MiB/s, 730.4 KiB/s).
    assert_eq!([1, 6, 6, 4].map(&mut sorted_by), ["log-writer", "log-writer", "reader", "reader"]);

    let mut look = |scheme| {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        let changed = format!("matchMedia('(prefers-color-scheme: {scheme})').matches");
        while browser.eval(&changed) != true {}
        // The charts are drawn afresh during the next frame.
        for _ in 0..2 {
            browser.eval("new Promise(requestAnimationFrame)");
        }
        let ink = "getComputedStyle(document.body).color";
        (browser.eval(ink), browser.picture("latency"))
    };
    let (light, dark) = (look("light"), look("dark"));
    assert_ne!(light.0, dark.0);
    assert!(light.1 != dark.1);
}

#[test]
fn the_report_is_printed_too_and_a_file_that_cannot_be_written_is_an_error() {
    let (folder, tape) = (tempfile::tempdir().unwrap(), fixture("demo.tape"));
    let with =
        |file| iotape(&tape, &["report", "--html", folder.path().join(file).to_str().unwrap()]);
    assert_eq!(with("a.html").success(), iotape(&tape, &["report"]).success());
    assert_says(&with("none/a.html").failure(), "cannot write");
    let file = folder.path().join("b.html");
    let two = ["report", tape.to_str().unwrap(), "--html", file.to_str().unwrap()];
    assert_says(&iotape(&fixture("stall-hung.tape"), &two).failure(), "draws one recording");
}
