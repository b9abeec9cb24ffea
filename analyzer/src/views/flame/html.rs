//! The flame graphs of the HTML pages, each as a bounded tree of frames which the script weighs and lays out.

use std::cmp::Reverse;

use anyhow::Result;
use maud::{Markup, html};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::paths::{Flame, Step, sliced};
use super::subject::{FlameKind, Weight};
use crate::caveat::Caveats;
use crate::merge::{Merge, merged};
use crate::output::html::text::name;
use crate::output::html::{blocks, json_bytes};
use crate::output::lines;
use crate::query::{Cells, Filters, Slices, whole};
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::{BLOCK, CPU, FUTEX, OFFCPU, TABLES, WAITS};
use crate::tape::{Answer, Name, Tape};
use crate::views::args::Idle;
use crate::views::section::unless_refused;

/// The size limit in bytes for all the flame graphs of a page together.
const ROOM: usize = 500_000;
/// No frame takes fewer bytes than this.
const LEAST_FRAME: usize = 20;
/// Stands for the callees that did not fit, so that their weight is not taken for their caller's own.
const CUT: &str = "[narrower frames]";

type Sliced = Flame<Cells<u128>>;

struct Frame<'a> {
    caller: usize,
    depth: usize,
    step: Step,
    width: u128,
    /// The weights of the path that ends here.
    own: Option<&'a Cells<u128>>,
}

/// Each frame comes after its caller. The first is the root.
fn tree(flame: &Sliced) -> Vec<Frame<'_>> {
    let root = Step { name: Name::new("all"), kernel: false };
    let mut frames = vec![Frame { caller: 0, depth: 0, step: root, width: u128::MAX, own: None }];
    let (mut paths, mut numbers) = (Vec::from_iter(&flame.paths), FxHashMap::default());
    paths.sort_by(|a, b| {
        a.0.iter().map(|it| (it.name, it.kernel)).cmp(b.0.iter().map(|it| (it.name, it.kernel)))
    });
    for (path, cells) in paths {
        let (mut at, width) = (0, merged(whole(cells).copied()));
        for (depth, &step) in (1..).zip(path) {
            at = *numbers.entry((at, step)).or_insert_with(|| {
                frames.push(Frame { caller: at, depth, step, width: 0, own: None });
                frames.len() - 1
            });
            frames[at].width.merge(width);
        }
        frames[at].own = Some(cells);
    }
    frames
}

/// The data of the `most` widest frames. A caller is at least as wide as its callee, so it is there too.
fn widest(frames: &[Frame], most: usize, per_unit: u128) -> Value {
    let mut ranked = Vec::from_iter(0..frames.len());
    ranked.sort_by_key(|at| (Reverse(frames[*at].width), frames[*at].depth));
    let mut is_kept = vec![false; frames.len()];
    ranked.iter().take(most).for_each(|at| is_kept[*at] = true);
    // Each frame's row, which for one that is left out is the `CUT` of its nearest caller with a row.
    let (mut rows, mut row_of) =
        (Vec::<(usize, &str, &str, Cells<u128>)>::new(), Vec::<usize>::new());
    let mut cuts = FxHashMap::default();
    for (Frame { caller, depth, step, own, .. }, is_own) in frames.iter().zip(&is_kept) {
        let above = row_of.get(*caller).copied().unwrap_or(0);
        let mut add = |kind, label| {
            rows.push((above, kind, label, Cells::new()));
            rows.len() - 1
        };
        let kind = if *depth < 2 {
            "task"
        } else if step.kernel {
            "kernel"
        } else {
            "user"
        };
        let row = match (is_own, is_kept[*caller]) {
            (true, _) => add(kind, step.name.as_str()),
            (false, true) => *cuts.entry(above).or_insert_with(|| add("cut", CUT)),
            (false, false) => above,
        };
        Merge::merge(&mut rows[row].3, own.cloned().unwrap_or_default());
        row_of.push(row);
    }
    let row = |(caller, kind, label, cells): (usize, &str, &str, Cells<u128>)| {
        let weight = |weight: u128| u64::try_from(weight / per_unit).unwrap_or(u64::MAX);
        let cells = cells.into_iter().flat_map(|(cell, it)| [cell as u64, weight(it)]);
        json!([caller, kind, name(label), Vec::from_iter(cells)])
    };
    rows.into_iter().map(row).collect()
}

fn graph(flame: &Sliced, room: usize) -> Value {
    // The script chooses a unit for each time itself.
    let (unit, per_unit) = match flame.subject {
        FlameKind::Cpu => (flame.unit_name(), flame.unit()),
        _ => ("ns", 1),
    };
    let frames = tree(flame);
    let mut most = frames.len().min(room / LEAST_FRAME).max(1);
    loop {
        let rows = widest(&frames, most, per_unit);
        if most == 1 || json_bytes(&rows) <= room {
            return json!({ "title": flame.subject.title(), "unit": unit, "frames": rows });
        }
        most = most * 2 / 3;
    }
}

/// A flame graph for each source that has stacks.
#[derive(Default)]
pub struct Flames(Vec<Answer<Sliced>>);

impl Flames {
    /// A graph that cannot be drawn is left out, with a note.
    pub fn read(
        tape: &Tape,
        filters: &Filters,
        slices: &Slices,
        notes: &mut Caveats,
    ) -> Result<Self> {
        let mut flames = Vec::new();
        let plain =
            TABLES.iter().filter_map(|it| Some((FlameKind::Table(it.name, it.flame?), *it)));
        let others = [
            (FlameKind::Waits, &WAITS),
            (FlameKind::Io(Weight::Latency), &BLOCK),
            (FlameKind::Cpu, &CPU),
            (FlameKind::Offcpu(Idle::default()), &OFFCPU),
            (FlameKind::Futex(Idle::default()), &FUTEX),
        ];
        for (subject, table) in others.into_iter().chain(plain) {
            let source = subject.source();
            if tape.tables().contains_key(source) && Stacks::were_taken(tape, source) {
                let flame =
                    sliced(tape, &filters.for_table(table), slices, subject, &Symbols::default());
                flames.extend(unless_refused(
                    &format!("The flame graph of {source}"),
                    flame,
                    notes,
                )?);
            }
        }
        Ok(Self(flames))
    }

    /// The graphs that both have in one unit, with `base` as the first of two slices and `new` as the second.
    pub fn differential(mut base: Self, new: Self) -> Self {
        let join = |mut new: Answer<Sliced>| {
            let at = base.0.iter().position(|it| it.view.subject == new.view.subject)?;
            let old = base.0.swap_remove(at);
            new.view.share_unit_with(&old.view).then_some(())?;
            new.add_caveats_of_base(&old);
            let sides = [(1, old.view.paths), (3, std::mem::take(&mut new.view.paths))];
            for (cell, paths) in sides {
                for (path, cells) in paths {
                    new.view
                        .paths
                        .entry(path)
                        .or_default()
                        .insert(cell, merged(whole(&cells).copied()));
                }
            }
            Some(new)
        };
        Self(new.0.into_iter().filter_map(join).collect())
    }

    /// The markup, if there are any graphs, and the data for each graph.
    pub fn draw(&self) -> (Option<Markup>, Vec<Value>) {
        let flames = &self.0;
        let drawn = flames.iter().map(|it| &it.view).filter(|it| !it.paths.is_empty());
        let markup = html! {
            #flame-controls {}
            @for answer in flames {
                h3 { (answer.view.subject.title()) }
                @if !answer.view.paths.is_empty() { .flame {} }
                @let notes = lines(answer);
                @if !notes.is_empty() { p.note.not-narrowed hidden { "Of the whole time:" } }
                (blocks::notes(notes))
            }
        };
        (
            (!flames.is_empty()).then_some(markup),
            drawn.map(|it| graph(it, ROOM / flames.len())).collect(),
        )
    }
}
