//! Plays seeded scenarios on programs in five languages, and prints how `iotape report` judged them.
//!
//! A seed chooses the threads, the times, and whether the recorder starts the program or attaches
//! to it. A first finding is right if it has the cause, the culprit and the victim and, but for
//! Java, the functions that wait and hold.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use iotape_tests::applications::{FIRST_FRESH_SEED, Plan, SCENARIOS, Truth};
use iotape_tests::bench::{Seeds, Verdict, conclude};
use iotape_tests::{MIB, ScratchDisk, run};

const ROUNDS: u64 = 3;

fn main() -> Result<ExitCode> {
    let Seeds { seeds, folder, .. } =
        &Seeds::from_args(FIRST_FRESH_SEED..FIRST_FRESH_SEED + ROUNDS * SCENARIOS.len() as u64)?;
    let (disk, mut scored) = (ScratchDisk::new(16 * MIB), Vec::new());
    for seed in seeds.clone() {
        let (plan, tape) = (Plan::new(seed), folder.join(format!("{seed}.tape")));
        if !tape.exists() {
            run(Command::new("cp").arg("-rT").arg(plan.play(&disk).path()).arg(&tape));
        }
        let (report, is_right) =
            plan.judge(tape.to_str().context("the folder's name is not UTF-8")?);
        let mark = if is_right { "right" } else { "WRONG" };
        eprintln!("{seed} {:?} {} {mark}: {}", plan.language, plan.kind, report["summary"]);
        scored.push((plan.truth == Truth::Healthy, is_right));
    }
    let share = |target, of_healthy: bool, least: f64| {
        let marks =
            Vec::from_iter(scored.iter().filter(|(is_healthy, _)| *is_healthy == of_healthy));
        let (right, all) = (marks.iter().filter(|(_, is_right)| *is_right).count(), marks.len());
        Verdict {
            target,
            measured: format!("{right} of {all}"),
            is_met: (all > 0).then_some(right as f64 >= least * all as f64),
        }
    };
    Ok(conclude(&[
        share("the first finding is right in 95%", false, 0.95),
        share("an idle server is healthy", true, 1.0),
    ]))
}
