//! The times that a reader can choose, and the slices that let the script narrow the page to them.

use std::ops::Range;

use serde_json::{Value, json};

use crate::diagnosis::report::{Commands, Finding, Report};
use crate::diagnosis::stalls::{Cause, Severity, Stall};
use crate::output::html::text::name;
use crate::query::{Grid, Slices};
use crate::spans::{length_ns, within};
use crate::tape::{Name, Tape};
use crate::views::charts::Panel;

pub const MAX_FINDINGS: usize = 40;
pub const MAX_STALLS: usize = 150;

const MS: i64 = 1_000_000;
/// The most slices of the whole time, and of the surroundings of each of the first `CLOSE_UPS` episodes.
const SLICES: u64 = 128;
const CLOSE_UP_SLICES: u64 = 32;
const CLOSE_UPS: usize = 3;
/// This many episodes have edges of their own. The others are widened to whole slices.
const EXACT: usize = 48;

/// Each finding that has a time, and then the other stalls, worst first.
pub fn episodes(report: &Report) -> Vec<Stall> {
    let of_finding = |finding: &Finding| {
        let known = report.stalls.iter().find(|stall| tells(finding, stall)).cloned();
        known.or(Some(Stall {
            disk: finding.disk,
            start_ns: finding.start_ns?,
            end_ns: finding.end_ns?,
            cause: finding.cause?,
            severity: finding.severity,
            ceiling: finding.ceiling,
            victims: finding.victims.clone(),
            ..Stall::default()
        }))
    };
    let told = &report.findings[..report.findings.len().min(MAX_FINDINGS)];
    let is_untold = |stall: &&Stall| !told.iter().any(|finding| tells(finding, stall));
    let others = report.stalls.iter().take(MAX_STALLS).filter(is_untold).cloned();
    told.iter().filter_map(of_finding).chain(others).collect()
}

pub fn tells(finding: &Finding, stall: &Stall) -> bool {
    (finding.disk, finding.cause, finding.span()) == identity(stall)
}

pub fn identity(stall: &Stall) -> (Option<Name>, Option<Cause>, Option<Range<i64>>) {
    (stall.disk, Some(stall.cause), Some(stall.span()))
}

/// Edges are whole milliseconds into the recording, like those of the findings' commands.
pub fn slices(tape: &Tape, window: &Range<i64>, episodes: &[Stall]) -> Slices {
    let (origin_ns, shown) = (tape.extent().start, tape.clamp(window));
    let round_cuts = |span: Range<i64>, most| {
        let width_ns = Grid::round(&span, most).width_ns.max(MS as u64);
        let first = span.start.abs_diff(origin_ns) / width_ns;
        let cut =
            move |number: u64| origin_ns.saturating_add_unsigned(number.saturating_mul(width_ns));
        (first..=first + length_ns(&span) / width_ns + 1).map(cut)
    };
    let close_ups = episodes
        .iter()
        .take(CLOSE_UPS)
        .flat_map(|it| round_cuts(tape.clamp(&widened(it, it.length_ns())), CLOSE_UP_SLICES));
    let own = episodes.iter().take(EXACT).map(|it| Commands { tape }.rounded(&it.span()));
    let cuts = round_cuts(shown.clone(), SLICES).chain(close_ups);
    let cuts = cuts.chain(own.flat_map(|span| [span.start, span.end]));
    Slices::new(window, cuts.filter(|ns| shown.start < *ns && *ns < shown.end))
}

fn widened(stall: &Stall, ns: u64) -> Range<i64> {
    stall.start_ns.saturating_sub_unsigned(ns)..stall.end_ns.saturating_add_unsigned(ns)
}

/// Each edge on the page's axis and as a value of `--from`, and which slices are not normal times.
pub fn slices_data(slices: &Slices, tape: &Tape, report: &Report, episodes: &[Stall]) -> Value {
    let (span, extent) = (&report.span, tape.extent());
    let place = |ns: &i64| length_ns(&(span.start..span.end.min(*ns)));
    let option = |ns: &i64| {
        let offset_ns =
            (extent.start..=extent.end).contains(ns).then(|| ns.abs_diff(extent.start))?;
        Some(match (offset_ns / MS as u64, offset_ns % MS as u64) {
            (ms, 0) => format!("{}.{:03}s", ms / 1000, ms % 1000),
            _ => format!("{offset_ns}ns"),
        })
    };
    // The first slow waits begin a little before a stall is seen, and the last end a little after.
    let grave = episodes.iter().chain(&report.stalls).filter(|it| it.severity != Severity::Note);
    let grave = Vec::from_iter(grave.map(|it| widened(it, it.length_ns() / 10)));
    let is_troubled = |slice| grave.iter().any(|it| !within(it, &slice).is_empty());
    json!({
        "edges": Vec::from_iter(slices.edges.iter().map(place)),
        "options": Vec::from_iter(slices.edges.iter().map(option)),
        "isTroubled": Vec::from_iter(slices.spans().map(is_troubled)),
    })
}

/// What the charts mark. A mark's first panel is the one that shows it best.
pub fn marks(stalls: &[Stall], origin_ns: i64, panels: &[&Panel]) -> Value {
    let mark = |stall: &Stall| {
        let shows = |index: &usize| {
            panels[*index].disk.is_none_or(|disk| stall.disk.is_none() || stall.is_on(disk))
        };
        let mut shown = Vec::from_iter((0..panels.len()).filter(shows));
        shown.sort_by_key(|index| panels[*index].disk != stall.disk);
        json!({
            "start": stall.start_ns.saturating_sub(origin_ns),
            "end": stall.end_ns.saturating_sub(origin_ns),
            "cause": stall.cause,
            "disk": stall.disk.map(|disk| name(disk.as_str())),
            "panels": shown,
            "ceiling": stall.ceiling,
            "isShared": stall.shared_with.is_some(),
            "sectors": stall.sectors,
            "victim": stall.victims.first().filter(|it| it.lost_ns > 0).and_then(|it| Some(name(it.party.comm?.as_str()))),
        })
    };
    stalls.iter().take(MAX_FINDINGS + MAX_STALLS).map(mark).collect()
}
