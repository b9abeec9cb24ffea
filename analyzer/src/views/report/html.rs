//! The page of `report --html`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::MissingField;
use iotape_format::tables::SYSTEM;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::page::{self, busiest_first};
use super::tracks::Track;
use super::{Overview, findings};
use crate::caveat::Caveats;
use crate::diagnosis::report::host_name;
use crate::output::html::split::{self, Bar};
use crate::output::html::text::name;
use crate::output::html::text::sentence;
use crate::output::html::{Chapter, Document, REPORT_SCRIPT, axis_help, blocks, filter_note};
use crate::output::{Section, View, closing, duration, joined, or_absent};
use crate::query::{Aggregate, Filters, Fold, Key, Scan, Statistic};
use crate::tables::block::Part;
use crate::tape::{Answer, Name};
use crate::units::count;
use crate::views::charts::{self, Charts, Usage};
use crate::views::flame::Flames;
use crate::views::section::{Source, unless_refused};
use crate::views::top;
use crate::{spans, units};

const MAX_SUBMITTERS: usize = 100;
const MAX_BARS: usize = 16;
const DAY_NS: i64 = 86_400_000_000_000;

/// What the page needs of the report's own pass over the requests.
pub struct Queries<'a> {
    scan: &'a Scan<'a>,
    disks: Fold<'a, BTreeMap<Name, Usage>>,
    submitters: Vec<(Key, top::Query<'a>)>,
}

impl<'a> Queries<'a> {
    pub fn new(scan: &'a Scan<'a>) -> Result<Self> {
        let keys =
            [(Key::COMM, MissingField::Tasks), (Key::CGROUP, MissingField::Cgroups)].into_iter();
        let submitters = keys.filter(|(_, lack)| !scan.tape.lacks(*lack)).map(|(key, _)| {
            let options = top::Options {
                by: vec![key.name.into()],
                limit: Some(MAX_SUBMITTERS),
                ..Default::default()
            };
            Ok((key, top::Query::new(scan.tape.into(), &scan.filter.typed, options)?))
        });
        Ok(Self { scan, disks: Usage::fold(scan), submitters: submitters.collect::<Result<_>>()? })
    }

    pub fn aggregates(&mut self) -> impl Iterator<Item = &mut dyn Aggregate> {
        let submitters =
            self.submitters.iter_mut().map(|(_, it)| &mut it.groups as &mut dyn Aggregate);
        submitters.chain([&mut self.disks as &mut dyn Aggregate])
    }
}

pub(super) fn draw(
    answer: &Answer<Overview>,
    queries: Option<Queries>,
    filters: &Filters,
    sources: &[&Source],
) -> Result<String> {
    let (Overview { tape, report, .. }, mut notes) = (&answer.view, Caveats::default());
    let (mut charts, mut submitters) = (None, Vec::new());
    if let Some(queries) = queries.filter(|_| !report.rows.is_empty()) {
        charts = Some(Charts::by_disk(queries.scan, queries.disks.finish()?, &report.stalls)?);
        for (key, query) in queries.submitters {
            let top = query.answer()?;
            submitters.push(html! {
                h3 { "By " (key.name) }
                (blocks::untitled(top.view.page()))
                (new_notes(&top.notes, answer))
            });
        }
    }
    let mut tracks = Vec::new();
    if tape.tables().contains_key(SYSTEM.name) {
        let pressure = Track::pressure(tape, filters, report.span.clone());
        tracks.extend(unless_refused("Host pressure", pressure, &mut notes)?);
    }
    for track in sources.iter().filter_map(|source| source.track) {
        let what = format!("The chart of {}", track.0.title);
        tracks.extend(unless_refused(&what, Track::in_progress(track, tape, filters), &mut notes)?);
    }
    let drawn = tracks.iter().filter(|track| !track.steps.is_empty());
    let (flames, graphs) = Flames::read(tape, filters, &mut notes)?.draw();

    let mut chapters = chapters(answer, charts.as_ref(), &tracks);
    let mut add = |id, title, body: Option<Markup>| {
        chapters.extend(body.map(|body| Chapter { id, title, body }))
    };
    add(
        "submitters",
        "Submitters",
        (!submitters.is_empty()).then(|| html! { @for it in &submitters { (it) } }),
    );
    let slowest = || blocks::untitled([page::slowest(&report.slowest, tape)]);
    add("slowest", "Slowest I/Os", (!report.slowest.is_empty()).then(slowest));
    add("flames", "Flames", flames);
    for (id, title, body) in sources.iter().filter_map(|source| source.chapter) {
        add(
            id,
            title,
            unless_refused(&format!("The table of {id}"), body(tape, filters), &mut notes)?,
        );
    }
    let others =
        (!answer.view.other_views.is_empty()).then(|| page::other_views(&answer.view.other_views));
    let last = [notes.iter().fold(closing(answer), Section::text)].into_iter().chain(others);
    add("notes", "Notes", Some(blocks::sections(last)));

    let (start_ns, panels) =
        (report.span.start, Vec::from_iter(charts.iter().flat_map(|it| &it.panels)));
    let has_clock = units::rfc3339(start_ns).is_some();
    let data = json!({
        "length": spans::length_ns(&report.span),
        "hasClock": has_clock,
        "zone": units::zone(start_ns),
        "origin": if has_clock { start_ns.saturating_add(units::zone_offset_ns(start_ns)).rem_euclid(DAY_NS) } else { start_ns },
        "offset": start_ns.abs_diff(tape.extent().start),
        "part": charts.as_ref().map(|charts| charts.part),
        "stalls": findings::marks(&report.stalls, start_ns, &panels),
        "tracks": Value::from_iter(drawn.map(|track| track.script_data(start_ns))),
        "flames": graphs,
    });
    let (title, data) =
        (format!("iotape report: {}", host_name(tape)), joined(data, charts::script_data(&panels)));
    Ok(Document { title, header: header(answer, filters), chapters, data, script: REPORT_SCRIPT }
        .draw())
}

/// The notes at the end of the page are not repeated under each table.
fn new_notes(notes: &Caveats, answer: &Answer<Overview>) -> Markup {
    blocks::notes(notes.iter().filter(|note| !answer.notes.contains(note)))
}

/// The chapters on findings, disks and time.
fn chapters(answer: &Answer<Overview>, charts: Option<&Charts>, tracks: &[Track]) -> Vec<Chapter> {
    let (report, mut chapters) = (&answer.view.report, Vec::new());
    let mut add = |id, title, body| chapters.push(Chapter { id, title, body });
    if !report.findings.is_empty() || !report.system.is_empty() {
        add("findings", "Findings", findings::findings(report));
    }
    if charts.is_some() || !tracks.is_empty() {
        let timeline = html! {
            @if charts.is_some() || tracks.iter().any(|it| !it.steps.is_empty()) { (axis_help()) }
            #heat {}
            (findings::evidence(report))
            #load {}
            #tracks {}
            @if let Some(charts) = charts { (blocks::notes(&*charts.notes)) }
            @for track in tracks { (new_notes(&track.notes, answer)) }
        };
        add("timeline", "Timeline", timeline);
    }
    if let Some(rates) = &answer.view.rates {
        add("host", "Host", blocks::sections(rates.tables()));
    }
    if let Some(charts) = charts {
        if !report.stalls.is_empty() {
            add("stalls", "Stalls", findings::stall_table(report));
        }
        add("latency", "Latency", latency(&answer.view));
        if charts.panels.iter().any(|panel| panel.has_sectors()) {
            add("sectors", "Sectors", html! { #sector-map {} });
        }
    }

    chapters
}

fn header(Answer { view, recording, .. }: &Answer<Overview>, filters: &Filters) -> Markup {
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
        true => "complete",
        false => "incomplete",
    };
    tiles.push(("recording", state.into()));
    html! {
        div {
            h1 { (name(host_name(view.tape))) }
            p #summary { (sentence(&view.summary)) }
            p.note {
                (units::duration(spans::length_ns(&report.span)))
                " from " (units::date_and_time(report.span.start))
                @if !kernel.is_empty() { ", Linux " (name(kernel)) }
            }
            (filter_note(filters))
        }
        dl.tiles { @for (label, value) in tiles { div { dt { (label) } dd { (value) } } } }
    }
}

/// The disks and ops on which requests spent the most time come first.
fn latency(view: &Overview) -> Markup {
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
