//! Records pairs of runs whose difference is known, and prints how `iotape compare` judged them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use iotape_tests::pairs::*;
use iotape_tests::{Tape, is_root, run};

const USAGE: &str = "usage: iotape-bench-compare [--percent N] [--keep FOLDER]
--percent makes that share of the trials. A run that is already in FOLDER is not recorded again.";

const RUNS_A_SIDE: usize = 5;

struct Bench {
    folder: PathBuf,
    percent: usize,
}

/// A kind of trial, with what it must achieve.
struct Scenario {
    name: String,
    trials: usize,
    right: &'static str,
    least_right_percent: usize,
    most_false_alarms_percent: usize,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Identical,
    Changed(Change),
    Neighbour,
    MemoryDisk,
}

fn main() -> ExitCode {
    match bench() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("iotape-bench-compare: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn scenarios() -> Vec<Scenario> {
    let quiet = |name: &str, trials, least_right_percent, most_false_alarms_percent, kind| {
        let name = name.into();
        Scenario {
            name,
            trials,
            right: "pass",
            least_right_percent,
            most_false_alarms_percent,
            kind,
        }
    };
    let changed = Change::ALL.map(|change| Scenario {
        right: change.right_outcome(),
        ..quiet(&format!("{change:?}"), 20, 95, 5, Kind::Changed(change))
    });
    let mut all = vec![quiet("Identical", 100, 90, 2, Kind::Identical)];
    all.extend(changed);
    all.push(quiet("Neighbour", 10, 100, 0, Kind::Neighbour));
    all.push(quiet("MemoryDisk", 40, 0, 5, Kind::MemoryDisk));
    all
}

fn bench() -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    let mut bench = Bench { folder: scratch.path().to_owned(), percent: 100 };
    let mut args = env::args().skip(1);
    while let Some(option) = args.next() {
        match (option.as_str(), args.next()) {
            ("--percent", Some(number)) => bench.percent = number.parse().context(USAGE)?,
            ("--keep", Some(path)) => bench.folder = PathBuf::from(path),
            _ => bail!(USAGE),
        }
    }
    ensure!(bench.percent > 0, USAGE);
    fs::create_dir_all(&bench.folder)?;

    println!("| Scenario | Trials | Right outcome | Outcomes | Target |\n|---|---|---|---|---|");
    scenarios().iter().try_fold(true, |all_met, scenario| Ok(bench.score(scenario)? && all_met))
}

impl Bench {
    fn score(&self, scenario: &Scenario) -> Result<bool> {
        let Scenario { name, right, .. } = scenario;
        let trials = (scenario.trials * self.percent).div_ceil(100);
        let mut outcomes = BTreeMap::<String, usize>::new();
        for trial in 0..trials {
            let outcome = self.trial(scenario, trial)?;
            eprintln!("{name}-{trial}: {outcome}");
            *outcomes.entry(outcome).or_default() += 1;
        }
        let count = |start: &str| -> usize {
            outcomes.iter().filter(|(outcome, _)| outcome.starts_with(start)).map(|(_, n)| n).sum()
        };
        let false_alarms = if right.starts_with("pass") { count("regression") } else { 0 };
        let is_met = count(right) * 100 >= trials * scenario.least_right_percent
            && false_alarms * 100 <= trials * scenario.most_false_alarms_percent;
        let seen = Vec::from_iter(outcomes.iter().map(|(outcome, n)| format!("{n} {outcome}")));
        let target = if is_met { "met" } else { "MISSED" };
        println!("| {name} | {trials} | {right} | {} | {target} |", seen.join("; "));
        Ok(is_met)
    }

    fn trial(&self, scenario: &Scenario, trial: usize) -> Result<String> {
        let runs = if matches!(scenario.kind, Kind::MemoryDisk) { RUNS_A_SIDE } else { 1 };
        let (mut base, mut new) = (Vec::new(), Vec::new());
        for number in 0..runs {
            for (side, paths) in [("base", &mut base), ("new", &mut new)] {
                let name = format!("{}-{trial}-{side}{number}.tape", scenario.name);
                paths.push(self.kept(&name, || record(scenario.kind, trial, side == "new"))?);
            }
        }
        let [base, new] =
            [&base, &new].map(|paths| Vec::from_iter(paths.iter().map(String::as_str)));
        Ok(outcome(&match scenario.kind {
            Kind::Neighbour => compare_counts(base[0], new[0]),
            _ => compare(&base, &new, &[]),
        }))
    }

    fn kept(&self, name: &str, record: impl Fn() -> Tape) -> Result<String> {
        let path = self.folder.join(name);
        if !path.exists() {
            ensure!(is_root(), "recording needs root");
            run(Command::new("cp").arg("-rT").arg(record().path()).arg(&path));
        }
        Ok(path.to_str().context("the folder's name is not UTF-8")?.into())
    }
}

fn record(kind: Kind, trial: usize, is_new: bool) -> Tape {
    match kind {
        Kind::Identical => on_fault_disk(Load::ALL[trial % Load::ALL.len()], None),
        Kind::Changed(change) => on_fault_disk(change.load(), is_new.then_some(change)),
        Kind::Neighbour => {
            let neighbour = if is_new { Neighbour::Direct } else { Neighbour::None };
            BufferedJob { files: 200, neighbour }.record(&["--sync"])
        }
        Kind::MemoryDisk => on_memory_disk(),
    }
}
