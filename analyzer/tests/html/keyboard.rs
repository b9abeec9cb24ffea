//! The page without a mouse.

use serde_json::json;

use super::flames::samples;
use crate::support::{assert_says, fixture};

#[test]
fn tab_stops_are_few_and_each_shows_its_focus_in_the_open() {
    let mut browser = browser!();
    browser.call(json!(["emulateMedia", { "colorScheme": "dark" }]));
    browser.open(&fixture("sources.tape"), &["report"]);
    browser.press(".finding button", "Enter");
    assert_ne!(browser.text("#evidence article"), "");
    browser.call(json!(["focus", "nav a"]));
    // The ring is the text's colour, and has the card's around it.
    let look = "{ const { x, y, width, height } = it.getBoundingClientRect();
        const { outlineColor, boxShadow } = getComputedStyle(it);
        const top = document.elementFromPoint(x + Math.min(width, 8) / 2, Math.min(y + height / 2, innerHeight - 1));
        return [it.outerHTML.slice(0, 99), it.contains(top), outlineColor == getComputedStyle(document.body).color && boxShadow != 'none'] }";
    let mut stops = 0;
    while let [(stop, is_on_top, has_ring)] = &{
        browser.call(json!(["keyboard.press", "Tab"]));
        browser.each::<(String, bool, bool)>(":focus", look)
    }[..]
    {
        stops += 1;
        assert!(*is_on_top && *has_ring && stops < 60, "{stops}: {stop}");
    }
    assert!(stops > 30, "{stops}");

    browser.press("th button", "Escape");
    assert_eq!(browser.text("#evidence article"), "");
}

#[test]
fn arrows_reach_every_frame_heading_stall_and_sector() {
    let mut browser = browser!();
    browser.open(samples().path(), &["report"]);
    browser.call(json!(["focus", ".flame button"]));
    let keys = ["Down", "Down", "Down", "Right", "Right", "Left", "Down", "Up", "Right"];
    let reached = keys.map(|key| browser.key(&format!("Arrow{key}")));
    assert_eq!(reached, ["app", "main", "load", "save", "tiny", "save", "copy", "save", "tiny"]);
    assert_eq!(browser.text("#tooltip"), "tiny 2 samples 2%");
    assert_eq!(browser.key("Enter"), "tiny");
    assert_eq!(browser.text(".flame button"), "all app main tiny");
    assert_eq!(browser.key("Escape"), "all");

    browser.open(&fixture("demo.tape"), &["report"]);
    let mut sectors = |key| {
        browser.press("#sector-chart canvas", key);
        let tooltip = browser.text("#tooltip").replace(',', "");
        tooltip.split(' ').skip_while(|it| *it != "sectors").nth(1).unwrap().parse::<u64>().unwrap()
    };
    let [first, higher, again] = ["ArrowUp", "ArrowUp", "ArrowDown"].map(&mut sectors);
    assert!(first < higher && first == again, "{first} {higher} {again}");

    browser.press("#block-table th button", "ArrowRight");
    assert_eq!(browser.key("Enter"), "comm");
    assert_eq!(browser.texts("#block-table [aria-sort]"), ["comm"]);
    let second = browser.texts("#stalls tbody button").remove(1);
    browser.press("#stalls tbody button", "ArrowDown");
    browser.key("Enter");
    assert_says(&browser.text("#evidence h3"), &second);
}
