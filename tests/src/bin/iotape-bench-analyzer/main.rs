//! Measures the analyzer beside its peers on synthetic requests, and holds it against its targets.
//! docs/performance-analyzer.md explains the method.

mod blktrace;
mod duck;
mod import;
mod load;
mod meter;
mod page;
mod tape;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, anyhow, bail};
use iotape_tests::bench::{Verdict, conclude, median};
use iotape_tests::{GIB, MIB, program};
use meter::{Measured, measure};

const USAGE: &str = "usage: iotape-bench-analyzer [--without-btt] [--without-large]
       iotape-bench-analyzer --import [REQUESTS]
       iotape-bench-analyzer --write TAPE REQUESTS";

const CORES: usize = 2;
const SMALL: u64 = 10_000_000;
const LARGE: u64 = 100_000_000;
const ROUNDS: usize = 5;

/// Ten times the requests may take this many times as long, and still count as linear.
const MAX_GROWTH: f64 = 12.5;

const REPORT: &str = "report";
const LATENCY: &str = "latency --by comm,op";
const VIEWS: [&str; 9] = [
    REPORT,
    LATENCY,
    "latency --heatmap",
    "latency --from 30s --to 31s",
    "stalls",
    "top",
    "events --slower 50ms",
    "sizes",
    "stages",
];

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    run(&Vec::from_iter(arguments.iter().map(String::as_str))).unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}

fn run(arguments: &[&str]) -> Result<ExitCode> {
    if let ["--write", path, count] = arguments {
        return tape::write(Path::new(path), count.parse()?).map(|()| ExitCode::SUCCESS);
    }
    if let ["--import", count @ ..] = arguments {
        meter::keep_to_cores(CORES)?;
        let count = count.first().map_or(Ok(SMALL), |count| count.parse())?;
        return Ok(conclude(&import::verdicts(count)?));
    }
    let [with_btt, with_large] =
        ["--without-btt", "--without-large"].map(|flag| !arguments.contains(&flag));
    if arguments.len() != usize::from(!with_btt) + usize::from(!with_large) {
        bail!(USAGE);
    }
    let cores = meter::keep_to_cores(CORES)?;
    println!("Synthetic requests, on {cores} cores, with {}", program("iotape").display());
    let scratch = tempfile::tempdir()?;
    let [small, large] = ["small.tape", "large.tape"].map(|name| scratch.path().join(name));
    let skipped = || anyhow!("skipped on request");

    generate(&small, SMALL)?;
    let mut verdicts = vec![
        verdict("latency at least as fast as DuckDB", against_duckdb(&small)),
        verdict(
            "report at least 50 times as fast as blkparse + btt",
            if with_btt { against_btt(&small) } else { Err(skipped()) },
        ),
    ];
    match with_large {
        true => verdicts.extend(at_scale(&small, &large)?),
        false => verdicts.push(verdict("100 million requests", Err(skipped()))),
    }
    Ok(conclude(&verdicts))
}

/// `outcome` is what was measured and whether that meets the target, or why nothing was.
fn verdict(target: &'static str, outcome: Result<(String, bool)>) -> Verdict {
    match outcome {
        Ok((measured, is_met)) => Verdict { target, measured, is_met: Some(is_met) },
        Err(why) => Verdict { target, measured: format!("{why:#}"), is_met: None },
    }
}

/// In a process of its own, since a child's peak memory starts at its parent's.
fn generate(tape: &Path, count: u64) -> Result<()> {
    eprintln!("Writing {count} requests");
    let mut writer = Command::new(std::env::current_exe()?);
    measure(writer.arg("--write").arg(tape).arg(count.to_string())).map(drop)
}

fn view(tape: &Path, command: &str) -> Result<Measured> {
    measure(Command::new(program("iotape")).args(command.split(' ')).arg(tape).arg("--format=json"))
}

fn median_seconds(tape: &Path, command: &str, rounds: usize) -> Result<f64> {
    let runs: Result<Vec<_>> = (0..rounds).map(|_| view(tape, command)).collect();
    Ok(median(runs?.iter().map(|run| run.seconds)))
}

fn against_duckdb(tape: &Path) -> Result<(String, bool)> {
    let round = |_| Ok([view(tape, LATENCY)?.seconds, duck::seconds(tape)?]);
    let rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    let [ours, theirs] = [0, 1].map(|who| median(rounds.iter().map(|round| round[who])));
    Ok(speed_up(ours, theirs, 1.0))
}

fn against_btt(tape: &Path) -> Result<(String, bool)> {
    eprintln!("Running blkparse and btt");
    let theirs = blktrace::seconds(tempfile::tempdir()?.path(), SMALL)?;
    Ok(speed_up(median_seconds(tape, REPORT, ROUNDS)?, theirs, 50.0))
}

fn speed_up(ours: f64, theirs: f64, least: f64) -> (String, bool) {
    let ratio = theirs / ours;
    (format!("{ratio:.1} times as fast, {ours:.2} s against {theirs:.2} s"), ratio >= least)
}

fn select_all(tape: &Path) -> Result<(String, bool)> {
    let script = r#"exec "$0" sql "$1" "select * from block" --format csv > /dev/null"#;
    let run = measure(Command::new("sh").args(["-c", script]).arg(program("iotape")).arg(tape))?;
    Ok((format!("{} MiB, {:.0} s", run.peak_bytes / MIB, run.seconds), run.peak_bytes <= GIB))
}

fn at_scale(small: &Path, large: &Path) -> Result<[Verdict; 5]> {
    generate(large, LARGE)?;
    println!(
        "\n{:28} {:>10} {:>11} {:>6} {:>11}",
        "", "10 million", "100 million", "growth", "peak memory"
    );
    let (mut peak_bytes, mut most_growth, mut latency) = (0, 0f64, String::new());
    for command in VIEWS {
        let (before, run) = (median_seconds(small, command, 3)?, view(large, command)?);
        let (after, growth, mib) = (run.seconds, run.seconds / before, run.peak_bytes / MIB);
        println!("{command:28} {before:8.2} s {after:9.2} s {growth:6.1} {mib:7} MiB");
        (peak_bytes, most_growth) = (peak_bytes.max(run.peak_bytes), most_growth.max(growth));
        if command == LATENCY {
            latency = run.stdout;
        }
    }
    let memory = (format!("{} MiB at most", peak_bytes / MIB), peak_bytes <= GIB);
    let growth = (format!("{most_growth:.1} times as long at most"), most_growth <= MAX_GROWTH);
    let exactness = duck::confirms(large, &serde_json::from_str(&latency)?, LARGE);
    Ok([
        verdict("100 million requests in 1 GiB", Ok(memory)),
        verdict("sql writes them all in 1 GiB", select_all(large)),
        verdict("time linear from 10 to 100 million", Ok(growth)),
        verdict(
            "percentiles exact at 100 million",
            exactness.map(|is| ("ranks counted by DuckDB".into(), is)),
        ),
        verdict("their page is under 5 MB and opens in 2 s", page::size_and_speed(large)),
    ])
}
