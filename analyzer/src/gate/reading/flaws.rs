//! Finds the problems with one recording, such as loss or damage, that make verdicts inconclusive.

use anyhow::Result;
use iotape_format::EndCause;
use iotape_format::tables::{LOCKS, LOSS, TASKS};

use crate::gate::model::{BLOCK, FUTEX, InconclusiveReason};
use crate::tape::{Tape, lost_rows};
use crate::units::count;

pub fn find(
    tape: &Tape,
    sources: &[&'static str],
    max_loss: f64,
) -> Result<Vec<InconclusiveReason>> {
    let manifest = tape.manifest();
    let mut flaws = Vec::new();
    for &source in sources {
        let words = too_much_loss(tape, source, max_loss)?;
        let cut_short = manifest.sources.get(source).and_then(|source| source.cut_short_ns);
        let cut_short =
            cut_short.map(|_| format!("probes of {source} were taken out before the end"));
        flaws.extend(
            words
                .into_iter()
                .chain(cut_short)
                .map(|words| InconclusiveReason { source: Some(source), words }),
        );
    }
    let lacks_segments = |names: &[&str]| {
        let mut tables = names.iter().filter_map(|name| tape.tables().get(*name));
        tables.any(|table| !table.is_intact())
    };
    for &source in sources.iter().filter(|source| **source != BLOCK) {
        let words = format!("{source} segments are missing or damaged");
        let is_flawed =
            lacks_segments(&[source]) || (source == FUTEX && lacks_segments(&[LOCKS.name]));
        flaws.extend(is_flawed.then_some(InconclusiveReason { source: Some(source), words }));
    }
    let all_lack_segments = lacks_segments(&[LOSS.name, TASKS.name]) || tape.is_cut_off();
    let stopped_early = !manifest.options.command.is_empty()
        && manifest.ended.as_ref().is_some_and(|ending| ending.cause != EndCause::Command.as_str());
    let has_flawed_capture = manifest.import.iter().any(|import| !import.flaws.is_empty());
    let status = manifest.ended.as_ref().and_then(|ending| ending.status).unwrap_or(0);
    let failure = format!("its command failed, with status {status}");
    let is_thinned = manifest.options.only_slower_ns.is_some();
    let others = [
        (!tape.ended_cleanly(), None, "the recorder did not end cleanly"),
        (all_lack_segments, None, "segments are missing or damaged"),
        (
            !all_lack_segments && lacks_segments(&[BLOCK]),
            Some(BLOCK),
            "segments are missing or damaged",
        ),
        (has_flawed_capture, None, "the capture lacks events, and how many is unknown"),
        (status != 0, None, &failure),
        (stopped_early, None, "the recording stopped before its command ended"),
        (is_thinned, Some(BLOCK), "--only-slower dropped the quick requests"),
    ];
    let others = others.into_iter().filter(|(applies, ..)| *applies);
    flaws.extend(
        others.map(|(_, source, words)| InconclusiveReason { source, words: words.into() }),
    );
    Ok(flaws)
}

fn too_much_loss(tape: &Tape, source: &str, max_loss: f64) -> Result<Option<String>> {
    let losses = lost_rows(tape)?.into_iter().filter(|lost| lost.source.as_str() == source);
    let unseen = tape.manifest().disks.iter().filter(|_| source == BLOCK).filter_map(|disk| {
        let counts = disk.reconciliation.as_ref().filter(|counts| counts.unit == "requests")?;
        u64::try_from(counts.difference() - i128::from(counts.tolerance)).ok()
    });
    let lost = losses.map(|lost| lost.count).chain(unseen).fold(0, u64::saturating_add);
    let groups = tape.segments(source).iter().flat_map(|segment| segment.row_groups());
    let all = groups.map(|group| group.rows()).fold(lost, u64::saturating_add);
    let rows = if source == BLOCK { "rows".into() } else { format!("{source} rows") };
    Ok((lost as f64 > all as f64 * max_loss).then(|| {
        format!("{} of {} {rows} were lost, which is over max_loss", count(lost), count(all))
    }))
}
