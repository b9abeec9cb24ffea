//! The page of `compare --html`.

use maud::{Markup, html};
use serde_json::json;

use super::overlay::{Overlay, Trace};
use super::page::{details_worst_first, summary};
use super::sentence::{first, threshold, value};
use super::work;
use crate::gate::{Judgement, Metric, Outcome, Row, Verdict};
use crate::output::html::split::{self, Bar};
use crate::output::html::text::{name, sentence};
use crate::output::html::{COMPARE_SCRIPTS, Chapter, Document, axis_help, blocks, filter_note};
use crate::output::{Section, joined};
use crate::query::Filters;
use crate::tables::block::Part;
use crate::tape::Answer;
use crate::units::{count, counted, duration};
use crate::views::charts::script_data;
use crate::views::flame::Flames;
use crate::views::report::marks;

const MAX_EXCUSES: usize = 10;

pub fn compare(answer: &Answer<Judgement>, mut overlay: Overlay, filters: &Filters) -> String {
    let mut summary = summary(answer);
    let headline = summary[0].title.take().unwrap_or_default();
    let mut chapters = Vec::new();
    let mut add = |id, title, body| chapters.push(Chapter { id, title, body });
    add(
        "findings",
        "Findings",
        blocks::sections([summary.remove(0)].into_iter().chain(excuses(&answer.view, &overlay))),
    );
    let runs = overlay.traces.iter().map(|it| (&*it.name, &it.panel.timeline));
    let done = (!overlay.traces.is_empty()).then(|| work::done(runs));
    let [base, new] = overlay.waits.each_ref().map(Option::as_ref);
    let work = Vec::from_iter(
        done.into_iter().chain(base.zip(new).map(|sides| work::grown(sides.into()))),
    );
    if !work.is_empty() {
        add("work", "Work and waits", blocks::sections(work));
    }
    add("figures", "Figures", blocks::sections(details_worst_first(answer)));
    let [base, new] = std::mem::take(&mut overlay.flames);
    let (flames, graphs) = Flames::differential(base, new).draw();
    if let Some(flames) = flames {
        add("flames", "Stacks", html! { p.note { "Of each side's first run." } (flames) });
    }
    if !overlay.traces.is_empty() {
        let latency =
            html! { (split::bars(&bars(&overlay.traces))) #tails.side-by-side {} #untold {} };
        let timeline = html! { (axis_help()) #load {} #heat {} (blocks::notes(&overlay.notes)) };
        add("latency", "Latency", latency);
        add("timeline", "Timeline", timeline);
    }
    add("notes", "Notes", blocks::sections(summary));

    let panels = Vec::from_iter(overlay.traces.iter().map(|trace| &trace.panel));
    let spans = panels.iter().map(|panel| panel.timeline.grid.span());
    let runs = overlay.traces.iter().map(|Trace { side, name: title, path, part, panel, stalls, .. }| {
        let stalls = marks(stalls, panel.timeline.grid.start_ns, &[panel]);
        json!({ "side": side, "name": title, "path": name(path), "part": part, "stalls": stalls })
    });
    let data = json!({
        "length": spans.map(|span| span.end.abs_diff(span.start)).max().unwrap_or(0),
        "hasClock": false,
        "origin": overlay.traces.first().map_or(0, |trace| trace.offset_ns),
        "flames": graphs,
        "runs": Vec::from_iter(runs),
    });
    let header = html! { (header(&headline, answer.view.verdict)) p #summary { (sentence(&first(&answer.view))) } (filter_note(filters)) };
    let (title, scripts) = (format!("iotape: {headline}"), COMPARE_SCRIPTS);
    Document { title, header, chapters, data: joined(data, script_data(&panels)), scripts }.draw()
}

/// Why what looks bad in the charts or the tables did not count.
fn excuses(Judgement { rows, .. }: &Judgement, overlay: &Overlay) -> Option<Section> {
    let excuse = |row: &Row| {
        let (subject, measure) = (&row.subject, row.measure());
        let [base, new] = [row.base, row.new].map(|it| value(row, it));
        let (fewest, needed) =
            (row.base_count.min(row.new_count).unwrap_or(0), row.metric.min_samples());
        let why = match row.verdict {
            Outcome::TooFewSamples if fewest < needed => format!(
                "was not judged: that takes {} in each run, and one side has {}",
                counted(needed, subject.noun()),
                count(fewest)
            ),
            Outcome::TooFewSamples => {
                "was not judged: some run, or some kind of request, has too few samples".into()
            }
            Outcome::Noise => "passes, since noise could explain the rise".into(),
            Outcome::Pass if row.metric == Metric::StallTime && row.new > row.base => {
                format!("passes, since it takes a rise of more than {} to fail", threshold(row)?)
            }
            _ => return None,
        };
        Some(format!("{subject}: {measure} went from {base} to {new}, and {why}."))
    };
    let all =
        Vec::from_iter(rows.iter().filter(|row| row.is_gated && !row.is_budget).filter_map(excuse));
    let shown = all.len().min(MAX_EXCUSES);
    let section = Section::titled("What did not count").list(&all[..shown]).remainder(&all, shown);
    let has_stalls = overlay.traces.iter().any(|it| !it.stalls.is_empty());
    let stalls = "The heat maps mark every stall, however short. The gate judges only their sum, as stall time.";
    (has_stalls || !all.is_empty()).then(|| if has_stalls { section.text(stalls) } else { section })
}

fn header(headline: &str, verdict: Verdict) -> Markup {
    let gravity = match verdict {
        Verdict::Pass => "good",
        Verdict::Regression => "bad",
        Verdict::Inconclusive => "doubt",
    };
    html! { h1.(gravity) { (headline) } }
}

/// A bar for each run, as long as the run's mean latency.
fn bars(traces: &[Trace]) -> Vec<Bar> {
    let mean = |trace: &Trace| {
        let parts = trace.panel.timeline.mean_parts_ns().filter(|_| trace.part == Part::Total)?;
        Some((trace.name.clone(), parts))
    };
    let means = Vec::from_iter(traces.iter().filter_map(mean));
    let longest_ns = means.iter().map(|(_, parts)| parts.iter().sum()).fold(0.0, f64::max);
    let bar = |(label, parts): (String, [f64; 3])| {
        let mean_ns: f64 = parts.iter().sum();
        Bar {
            label,
            shares: parts.map(|ns| ns / mean_ns),
            length: mean_ns / longest_ns,
            figure: format!("mean {}", duration(mean_ns.round() as u64)),
        }
    };
    means.into_iter().map(bar).collect()
}
