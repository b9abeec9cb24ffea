//! The parts of the manifest that belong to no source.

use std::path::Path;

use anyhow::Result;
use iotape_format::manifest::{Options, program_name};
use iotape_format::{FORMAT_VERSION, Manifest, RecordingId};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::utsname::uname;
use nix::unistd::{SysconfVar, sysconf};

use crate::clock::{nanos, rfc3339};
use crate::command::CommandCgroup;
use crate::config::Config;

pub fn begin(config: &Config, cgroup: &CommandCgroup, start_ns: i64) -> Result<Manifest> {
    let system = uname()?;
    Ok(Manifest {
        format_version: FORMAT_VERSION,
        id: Some(RecordingId::random()),
        writer: concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION")).into(),
        host: config
            .host
            .clone()
            .unwrap_or_else(|| system.nodename().to_string_lossy().into_owned()),
        kernel: system.release().to_string_lossy().into_owned(),
        arch: system.machine().to_string_lossy().into_owned(),
        cpus: sysconf(SysconfVar::_NPROCESSORS_ONLN)?.unwrap_or(0) as u32,
        labels: config.labels.iter().cloned().collect(),
        start_ns,
        end_ns: start_ns,
        options: Options {
            disks: config.disks.clone(),
            pids: config.pids.clone(),
            cgroup: config.cgroup.clone(),
            only_slower_ns: config.only_slower.map(nanos),
            keep_ns: config.keep.map(nanos),
            duration_ns: config.duration.map(nanos),
            files: config.files,
            command: Vec::from_iter(config.command.first().map(|word| name_of(Path::new(word)))),
            sync: config.sync,
            command_cgroup: cgroup.path(),
            own_cgroup: cgroup.is_own(),
            target_pid: config.target_pid(),
            target_cgroup: config.target_cgroup().map(Into::into),
            ..Options::default()
        },
        ..Manifest::default()
    })
}

fn name_of(program: &Path) -> String {
    match program.file_name().filter(|_| program.is_file()) {
        Some(name) => name.to_string_lossy().into(),
        None => program_name(&program.to_string_lossy()).into(),
    }
}

/// `output_disks` are the disks that hold the recording, recorded or not.
pub fn note_output_disks(manifest: &mut Manifest, output_disks: &[String]) {
    let is_recorded = |name: &&String| manifest.disks.iter().any(|disk| disk.name == **name);
    manifest.recorder.output_disks = output_disks.iter().filter(is_recorded).cloned().collect();
}

/// Copies the intervals of `latest` into `manifest`, and adds the recorder's cost so far.
pub fn update(manifest: &mut Manifest, latest: &Manifest) {
    (manifest.first_segment, manifest.next_segment) = (latest.first_segment, latest.next_segment);
    (manifest.start_ns, manifest.end_ns) = (latest.start_ns, latest.end_ns);
    (manifest.start, manifest.end) = (rfc3339(latest.start_ns), rfc3339(latest.end_ns));
    (manifest.tables, manifest.rows) = (latest.tables.clone(), latest.rows.clone());
    if let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) {
        manifest.recorder.cpu_ns = (usage.user_time() + usage.system_time()).num_nanoseconds();
        manifest.recorder.memory_bytes = usage.max_rss() as u64 * 1024;
    }
}
