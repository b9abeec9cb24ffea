//! Stages seeded incidents on real databases, and prints how `iotape report` judged them.
//!
//! A seed draws the store, ext4 or XFS, the disk's speed, the incident's size, time and length, and
//! every program's name. The truth is what was injected, and the victim's own log of its latency. A
//! run is harmless, and is not scored, if by that log no change took 100 ms and the mean stayed
//! under 10 ms or 3 times normal. An episode may end anywhere from the end of the injection to the
//! victim's first 250 ms without a slow change.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use iotape_tests::bench::{Seeds, Verdict, conclude};
use iotape_tests::incidents::{
    Answer, FIRST_FRESH_SEED, KINDS, Outcome, Plan, Store, Truth, Volume, play,
};
use iotape_tests::run;

const ROUNDS: u64 = 10;

fn main() -> Result<ExitCode> {
    let Seeds { seeds, folder, .. } =
        &Seeds::from_args(FIRST_FRESH_SEED..FIRST_FRESH_SEED + ROUNDS * KINDS.len() as u64)?;
    let mut scored = Vec::new();
    for seed in seeds.clone() {
        let tape = folder.join(format!("{seed}.tape"));
        let truth = recorded(seed, &tape)?;
        let answer = Answer::of(tape.to_str().context("the folder's name is not UTF-8")?, &truth);
        eprintln!("{seed} {:?} {:?}: {}", truth.plan.kind, answer.outcome, answer.summary);
        scored.push((truth.plan, answer));
    }
    print_table(&scored);
    Ok(conclude(&verdicts(&scored)))
}

fn recorded(seed: u64, tape: &Path) -> Result<Truth> {
    let notes = tape.with_extension("json");
    if notes.exists() {
        return Ok(serde_json::from_slice(&fs::read(notes)?)?);
    }
    let (recording, truth) = play(Plan::new(seed));
    run(Command::new("cp").arg("-rT").arg(recording.path()).arg(tape));
    fs::write(notes, serde_json::to_vec(&truth)?)?;
    Ok(truth)
}

fn print_table(scored: &[(Plan, Answer)]) {
    println!(
        "| Truth | Right | Undecided | Wrong | Harmless | Answers |\n|---|---|---|---|---|---|"
    );
    for kind in KINDS {
        let answers =
            || scored.iter().filter(|(plan, _)| plan.kind == kind).map(|(_, answer)| answer);
        let counts = [Outcome::Right, Outcome::Undecided, Outcome::Wrong, Outcome::Harmless]
            .map(|outcome| answers().filter(|it| it.outcome == outcome).count().to_string());
        let mut causes = BTreeMap::<_, u64>::new();
        answers().for_each(|answer| *causes.entry(&answer.cause).or_default() += 1);
        let causes = Vec::from_iter(causes.iter().map(|(cause, times)| format!("{cause} {times}")));
        println!("| {kind:?} | {} | {} |", counts.join(" | "), causes.join(", "));
    }
}

fn verdicts(scored: &[(Plan, Answer)]) -> Vec<Verdict> {
    let share = |target, marks: Vec<bool>, is_met: fn(f64) -> bool| {
        let (marked, all) = (marks.iter().filter(|mark| **mark).count(), marks.len());
        let is_met = (all > 0).then(|| is_met(marked as f64 / all as f64));
        Verdict { target, measured: format!("{marked} of {all}"), is_met }
    };
    let marks = |is_wanted: fn(&Plan) -> bool, outcome| {
        let wanted =
            scored.iter().filter(|(plan, it)| is_wanted(plan) && it.outcome != Outcome::Harmless);
        Vec::from_iter(wanted.map(|(_, answer)| answer.outcome == outcome))
    };
    let answers = || scored.iter().map(|(_, answer)| answer);
    let ceilings = answers().filter_map(|it| Some((it.ceiling? - 1.0).abs() <= 0.15)).collect();
    let times = answers().filter_map(|it| Some(it.off_by_ms? <= 1000)).collect();
    let most = |share| share >= 0.95;
    vec![
        share(
            "cause, culprit and main victim are right in 95%",
            marks(|it| !it.is_healthy(), Outcome::Right),
            most,
        ),
        share("they are wrong in at most 1%", marks(|it| !it.is_healthy(), Outcome::Wrong), |it| {
            it <= 0.01
        }),
        share(
            "at most 1 healthy run in 40 is called degraded",
            marks(Plan::is_healthy, Outcome::Wrong),
            |it| it <= 0.025,
        ),
        share("a ceiling is within 15% of the cap", ceilings, |it| it == 1.0),
        share("an episode's start and end are within a second", times, |it| it == 1.0),
        share(
            "right with LMDB, on which nothing was tuned",
            marks(|it| it.store == Store::Lmdb, Outcome::Right),
            most,
        ),
        share(
            "right on the scheduled disk, on which nothing was tuned",
            marks(|it| it.volume == Volume::Scheduled, Outcome::Right),
            most,
        ),
    ]
}
