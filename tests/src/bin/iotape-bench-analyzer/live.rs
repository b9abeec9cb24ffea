//! Times the views on a real recording, as multiples of DuckDB's time on the same files.

use std::path::Path;

use anyhow::{Result, ensure};
use iotape_tests::bench::{Verdict, median};
use iotape_tests::{Fio, GIB, Recorder, ScratchDisk, Tape, is_root};

use crate::{duck, verdict, view};

const REQUESTS: u64 = 4_000_000;
const ROUNDS: usize = 9;

/// Each target in words, its command, and the most times DuckDB's time that it may take.
const TARGETS: [(&str, &str, f64); 5] = [
    ("latency in 0.75 of DuckDB's time", crate::LATENCY, 0.75),
    ("report in 2.5 times DuckDB's time", "report", 2.5),
    ("sizes in 2 times DuckDB's time", "sizes", 2.0),
    ("stages in 4 times DuckDB's time", "stages", 4.0),
    ("report --html in 4 times DuckDB's time", "report --html /dev/null", 4.0),
];

pub fn verdicts() -> Vec<Verdict> {
    let rounds = record().and_then(|tape| {
        (0..ROUNDS).map(|_| round(Path::new(tape.path()))).collect::<Result<Vec<_>>>()
    });
    let rounds = match rounds {
        Ok(rounds) => rounds,
        Err(why) => return vec![verdict("views beside DuckDB, on a live recording", Err(why))],
    };
    let theirs = median(rounds.iter().map(|(theirs, _)| *theirs));
    let judge = |(index, (target, _, most)): (usize, (_, _, f64))| {
        let ours = median(rounds.iter().map(|(_, ours)| ours[index]));
        let words = format!("{:.2} times, {ours:.3} s against {theirs:.3} s", ours / theirs);
        verdict(target, Ok((words, ours / theirs <= most)))
    };
    TARGETS.into_iter().enumerate().map(judge).collect()
}

/// Two programs that each read and write at random, at depth 16.
fn record() -> Result<Tape> {
    ensure!(is_root(), "recording needs root");
    eprintln!("Recording {REQUESTS} requests");
    let disk = ScratchDisk::new(GIB / 4);
    let load =
        |comm| Fio::new(disk.path(), "randrw").depth(16).ios(REQUESTS / 2).comm(comm).spawn();
    Ok(Recorder::around(&disk, &[], || {
        ["db", "cache"].map(load).into_iter().for_each(|fio| drop(fio.wait()))
    })
    .0)
}

/// The seconds that DuckDB takes, and then those of each target's command.
fn round(tape: &Path) -> Result<(f64, Vec<f64>)> {
    let ours = TARGETS.iter().map(|(_, command, _)| Ok(view(tape, command)?.seconds));
    Ok((duck::seconds(tape)?, ours.collect::<Result<_>>()?))
}
