//! The interactive flame graph, which inferno draws.

use std::hash::BuildHasher;

use anyhow::{Context, Result, ensure};
use inferno::flamegraph::color::{Color, PaletteMap};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use rustc_hash::FxBuildHasher;

use super::folded::{self, Line, in_xml};
use super::paths::Flame;
use crate::output::lines;
use crate::tables::stacks::NO_STACK;
use crate::tape::Answer;

/// inferno would hide `_[k]`, and a comparison has no colour to spare for the kernel.
const KERNEL: &str = " [k]";

/// The characters that fit across the graph.
const SUBTITLE_WIDTH: usize = 160;

pub fn draw(answer: &Answer<Flame>) -> Result<String> {
    let lines = folded::lines(&answer.view, KERNEL);
    ensure!(lines.iter().any(|line| line.weight > 0), "there is nothing to draw");

    let title = answer.view.subject.title();
    let key = if answer.view.base.is_some() { ": red grew, blue shrank" } else { "" };
    let (mut palette, caveats) = (palette(&lines), caveats(answer));
    let mut options = Options::default();
    options.title = format!("{title}{key}");
    options.subtitle = (!caveats.is_empty()).then(|| shortened(&caveats.join(" ")));
    options.count_name = answer.view.unit_name().into();
    options.deterministic = true;
    options.palette_map = Some(&mut palette);
    options.text_truncate_direction = TextTruncateDirection::Right;
    // inferno sorts lines as text, which puts `f2` between `f` and `f;g` and so draws `f` twice.
    // For a chart it keeps their order, reversed.
    options.flame_chart = true;

    let texts = Vec::from_iter(lines.iter().rev().map(Line::text));
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, texts.iter().map(String::as_str), &mut svg)?;
    let svg = String::from_utf8(svg)?;
    if caveats.is_empty() { Ok(svg) } else { with_tooltip(svg, &caveats.join("\n")) }
}

/// Comms are grey and the kernel is blue. inferno gives the rest warm colours.
fn palette(lines: &[Line]) -> PaletteMap {
    const GREY: Color = Color { r: 200, g: 200, b: 200 };
    let mut palette = PaletteMap::default();
    palette.insert(NO_STACK, GREY);
    for line in lines {
        palette.insert(line.labels[0], GREY);
        for label in line.labels.iter().filter(|label| label.as_str().ends_with(KERNEL)) {
            let shade = (FxBuildHasher.hash_one(label.as_str()) % 50) as u8;
            palette.insert(label, Color { r: 110 + shade, g: 160 + shade, b: 235 });
        }
    }
    palette
}

/// The answer's caveats, most serious first.
fn caveats(answer: &Answer<Flame>) -> Vec<String> {
    lines(answer).iter().map(|text| in_xml(text)).collect()
}

fn shortened(text: &str) -> String {
    const MORE: &str = "… (point here for more)";
    match text.chars().count() {
        ..=SUBTITLE_WIDTH => text.into(),
        _ => text.chars().take(SUBTITLE_WIDTH - MORE.len()).chain(MORE.chars()).collect(),
    }
}

/// inferno's subtitle is one line, so the whole text goes into its tooltip.
fn with_tooltip(mut svg: String, text: &str) -> Result<String> {
    let start = svg.find(r#"<text id="subtitle""#).context("the graph has no subtitle")?;
    let end = start + svg[start..].find("</text>").context("the subtitle has no end")?;
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    svg.insert_str(end, &format!("<title>{text}</title>"));
    Ok(svg)
}
