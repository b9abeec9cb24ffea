//! Records pairs of runs whose difference is known, and prints how `iotape compare` judged them, with
//! its default options and one run a side.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Result;
use iotape_tests::bench::{Seeds, Verdict, conclude};
use iotape_tests::pairs::*;
use iotape_tests::{Tape, cpu_hogs, run};

const ROUNDS: u64 = 20;

struct Scenario {
    name: String,
    /// The outcome that the change must have. Without one, only the base is recorded.
    right: Option<String>,
    passes_reversed: bool,
    /// For each CPU, in the odd rounds.
    hogs: usize,
    /// Records the base, or the change.
    record: Box<dyn Fn(bool) -> Tape>,
}

/// How often each outcome occurred.
#[derive(Default)]
struct Outcomes(BTreeMap<String, usize>);

/// The outcomes of pairs of base runs.
#[derive(Default)]
struct Identical {
    quiet: Outcomes,
    busy: Outcomes,
    /// One side had the hogs beside it, and the other had not.
    mixed: Outcomes,
}

fn main() -> Result<ExitCode> {
    let Seeds { seeds: rounds, folder, .. } = &Seeds::from_args(0..ROUNDS)?;
    let (mut identical, mut misses) = (Identical::default(), Vec::new());
    println!("| Change | Right outcome | Outcomes | Reversed |\n|---|---|---|---|");
    for scenario in scenarios() {
        let (mut changed, mut reversed, mut bases) = <(Outcomes, Outcomes, Vec<_>)>::default();
        for round in rounds.clone() {
            let base = scenario.recorded(folder, round, false);
            if scenario.right.is_some() {
                let new = scenario.recorded(folder, round, true);
                changed.judge(&base, &new);
                reversed.judge(&new, &base);
            }
            identical.judge(&bases, &base, round % 2 == 1);
            bases.push(base);
        }
        let Some(right) = &scenario.right else { continue };
        println!("| {} | {right} | {changed} | {reversed} |", scenario.name);
        if changed.share(right) < 0.95
            || (scenario.passes_reversed && reversed.share("pass") < 0.95)
        {
            misses.push(scenario.name);
        }
    }
    let Identical { quiet, busy, mixed } = &identical;
    let rare = |target, all: &Outcomes, outcome, most| Verdict {
        target,
        measured: all.to_string(),
        is_met: Some(all.share(outcome) <= most),
    };
    Ok(conclude(&[
        Verdict {
            target: "each change is caught, and passes reversed, in 19 of 20",
            measured: format!("{} missed {}", misses.len(), misses.join(", ")),
            is_met: Some(misses.is_empty()),
        },
        rare("at most 2% false alarms on a quiet machine", quiet, "regression", 0.02),
        rare("at most 10% inconclusive on a quiet machine", quiet, "inconclusive", 0.1),
        rare("at most 2% false alarms beside CPU hogs", busy, "regression", 0.02),
        rare("at most 2% false alarms with hogs on one side", mixed, "regression", 0.02),
    ]))
}

fn scenarios() -> impl Iterator<Item = Scenario> {
    let of_job = |change: JobChange| {
        let workspace = LazyCell::new(move || Workspace::new(change));
        Scenario {
            name: change.name.into(),
            right: Some(format!("regression, {}", change.cause)),
            passes_reversed: !change.is_trade,
            hogs: 1,
            record: Box::new(move |is_changed| workspace.record(is_changed, &[])),
        }
    };
    let of_disk = |change: Change| Scenario {
        name: format!("{change:?}"),
        right: Some(change.right_outcome().into()),
        passes_reversed: true,
        hogs: 1,
        record: Box::new(move |is_changed| {
            on_fault_disk(change.load(), is_changed.then_some(change))
        }),
    };
    let starved = |name: &str, record| Scenario {
        name: name.into(),
        right: None,
        passes_reversed: true,
        hogs: 4,
        record,
    };
    let starved = [
        starved("starved-job", of_job(MORE_FSYNCS).record),
        starved("starved-memory-disk", Box::new(|_| on_memory_disk())),
    ];
    JOB_CHANGES.into_iter().map(of_job).chain(Change::ALL.map(of_disk)).chain(starved)
}

impl Scenario {
    /// The path of a run, which is recorded unless it is in `folder` already.
    fn recorded(&self, folder: &Path, round: u64, is_changed: bool) -> String {
        let side = if is_changed { "new" } else { "base" };
        let path = folder.join(format!("{}-{round}-{side}.tape", self.name));
        if !path.exists() {
            let _hogs = cpu_hogs(if round % 2 == 1 { self.hogs } else { 0 });
            run(Command::new("cp").arg("-rT").arg((self.record)(is_changed).path()).arg(&path));
        }
        path.display().to_string()
    }
}

impl Identical {
    /// Sets a base run against those of the two rounds before it.
    fn judge(&mut self, earlier: &[String], base: &str, is_busy: bool) {
        let alike = if is_busy { &mut self.busy } else { &mut self.quiet };
        for (outcomes, other) in [&mut self.mixed, alike].into_iter().zip(earlier.iter().rev()) {
            outcomes.judge(other, base);
        }
    }
}

impl Outcomes {
    fn judge(&mut self, base: &str, new: &str) {
        let answer = compare(&[base], &[new], &[]);
        eprintln!("{base} {new}: {}: {}", outcome(&answer), answer["summary"]);
        *self.0.entry(outcome(&answer)).or_default() += 1;
    }

    /// The share of the outcomes that begin with these words.
    fn share(&self, words: &str) -> f64 {
        let chosen = self.0.iter().filter(|(outcome, _)| outcome.starts_with(words));
        chosen.map(|(_, times)| times).sum::<usize>() as f64 / self.0.values().sum::<usize>() as f64
    }
}

impl std::fmt::Display for Outcomes {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        let counts = self.0.iter().map(|(outcome, times)| format!("{times} {outcome}"));
        to.write_str(&Vec::from_iter(counts).join("; "))
    }
}
