//! Synthetic recordings that are as hard to draw as those of their size can be.

use crate::support::{INTERVAL_NS, Io, MS, READ, Synthetic, assert_says, disk};

/// Each takes six bytes a character in the page.
fn long_names(count: usize) -> Vec<&'static str> {
    (0..count).map(|number| &*format!("{number}{}", "\"".repeat(200)).leak()).collect()
}

/// Eight busy disks of 200, and 300 comms. One disk stalls in each interval, and on the others
/// latencies and sectors are spread evenly over all bins.
fn scattered(intervals: i64, rows_each: i64) -> Synthetic {
    let (disks, comms) = (long_names(200), long_names(300));
    let row = |number: i64| {
        let noise = (number as u64).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
        let at_ns = number * (INTERVAL_NS / rows_each);
        let disk = number as usize % if number < 1_000 { disks.len() } else { 8 };
        let device_ns = match (disk, at_ns % INTERVAL_NS / (100 * MS)) {
            (0, 20) => 300 * MS,
            (0, _) => MS / 10,
            _ => (1e3 * 1e6f64.powf((noise % 997) as f64 / 997.0)) as i64,
        };
        Io {
            at_ns,
            disk: disks[disk],
            comm: Some(comms[noise as usize % comms.len()]),
            cgroup: Some(comms[noise as usize % comms.len()]),
            sector: Some(noise as i64),
            device_ns: Some(device_ns),
            error: i64::from(noise.is_multiple_of(101)),
            ..READ
        }
    };
    let interval = |at: i64| Vec::from_iter((at * rows_each..(at + 1) * rows_each).map(row));
    Synthetic::new((0..intervals).map(interval))
        .with(|manifest| manifest.disks = disks.iter().map(|name| disk(name, &[])).collect())
}

#[test]
fn many_disks_and_long_names_are_cut_short_and_the_page_says_so() {
    let mut browser = browser!();
    browser.open(scattered(2, 10_000).path(), &["report"]);
    assert!(browser.page_bytes() < 4_000_000, "that leaves no room for other sources");
    assert_eq!(browser.eval("document.querySelector('#disk').length"), 9);
    assert_says(&browser.text("#timeline"), "These disks have no charts of their own");
    assert_says(&browser.text("#submitters"), "counts the rest together as (others)");
    assert_says(&browser.hover("latency", 0.5), "requests timed");
}

#[test]
#[ignore = "a measurement, which takes a minute"]
fn millions_of_rows_and_hundreds_of_stalls_take_no_more_room() {
    let mut browser = browser!();
    browser.open(scattered(300, 7_000).path(), &["report"]);
    let ms = browser.eval("new Promise(requestAnimationFrame).then(() => performance.now())");
    println!("{} bytes, drawn after {ms} ms", browser.page_bytes());
    browser.keep_as("large.html");
    assert!(browser.page_bytes() < 4_000_000, "that leaves no room for other sources");
    assert_says(&browser.text("#stalls"), "Only the 150 worst of");
}
