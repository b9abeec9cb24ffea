//! The parts of the page that always speak of its whole time: the verdict, percentiles and notes.

use std::cmp::Reverse;

use iotape_format::MissingField;
use maud::{Markup, html};

use super::super::Overview;
use super::super::page::{self, busiest_first};
use crate::caveat::Caveats;
use crate::diagnosis::report::{Verdict, host_name};
use crate::output::html::split::{self, Bar};
use crate::output::html::text::{name, prose};
use crate::output::html::{blocks, filter_note};
use crate::output::{Section, closing, duration, or_absent};
use crate::query::{Filters, Statistic};
use crate::tables::block::Part;
use crate::tape::{Answer, Completeness};
use crate::units::count;
use crate::{spans, units};

const MAX_BARS: usize = 16;

pub fn header(
    Answer { view, recording, .. }: &Answer<Overview>,
    filters: &Filters,
    lacks_readings: bool,
) -> Markup {
    let (report, kernel) = (&view.report, &view.tape.manifest().kernel);
    let mut tiles = Vec::from_iter(report.totals.iter().flat_map(|load| {
        [
            ("I/Os", count(load.ios)),
            ("IOPS", or_absent(view.rate(load, false).map(units::rate))),
            (
                "throughput",
                or_absent(view.rate(load, true).map(|it| units::bytes(it as u64) + "/s")),
            ),
            (
                "errors",
                or_absent(view.tape.observed(MissingField::Errors, load.errors.total()).map(count)),
            ),
        ]
    }));
    let state = match recording.complete && recording.lacking_elsewhere.is_empty() {
        true if recording.is_import => "imported",
        true if recording.is_of_window => "no loss here",
        true if lacks_readings => "no events lost",
        true => "complete",
        false => "incomplete",
    };
    tiles.push(("recording", state.into()));
    let (gravity, verdict) = match view.verdict {
        Verdict::Healthy => ("good", "Healthy"),
        Verdict::Degraded => ("bad", "Degraded"),
        Verdict::Unknown => ("doubt", "No verdict"),
    };
    html! {
        h1.(gravity) { (verdict) }
        p #summary { (prose(&view.summary)) }
        p.note #about {
            (name(host_name(view.tape))) ": " (units::duration(spans::length_ns(&report.span)))
            " from " (units::date_and_time(report.span.start))
            @if !kernel.is_empty() { ", Linux " (name(kernel)) }
        }
        (filter_note(filters))
        dl.tiles { @for (label, value) in tiles { div { dt { (label) } dd { (value) } } } }
    }
}

pub fn notes(answer: &Answer<Overview>, own: &Caveats, lacks_readings: bool) -> Markup {
    let mut last = closing(answer);
    let Completeness { complete, lacking_elsewhere, .. } = &answer.recording;
    if lacks_readings && *complete && lacking_elsewhere.is_empty() {
        // To say that nothing was lost would belie the hatching.
        last.blocks.pop();
        last = last.text(
            "No events were lost. The host's charts come from readings of /proc instead, and are \
             hatched where the recorder made none.",
        );
    }
    let last = own.iter().fold(last, Section::text);
    let others = &answer.view.other_views;
    blocks::sections(
        [last].into_iter().chain((!others.is_empty()).then(|| page::other_views(others))),
    )
}

/// The disks and ops on which requests spent the most time come first.
pub fn latency(view: &Overview) -> Markup {
    let rows = &view.report.rows;
    let mut timed = Vec::from_iter(
        rows.iter().filter(|row| row.times(Part::Total).sum > 0 && !row.is_device_flush()),
    );
    timed.sort_by_key(|row| Reverse(row.times(Part::Total).sum));
    let bars = Vec::from_iter(timed.iter().take(MAX_BARS).map(|row| Bar {
        label: format!("{} {}", row.label, row.op),
        shares: [Part::Queue, Part::Device, Part::Flush].map(|part| row.share(part).unwrap_or(0.0)),
        length: 1.0,
        figure: format!("mean {}", duration(row.times(Part::Total).get(Statistic::Mean))),
    }));
    let tables = Vec::from_iter(busiest_first(rows).into_iter().map(|rows| page::disk(view, rows)));
    html! {
        (split::bars(&bars))
        (blocks::remainder(timed.len(), MAX_BARS))
        #tails {}
        details open[tables.len() <= 3] {
            summary { "Exact percentiles of each part" }
            (blocks::sections(tables.clone()))
        }
    }
}
