//! Each figure of a narrowed page is what the command beneath it prints.

use std::path::Path;

use serde_json::json;

use super::browser::Turn;
use crate::support::{Io, MS, READ, SECOND, Synthetic, assert_says, fixture, iotape};

/// A heading, its figure, and that of normal times.
type Row = Vec<(String, String, Option<String>)>;

fn rows(browser: &mut Turn, table: &str) -> Vec<Row> {
    let cells = "[...it.cells].filter((cell) => cell.firstChild).map((cell) =>
        [cell.dataset.label, cell.firstChild.data, cell.querySelector('small')?.innerText.split('normally ')[1] ?? null])";
    browser.each(&format!("#{table} tbody tr"), cells)
}

fn run(command: &str) -> String {
    let words = Vec::from_iter(command.split(' ').map(|word| word.trim_matches('\'')));
    iotape(Path::new(words[2]), &[&words[1..2], &words[3..]].concat()).succeeded().stdout
}

/// The cells of each row of the tables in a view's text.
fn cells(text: &str) -> Vec<Vec<&str>> {
    let lines = text
        .lines()
        .map(|line| Vec::from_iter(line.split("  ").map(str::trim).filter(|it| !it.is_empty())));
    lines.filter(|cells| cells.len() > 1).skip(1).collect()
}

fn has_in_order(line: &[&str], wanted: &[&str]) -> bool {
    let mut rest = line.iter();
    wanted.iter().all(|cell| rest.any(|it| it == cell))
}

fn check_breakdown(browser: &mut Turn, table: &str) {
    let (rows, command) = (rows(browser, table), browser.text(&format!("#{table} pre")));
    let text = run(&command);
    assert_eq!(rows.len(), cells(&text).len().min(10), "{command}");
    let scope = browser.texts(".scope").remove(0);
    let usual = scope.split_once("no warning (").map(|(_, rest)| {
        let whole = command.split(" --from").next().unwrap().split(" --to").next().unwrap();
        run(&format!("{whole} {}", rest.split_once(')').unwrap().0))
    });
    let keys = command.split_once("--by ").unwrap().1.split(' ').next().unwrap();
    for row in rows {
        let shared =
            row.iter().filter(|(label, ..)| !["for a CPU", "unfinished"].contains(&&**label));
        let figures = Vec::from_iter(shared.map(|(_, figure, _)| figure.as_str()));
        assert!(
            cells(&text).iter().any(|it| has_in_order(it, &figures)),
            "{figures:?} in {command}:\n{text}"
        );

        // Totals of normal times are scaled, and so are not the view's.
        let unscaled = row.iter().filter_map(|(label, figure, normal)| match &**label {
            "IOPS" | "rate" | "mean" | "max" => normal.as_deref(),
            _ => keys.split(',').any(|key| key == label).then_some(figure.as_str()),
        });
        let figures = Vec::from_iter(unscaled);
        if let Some(text) = usual.as_ref().filter(|_| !figures.contains(&"none")) {
            assert!(
                cells(text).iter().any(|it| has_in_order(it, &figures)),
                "{figures:?} in:\n{text}"
            );
        }
    }
}

fn column(browser: &mut Turn, table: &str, heading: &str) -> Vec<String> {
    browser.texts(&format!("#{table} [data-label={heading:?}]"))
}

fn check_requests(browser: &mut Turn, table: &str) {
    let text = run(&browser.text(&format!("#{table} pre")));
    let [starts, sectors, totals] =
        ["start", "sector", "total"].map(|it| column(browser, table, it));
    assert_eq!(starts.len(), cells(&text).len(), "{text}");
    for (row, line) in cells(&text).iter().enumerate() {
        let is_same =
            line[0].starts_with(&starts[row]) && has_in_order(line, &[&sectors[row], &totals[row]]);
        assert!(is_same, "{} in {line:?}", starts[row]);
    }
}

fn check_calls(browser: &mut Turn) {
    let text = run(&browser.text("#calls-table pre"));
    let stories = Vec::from_iter(text.split(" UTC: ").skip(1));
    let [tids, blocked, reasons] =
        ["tid", "blocked", "waiting for"].map(|it| column(browser, "calls-table", it));
    assert!(!tids.is_empty());
    for (row, tid) in tids.iter().enumerate() {
        assert_says(stories[row], &format!("(tid {tid}) was blocked for {}", blocked[row]));
        assert_says(stories[row], &format!("Waiting for: {}.", reasons[row]));
    }
}

fn check_flame(browser: &mut Turn) {
    let command = browser.text("#calls-table pre").replace("iotape waits", "iotape flame");
    let folded = run(&command.replace("--slowest 10", "--of waits --folded"));
    let us: f64 =
        folded.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum();
    let total = browser.texts("#flames h3 + p").remove(0);
    let [number, unit] = Vec::from_iter(total.split(' ').take(2))[..] else { panic!("{total}") };
    let shown_us = number.parse::<f64>().unwrap() * if unit == "s" { 1e6 } else { 1e3 };
    assert!((shown_us / us - 1.0).abs() < 0.005, "{total}, and not {us} µs");
}

/// Returns the ids of the tables that it checked.
fn check_all(browser: &mut Turn) -> String {
    let tables = browser.each::<String>(".narrowed:has(pre)", "it.id");
    for table in &tables {
        match table.as_str() {
            "requests-table" | "victim-table" => check_requests(browser, table),
            "calls-table" => {
                check_calls(browser);
                check_flame(browser);
            }
            _ => check_breakdown(browser, table),
        }
    }
    tables.join(" ").replace("-table", "")
}

#[test]
fn a_finding_or_any_stretch_has_the_figures_of_the_command_line() {
    let mut browser = browser!();
    browser.open(&fixture("incident-cgroup-limit.tape"), &["report"]);
    assert_eq!(check_all(&mut browser), "waits block cgroup calls requests");
    browser.click(".finding button");
    assert_eq!(check_all(&mut browser), "waits block cgroup calls victim requests");
    let window = |command: String| {
        command[command.find("--from").unwrap()..].split(' ').take(4).collect::<String>()
    };
    assert_eq!(
        window(browser.text("#waits-table pre")),
        window(browser.texts(".finding pre").remove(0))
    );
    assert_says(&browser.text("#waits-table"), "normally");

    // Long waits for the lock cross both edges of this stretch, and the page has a window of its own.
    browser.open(
        &fixture("incident-file-lock.tape"),
        &["report", "--from", "1500123us", "--to", "9s"],
    );
    browser.drag("waits", 0.43, 0.61);
    assert_says(&browser.text("#waiters"), "widened to the page's slices");
    check_all(&mut browser);
    browser.click("#reset");
    browser.drag("waits", 0.0, 0.3);
    assert_says(&browser.text("#block-table pre"), "--from 1500123000ns");
    check_all(&mut browser);
}

#[test]
fn run_queues_narrow_too_and_a_lock_finding_has_its_own_locks_and_holders() {
    let (mut browser, tape) = (browser!(), fixture("sources.tape"));
    browser.open(&tape, &["report"]);
    browser.click(".finding button");
    check_breakdown(&mut browser, "sched-table");
    let text = run(&browser.texts(".finding pre")[0]);
    let lock = browser.texts("#locks tbody tr").remove(0);
    assert_says(&text, &lock);
    assert_eq!(browser.texts("#locks [data-label=holder]")[0], "db");
    assert!(!browser.text("#locks").contains("Not narrowed"));
    browser.drag("sched", 0.4, 0.5);
    assert_says(&browser.text("#locks"), "Not narrowed");
}

#[test]
fn a_stall_shows_its_own_slowest_requests_and_its_victims() {
    let mut browser = browser!();
    browser.open(&fixture("stall-heavy-writer.tape"), &["report"]);
    let before = browser.text("#requests-table");
    browser.click("#stalls tr:last-child button.link");
    assert_ne!(browser.text("#requests-table"), before);
    assert_eq!(column(&mut browser, "victim-table", "comm"), ["reader"; 5]);
    assert_eq!(check_all(&mut browser), "block cgroup victim requests");
    let end = browser.texts("#stalls [data-label=end]").pop().unwrap();
    assert_says(&browser.text("#evidence h3"), &format!(" to {end}, for "));
}

#[test]
fn stacked_disks_and_errors_count_as_they_do_in_top() {
    let mut browser = browser!();
    browser.open(&fixture("captures/hard-paths.tape"), &["report"]);
    assert_eq!(check_all(&mut browser), "block cgroup requests");
    assert_says(&browser.text("#block-table"), "dm-0 (halves)");
    assert_eq!(column(&mut browser, "block-table", "errors").concat(), "1");
}

#[test]
fn requests_that_touch_an_edge_count_as_they_do_in_top() {
    let mut browser = browser!();
    // Each ends exactly where the next begins, and every edge is such a place.
    let io =
        |at: i64| Io { at_ns: at * 10 * MS, device_ns: Some(10 * MS), sector: Some(at), ..READ };
    let long =
        Io { at_ns: 0, device_ns: Some(4 * SECOND), comm: Some("slow"), sector: Some(0), ..READ };
    let tape = Synthetic::of(Vec::from_iter((0..499).map(io).chain([long])));
    browser.open(tape.path(), &["report"]);
    let page = browser.eval("location.href");
    for window in ["from=1s&to=2s", "from=4s&to=4.05s", "from=3.95s&to=4s"] {
        browser.call(json!(["goto", format!("{}#{window}", page.as_str().unwrap())]));
        assert_eq!(check_all(&mut browser), "block cgroup requests");
    }
}
