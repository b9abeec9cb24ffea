//! The page on a touch screen that is 390 pixels wide.

use serde_json::json;

use super::browser::Turn;
use crate::support::{assert_says, fixture};

/// Nothing lies beyond the screen's sides, or is cut off within its own box.
fn assert_all_shows(browser: &mut Turn) {
    let is_cut = "{ const { left, right } = it.getBoundingClientRect();
        return left < 0 || right > 390 || it.scrollWidth > it.clientWidth + 1 ? it.outerHTML : '' }";
    let parts =
        "html, td, th, .chain li, .split .label, .bar span, figcaption, #controls, #tooltip";
    assert_eq!(browser.each::<String>(parts, is_cut).concat(), "");
}

#[test]
fn a_tap_shows_values_a_swipe_chooses_and_the_axis_keeps_its_labels() {
    let mut browser = browser!("phone");
    browser.open(&fixture("incident-cgroup-limit.tape"), &["report"]);
    let whole = browser.text("#range");
    assert_says(&browser.text(".help"), "Tap for values");
    for (chart, says) in
        [("waits", "cgroup-limit"), ("latency", "requests timed"), ("tail", "write ≈")]
    {
        let [x, y] = browser.on_chart(chart, 0.55);
        browser.call(json!(["touchscreen.tap", x, y]));
        assert_says(&browser.text("#tooltip"), says);
        assert_all_shows(&mut browser);
    }
    browser.call(json!(["tap", "#latency h2"]));
    assert_eq!((browser.text("#tooltip"), browser.text("#range")), ("".into(), whole));
    browser.call(json!(["tap", ".flame button"]));
    assert_says(&browser.text("#tooltip"), "100%");

    browser.call(json!(["tap", ".finding button"]));
    for _ in 0..4 {
        let labels =
            browser.each::<usize>("#timeline canvas", "it.ariaDescription.split(', ').length");
        assert!(labels.iter().all(|count| *count >= 2), "{labels:?}");
        let before = browser.text("#range");
        let points = [0.4, 0.5, 0.6]
            .map(|share| browser.on_chart("iops", share))
            .map(|[x, y]| json!({ "x": x, "y": y }));
        browser.call(json!(["swipe", points[0], points[1], points[2]]));
        assert_ne!(browser.text("#range"), before);
        assert_all_shows(&mut browser);
    }
}

#[test]
fn no_column_link_or_label_is_out_of_sight() {
    let mut browser = browser!("phone");
    browser.open(&fixture("captures/hard-paths.tape"), &["report"]);
    assert_all_shows(&mut browser);
    assert!(browser.each::<f64>("nav .links", "it.clientWidth")[0] > 350.0);
    browser.call(json!(["tap", "nav a:text('Notes')"]));
    assert_eq!(browser.text("section:focus h2"), "Notes");
    let labels = browser.each::<String>(
        "#requests-table tr:first-child td",
        "getComputedStyle(it, '::before').content",
    );
    assert_says(&labels.concat(), "total");

    browser.open(
        &fixture("compare-base.tape"),
        &["compare", fixture("compare-queue.tape").to_str().unwrap()],
    );
    assert_all_shows(&mut browser);
    assert_says(&browser.text("[data-label=verdict]"), "REGRESSION");
}
