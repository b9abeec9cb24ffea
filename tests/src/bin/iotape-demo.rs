//! Stages an incident on a real database, records it, and prints the report.

use std::env;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use iotape_tests::incidents::{Plan, play};
use iotape_tests::{checkout, is_root, program, run};

const TAPE: &str = "target/demo.tape";
const BUNDLED: &str = "fixtures/incident-saturated.tape";

fn main() -> Result<()> {
    if let Err(obstacle) = check_host() {
        eprintln!("Cannot record here: {obstacle:#}\nReporting on {BUNDLED} instead.\n");
        return report(&checkout().join(BUNDLED));
    }
    let plan = Plan::demo();
    eprintln!(
        "Recording {}, which commits to SQLite on a scratch disk with a cap of {} IOPS.\n\
         For {:.0?}, {} reads as fast as it can.\n",
        plan.victim, plan.iops, plan.length, plan.culprit
    );
    let (recording, _) = play(plan);
    if Path::new(TAPE).exists() {
        fs::remove_dir_all(TAPE)?;
    }
    fs::create_dir_all(TAPE)?;
    run(Command::new("cp").arg("-rT").arg(recording.path()).arg(TAPE));
    report(Path::new(TAPE))
}

fn check_host() -> Result<()> {
    ensure!(is_root(), "that needs root. Try: sudo {}", env::current_exe()?.display());
    for device in ["/dev/fuse", "/dev/loop-control"] {
        let opened = File::options().read(true).write(true).open(device);
        opened.with_context(|| format!("the scratch disk needs {device}"))?;
    }
    let check = Command::new(program("iotape-record")).arg("--check").output()?;
    let findings = String::from_utf8_lossy(&[check.stdout, check.stderr].concat()).into_owned();
    ensure!(check.status.success(), "iotape-record --check says:\n{}", findings.trim_end());
    Ok(())
}

fn report(tape: &Path) -> Result<()> {
    let status = Command::new(program("iotape")).arg("report").arg(tape).status()?;
    ensure!(status.success(), "iotape report ended with {status}");
    Ok(())
}
