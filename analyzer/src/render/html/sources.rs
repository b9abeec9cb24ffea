//! What the sources besides `block` add to the report's page.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::{blocks, flame};
use crate::analyse::Answer;
use crate::analyse::charts::{PRESSURES, Pressure, Step};
use crate::analyse::flame::Flame;
use crate::render::View;

pub fn pressure(pressure: &Pressure, origin_ns: i64) -> Option<Value> {
    let step = |Step { span, percents }: &Step| {
        let times = [span.start, span.end].map(|ns| Value::from(ns.saturating_sub(origin_ns)));
        let rounded = |percent: &Option<f64>| percent.map(|it| (it * 100.0).round() / 100.0).into();
        Value::from_iter(times.into_iter().chain(percents.iter().flatten().map(rounded)))
    };
    let steps = Vec::from_iter(pressure.steps.iter().map(step));
    (!steps.is_empty()).then(|| json!({ "names": PRESSURES.map(|(_, name)| name), "steps": steps }))
}

/// The markup of the flame graphs, and the data for each graph.
pub fn flames(flames: &[Answer<Flame>]) -> (Markup, Vec<Value>) {
    let graph = |answer: &Answer<Flame>| {
        (!answer.view.paths.is_empty())
            .then(|| flame::graph(&answer.view, flame::ROOM / flames.len()))
    };
    let graphs = Vec::from_iter(flames.iter().map(graph));
    let markup = html! {
        p.help {
            span { "Callers are on top. Click a frame to widen it, and “all” to go back." }
            span.legend { @for kind in ["task", "user", "kernel"] { span { i.swatch.(kind) {} (kind) } } }
        }
        @for (answer, graph) in flames.iter().zip(&graphs) {
            h3 { (answer.view.subject.title()) }
            @if let Some(graph) = graph {
                .flame {}
                @if graph.is_cut {
                    p.note { "The narrowest frames are left out: iotape flame draws them all." }
                }
            }
            (caveats(answer))
        }
    };
    (markup, graphs.into_iter().flatten().map(|graph| graph.data).collect())
}

pub fn view(answer: &Answer<impl View>) -> Markup {
    html! { (blocks::sections(&answer.view.page())) (caveats(answer)) }
}

/// A source's own caveats, since the report's caveats cover only `block`.
fn caveats<V>(answer: &Answer<V>) -> Markup {
    let reasons = answer.recording.reasons.iter().map(|reason| format!("Incomplete: {reason}."));
    blocks::notes(&Vec::from_iter(reasons.chain(answer.notes.iter().cloned())))
}
