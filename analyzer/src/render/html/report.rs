//! The page of `report --html`.

use std::cmp::Reverse;

use maud::{Markup, html};
use serde_json::json;

use super::split::{self, Bar};
use super::text::name;
use super::{Chapter, Document, axis_help, blocks, filter_note, findings, sources, tracks};
use crate::analyse::Answer;
use crate::analyse::charts::HtmlData;
use crate::analyse::report::{DiskOp, Report};
use crate::load::Filters;
use crate::render::page::Section;
use crate::render::pages::report::{busiest_first, host_name};
use crate::render::pages::{self, duration, or_absent};
use crate::render::{View, printer};
use crate::units::{self, count};

const MAX_BARS: usize = 16;
const DAY_NS: i64 = 86_400_000_000_000;

pub fn report(answer: &Answer<Report>, html_data: &HtmlData, filters: &Filters) -> String {
    let (report, charts) = (&answer.view, html_data.charts.as_ref());
    let panels = Vec::from_iter(charts.iter().flat_map(|charts| &charts.panels));
    let has_clock = report.start.is_some();
    let (flames, graphs) = sources::flames(&html_data.flames);
    let pressure = html_data.pressure.as_ref();
    let data = json!({
        "length": report.end_ns.abs_diff(report.start_ns),
        "hasClock": has_clock,
        "origin": if has_clock { report.start_ns.rem_euclid(DAY_NS) } else { report.start_ns },
        "offset": report.start_ns.abs_diff(html_data.recording_start_ns),
        "part": charts.map(|charts| charts.part),
        "panels": tracks::panels(&panels),
        "stalls": findings::marks(&report.stalls, report.start_ns, &panels),
        "pressure": pressure.and_then(|it| sources::pressure(it, report.start_ns)),
        "flames": graphs,
    });
    Document {
        title: format!("iotape report: {}", host_name(report)),
        header: header(answer, filters),
        chapters: chapters(answer, html_data, flames),
        data,
        script: include_str!("script/report.js"),
    }
    .draw()
}

fn chapters(answer: &Answer<Report>, html_data: &HtmlData, flames: Markup) -> Vec<Chapter> {
    let (report, mut chapters) = (&answer.view, Vec::new());
    let mut add = |id, title, body| chapters.push(Chapter { id, title, body });
    // The notes at the end of the page are not repeated under each table.
    let notes =
        |notes: &[String]| blocks::notes(notes.iter().filter(|it| !answer.notes.contains(it)));
    if !report.findings.is_empty() || !report.system.is_empty() {
        add("findings", "Findings", findings::findings(report));
    }
    if html_data.charts.is_some() || html_data.pressure.is_some() {
        let pressure = html_data.pressure.as_ref();
        let has_axis =
            html_data.charts.is_some() || pressure.is_some_and(|it| !it.steps.is_empty());
        let timeline = html! {
            @if has_axis { (axis_help()) }
            #heat {} (findings::evidence(report)) #load {} #pressure {}
            @if let Some(charts) = &html_data.charts { (blocks::notes(&charts.notes)) }
            @if let Some(pressure) = pressure { (notes(&pressure.notes)) }
        };
        add("timeline", "Timeline", timeline);
    }
    if let Some(rates) = &report.rates {
        add("host", "Host", blocks::sections(&Vec::from_iter(pages::system::sections(rates))));
    }
    if let Some(charts) = &html_data.charts {
        if !report.stalls.is_empty() {
            add("stalls", "Stalls", findings::stall_table(report));
        }
        add("latency", "Latency", latency(&report.rows));
        if charts.panels.iter().any(|panel| panel.bands.is_some()) {
            add("sectors", "Sectors", html! { #sector-map {} });
        }
    }
    if !html_data.submitters.is_empty() {
        let tables = html! {
            @for top in &html_data.submitters {
                h3 { "By " (top.view.by[0].as_str()) }
                (blocks::untitled(top.view.page())) (notes(&top.notes))
            }
        };
        add("submitters", "Submitters", tables);
    }
    if !report.slowest.is_empty() {
        let table = blocks::untitled(vec![pages::report::slowest(&report.slowest)]);
        add("slowest", "Slowest I/Os", table);
    }
    if !html_data.flames.is_empty() {
        add("flames", "Flames", flames);
    }
    if let Some(locks) = &html_data.locks {
        add("locks", "Locks", sources::view(locks));
    }
    if let Some(functions) = &html_data.functions {
        add("functions", "Functions", sources::view(functions));
    }
    let mut closing = vec![html_data.notes.iter().fold(printer::caveats(answer), Section::text)];
    closing.extend(
        (!report.other_views.is_empty()).then(|| pages::report::other_views(&report.other_views)),
    );
    add("notes", "Notes", blocks::sections(&closing));
    chapters
}

fn header(Answer { view: report, recording, .. }: &Answer<Report>, filters: &Filters) -> Markup {
    let mut tiles = Vec::from_iter(report.totals.iter().flat_map(|load| {
        [
            ("I/Os", count(load.ios)),
            ("IOPS", or_absent(load.iops.map(units::rate))),
            ("throughput", or_absent(load.bytes_per_s.map(|it| units::bytes(it as u64) + "/s"))),
            ("errors", or_absent(load.errors.map(count))),
        ]
    }));
    let state = match recording.complete && recording.lacking_elsewhere.is_empty() {
        true if recording.is_import => "imported",
        true => "complete",
        false => "incomplete",
    };
    tiles.push(("recording", state.into()));
    html! {
        div {
            h1 { (name(host_name(report))) }
            p.note {
                (units::duration(report.end_ns.abs_diff(report.start_ns)))
                " from " (units::date_and_time(report.start_ns))
                @if !report.kernel.is_empty() { ", Linux " (name(&report.kernel)) }
            }
            (filter_note(filters))
        }
        dl.tiles { @for (label, value) in tiles { div { dt { (label) } dd { (value) } } } }
    }
}

/// The disks and ops on which requests spent the most time come first.
fn latency(rows: &[DiskOp]) -> Markup {
    let mut timed =
        Vec::from_iter(rows.iter().filter(|row| row.time_ns() > 0 && !row.is_device_flush()));
    timed.sort_by_key(|row| Reverse(row.time_ns()));
    let bars = Vec::from_iter(timed.iter().take(MAX_BARS).map(|row| Bar {
        label: format!("{} {}", row.label(), row.op),
        shares: row.parts().map(|(_, time)| time.share.unwrap_or(0.0)),
        length: 1.0,
        figure: format!("mean {}", duration(row.total.mean_ns)),
    }));
    let tables = Vec::from_iter(busiest_first(rows).into_iter().map(pages::report::disk));
    html! {
        (split::bars(&bars))
        (blocks::remainder(timed.len(), MAX_BARS))
        #tails {}
        details open[tables.len() <= 3] {
            summary { "Exact percentiles of each part" }
            (blocks::sections(&tables))
        }
    }
}
