//! Restricts all runs to the sources and the fields that every one of them has.

use crate::caveat::Caveats;
use crate::gate::model::{ObservedFields, QueueTime, Run, gated};
use crate::gate::statistics::Sides;
use crate::tables::block::Part;
use crate::tape::how_to_record;

/// Returns the sources that every run has, and drops the series of the rest. A missing source that
/// every base run has is added to `gaps`, since the gate would otherwise shrink unnoticed.
pub fn restrict_to_common_sources(
    runs: &mut Sides<Vec<Run>>,
    gaps: &mut Vec<String>,
    notes: &mut Caveats,
) -> Vec<&'static str> {
    let mut common = Vec::new();
    for source in gated().map(|(table, _)| table.name) {
        let has = |run: &&Run| run.sources.contains(&source);
        let Some(with) = runs.iter().find(has) else { continue };
        let Some(without) = runs.iter().find(|run| !has(run)) else {
            common.push(source);
            continue;
        };
        let words = format!(
            "{} has the {source} source and {} does not, so it is not compared: {}",
            with.name,
            without.name,
            how_to_record(source)
        );
        match runs.base.iter().all(|run| has(&run)) {
            true => gaps.push(words),
            false => notes.push(words + "."),
        }
    }
    for run in runs.iter_mut() {
        run.series.retain(|subject, _| common.contains(&subject.table));
        run.stalls.retain(|subject, _| common.contains(&subject.table));
        run.contention.retain(|subject, _| common.contains(&subject.table));
    }
    common
}

/// Drops the fields that some run did not observe, and returns the part that stands for the whole
/// latency.
pub fn restrict_to_common_fields(runs: &mut Sides<Vec<Run>>) -> Part {
    let observed_by_run = Vec::from_iter(runs.iter().map(|run| run.observed));
    let all = |holds: &dyn Fn(&ObservedFields) -> bool| observed_by_run.iter().all(holds);
    let has_device_time = all(&|observed| observed.has_device_time);
    let has_flushes = all(&|observed| observed.has_flushes);
    let are_totals_alike = all(&|observed| observed.queue == observed_by_run[0].queue);
    let has_totals = are_totals_alike && observed_by_run[0].queue != QueueTime::Unseen;
    let whole = if has_device_time && !has_totals { Part::Device } else { Part::Total };
    let is_kept = |name: &str| match whole {
        Part::Device => name == Part::Device.as_str(),
        _ => has_flushes || name != Part::Flush.as_str(),
    };
    for run in runs.iter_mut() {
        for series in run.series.values_mut() {
            series.keep_parts(is_kept);
            series.errors = series.errors.filter(|_| run.observed.has_errors);
        }
        for stalled in run.stalls.values_mut() {
            stalled.time = stalled.time.filter(|_| has_device_time && are_totals_alike);
        }
    }
    whole
}
