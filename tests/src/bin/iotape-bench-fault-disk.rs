//! Plays seeded scenarios on the fault disk, and prints how `iotape stalls` judged them.
//!
//! Each lasts 2.2 s. Its seed sets the scheduler, the service time, the background load, and each
//! fault's time and length. A stall is right if it has the cause and the culprit, and starts within
//! 50 ms. A hiccup was not injected but is real: a thread on each CPU saw the machine itself stop.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use iotape_tests::bench::Seeds;
use iotape_tests::scenarios::{CAUSES, KINDS, Outcome, Score, TOLERANCE_MS, Truth, play};
use iotape_tests::{is_root, run};

const DEFAULT_SEEDS: Range<u64> = 9000..9000 + 10 * KINDS;
const REQUIRED_PERCENT: usize = 95;

fn main() -> ExitCode {
    match bench() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("iotape-bench-fault-disk: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn bench() -> Result<bool> {
    let Seeds { seeds, folder, .. } = &Seeds::from_args(DEFAULT_SEEDS)?;

    let mut scores = BTreeMap::<String, Vec<Score>>::new();
    for seed in seeds.clone() {
        let tape = folder.join(format!("{seed}.tape"));
        let truth = recorded(seed, &tape)?;
        let score = Score::of(tape.to_str().context("the folder's name is not UTF-8")?, &truth);
        eprintln!("{seed} {}: {:?}", truth.name, score.outcomes);
        score.spurious.iter().for_each(|stall| eprintln!("    not injected: {}", stall.evidence));
        scores.entry(truth.name).or_default().push(score);
    }
    print_table(&scores);
    Ok(print_verdict(&scores))
}

fn recorded(seed: u64, tape: &Path) -> Result<Truth> {
    let notes = tape.with_extension("json");
    if notes.exists() {
        return Ok(serde_json::from_slice(&fs::read(notes)?)?);
    }
    ensure!(is_root(), "recording needs root");
    let (recording, truth) = play(seed);
    run(Command::new("cp").arg("-rT").arg(recording.path()).arg(tape));
    fs::write(notes, serde_json::to_vec(&truth)?)?;
    Ok(truth)
}

fn print_table(scores: &BTreeMap<String, Vec<Score>>) {
    let found_as = [&CAUSES[..], &["unexplained", "missed"]].concat();
    let columns = [&["Scenario", "Runs"], &found_as[..], &["Right", "Hiccups", "Extra"]].concat();
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
    let mut rows = Vec::from_iter(scores);
    rows.sort_by_key(|(name, _)| {
        CAUSES.iter().position(|cause| cause == name).unwrap_or(usize::MAX)
    });
    for (name, runs) in rows {
        let outcomes = || runs.iter().flat_map(|score| &score.outcomes);
        let is_found_as = |outcome: &Outcome, column: &str| match outcome {
            Outcome::Right { .. } | Outcome::WrongCulprit => column == name,
            Outcome::WrongCause(cause) => column == cause,
            Outcome::Missed => column == "missed",
        };
        let mut cells = vec![runs.len()];
        cells.extend(found_as.iter().map(|as_| outcomes().filter(|o| is_found_as(o, as_)).count()));
        cells.push(outcomes().filter(|outcome| outcome.passes()).count());
        cells.push(runs.iter().map(|score| score.hiccups).sum());
        cells.push(runs.iter().map(|score| score.spurious.len()).sum());
        println!("| {name} | {} |", Vec::from_iter(cells.iter().map(usize::to_string)).join(" | "));
    }
}

fn print_verdict(scores: &BTreeMap<String, Vec<Score>>) -> bool {
    let all = || scores.values().flatten();
    let injected = all().map(|score| score.outcomes.len()).sum::<usize>();
    let right = all().flat_map(|score| &score.outcomes).filter(|outcome| outcome.passes()).count();
    let steady = all().filter(|score| score.outcomes.is_empty());
    let self_made: usize = steady.map(|score| score.spurious.len()).sum();
    println!(
        "\n{right} of {injected} injected episodes had the right cause and a start within \
         {TOLERANCE_MS} ms (required: {REQUIRED_PERCENT}%).\n\
         Steady loads had {self_made} episodes of their own making (required: 0)."
    );
    right * 100 >= injected * REQUIRED_PERCENT && self_made == 0
}
