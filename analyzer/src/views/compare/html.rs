//! The page of `compare --html`.

use maud::{Markup, html};
use serde_json::json;

use super::overlay::{Overlay, Trace};
use super::page::{details_worst_first, summary};
use super::sentence::first;
use crate::gate::{Judgement, Verdict};
use crate::output::html::split::{self, Bar};
use crate::output::html::text::{name, sentence};
use crate::output::html::{COMPARE_SCRIPT, Chapter, Document, axis_help, blocks, filter_note};
use crate::output::joined;
use crate::query::Filters;
use crate::tables::block::Part;
use crate::tape::Answer;
use crate::units::duration;
use crate::views::charts::script_data;
use crate::views::report::marks;

pub fn compare(answer: &Answer<Judgement>, overlay: &Overlay, filters: &Filters) -> String {
    let mut summary = summary(answer);
    let headline = summary[0].title.take().unwrap_or_default();
    let mut chapters = Vec::new();
    let mut add = |id, title, body| chapters.push(Chapter { id, title, body });
    add("findings", "Findings", blocks::sections([summary.remove(0)]));
    if !overlay.traces.is_empty() {
        let latency =
            html! { (split::bars(&bars(&overlay.traces))) #tails.side-by-side {} #untold {} };
        let timeline = html! { (axis_help()) #load {} #heat {} (blocks::notes(&overlay.notes)) };
        add("latency", "Latency", latency);
        add("timeline", "Timeline", timeline);
    }
    add("figures", "Figures", blocks::sections(details_worst_first(answer)));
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

        "runs": Vec::from_iter(runs),
    });
    let header = html! { div { (header(&headline, answer.view.verdict)) p { (sentence(&first(&answer.view))) } (filter_note(filters)) } };
    let (title, script) = (format!("iotape: {headline}"), COMPARE_SCRIPT);
    Document { title, header, chapters, data: joined(data, script_data(&panels)), script }.draw()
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
