//! `iotape report`: what happened, the costliest finding first.

mod html;
mod page;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
pub use html::marks;
use iotape_format::read::Segment;
use iotape_format::tables::SYSTEM;
use serde::Serialize;
use serde_json::{Value, json};

use super::system::{self, System};
use super::{events, files, stalls, top};
use crate::caveat::Caveats;
use crate::diagnosis::report::{self, Commands, DiskOp, Finding, Report, Verdict};
use crate::diagnosis::threads::demote_symptoms;
use crate::output::{Columns, Section, View, joined, span, to_json};
use crate::query::{Filter, Filters, Scan};
use crate::tables::BLOCK;
use crate::tables::block::{Part, Totals};
use crate::tape::{Answer, Tape};
use crate::units;
use crate::views::args::{Follow, ViewArgs};
use crate::views::section::{Source, unless_refused};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// Also write it here with charts, as one page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

struct Overview<'a> {
    tape: &'a Tape,
    report: Report,
    verdict: Verdict,
    summary: String,
    /// The host's main rates, if block I/O was not recorded.
    rates: Option<System>,
    other_views: Vec<OtherView>,
}

#[derive(Serialize)]
struct OtherView {
    source: &'static str,
    text: &'static str,
    command: String,
}

pub fn run(Arguments { view, html, filters }: &Arguments, sources: &[&Source]) -> Result<ExitCode> {
    ensure!(
        html.is_none() || view.tapes.len() == 1,
        "--html draws one recording: run it for each, or overlay two with compare --html"
    );
    files::check_pages(html, &view.tapes)?;
    view.each(filters, Follow::default(), |tape, printer| {
        let sources = Vec::from_iter(sources.iter().copied().filter(|it| tape.has(it.table)));
        let needs_block = BLOCK.is_in(tape) || filters.are_of_storage() || sources.is_empty();
        let scan = needs_block.then(|| Scan::new(&BLOCK, tape, filters)).transpose()?;
        let mut queries = scan.as_ref().filter(|_| html.is_some()).map(html::Queries::new);
        let answer = match &scan {
            Some(scan) => report::analyse(
                scan,
                queries.iter_mut().flat_map(html::Queries::aggregates).collect(),
            )?,
            None => report::without_block(
                tape,
                &Filter::resolve(filters, tape, SYSTEM.name, &mut Caveats::default())?.window,
            )?,
        };
        let answer = overview(answer, tape, filters, &sources)?;
        if let Some(path) = html {
            files::write_page(path, html::draw(&answer, queries, filters, &sources)?)?;
        }
        printer.draw(&answer)
    })
}

/// Adds what the recorded `sources` have to say.
fn overview<'a>(
    answer: Answer<Report>,
    tape: &'a Tape,
    filters: &Filters,
    sources: &[&Source],
) -> Result<Answer<Overview<'a>>> {
    let mut answer = answer.map(|report| Overview {
        tape,
        report,
        verdict: Verdict::Unknown,
        summary: String::new(),
        rates: None,
        other_views: other_views(tape, sources),
    });
    let Answer { view, notes, recording } = &mut answer;
    for source in sources.iter().filter(|_| !filters.are_of_storage()) {
        let findings = unless_refused(
            &format!("What {} shows", source.table),
            (source.findings)(tape, filters),
            notes,
        )?;
        view.report.findings.extend(findings.into_iter().flatten());
        // The host's warnings go with its rates.
        notes.extend(
            tape.warnings(source.table).into_iter().filter(|_| source.table != SYSTEM.name),
        );
    }
    demote_symptoms(&mut view.report.findings);
    view.report.findings.sort_by_key(Finding::rank);
    (view.verdict, view.summary) = view.report.conclude(tape, filters, recording);
    if view.verdict == Verdict::Healthy {
        view.report.findings.iter_mut().for_each(|note| note.advice = None);
    }
    if !BLOCK.is_in(tape) && tape.tables().contains_key(SYSTEM.name) {
        let rates = system::analyse(tape, filters, &system::Options::brief())?;
        notes.extend(rates.notes);
        view.rates = Some(rates.view);
    }
    Ok(answer)
}

fn other_views(tape: &Tape, sources: &[&Source]) -> Vec<OtherView> {
    let mut block = tape.segments(BLOCK.name).iter().flat_map(Segment::row_groups);
    let of_block = (BLOCK.name, &("flame", " --of io", "Which code paths did I/O"));
    let of_block = block.any(|group| group.range("stack").is_some()).then_some(of_block);
    let others =
        sources.iter().flat_map(|source| source.views.iter().map(|view| (source.table, view)));
    let view = |(source, &(view, options, text)): (_, &(&str, &str, _))| OtherView {
        source,
        text,
        command: Commands { tape }.of_tape(view) + options,
    };
    of_block.into_iter().chain(others).map(view).collect()
}

impl Overview<'_> {
    /// Requests a second, or bytes.
    fn rate(&self, totals: &Totals, of_bytes: bool) -> Option<f64> {
        units::per_second(
            if of_bytes { totals.in_window().1 } else { totals.in_window().0 },
            self.report.covered_ns,
        )
    }

    fn load_columns<'c, R>(
        &'c self,
        columns: Columns<'c, R>,
        totals: fn(&R) -> &Totals,
    ) -> Columns<'c, R>
    where
        R: 'c,
    {
        let rate = move |row: &R, of_bytes| self.rate(totals(row), of_bytes);
        top::load_columns(columns, totals, rate, |_, lack, count| self.tape.observed(lack, count))
    }
}

impl View for Overview<'_> {
    type Row = DiskOp;

    fn columns(&self) -> Columns<'_, DiskOp> {
        fn times(columns: Columns<DiskOp>, part: Part) -> Columns<DiskOp> {
            columns
                .distribution(move |row| row.times(part))
                .with("unobserved", move |row| row.unobserved(part))
        }
        let labels = Columns::<DiskOp>::new()
            .with("disk", |row| row.disk)
            .with("alias", |row| self.tape.alias(row.disk))
            .with("op", |row| row.op);
        let total = times(self.load_columns(labels, |row| &row.totals), Part::Total);
        [Part::Queue, Part::Device, Part::Flush].into_iter().fold(total, |columns, part| {
            columns.nested(part.as_str(), |it| {
                times(it.with("share", move |row| row.share(part)), part)
            })
        })
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.report.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let (report, manifest) = (&self.report, self.tape.manifest());
        let totals = self.load_columns(Columns::new(), |totals: &Totals| totals);
        let requests =
            events::columns(Columns::new()).with("recorder", |io| self.tape.is_recorder(io.pid));
        let mut facts = json!({
            "verdict": self.verdict,
            "summary": self.summary,
            "covered_ns": report.covered_ns,
            "findings": report.findings,
            "totals": report.totals.as_ref().map(|all| totals.object(all)),
            "disks": report.loads,
            "errors": report.errors,
            "comms": report.comms,
            "slowest": requests.without(&["partition", "bios", "tid", "cgroup", "file"]).objects(&report.slowest),
            "stalls": stalls::columns(&report.stalls).objects(&report.stalls),
        });
        let optional = [
            ("system", (!report.system.is_empty()).then(|| json!(report.system))),
            ("rates", self.rates.as_ref().and_then(|rates| to_json(rates).ok())),
            ("other_views", (!self.other_views.is_empty()).then(|| json!(self.other_views))),
        ];
        for (key, value) in optional {
            value.into_iter().for_each(|value| facts[key] = value);
        }
        joined(
            json!({ "host": manifest.host, "kernel": manifest.kernel }),
            span(report.span.start, report.span.end, facts),
        )
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        self.sections()
    }
}
