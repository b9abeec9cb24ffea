//! Measures the page that `report --html` writes.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use iotape_tests::bench::median;
use iotape_tests::{MIB, is_root, program};

use crate::ROUNDS;
use crate::meter::measure;

const MAX_BYTES: u64 = 5_000_000;
const MAX_SECONDS: f64 = 2.0;

const FLAGS: [&str; 7] = [
    "--headless",
    "--window-size=1280,4000",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub fn size_and_speed(tape: &Path) -> Result<(String, bool)> {
    let folder = tempfile::tempdir()?;
    let [page, empty] = ["report.html", "empty.html"].map(|name| folder.path().join(name));
    let made =
        measure(Command::new(program("iotape")).arg("report").arg(tape).arg("--html").arg(&page))?;
    fs::write(&empty, "")?;
    // An empty page takes what the browser needs to start and stop.
    let round = |_| Ok(seconds_to_picture(&page)? - seconds_to_picture(&empty)?);
    let seconds = median((0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?);
    let bytes = fs::metadata(&page)?.len();
    let (megabytes, mib) = (bytes as f64 / 1e6, made.peak_bytes / MIB);
    let figures =
        format!("{megabytes:.2} MB, {seconds:.2} s; made in {:.1} s and {mib} MiB", made.seconds);
    Ok((figures, bytes < MAX_BYTES && seconds < MAX_SECONDS))
}

fn seconds_to_picture(page: &Path) -> Result<f64> {
    let mut browser = Command::new("chromium");
    browser.args(FLAGS).args(is_root().then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", page.with_file_name("profile").display()));
    browser.arg(format!("--screenshot={}", page.with_extension("png").display()));
    Ok(measure(browser.arg(page).stderr(Stdio::null()))?.seconds)
}
