//! One run of a load under one tracer.

use std::ffi::OsStr;
use std::process::Command;
use std::{fs, thread};

use iotape_tests::bench::{has_attached, meter, tracer_command};
use iotape_tests::{Child, Signal, Subject, in_guest, millis, program, read_table, wait_until};
use serde::Deserialize;
use serde_json::Value;

use crate::cases::{Case, Tracer};

/// As the load saw it.
#[derive(Deserialize)]
pub struct Load {
    pub cpu_ns: f64,
    pub calls: f64,
    pub mean_ns: f64,
    pub p99_ns: f64,
}

pub struct Trial {
    pub load: Load,
    /// From the start of the load to the tracer's exit.
    pub tracer_ns: f64,
    /// Only iotape says.
    pub lost: Option<u64>,
}

/// Fails with the tracer's last words if it cannot run here.
pub fn run(case: &Case, tracer: Option<&Tracer>, subject: &Subject) -> Result<Trial, String> {
    let Some(tracer) = tracer else {
        return Ok(Trial { load: alone(&case.load, subject), tracer_ns: 0.0, lost: None });
    };
    let load = Child::spawn(Command::new(subject.path()).args(&case.load));
    wait_until_stopped(&load);
    traced(load, tracer, subject)
}

/// Runs the load, under whatever is tracing already.
pub fn alone(arguments: &[impl AsRef<OsStr>], subject: &Subject) -> Load {
    let mut load = Child::spawn(Command::new(subject.path()).args(arguments));
    wait_until_stopped(&load);
    work(&mut load);
    report_of(load)
}

fn traced(mut load: Child, tracer: &Tracer, subject: &Subject) -> Result<Trial, String> {
    let folder = tempfile::tempdir().expect("create a folder for the trace");
    let output = folder.path().join("trace");
    let recorder = program("iotape-record");
    let script = format!(
        "PID={} LOAD={} RECORD=\"{} -o $0 --duration 10m --without system,waits\"; exec {}",
        load.pid(),
        subject.path(),
        recorder.display(),
        tracer.script
    );
    let mut child = Child::spawn(&mut tracer_command(&script, &output));
    let (pid, is_ours) = (child.pid(), tracer.script.starts_with("$RECORD"));
    let is_ready =
        || if is_ours { output.join("manifest.json").exists() } else { has_attached(pid) };
    wait_until("the tracer attaches", || !child.is_running() || is_ready());
    // The peers give no sign once their last probe is attached.
    thread::sleep(millis(if in_guest() && !is_ours { 5000 } else { 1000 }));
    if !child.is_running() {
        return Err(child.wait().stderr.lines().last().unwrap_or("it ended at once").into());
    }

    let starting_ns = meter::cpu_ns(pid);
    work(&mut load);
    let others_ns = meter::ended_children_ns();
    child.signal(Signal::SIGINT);
    child.wait();
    let tracer_ns = (meter::ended_children_ns() - others_ns).saturating_sub(starting_ns) as f64;
    let lost = is_ours.then(|| {
        let rows = read_table::<Value>(output.to_str().expect("a plain path"), "loss");
        rows.iter().filter_map(|row| row["count"].as_u64()).sum()
    });
    Ok(Trial { load: report_of(load), tracer_ns, lost })
}

fn work(load: &mut Child) {
    load.signal(Signal::SIGCONT);
    wait_until_stopped(load);
}

fn report_of(mut load: Child) -> Load {
    load.signal(Signal::SIGCONT);
    serde_json::from_value(load.wait().success().json()).expect("the load's figures")
}

fn wait_until_stopped(load: &Child) {
    let stat = format!("/proc/{}/stat", load.pid());
    wait_until("the load stops", || fs::read_to_string(&stat).is_ok_and(|it| it.contains(") T ")));
}
