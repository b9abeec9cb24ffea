//! What a reader does with a real report.

use serde_json::json;

use super::browser::Turn;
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
    assert_eq!(browser.texts("#requests-table tbody tr").len(), 10);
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

    browser.click("#reset");
    browser.drag("sector", 0.31, 0.31);
    assert_eq!(browser.text("#chosen"), "device-pause");
    browser.click("#reset");
    assert_eq!((browser.text("#evidence article"), browser.text("#range")), ("".into(), whole));

    let mut sorted_by = |heading: &str| {
        browser.click(&format!("#block-table th button:text-is({heading:?})"));
        browser.texts("#block-table [data-label=comm]").remove(0)
    };
    // By name, and then by rate (2.9 MiB/s, 730.4 KiB/s) both ways.
    assert_eq!(
        ["comm", "rate", "rate"].map(&mut sorted_by),
        ["log-writer", "reader", "log-writer"]
    );

    let mut look = |scheme| {
        browser.call(json!(["emulateMedia", { "colorScheme": scheme }]));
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
fn the_address_keeps_the_choice_through_links_reloads_and_back() {
    let mut browser = browser!();
    browser.open(&fixture("demo.tape"), &["report"]);
    let seen = |browser: &mut Turn| {
        ["#range", "#evidence article", "#submitters", "#slowest"].map(|it| browser.text(it))
    };
    let whole = seen(&mut browser);
    browser.click(".finding button");
    let shown = seen(&mut browser);
    assert!(whole.iter().zip(&shown).all(|(before, after)| before != after));
    browser.drag("iops", 0.4, 0.5);
    let zoomed = seen(&mut browser);
    assert_ne!(zoomed[0], shown[0]);

    // Neither a click in the band nor a link to a chapter gives up the zoom.
    browser.drag("iops", 0.5, 0.5);
    browser.click("nav a:text('Notes')");
    assert_eq!(seen(&mut browser), zoomed);
    let link = browser.eval("location.href");
    for (step, expected) in
        [("reload", &zoomed), ("goBack", &shown), ("goBack", &whole), ("goForward", &shown)]
    {
        browser.call(json!([step]));
        assert_eq!(&seen(&mut browser), expected, "{step}");
    }
    let page = link.as_str().unwrap().split_once('#').unwrap().0;
    for (address, expected) in [
        (link.as_str().unwrap(), &zoomed),
        (&format!("{page}#show=99&disk=-1&from=9&to=x"), &whole),
    ] {
        browser.call(json!(["goto", "about:blank"]));
        browser.call(json!(["goto", address]));
        assert_eq!(&seen(&mut browser), expected, "{address}");
    }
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
