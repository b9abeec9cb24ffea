//! The tracers that are compared: how to start each, and what each leaves behind.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use iotape_tests::{Child, Disk, Finished, bench, program, read_table};
use serde_json::Value;

use crate::floor;

const TRACEPOINTS: [&str; 5] = ["bio_queue", "getrq", "rq_insert", "rq_issue", "rq_complete"];

#[derive(Clone, Copy, PartialEq)]
pub enum Tracer {
    Nothing,
    Floor,
    IotapeIdle,
    Iotape,
    IotapeBackedUp,
    IotapeDefaults,
    Biolatency,
    Biosnoop,
    Perf,
}

use Tracer::*;

pub const ALL: &[Tracer] = &[
    Nothing,
    Floor,
    IotapeIdle,
    Iotape,
    IotapeBackedUp,
    IotapeDefaults,
    Biolatency,
    Biosnoop,
    Perf,
];
pub const CHEAP: &[Tracer] = &[Nothing, Iotape, IotapeDefaults, Biolatency];

impl Tracer {
    pub fn name(self) -> &'static str {
        match self {
            Nothing => "nothing",
            Floor => "three empty probes",
            IotapeIdle => "`block`, matching nothing",
            Iotape => "`block`",
            IotapeBackedUp => "`block` with its backup probe",
            IotapeDefaults => "the default sources",
            Biolatency => "biolatency",
            Biosnoop => "biosnoop -Q",
            Perf => "perf record",
        }
    }

    /// Traces `disk` into `output`. An `idle` disk is what matches nothing.
    pub fn command(self, disk: &Disk, idle: &Disk, output: &Path) -> Command {
        const BLOCK_ALONE: &str = "--without system,waits";
        let iotape = |disk: &Disk, options: &str| {
            format!(
                "exec {} -o $0 --duration 10m {options} --disk {}",
                program("iotape-record").display(),
                disk.name()
            )
        };
        let script = match self {
            Nothing => "exec sleep 600".into(),
            Floor => format!(
                "exec {} {}",
                env::current_exe().expect("find this program").display(),
                floor::HOLD
            ),
            IotapeIdle => iotape(idle, BLOCK_ALONE),
            Iotape => iotape(disk, BLOCK_ALONE),
            IotapeBackedUp => iotape(disk, &format!("{BLOCK_ALONE} --backup-probes")),
            IotapeDefaults => iotape(disk, ""),
            Biolatency => format!("exec $PEERS/biolatency -d {} > $0", disk.name()),
            Biosnoop => format!("exec $PEERS/biosnoop -Q -d {} > $0", disk.name()),
            Perf => {
                let device = fs::metadata(disk.path()).expect("find the disk").rdev();
                let filter =
                    format!("--filter dev=={}", libc::major(device) << 20 | libc::minor(device));
                let events =
                    TRACEPOINTS.map(|name| format!("-e block:block_{name} {filter}")).join(" ");
                format!(
                    "exec perf record --all-cpus --no-buildid --no-buildid-cache --no-bpf-event {events} -o $0"
                )
            }
        };
        bench::tracer_command(&script, output)
    }

    pub fn has_attached(self, pid: u32) -> bool {
        self == Nothing || bench::has_attached(pid)
    }

    /// How many of `ios` it has no record of, where it keeps one of each.
    pub fn lost(self, ios: u64, output: &Path, ended: &Finished) -> Option<u64> {
        let kept = match self {
            Nothing | Floor | IotapeIdle | Biolatency => return None,
            Iotape | IotapeBackedUp | IotapeDefaults => {
                let tape = output.to_str().expect("a plain path");
                assert!(ended.status.success(), "{}", ended.stderr);
                let mut losses = read_table::<Value>(tape, "loss");
                losses.retain(|loss| loss["source"] == "block");
                losses.iter().for_each(|loss| {
                    eprintln!("iotape lost {} to {}", loss["count"], loss["cause"])
                });
                let counted: u64 = losses.iter().filter_map(|row| row["count"].as_u64()).sum();
                let manifest: Value =
                    serde_json::from_slice(&fs::read(output.join("manifest.json")).ok()?).ok()?;
                let recorded = manifest["disks"][0]["reconciliation"]["recorded"].as_u64()?;
                assert_eq!(recorded + counted, ios, "iotape neither recorded nor counted some I/O");
                recorded
            }
            Biosnoop => fs::read_to_string(output).ok()?.lines().skip(1).count() as u64,
            Perf => {
                let stats = Child::spawn(
                    Command::new("perf").args(["report", "--stats", "-i"]).arg(output),
                )
                .wait()
                .stdout;
                let samples = stats
                    .split("block_rq_complete stats")
                    .nth(1)?
                    .split("SAMPLE events:")
                    .nth(1)?;
                samples.split_whitespace().next()?.parse().ok()?
            }
        };
        Some(ios.saturating_sub(kept))
    }
}

/// The size of a file, or of all the files in a folder.
pub fn bytes_at(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_at(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}
