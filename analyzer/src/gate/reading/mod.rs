//! The gate's reading layer: reduces one recording to a [`Run`], and then closes the recording.

mod block;
mod block_budgets;
mod counts;
mod flaws;
mod job;
mod names;
mod runner;
mod samples;
mod series;
mod thread_budgets;
mod work;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
pub use series::By;
use series::Reader;
use work::Work;

use crate::caveat::Caveats;
use crate::gate::model::{
    BLOCK, Contention, FUTEX, Match, ObservedFields, Run, Runner, SeriesKey, descriptor, gated,
    renamed,
};
use crate::gate::policy::Policy;
use crate::merge::merged;
use crate::query::Filters;
use crate::spans;
use crate::tape::{Completeness, Tape, how_to_record};

/// Without `by`, only what the budgets need is read.
pub fn read_run(
    path: &Path,
    policy: &Policy,
    filters: &Filters,
    matches: &[Match],
    by: Option<By>,
) -> Result<Run> {
    Tape::open(path, iotape_format::read::Intervals::All)?.retry_without_damaged(|tape| {
        let has_rule = |source| policy.rules.iter().any(|it| it.selector.table() == source);
        let has_budget = |source| policy.budgets.iter().any(|it| it.selector.table() == source);
        let wanted = gated().map(|(table, gate)| (table.name, gate.is_default));
        let wanted =
            wanted.filter(|(name, is_default)| *is_default || has_rule(*name) || has_budget(*name));
        let mut sources = Vec::from_iter(wanted.map(|(name, _)| name));
        sources.retain(|source| tape.tables().contains_key(*source));
        if sources.is_empty() && tape.manifest().options.command.is_empty() {
            tape.require(BLOCK)?;
        }
        sources.retain(|source| by.is_some() || has_budget(*source));
        let mut run = Run {
            name: path.display().to_string(),
            manifest: tape.manifest().clone(),
            completeness: Completeness::from_tape(tape, |source| sources.contains(&source))?,
            observed: ObservedFields::from_tape(tape),
            flaws: flaws::find(tape, &sources, policy.max_loss)?,
            mentions: names::look_up(tape, filters, policy, matches)?,
            sources,
            notes: Caveats::default(),
            series: BTreeMap::new(),
            stalls: BTreeMap::new(),
            contention: BTreeMap::new(),
            job: None,
            runner: Runner::default(),
            readings: Vec::new(),
            disk_names: BTreeMap::new(),
        };
        fill(&mut run, tape, policy, filters, matches, by)?;
        Ok(run)
    })
}

fn fill(
    run: &mut Run,
    tape: &Tape,
    policy: &Policy,
    filters: &Filters,
    matches: &[Match],
    by: Option<By>,
) -> Result<()> {
    let local_name = |disk: &str| renamed(disk, matches);
    let of_block = block::filters(tape, filters, local_name);
    let filters_of = |source| if source == BLOCK { &of_block } else { filters };
    for source in run.sources.clone() {
        let reader = Reader::new(descriptor(source).0, tape, filters_of(source), &mut run.notes)?;
        let Some(by) = by else { continue };
        if source == BLOCK {
            block::require_keys(tape, by)?;
        }
        let mut counts = reader.read(by, &mut run.series, &mut run.notes)?;
        if source == BLOCK {
            run.stalls = block::stalls(&reader.scan, counts.keys())?;
        } else if source == FUTEX {
            counts.insert(SeriesKey::all_locks(), merged(counts.values().cloned()));
            let length_ns = spans::length_ns(&tape.clamp(&reader.scan.filter.window));
            for (subject, counts) in counts {
                run.contention.insert(
                    subject,
                    Contention { waits: counts.all, time: counts.time(length_ns) },
                );
            }
        }
    }
    if by.is_some() {
        let has_job =
            !tape.manifest().options.command.is_empty() && filters.from.or(filters.to).is_none();
        let work = has_job.then(|| Work::read(tape, &of_block)).transpose()?;
        run.runner = runner::read(tape, work.as_ref())?;
        run.job = work.map(|work| job::read(tape, work, !filters.values.is_empty())).transpose()?;
    }
    for budgets in policy.budgets.chunk_by(|one, next| one.selector == next.selector) {
        run.readings.extend(match budgets[0].selector.table() {
            source if !run.sources.contains(&source) => {
                let remedy = how_to_record(source);
                vec![Err(format!("the {source} source is missing: {remedy}")); budgets.len()]
            }
            BLOCK => block_budgets::read(tape, &of_block, local_name, budgets, &mut run.notes)?,
            _ => thread_budgets::read(tape, filters, budgets, &mut run.notes)?,
        });
    }
    Ok(())
}
