//! Records a few seconds of real I/O on a disk that pauses twice, and prints the report.

use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use iotape_tests::{FaultDisk, Fio, KIB, MIB, checkout, is_root, millis, program, wait_until};

const USAGE: &str = "usage: iotape-demo [--host NAME] [TAPE]";

struct Options {
    tape: String,
    host: Option<String>,
}

fn main() -> ExitCode {
    match demo() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("iotape-demo: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn demo() -> Result<()> {
    let options = parse_options()?;
    if let Err(obstacle) = check_host() {
        eprintln!("Cannot record here: {obstacle:#}\nReporting on fixtures/demo.tape instead.\n");
        return report(&checkout().join("fixtures/demo.tape"));
    }
    record(&options)?;
    eprintln!();
    report(Path::new(&options.tape))
}

fn parse_options() -> Result<Options> {
    let (mut tape, mut host) = (None, None);
    let mut args = env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--host" => host = Some(args.next().context(USAGE)?),
            path if tape.is_none() && !path.starts_with('-') => tape = Some(arg),
            _ => bail!(USAGE),
        }
    }
    let tape = tape.unwrap_or_else(|| "target/demo.tape".to_owned());
    Ok(Options { tape, host })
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

fn record(options: &Options) -> Result<()> {
    let disk = FaultDisk::new(256 * MIB);
    disk.service_time(millis(1) / 5).flush_time(millis(2));
    disk.set("scheduler", "mq-deadline");

    let job = |comm, pattern| Fio::new(disk.path(), pattern).comm(comm).runtime(millis(4000));
    let reader = job("reader", "randread")
        .set("numjobs", 8)
        .set("rate_iops", 100)
        .set("rate_process", "poisson");
    let writer = job("log-writer", "write").block_size(16 * KIB).fsync().set("rate_iops", 50);

    // Found through PATH, the links leave no temporary name in the recorded command.
    let links = tempfile::tempdir()?;
    let [reader, writer] = [reader, writer].map(|job| {
        let link = job.link_into(links.path());
        let comm = link.file_name().unwrap_or_default().display();
        format!("{comm} {} >/dev/null", job.args().join(" "))
    });
    let search_path = format!("{}:{}", links.path().display(), env::var("PATH")?);
    let load = format!("{reader} & {writer} && wait $!");

    if let Some(folder) = Path::new(&options.tape).parent() {
        std::fs::create_dir_all(folder)?;
    }
    eprintln!(
        "Recording a reader and a log writer on {}, a scratch disk that will pause twice.",
        disk.name()
    );
    let mut recorder = Command::new(program("iotape-record"))
        .args(["-o", &options.tape, "--force", "--disk", disk.name()])
        .args(options.host.iter().flat_map(|host| ["--host", host]))
        .args(["--", "sh", "-c", &load])
        .env("PATH", search_path)
        .spawn()?;

    wait_until("the load starts", || {
        disk.served().writes > 0 || !matches!(recorder.try_wait(), Ok(None))
    });
    for (calm, pause) in [(1000, 120), (1500, 300)] {
        thread::sleep(millis(calm));
        disk.pause(millis(pause));
    }
    let status = recorder.wait()?;
    ensure!(status.success(), "the recording ended with {status}");
    Ok(())
}

fn report(tape: &Path) -> Result<()> {
    let status = Command::new(program("iotape")).arg("report").arg(tape).status()?;
    ensure!(status.success(), "iotape report ended with {status}");
    Ok(())
}
