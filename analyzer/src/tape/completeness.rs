//! Works out what a recording lacks: lost rows, missing or damaged segments, an unclean end.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::manifest::Source;
use iotape_format::read::{Miscount, Segment, StoredTable};
use iotape_format::tables::LOSS;
use iotape_format::tables::source_of;
use iotape_format::{LossCause, Manifest};
use serde::Serialize;

use super::{Name, Tape, collect, row};
use crate::merge::Merge;
use crate::units::{self, count, counted};

/// Beyond this many, damaged segments and runs of missing ones are only counted.
const MAX_NAMED: usize = 3;

/// A smaller share of lost rows changes no figure that matters.
const NOTABLE_LOSS: f64 = 0.01;

pub const NOT_ENDED: &str = "the recorder did not end cleanly: it was killed, or is still running";

#[derive(Clone, Serialize)]
pub struct Completeness {
    pub complete: bool,
    pub reasons: Vec<String>,
    /// Rows that are missing from the sources that the view read.
    pub lost: u64,
    /// `lost` as a share of those sources' rows. Of several recordings, the greatest.
    #[serde(skip)]
    pub lost_share: f64,
    /// The recording is an import. Other tools can lose events without reporting it.
    #[serde(skip)]
    pub is_import: bool,
    /// Only the intervals near a time window were opened, and so judged.
    #[serde(skip)]
    pub is_of_window: bool,
    /// Sources that lack rows, but that the view did not read.
    #[serde(skip)]
    pub lacking_elsewhere: BTreeSet<String>,
}

row! {
    #[derive(Serialize)]
    pub struct Lost {
        source: Name,
        disk: Option<Name>,
        cause: Name,
        count: u64,
    }
}

/// The `loss` table, summed over time.
pub fn lost_rows(tape: &Tape) -> Result<Vec<Lost>> {
    let sums = collect(tape.segments(LOSS.name), |sums: &mut BTreeMap<_, u64>, row: &Lost| {
        if row.count > 0 {
            sums.entry((row.source, row.disk, row.cause)).or_default().merge(row.count);
        }
    })?;
    let lost = |((source, disk, cause), count)| Lost { source, disk, cause, count };
    Ok(sums.into_iter().map(lost).collect())
}

impl Completeness {
    pub fn of_nothing() -> Self {
        Self {
            complete: true,
            reasons: Vec::new(),
            lost: 0,
            lost_share: 0.0,
            is_import: false,
            is_of_window: false,
            lacking_elsewhere: BTreeSet::new(),
        }
    }

    /// It is incomplete only by a few lost rows.
    pub fn is_nearly_complete(&self) -> bool {
        self.lost > 0 && self.reasons.len() == 1 && self.lost_share < NOTABLE_LOSS
    }

    /// Merges in another recording's completeness, with `title` before each reason.
    pub fn add(&mut self, other: &Self, title: Option<&str>) {
        let title = title.map_or_else(String::new, |title| format!("{title}: "));
        self.add_as(other, other.reasons.iter().map(|reason| format!("{title}{reason}")));
    }

    /// Merges in another recording's completeness, with `reasons` in place of its own.
    pub fn add_as(&mut self, other: &Self, reasons: impl IntoIterator<Item = String>) {
        self.reasons.extend(reasons);
        self.complete &= other.complete;
        self.lost = self.lost.saturating_add(other.lost);
        self.lost_share = self.lost_share.max(other.lost_share);
        self.is_import |= other.is_import;
        self.is_of_window |= other.is_of_window;
        self.lacking_elsewhere.extend(other.lacking_elsewhere.iter().cloned());
    }

    /// Loss and recording filters count only for the sources that the view `reads`.
    pub fn from_tape(tape: &Tape, reads: impl Fn(&str) -> bool) -> Result<Self> {
        let (losses, unread): (Vec<_>, Vec<_>) =
            lost_rows(tape)?.into_iter().partition(|lost| reads(lost.source.as_str()));
        let mut lacking_elsewhere =
            BTreeSet::from_iter(unread.iter().map(|lost| lost.source.to_string()));
        let lost = losses.iter().map(|lost| lost.count).fold(0, u64::saturating_add);
        let manifest = tape.manifest();

        let read = tape
            .tables()
            .keys()
            .filter(|table| reads(source_of(table)))
            .flat_map(|it| tape.segments(it));
        let all =
            read.flat_map(Segment::row_groups).map(|it| it.rows()).fold(lost, u64::saturating_add);
        let lost_share = units::ratio(lost, all).unwrap_or(0.0);
        let mut reasons = Vec::from_iter(loss(lost, lost_share, &losses, manifest));
        reasons.extend(manifest.import.iter().flat_map(|import| import.flaws.clone()));
        reasons.extend(ending(manifest));
        if tape.is_cut_off() {
            reasons.push("the archive is cut off; it was read up to its last whole segment".into());
        }
        reasons.extend(tape.tables().iter().flat_map(|(name, table)| segments(name, table)));
        for (name, source) in &manifest.sources {
            let lacks = source_lacks(name, source, manifest);
            if reads(name) {
                reasons.extend(lacks);
            } else if !lacks.is_empty() {
                lacking_elsewhere.insert(name.clone());
            }
        }
        reasons.extend(shortfalls(manifest));
        Ok(Self {
            complete: reasons.is_empty(),
            reasons,
            lost,
            lost_share,
            is_import: manifest.import.is_some(),
            is_of_window: tape.is_partly_open(),
            lacking_elsewhere,
        })
    }
}

fn loss(total: u64, share: f64, losses: &[Lost], manifest: &Manifest) -> Option<String> {
    let (who, noun) =
        if manifest.import.is_some() { ("capture", "event") } else { ("recorder", "row") };
    let details = losses.iter().map(|lost| {
        let place = lost.disk.unwrap_or(lost.source);
        format!("{} on {place} to {}", count(lost.count), lost.cause)
    });
    let remedy = match losses.iter().any(|lost| lost.cause.as_str() == LossCause::RingFull.as_str())
    {
        true => format!("; {}", LossCause::RingFull.remedy()),
        false => String::new(),
    };
    (total > 0).then(|| {
        let share =
            manifest.import.is_none().then(|| format!(", or {} of all", units::percent(share)));
        let (lost, details) = (counted(total, noun), units::list(details, 5));
        format!("the {who} lost {lost} ({details}){}{remedy}", share.unwrap_or_default())
    })
}

fn source_lacks(name: &str, source: &Source, manifest: &Manifest) -> Vec<String> {
    let filtered = (source.filtered > 0).then(|| {
        format!("recording filters dropped {}", counted(source.filtered, &format!("{name} row")))
    });
    let cut_short = source.cut_short_ns.map(|ns| {
        let seconds = ns.saturating_sub(manifest.start_ns).max(0) as f64 / 1e9;
        format!("probes of {name} were taken out {seconds:.1} s into the recording")
    });
    filtered.into_iter().chain(cut_short).collect()
}

fn ending(manifest: &Manifest) -> Option<String> {
    match &manifest.ended {
        None => Some(NOT_ENDED.into()),
        Some(ending) if ending.clean => None,
        Some(ending) => {
            Some(format!("the recorder did not end cleanly ({}): {}", ending.cause, ending.detail))
        }
    }
}

fn segments(name: &str, table: &StoredTable) -> Vec<String> {
    let mut reasons = Vec::new();
    if !table.missing.is_empty() {
        let runs = table.missing.iter().map(|run| match run.end - run.start {
            1 => format!("{name}/{:06}.parquet", run.start),
            _ => format!("{name}/{:06}.parquet to {:06}.parquet", run.start, run.end - 1),
        });
        reasons.push(format!("segments are missing: {}", units::list(runs, MAX_NAMED)));
    }
    reasons.extend(table.damaged.iter().take(MAX_NAMED).map(ToString::to_string));
    if let Some(more @ 1..) = table.damaged.len().checked_sub(MAX_NAMED) {
        reasons.push(format!("{name} has {}", counted(more as u64, "more damaged segment")));
    }
    reasons.extend(table.miscount.map(|Miscount { found, expected }| {
        let (found, expected) = (counted(found, "row"), count(expected));
        format!("{name} has {found} where the manifest counts {expected}: a segment was changed")
    }));
    reasons
}

fn shortfalls(manifest: &Manifest) -> impl Iterator<Item = String> {
    manifest.disks.iter().filter_map(|disk| {
        let counts = disk.reconciliation.as_ref()?;
        (counts.difference() > i128::from(counts.tolerance)).then(|| {
            let (excess, unit) = (count(counts.difference().unsigned_abs()), &counts.unit);
            format!(
                "/proc/diskstats has {excess} {unit} more on {} than the recorder saw",
                disk.name
            )
        })
    })
}
