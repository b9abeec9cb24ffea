//! From the options as given to a [`Config`]: applies defaults, and refuses what cannot work together.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use iotape_format::tables::{BLOCK, COUNTERS, EVENTS, FUNCS, STACKS, WAITS};

use super::args::{ALL, Args};
use crate::config::{Config, CpuConfig, FuncsConfig, LiveView, SavesConfig, SystemConfig};
use crate::sources::{SOURCES, SourceKind, Stacks};

const DEFAULT_DURATION: Duration = Duration::from_secs(60);
const DEFAULT_FUNC_BUDGET: f64 = 0.1;
const MIN_SIZE_LIMIT: ByteSize = ByteSize::kib(256);
const MIN_SEGMENT: Duration = Duration::from_millis(100);

pub fn resolve(args: Args) -> Config {
    let ends_otherwise =
        !args.command.is_empty() || args.keep.is_some() || args.stop_on_latency.is_some();
    let has_all = args.with.iter().any(|name| name == ALL);
    let is_offered = |kind: &SourceKind| {
        kind.is_default || (has_all && ![FUNCS.name, EVENTS.name].contains(&kind.name))
    };
    let chosen = SOURCES.iter().filter(|kind| is_chosen(kind.name, is_offered(kind), &args));
    let optional = chosen.clone().filter(|kind| !kind.is_default || kind.name == WAITS.name);
    let with_stacks = chosen.clone().filter(|kind| match kind.stacks {
        Stacks::Never => false,
        Stacks::OfKernel | Stacks::Always => true,
        Stacks::IfAsked => is_chosen(STACKS.name, has_all, &args),
        Stacks::UnlessDeclined => is_chosen(STACKS.name, true, &args),
    });
    let mut config = Config {
        has_user_stacks: with_stacks.clone().any(|kind| kind.stacks != Stacks::OfKernel),
        sources_with_stacks: with_stacks.map(|kind| kind.name).collect(),
        sources: chosen.map(|kind| kind.name).collect(),
        optional_sources: optional
            .map(|kind| kind.name)
            .filter(|it| !is_chosen(it, false, &args))
            .collect(),
        folder: args.output.filter(|path| path != Path::new("-")),
        duration: args.duration.or((!ends_otherwise).then_some(DEFAULT_DURATION)),
        cpu: CpuConfig { frequency: args.frequency, unwind: args.unwind },
        funcs: FuncsConfig { wanted: args.funcs, uretprobes: args.uretprobes, budget: None },
        system: SystemConfig {
            max_processes: args.max_processes,
            max_cgroups: args.max_cgroups,
            root: args.system_root,
        },
        futex_sample: args.sample,
        target: args.target,
        force: args.force,
        labels: args.labels,
        host: args.host,
        user: args.user,
        live: args.live,
        command: args.command,
        sync: args.sync,
        own_cgroup: args.own_cgroup,
        disks: args.disks,
        pids: args.pids,
        cgroup: args.cgroup,
        only_slower: args.only_slower,
        files: false,
        min_wait: args.min_wait,
        min_offcpu: args.min_offcpu,
        counters: args.counters,
        keep: args.keep,
        stop_on_latency: args.stop_on_latency,
        saves: SavesConfig {
            on_latency: args.save_on_latency,
            max_count: args.max_saves,
            max_bytes: args.max_saves_size,
            hook: args.on_save,
        },
        max_size: args.max_size,
        min_free: args.min_free,
        buffer: args.buffer,
        backlog: args.backlog,
        max_inflight: args.max_inflight,
        segment: args.segment,
        skip_completions: args.skip_completions,
        backup_probes: args.backup_probes,
        skip_switch_ins: args.skip_switch_ins,
        events: args.events,
    };
    config.files = args.files || (!args.no_files && names_files(&config));
    // A COMMAND is started in order to be measured, so it has no budget by default.
    let default_budget = (!config.follows_command()).then_some(DEFAULT_FUNC_BUDGET);
    config.funcs.budget = args.func_budget.map_or(default_budget, |budget| budget.0);
    config
}

fn is_chosen(source: &str, is_default: bool, args: &Args) -> bool {
    let is_in = |list: &[String], source: &str| list.iter().any(|name| name == source);
    let is_default = is_default && !(source == WAITS.name && is_in(&args.without, BLOCK.name));
    let is_implied = args.live.is_some_and(|view| view.source == source)
        || (source == COUNTERS.name && !args.counters.is_empty())
        || (source == FUNCS.name && !args.funcs.is_empty())
        || (source == EVENTS.name && !args.events.is_empty());
    (is_default || is_implied || is_in(&args.with, source)) && !is_in(&args.without, source)
}

fn is_about_storage(config: &Config) -> bool {
    config.records(BLOCK.name) || config.records(WAITS.name)
}

fn names_files(config: &Config) -> bool {
    SOURCES.iter().any(|kind| kind.names_files && config.records(kind.name))
}

pub fn validate(config: &Config) -> Result<()> {
    let is_enough = |bytes| ByteSize(bytes) >= MIN_SIZE_LIMIT;
    ensure!(config.max_size.is_none_or(is_enough), "--max-size must be at least {MIN_SIZE_LIMIT}");
    ensure!(is_enough(config.backlog), "--backlog must be at least {MIN_SIZE_LIMIT}");
    ensure!(config.segment >= MIN_SEGMENT, "--segment must be at least {MIN_SEGMENT:?}");
    ensure!(
        config.keep.is_none() || config.folder.is_some(),
        "--keep deletes old segments, so it needs a folder, not -o -"
    );
    ensure!(
        config.saves.hook.is_none() || config.folder.is_some(),
        "--on-save needs a folder, not -o -"
    );
    if let Some(LiveView { name, source }) = config.live {
        ensure!(config.records(source), "--live {name} cannot go with --without {source}");
    }
    let (has_block, has_storage) = (config.records(BLOCK.name), is_about_storage(config));
    let latency = config.trigger();
    let trigger = if config.goes_on() { "--save-on-latency" } else { "--stop-on-latency" };
    for (option, is_given, is_of_use) in [
        (trigger, latency.is_some(), has_storage),
        ("--only-slower", config.only_slower.is_some(), has_block),
        ("--disk", !config.disks.is_empty(), has_storage),
        ("--files", config.files, names_files(config)),
    ] {
        ensure!(
            !is_given || is_of_use,
            "{option} is about block I/O, so it cannot go with --without block"
        );
    }
    ensure!(
        latency.is_none() || latency >= config.only_slower,
        "--only-slower would hide the I/O that {trigger} waits for: make it no longer than that"
    );
    ensure!(
        !config.records(FUNCS.name) || !config.funcs.wanted.is_empty(),
        "to record funcs, choose the functions with --func BINARY:SYMBOL"
    );
    ensure!(
        !config.records(EVENTS.name) || !config.events.is_empty(),
        "to record events, choose the tracepoints with --event GROUP:NAME"
    );
    ensure!(
        config.events.is_empty() || config.records(EVENTS.name),
        "--event cannot go with --without events"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn duration_of(args: &str) -> Option<Duration> {
        resolve(Args::parse_from(format!("iotape-record -o x {args}").split_whitespace())).duration
    }

    #[test]
    fn the_default_duration_applies_only_when_nothing_else_ends_the_recording() {
        assert_eq!(duration_of(""), Some(Duration::from_secs(60)));
        assert_eq!(duration_of("-- true"), None);
        assert_eq!(duration_of("--keep 10m"), None);
        assert_eq!(duration_of("--stop-on-latency 1s"), None);
        assert_eq!(duration_of("--duration 1.5s -- true"), Some(Duration::from_millis(1500)));
    }

    #[test]
    fn a_live_view_brings_its_source_and_a_segment_of_one_second() {
        let config = |line: &str| resolve(Args::parse_from(line.split(' ')));
        let live = config("iotape-record -o x --live profile");
        assert!(live.requires("cpu") && live.segment == Duration::from_secs(1));
        assert_eq!(config("iotape-record -o x --live top --segment 3s").segment.as_secs(), 3);
    }

    #[test]
    fn all_requires_only_the_sources_that_are_named() {
        let line = "iotape-record -o x --with all,cpu --without sched";
        let config = resolve(Args::parse_from(line.split(' ')));
        let (required, optional): (Vec<&str>, Vec<&str>) =
            config.sources.iter().partition(|it| config.requires(it));
        assert_eq!(required, ["block", "cpu", "system"]);
        assert_eq!(optional, ["counters", "futex", "klocks", "offcpu", "stacks", "waits"]);
    }
}
