//! Searching, turning over and comparing flame graphs.

use serde_json::json;

use crate::support::{Synthetic, assert_says};

pub fn samples() -> Synthetic {
    Synthetic::of_samples(&[
        ("main > load > copy", 50),
        ("main > save > copy > copy", 25),
        ("main > save", 23),
        ("main > tiny", 2),
    ])
}

#[test]
fn a_search_gives_its_share_and_a_turned_graph_shows_callers() {
    let mut browser = browser!();
    browser.open(samples().path(), &["report"]);
    browser.call(json!(["fill", "#search", "COPY"]));
    // A stack that matches twice counts once.
    assert_says(&browser.text("#flames"), "100 samples in all. Matched: 75% (75 samples).");
    assert_eq!(browser.texts(".matched"), ["copy"; 3]);

    browser.click("#turned");
    browser.click(".flame button:text-is('copy')");
    assert_eq!(browser.text("#tooltip"), "copy 75 samples 75%");
    assert_eq!(browser.text(".flame button"), "all copy load main app copy save main app");
    for undo in ["#reset", "Escape"] {
        browser.click(".flame button:text-is('copy')");
        assert!(!browser.text(".flame button").contains("tiny"));
        if undo == "Escape" {
            _ = browser.key(undo)
        } else {
            browser.click(undo)
        }
        assert_says(&browser.text(".flame button"), "tiny");
    }
}

#[test]
fn a_comparison_colours_each_frame_by_its_change() {
    let mut browser = browser!();
    let new = Synthetic::of_samples(&[("main > load > copy", 20), ("main > save", 150)]);
    let [base, new] = [samples(), new].map(|it| {
        it.table(&iotape_format::tables::BLOCK, [1], |w, id| crate::support::write(w, id, 1_000))
    });
    browser.open(base.path(), &["compare", new.argument()]);
    assert_says(
        &browser.text("#flames"),
        "170 samples in all; in the base 100 samples. 27% of the base is in paths that are gone",
    );
    assert_eq!(browser.text(".flame .grew"), "all app main save");
    assert_eq!(browser.text(".flame .shrank"), "load copy");
    browser.click(".flame button:text-is('save')");
    assert_eq!(browser.text("#tooltip"), "save 150 samples 88% in the base 48 samples");
}
