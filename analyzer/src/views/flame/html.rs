//! The flame graphs of the HTML report, each as a bounded list of frames which the script lays out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::paths::{Flame, Step, analyse};
use super::subject::{FlameKind, Weight};
use crate::caveat::Caveats;
use crate::output::html::blocks;
use crate::output::html::text::name;
use crate::output::lines;
use crate::query::Filters;
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::{BLOCK, CPU, FUTEX, OFFCPU, TABLES, WAITS};
use crate::tape::{Answer, Tape};
use crate::views::args::Idle;
use crate::views::section::unless_refused;

/// The size limit in bytes for all the flame graphs of a page together.
const ROOM: usize = 400_000;

type Path<'a> = (&'a [Step], u128);

/// The paths that share their first `depth` steps.
struct Frame<'a> {
    paths: &'a [Path<'a>],
    depth: usize,
    start: u128,
}

struct Graph {
    data: Value,
    /// Some frames did not fit.
    is_cut: bool,
}

/// The widest frames are taken first, so each one's caller is there too.
fn graph(flame: &Flame, mut room: usize) -> Graph {
    let mut paths = Vec::from_iter(flame.paths.iter().map(|(path, weight)| (&path[..], *weight)));
    let order = |step: &Step| (step.name, step.kernel);
    paths.sort_by(|a, b| a.0.iter().map(order).cmp(b.0.iter().map(order)));
    let weight = |paths: &[Path]| paths.iter().map(|(_, weight)| weight).sum::<u128>();
    // The script chooses a unit for each time itself.
    let (unit, per_unit) = match flame.subject {
        FlameKind::Cpu => (flame.unit_name(), flame.unit()),
        _ => ("ns", 1),
    };
    let shown = |weight: u128| (weight / per_unit) as f64;

    let mut found = vec![Frame { paths: &paths, depth: 0, start: 0 }];
    let mut widest = BinaryHeap::from([(weight(&paths), Reverse(0))]);
    let mut drawn = Vec::new();
    while let Some(&(width, Reverse(index))) = widest.peek() {
        let Frame { paths, depth, mut start } = found[index];
        let (kind, label) = match depth.checked_sub(1).map(|last| paths[0].0[last]) {
            None => ("task", "all"),
            Some(step) if depth == 1 => ("task", step.name.as_str()),
            Some(step) => (if step.kernel { "kernel" } else { "user" }, step.name.as_str()),
        };
        let frame = json!([depth, shown(start), shown(width), kind, name(label)]);
        let escapes = 5 * frame[4].as_str().map_or(0, |label| label.matches('<').count());
        let Some(rest) = room.checked_sub(frame.to_string().len() + escapes) else { break };
        room = rest;
        drawn.push(frame);
        widest.pop();
        for callee in paths.chunk_by(|a, b| a.0.get(depth) == b.0.get(depth)) {
            if callee[0].0.len() > depth {
                widest.push((weight(callee), Reverse(found.len())));
                found.push(Frame { paths: callee, depth: depth + 1, start });
            }
            start += weight(callee);
        }
    }
    Graph { data: json!({ "unit": unit, "frames": drawn }), is_cut: !widest.is_empty() }
}

/// A flame graph for each source that has stacks.
pub struct Flames(Vec<Answer<Flame>>);

impl Flames {
    /// A graph that cannot be drawn is left out, with a note.
    pub fn read(tape: &Tape, filters: &Filters, notes: &mut Caveats) -> Result<Self> {
        let mut flames = Vec::new();
        let plain =
            TABLES.iter().filter_map(|it| Some((FlameKind::Table(it.name, it.flame?), *it)));
        let others = [
            (FlameKind::Io(Weight::Latency), &BLOCK),
            (FlameKind::Cpu, &CPU),
            (FlameKind::Offcpu(Idle::default()), &OFFCPU),
            (FlameKind::Futex(Idle::default()), &FUTEX),
            (FlameKind::Waits, &WAITS),
        ];
        for (subject, table) in others.into_iter().chain(plain) {
            if tape.tables().contains_key(subject.source())
                && Stacks::were_taken(tape, subject.source())
            {
                let flame = analyse(tape, &filters.for_table(table), subject, &Symbols::default());
                flames.extend(unless_refused(
                    &format!("The flame graph of {}", subject.source()),
                    flame,
                    notes,
                )?);
            }
        }
        Ok(Self(flames))
    }

    /// The markup, if there are any graphs, and the data for each graph.
    pub fn draw(&self) -> (Option<Markup>, Vec<Value>) {
        let flames = &self.0;
        let draw = |answer: &Answer<Flame>| {
            (!answer.view.paths.is_empty()).then(|| graph(&answer.view, ROOM / flames.len()))
        };
        let graphs = Vec::from_iter(flames.iter().map(draw));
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
                (blocks::notes(lines(answer)))
            }
        };
        (
            (!flames.is_empty()).then_some(markup),
            graphs.into_iter().flatten().map(|graph| graph.data).collect(),
        )
    }
}
