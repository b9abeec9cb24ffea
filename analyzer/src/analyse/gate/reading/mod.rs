//! The gate's reading layer: reduces one recording to a [`Run`], and then closes the recording.

mod block;
mod flaws;
mod names;
mod samples;
mod threads;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::analyse::Key;
use crate::analyse::gate::model::{
    BLOCK, GATED_SOURCES, Match, ObservedFields, Run, how_to_record, renamed,
};
use crate::analyse::gate::policy::Policy;
use crate::load::{Completeness, Filters, Tape};

/// Without `keys`, only what the budgets need is read.
pub fn read_run(
    path: &Path,
    policy: &Policy,
    filters: &Filters,
    matches: &[Match],
    keys: Option<&[Key]>,
) -> Result<Run> {
    Tape::open(path)?.retry_without_damaged(|tape| {
        let mut sources = Vec::from(GATED_SOURCES);
        sources.retain(|source| tape.tables().contains_key(*source));
        if sources.is_empty() {
            tape.require(BLOCK)?;
        }
        let has_budget = |source| policy.budgets.iter().any(|it| it.selector.table() == source);
        sources.retain(|source| keys.is_some() || has_budget(*source));
        let mut run = Run {
            name: path.display().to_string(),
            manifest: tape.manifest().clone(),
            completeness: Completeness::from_tape(tape, |source| sources.contains(&source))?,
            observed: ObservedFields::from_tape(tape),
            flaws: flaws::find(tape, &sources, policy.max_loss)?,
            mentions: names::look_up(tape, filters, policy, matches)?,
            sources,
            notes: Vec::new(),
            series: BTreeMap::new(),
            stalls: BTreeMap::new(),
            contention: BTreeMap::new(),
            readings: Vec::new(),
            disk_names: BTreeMap::new(),
        };
        fill(&mut run, tape, policy, filters, matches, keys)?;
        Ok(run)
    })
}

fn fill(
    run: &mut Run,
    tape: &Tape,
    policy: &Policy,
    filters: &Filters,
    matches: &[Match],
    keys: Option<&[Key]>,
) -> Result<()> {
    let open = || block::Reader::new(tape, filters, |disk| renamed(disk, matches));
    let block = run.sources.contains(&BLOCK).then(open).transpose()?;
    run.notes.extend(block.iter().flat_map(block::Reader::notes));
    if let Some(keys) = keys {
        if let Some(block) = &block {
            run.series = block.series(keys, &mut run.notes)?;
            run.stalls = block.stalls(&run.series)?;
        }
        threads::read(tape, filters, keys, run)?;
    }
    for budgets in policy.budgets.chunk_by(|one, next| one.selector == next.selector) {
        let source = budgets[0].selector.table();
        run.readings.extend(match &block {
            _ if !run.sources.contains(&source) => {
                let remedy = how_to_record(source);
                vec![Err(format!("the {source} source is missing: {remedy}")); budgets.len()]
            }
            Some(block) if source == BLOCK => block.readings(budgets, &mut run.notes)?,
            _ => threads::readings(tape, filters, budgets, &mut run.notes)?,
        });
    }
    Ok(())
}
