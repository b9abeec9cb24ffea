//! The `cpu` source: one row for each sample of a running thread, on the best event that this machine
//! and this user can have.

use std::fs;

use anyhow::{Result, ensure};
use iotape_format::manifest;
use iotape_format::tables::CPU;
use perf_event_open_sys::bindings::*;

use crate::config::{Config, CpuConfig, Unwind};
use crate::perf::{self, OpenError, Stream, Targets};
use crate::source::Source;
use crate::sources::sampled::{Layout, Sampled};
use crate::sources::shared::Shared;

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    // Create the namer's small rings first, since the sample rings can shrink to fit the limit on
    // locked memory.
    let namer = shared.namer(config)?.clone();
    let CpuConfig { frequency, unwind } = config.cpu;
    let highest =
        fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or_default();
    let highest = highest.trim().parse().unwrap_or(u32::MAX);
    ensure!(
        frequency <= highest,
        "--frequency is above kernel.perf_event_max_sample_rate, which is {highest}"
    );
    let (targets, layout) = (Targets::from_config(config)?, Layout::of_cpu(unwind));
    let ring_bytes = layout.ring_bytes(config, frequency as usize)?;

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
        layout.ask(&mut attributes);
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

    let unwind = if unwind == Unwind::Fp { "fp" } else { "dwarf" };
    let settings = [("event", event), ("frequency", &frequency.to_string()), ("unwind", unwind)];
    source.settings.extend(settings.map(|(name, value)| (name.into(), value.into())));
    Ok(Sampled::source(CPU.name, stream, layout, source, config, shared.clock, namer))
}
