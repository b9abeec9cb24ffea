//! The page of `report --html`.

mod breakdowns;
mod chain;
mod episodes;
mod findings;
mod overall;
mod slowest;
mod threads;
mod tracks;

use std::collections::BTreeMap;

use anyhow::Result;
use breakdowns::{Breakdown, Named};
pub use episodes::marks;
use iotape_format::MissingField;
use iotape_format::tables::SYSTEM;
use maud::{Markup, html};
use serde_json::{Value, json};
use slowest::Requests;
use threads::Threads;
use tracks::{HOST_CHARTS, Track};

use super::Overview;
use crate::caveat::Caveats;
use crate::diagnosis::report::{Commands, Finding, host_name};
use crate::diagnosis::stalls::Stall;
use crate::frequencies::Frequencies;
use crate::output::html::{Chapter, Document, REPORT_SCRIPTS, axis_help, blocks};
use crate::output::joined;
use crate::query::{Aggregate, Filters, Fold, KeyValue, Moment, Scan, Slices};
use crate::tape::{Answer, Name, Tape};
use crate::views::charts::{self, Charts, Usage};
use crate::views::flame::Flames;
use crate::views::section::{Body, Source, unless_refused};
use crate::{spans, units};

const DAY_NS: i64 = 86_400_000_000_000;
/// The size limit in bytes for the breakdown of requests.
const SUBMITTERS_ROOM: usize = 450_000;
/// The sources' own chapters are also made for the time of this many episodes.
const NARROWED_CHAPTERS: usize = 3;

/// What the page needs of the report's own pass over the requests.
pub struct Queries<'a> {
    scan: &'a Scan<'a>,
    disks: Fold<'a, BTreeMap<Name, Usage>>,
    names: Fold<'a, [Frequencies<KeyValue>; 4]>,
}

impl<'a> Queries<'a> {
    pub fn new(scan: &'a Scan<'a>) -> Self {
        Self { scan, disks: Usage::fold(scan), names: Named::count(scan) }
    }

    pub fn aggregates(&mut self) -> [&mut dyn Aggregate; 2] {
        [&mut self.disks, &mut self.names]
    }
}

/// What all parts of the page share.
struct Context<'a> {
    tape: &'a Tape,
    filters: &'a Filters,
    episodes: Vec<Stall>,
    slices: Slices,
    /// The names that findings speak of, which no table may leave out.
    cited: Vec<Name>,
}

/// What the page shows of block I/O.
struct Disks {
    charts: Charts,
    unfinished: Markup,
    submitters: Value,
    slowest: Value,
}

impl<'a> Context<'a> {
    fn new(Overview { tape, report, .. }: &Overview<'a>, filters: &'a Filters) -> Result<Self> {
        let window = filters.window(tape)?;
        let episodes = episodes::episodes(report);
        let names = |it: &Finding| {
            let victims = it.victims.iter().take(3).map(|victim| victim.party.comm);
            let own = [it.disk, it.culprit, it.culprit_cgroup].into_iter().chain(victims).flatten();
            Vec::from_iter(own.chain(it.files.iter().copied()))
        };
        let cited = report.findings.iter().take(episodes::MAX_FINDINGS).flat_map(names).collect();
        Ok(Self {
            tape,
            filters,
            slices: episodes::slices(tape, &window, &episodes),
            episodes,
            cited,
        })
    }

    /// Without the window, which the script adds.
    fn command(&self, view: &str, filters: &Filters) -> String {
        let command = Commands { tape: self.tape }.of_tape(view);
        format!("{command} {}", filters.words()).trim_end().into()
    }

    /// All of it comes from the one pass that the charts need.
    fn disks(&self, Queries { scan, disks, names }: Queries, stalls: &[Stall]) -> Result<Disks> {
        let mut submitters =
            Breakdown::of_requests(scan, &self.slices, &names.finish()?, &self.cited)?;
        let mut requests = Requests::new(scan, &self.slices, &self.episodes)?;
        let also: Vec<&mut dyn Aggregate> =
            vec![&mut submitters.fold, &mut requests.slowest, &mut requests.unfinished];
        let charts = Charts::by_disk(scan, disks.finish()?, stalls, also)?;
        let submitters = submitters.script_data(
            self.command("top", self.filters),
            &self.cited,
            SUBMITTERS_ROOM,
        )?;
        let (unfinished, slowest) = requests.finish(self)?;
        Ok(Disks { charts, unfinished, submitters, slowest })
    }

    /// A source's own chapter, which slices cannot narrow: once for the whole time, and once for each
    /// of the worst episodes.
    fn chapter(&self, body: Body) -> Result<Markup> {
        let during = |stall: &Stall| {
            let span = spans::within(
                &Commands { tape: self.tape }.rounded(&stall.span()),
                &self.filters.window(self.tape)?,
            );
            let offset =
                |ns| Some(Moment::Offset(i128::from(ns) - i128::from(self.tape.extent().start)));
            body(
                self.tape,
                &Filters { from: offset(span.start), to: offset(span.end), ..self.filters.clone() },
            )
        };
        let narrowed = Vec::from_iter(self.episodes.iter().take(NARROWED_CHAPTERS).map(during));
        Ok(html! {
            .whole { (body(self.tape, self.filters)?) }
            @for (index, body) in narrowed.into_iter().enumerate() {
                @if let Ok(body) = body { div data-during=(index) hidden { (body) } }
            }
        })
    }
}

pub(super) fn draw(
    answer: &Answer<Overview>,
    queries: Option<Queries>,
    filters: &Filters,
    sources: &[&Source],
) -> Result<String> {
    let (view @ Overview { tape, report, .. }, mut notes) = (&answer.view, Caveats::default());
    let page = Context::new(view, filters)?;
    let queries = queries.filter(|_| !report.rows.is_empty());
    let disks = queries.map(|it| page.disks(it, &report.stalls)).transpose()?;
    let Threads { mut tracks, waits, hits, mut breakdowns, calls } =
        Threads::read(&page, sources, &mut notes)?;
    for chart in HOST_CHARTS.iter().filter(|_| tape.tables().contains_key(SYSTEM.name)) {
        let track = Track::of_host(chart, tape, filters, &report.span);
        tracks.extend(unless_refused(chart.title, track, &mut notes)?);
    }
    // The notes at the end of the page are not repeated under the charts.
    let own_notes =
        disks.iter().map(|it| &it.charts.notes).chain(tracks.iter().map(|it| &it.notes));
    let chart_notes = Caveats::from_iter(
        own_notes.flat_map(|it| it.iter()).filter(|it| !answer.notes.contains(it)).cloned(),
    );
    tracks.retain(|track| !track.steps.is_empty());
    let (flames, graphs) = Flames::read(tape, filters, &page.slices, &mut notes)?.draw();

    let mut chapters = Vec::new();
    let mut add = |id, title, body: Option<Markup>| {
        chapters.extend(body.map(|body| Chapter { id, title, body }))
    };
    let all = |parts: Vec<Markup>| {
        (!parts.is_empty()).then(|| html! { p.scope {} @for it in parts { (it) } })
    };
    let whole = |body: Markup| html! { .whole { (body) } };
    let has_findings = !report.findings.is_empty() || !report.system.is_empty();
    add("findings", "Findings", has_findings.then(|| findings::findings(report, &page.episodes)));
    let timeline = html! {
        (axis_help())
        #lost {}
        #submitted {}
        #heat {}
        (findings::accounts(report, &page.episodes))
        #load {}
        #tracks {}
        (blocks::notes(&*chart_notes))
    };
    add("timeline", "Timeline", (disks.is_some() || !tracks.is_empty()).then_some(timeline));
    add("waiters", "Who waited", all(waits));
    let users = html! {
        (Breakdown::place("block", "By process and file"))
        @if !tape.lacks(MissingField::Cgroups) { (Breakdown::place("cgroup", "By cgroup")) }
    };
    add("submitters", "Who used the disk", disks.as_ref().and(all(vec![users])));
    let slowest = disks.iter().map(|it| it.unfinished.clone());
    let slowest = slowest.chain(calls.iter().map(|_| Breakdown::place("calls", "Slowest calls")));
    let requests =
        html! { .narrowed #victim-table {} (Breakdown::place("requests", "Slowest requests")) };
    add("slowest", "Slowest", all(slowest.chain(disks.as_ref().map(|_| requests)).collect()));
    add("flames", "Stacks", all(Vec::from_iter(flames)));
    for (id, title, body) in sources.iter().filter_map(|source| source.chapter) {
        add(
            id,
            title,
            unless_refused(&format!("The table of {id}"), page.chapter(body), &mut notes)?,
        );
    }
    add("tracepoints", "Tracepoints", all(hits));
    add("host", "Host", view.rates.as_ref().map(|rates| whole(blocks::sections(rates.tables()))));
    let panels = Vec::from_iter(disks.iter().flat_map(|it| &it.charts.panels));
    if disks.is_some() {
        let has_sectors = panels.iter().any(|panel| panel.has_sectors());
        add("sectors", "Sectors", has_sectors.then(|| html! { #sector-map {} }));
        add(
            "stalls",
            "Stalls",
            (!report.stalls.is_empty()).then(|| findings::stall_table(report, &page.episodes)),
        );
        add("latency", "Latency", Some(whole(overall::latency(view))));
    }
    let lacks_readings = tracks.iter().any(Track::lacks_readings);
    add("notes", "Notes", Some(overall::notes(answer, &notes, lacks_readings)));

    let start_ns = report.span.start;
    let has_clock = units::rfc3339(start_ns).is_some();
    breakdowns.extend(disks.as_ref().map(|it| it.submitters.clone()));
    let data = json!({
        "length": spans::length_ns(&report.span),
        "hasClock": has_clock,
        "zone": units::zone(start_ns),
        "origin": if has_clock { start_ns.saturating_add(units::zone_offset_ns(start_ns)).rem_euclid(DAY_NS) } else { start_ns },
        "offset": start_ns.abs_diff(tape.extent().start),
        "part": disks.as_ref().map(|it| it.charts.part),
        "episodes": marks(&page.episodes, start_ns, &panels),
        "slices": episodes::slices_data(&page.slices, tape, report, &page.episodes),
        "tracks": Value::from_iter(tracks.iter().map(|track| track.script_data(start_ns))),
        "breakdowns": breakdowns,
        "requests": disks.as_ref().map(|it| &it.slowest),
        "calls": calls,
        "flames": graphs,
    });
    let (title, data) =
        (format!("iotape report: {}", host_name(tape)), joined(data, charts::script_data(&panels)));
    let header = overall::header(answer, filters, lacks_readings);
    Ok(Document { title, header, chapters, data, scripts: REPORT_SCRIPTS }.draw())
}
