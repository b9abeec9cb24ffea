//! A flame graph as a bounded list of frames, which the script lays out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde_json::{Value, json};

use super::text::name;
use crate::analyse::flame::{Flame, FlameKind, Step};

/// The size limit in bytes for all the flame graphs of a page together.
pub const ROOM: usize = 400_000;

type Path<'a> = (&'a [Step], u128);

/// The paths that share their first `depth` steps.
struct Frame<'a> {
    paths: &'a [Path<'a>],
    depth: usize,
    start: u128,
}

pub struct Graph {
    pub data: Value,
    /// Some frames did not fit.
    pub is_cut: bool,
}

/// The widest frames are taken first, so each one's caller is there too.
pub fn graph(flame: &Flame, mut room: usize) -> Graph {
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
