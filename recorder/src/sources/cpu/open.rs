//! Opens the best sampling event that this machine and this user can have.

use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};
use iotape_format::manifest;
use perf_event_open_sys::bindings::*;

use super::sample;
use crate::config::Config;
use crate::config::{CpuConfig, Unwind};
use crate::host::proc::HOST_PID_NAMESPACE;
use crate::perf::{self, OpenError, Stream, Targets};

const OWN_NUMBERS: &str = "this is a child PID namespace, so cpu numbers tasks differently from the \
    BPF sources and leaves out those outside it: run in the host's PID namespace";

/// Returns the stream, and the source's entry for the manifest.
pub fn open(config: &Config) -> Result<(Stream, manifest::Source)> {
    let CpuConfig { frequency, unwind } = config.cpu;
    let highest =
        fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or_default();
    let highest = highest.trim().parse().unwrap_or(u32::MAX);
    ensure!(
        frequency <= highest,
        "--frequency is above kernel.perf_event_max_sample_rate, which is {highest}"
    );
    let (targets, ring_bytes) = (Targets::from_config(config)?, ring_bytes(config)?);

    let open = |kind: u32, config: u32, only_user: bool| {
        let mut attributes = perf::attributes(kind, config.into());
        attributes.set_freq(1);
        attributes.__bindgen_anon_1.sample_freq = frequency.into();
        attributes.set_exclude_kernel(only_user.into());
        attributes.set_exclude_callchain_kernel(only_user.into());
        attributes.set_exclude_hv(only_user.into());
        // Some PMUs refuse `exclude_idle`, so the idle task's samples are also dropped as they are
        // read.
        attributes.set_exclude_idle((kind == PERF_TYPE_SOFTWARE).into());
        sample::ask(&mut attributes, unwind);
        // With no watermark of its own, a ring wakes its reader when it is half full.
        Stream::open(attributes, &targets, ring_bytes)
    };
    let open_best = |only_user| match open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, only_user)
    {
        Err(OpenError::Unsupported(_)) => {
            Ok((open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, only_user)?, "cpu-clock"))
        }
        opened => Ok((opened?, "cycles")),
    };
    let mut source = manifest::Source::recorded();
    let (stream, event) = match open_best(false) {
        Err(OpenError::Refused) => {
            source.warnings.push(
                "only user code is sampled, since kernel.perf_event_paranoid allows no more: run as root, or set it to 1".into(),
            );
            source.settings.insert("only_user".into(), "true".into());
            open_best(true)?
        }
        opened => opened?,
    };
    if fs::metadata("/proc/self/ns/pid").is_ok_and(|own| own.ino() != HOST_PID_NAMESPACE) {
        source.warnings.push(OWN_NUMBERS.into());
    }
    let unwind = if unwind == Unwind::Fp { "fp" } else { "dwarf" };
    let settings = [("event", event), ("frequency", &frequency.to_string()), ("unwind", unwind)];
    source.settings.extend(settings.map(|(name, value)| (name.into(), value.into())));
    Ok((stream, source))
}

fn ring_bytes(config: &Config) -> Result<usize> {
    let cpus = perf::online_cpus()?.len();
    let second = config.cpu.unwind.record_bytes() * config.cpu.frequency as usize;
    let largest = ((256 << 20) / cpus).clamp(2 << 20, 8 << 20);
    let default = second.next_power_of_two().clamp(1 << 20, 1 << largest.ilog2());
    let smallest = (2 * config.cpu.unwind.record_bytes()).next_power_of_two();
    Ok(config.buffer.map_or(default, |total| total as usize / cpus).clamp(smallest, 1 << 30))
}
