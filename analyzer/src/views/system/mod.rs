//! `iotape system`: rates from the differences between readings.

mod gather;
mod options;
mod page;
mod row;
mod view;

use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use gather::Gatherer;
use iotape_format::tables::{SYSTEM, SYSTEM_PERIOD_NS};
pub use options::Options;
pub use view::System;

use crate::caveat::Caveats;
use crate::query::Filters;
use crate::tables::system::{Each, Object, Readings, Scale, Step, Task};
use crate::tape::{Answer, Completeness, Tape};
use crate::units;
use crate::views::args::{Follow, ViewArgs};
use crate::views::section::Source;

pub static SOURCE: Source =
    Source::new(SYSTEM.name, &[("system", "", "Rates of CPUs, memory, disks and cgroups")]);

const MAX_ROWS: usize = 200_000;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    view.each(filters, Follow::default(), |tape, printer| {
        printer.draw(&analyse(tape, filters, options)?)
    })
}

pub fn analyse(tape: &Tape, filters: &Filters, options: &Options) -> Result<Answer<System>> {
    ensure!(
        tape.tables().contains_key(SYSTEM.name),
        "{} has no system table: iotape-record makes one unless it is given --without system",
        tape.path.display()
    );
    ensure!(
        !filters.in_command || tape.manifest().options.has_command_or_target(),
        "--in-command needs a recording of a COMMAND, and this is not one"
    );
    let sections = options.sections(filters)?;
    let mut notes = Caveats::from_iter(tape.warnings(SYSTEM.name));
    let readings = Readings::new(tape, filters, &mut notes)?;
    let (filter, extent) = (&readings.filter, tape.extent());
    let shown = filter.window.start.max(extent.start)..filter.window.end.min(extent.end);

    let admits = |each: Each, object: Object, task: Option<Task>| {
        let is_on_disk = object.device.is_some_and(|disk| filter.disks.contains(&disk));
        // Ancestors are recorded for their limits, which hold for all beneath them.
        let is_kin = |(cgroup, top): (&str, &String)| {
            Path::new(cgroup).starts_with(top) || Path::new(top).starts_with(cgroup)
        };
        let cgroup = object.cgroup.filter(|_| !filter.cgroups.is_empty());
        (is_on_disk || filter.disks.is_empty() || !each.has_disk())
            && cgroup.is_none_or(|it| filter.cgroups.iter().any(|top| is_kin((it.as_str(), top))))
            && object.process.zip(task).is_none_or(|(id, task)| task.passes(filter, id.pid))
    };
    let gatherer =
        |section| Gatherer::new(section, Scale::from_tape(tape), !filter.disks.is_empty());
    let mut gatherers = Vec::from_iter(sections.iter().copied().map(gatherer));
    let mut visit = |step: &Step| {
        if step.belongs_to(&filter.window) {
            let number = options.interval_ns.map_or(0, |width| interval_of(step, &shown, width));
            for gatherer in &mut gatherers {
                let each = gatherer.section.each;
                gatherer.add(step, number, |object, task| admits(each, object, task));
            }
        }
        ensure!(
            gatherers.iter().map(|gatherer| gatherer.rows.len()).sum::<usize>() <= MAX_ROWS,
            "that makes over {} rows: choose a longer --interval, or less with --show, --from and --to",
            units::count(MAX_ROWS as u64)
        );
        Ok(())
    };
    readings.counters(|file, _| sections.iter().any(|it| it.files.contains(&file)), &mut visit)?;
    if sections.iter().any(|section| section.each == Each::Process) {
        readings.processes(&mut visit)?;
    }
    gatherers.iter_mut().for_each(Gatherer::finish);

    notes.extend(resets(&gatherers));
    let view = System::new(tape, gatherers, options, &mut notes);
    let recording = Completeness::from_tape(tape, |source| source == SYSTEM.name)?;
    Ok(Answer { recording, view, notes })
}

/// The interval that holds the step's middle. A short remainder at the end joins the last interval,
/// being too short for rates.
fn interval_of(step: &Step, shown: &Range<i64>, width_ns: u64) -> u64 {
    let latest = shown.end.saturating_sub(SYSTEM_PERIOD_NS / 2);
    let middle = step.span.start.midpoint(step.span.end).min(latest).max(shown.start);
    middle.abs_diff(shown.start) / width_ns
}

fn resets(gatherers: &[Gatherer]) -> Option<String> {
    let objects = gatherers.iter().flat_map(|gatherer| &gatherer.reset);
    let name = |it: &Object| it.cgroup.or(it.device).map_or("the host", |name| name.as_str());
    let names = std::collections::BTreeSet::from_iter(objects.map(name));
    (!names.is_empty()).then(|| {
        format!(
            "Counters of {} were reset. Their rates leave out the seconds in which that happened.",
            units::list(names, 6)
        )
    })
}
