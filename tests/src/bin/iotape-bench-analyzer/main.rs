//! Measures the analyzer beside its peers, and checks it against its targets.
//! docs/performance.md has the figures.
//!
//! The files are in the page cache, and the programs take turns. DuckDB's start-up is not counted,
//! and iotape's is. DuckDB checks each percentile by counting the values below it and up to it. A
//! page's opening is the time that headless Chromium takes to a picture of 1280 by 4000 pixels,
//! less what it takes for an empty page, as the median of 5 runs.

mod blktrace;
mod duck;
mod import;
mod live;
mod load;
mod meter;
mod page;
mod tape;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail};
use iotape_tests::bench::{Verdict, conclude, median};
use iotape_tests::{GIB, MIB, program};
use meter::{Measured, measure};
use tape::Shape;

const USAGE: &str = "usage: iotape-bench-analyzer [--without-btt] [--without-large]
       iotape-bench-analyzer --import [REQUESTS]
       iotape-bench-analyzer --write TAPE REQUESTS busy|many-comms|day";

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

const BY_COMM: [&str; 7] = [
    LATENCY,
    "latency --by comm --heatmap",
    "stages --by comm",
    "top",
    "sizes",
    "stalls",
    "report --html /dev/null",
];

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    run(&Vec::from_iter(arguments.iter().map(String::as_str))).unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}

fn run(arguments: &[&str]) -> Result<ExitCode> {
    if let ["--write", path, count, shape] = arguments {
        let shape = Shape::ALL.into_iter().find(|it| it.as_str() == *shape).context(USAGE)?;
        return tape::write(Path::new(path), count.parse()?, shape).map(|()| ExitCode::SUCCESS);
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
    println!("On {cores} cores, with {}", program("iotape").display());
    let scratch = tempfile::tempdir()?;
    let [small, large] = ["small.tape", "large.tape"].map(|name| scratch.path().join(name));
    let skipped = || anyhow!("skipped on request");

    let mut verdicts = live::verdicts();
    generate(&small, SMALL, Shape::Busy)?;
    verdicts.push(verdict(
        "report at least 50 times as fast as blkparse + btt",
        if with_btt { against_btt(&small) } else { Err(skipped()) },
    ));
    verdicts.push(verdict("a minute of 24 hours in 1 s", minute_of_a_day()));
    match with_large {
        true => {
            verdicts.extend(at_scale(&small, &large)?);
            verdicts.push(verdict("100 million requests of 10,000 comms in 1 GiB", many_groups()));
        }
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
fn generate(tape: &Path, count: u64, shape: Shape) -> Result<()> {
    eprintln!("Writing {count} synthetic requests");
    let mut writer = Command::new(std::env::current_exe()?);
    measure(writer.arg("--write").arg(tape).arg(count.to_string()).arg(shape.as_str())).map(drop)
}

fn view(tape: &Path, command: &str) -> Result<Measured> {
    measure(Command::new(program("iotape")).args(command.split(' ')).arg(tape).arg("--format=json"))
}

fn median_seconds(tape: &Path, command: &str, rounds: usize) -> Result<f64> {
    let runs: Result<Vec<_>> = (0..rounds).map(|_| view(tape, command)).collect();
    Ok(median(runs?.iter().map(|run| run.seconds)))
}

fn against_btt(tape: &Path) -> Result<(String, bool)> {
    eprintln!("Running blkparse and btt");
    let folder = tempfile::tempdir()?;
    blktrace::write(folder.path(), SMALL)?;
    let theirs = blktrace::seconds(folder.path(), SMALL)?;
    Ok(speed_up(median_seconds(tape, REPORT, ROUNDS)?, theirs, 50.0))
}

fn speed_up(ours: f64, theirs: f64, least: f64) -> (String, bool) {
    let ratio = theirs / ours;
    (format!("{ratio:.1} times as fast, {ours:.2} s against {theirs:.2} s"), ratio >= least)
}

fn minute_of_a_day() -> Result<(String, bool)> {
    let tape = tempfile::tempdir()?;
    generate(tape.path(), SMALL, Shape::Day)?;
    let minute = median_seconds(tape.path(), "report --from 12h --to 12h1m", ROUNDS)?;
    let day = view(tape.path(), REPORT)?.seconds;
    Ok((format!("{minute:.2} s, against {day:.1} s for the whole day"), minute < 1.0))
}

fn many_groups() -> Result<(String, bool)> {
    let (tape, mut peak_bytes) = (tempfile::tempdir()?, 0);
    generate(tape.path(), LARGE, Shape::ManyComms)?;
    println!("\n{:28} {:>10} {:>11}", "10,000 comms", "time", "peak memory");
    for command in BY_COMM {
        let run = silently(tape.path(), &Vec::from_iter(command.split(' ')))?;
        println!("{command:28} {:8.1} s {:7} MiB", run.seconds, run.peak_bytes / MIB);
        peak_bytes = peak_bytes.max(run.peak_bytes);
    }
    Ok((format!("{} MiB at most", peak_bytes / MIB), peak_bytes <= GIB))
}

/// Discards the output, which would otherwise swell this process and so the next child's peak memory.
fn silently(tape: &Path, arguments: &[&str]) -> Result<Measured> {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"exec "$0" "$@" > /dev/null"#]).arg(program("iotape"));
    measure(shell.arg(arguments[0]).arg(tape).args(&arguments[1..]))
}

fn select_all(tape: &Path) -> Result<(String, bool)> {
    let run = silently(tape, &["sql", "select * from block", "--format=csv"])?;
    Ok((format!("{} MiB, {:.0} s", run.peak_bytes / MIB, run.seconds), run.peak_bytes <= GIB))
}

fn at_scale(small: &Path, large: &Path) -> Result<[Verdict; 5]> {
    generate(large, LARGE, Shape::Busy)?;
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
