//! Measures `iotape import` on the synthetic blktrace capture.
//!
//! The capture is binary, with four or five events a request. blkparse writes no text. Times beside
//! btt are medians of 5 runs, and memory is the peak of `import`.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use iotape_tests::bench::{Verdict, median};
use iotape_tests::{MIB, program};

use crate::load::DISKS;
use crate::meter::{Measured, measure};
use crate::{REPORT, ROUNDS, blktrace, speed_up, verdict, view};

/// Ten times the requests may take this many times the memory, and still count as flat.
const MAX_GROWTH: f64 = 1.25;

/// Files that are each in order are merged, and one that is not is sorted first.
const FORMS: [&str; 2] = ["a file for each disk", "both joined in one"];

/// Speed is judged on a tenth of `count`, and memory on that and on all of it.
pub fn verdicts(count: u64) -> Result<Vec<Verdict>> {
    let [tenth, whole] = [tempfile::tempdir()?, tempfile::tempdir()?];
    let [tenth, whole] = [tenth.path(), whole.path()];
    eprintln!("Running blkparse and btt on {} requests", count / 10);
    blktrace::write(tenth, count / 10)?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        theirs.push(blktrace::seconds(tenth, count / 10)?);
        fs::remove_file(tenth.join("merged"))?;
        ours.push(import(tenth, tenth, count / 10)?.seconds);
    }
    blktrace::write(whole, count)?;

    println!("\n{:22} {:>20} {count:>20}", "requests", count / 10);
    let mut most_growth = 0f64;
    let (small, large) = (each_form(tenth, count / 10)?, each_form(whole, count)?);
    for ((form, small), large) in FORMS.iter().zip(small).zip(large) {
        let cell = |run: &Measured| format!("{:8.2} s {:5} MiB", run.seconds, run.peak_bytes / MIB);
        println!("{form:22} {} {}", cell(&small), cell(&large));
        most_growth = most_growth.max(large.peak_bytes as f64 / small.peak_bytes as f64);
    }
    let memory = (format!("{most_growth:.2} times as much at most"), most_growth <= MAX_GROWTH);
    Ok(vec![
        verdict(
            "import + report at least 15 times as fast as blkparse + btt",
            Ok(speed_up(median(ours), median(theirs), 15.0)),
        ),
        verdict("import's memory flat over ten times the requests", Ok(memory)),
    ])
}

fn each_form(folder: &Path, count: u64) -> Result<[Measured; 2]> {
    let apart = import(folder, folder, count)?;
    let mut joined = File::create(folder.join("joined"))?;
    for file in DISKS.map(|disk| folder.join(format!("{disk}.blktrace.0"))) {
        io::copy(&mut File::open(&file)?, &mut joined)?;
        fs::remove_file(file)?;
    }
    Ok([apart, import(&folder.join("joined"), folder, count)?])
}

/// The time of `import` and `report` together, and the memory of `import`.
fn import(capture: &Path, folder: &Path, count: u64) -> Result<Measured> {
    let (mut iotape, tape) = (Command::new(program("iotape")), folder.join("imported.tape"));
    iotape.arg("import").arg(capture).arg("--force").arg("-o").arg(&tape);
    let imported = measure(iotape.stderr(File::create(folder.join("said"))?))?;
    let report = view(&tape, REPORT)?;
    let answer: serde_json::Value = serde_json::from_str(&report.stdout)?;
    let (ios, recording) = (&answer["totals"]["ios"], &answer["recording"]);
    ensure!(*ios == count && recording["complete"] == true, "{ios} of {count} came: {recording}");
    Ok(Measured { seconds: imported.seconds + report.seconds, ..imported })
}
