//! Pages that work offline: markup for words and tables, and data from which a script draws charts.
//!
//! Every part has a limit on its size, and the limits add up to less than 5 MB.

pub mod blocks;
pub mod split;
pub mod text;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use crate::query::Filters;

macro_rules! scripts {
    ($($name:literal),+) => { &[$(include_str!(concat!("script/", $name, ".js"))),+] };
}

/// The modules of every page, and then of each kind. Each comes after those that it imports.
const SCRIPTS: &[&str] = scripts!(
    "data", "units", "dom", "address", "plot", "axis", "bins", "lines", "heat", "tails", "tables",
    "cells", "flame"
);
pub const REPORT_SCRIPTS: &[&str] =
    scripts!("sectors", "breakdowns", "slowest", "timeline", "report");
pub const COMPARE_SCRIPTS: &[&str] = scripts!("compare");

/// Nothing can be fetched or sent, and the script cannot turn a string into markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";

const STYLE: &str = include_str!("page.css");

/// A titled section of the page, which the bar at the top links to.
pub struct Chapter {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

pub struct Document {
    pub title: String,
    pub header: Markup,
    pub chapters: Vec<Chapter>,
    pub data: Value,
    /// The modules that draw this kind of page.
    pub scripts: &'static [&'static str],
}

impl Document {
    pub fn draw(self) -> String {
        // Without a `<`, nothing in the data can end its element.
        let data = self.data.to_string().replace('<', "\\u003c");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (text::name(&self.title)) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    nav {
                        strong { "iotape" }
                        .links { @for it in &self.chapters { a href={ "#" (it.id) } { (it.title) } } }
                        #controls {}
                    }
                    main {
                        header { (self.header) }
                        noscript { p.note { "The charts need JavaScript." } }
                        @for it in &self.chapters { section #(it.id) tabindex="-1" { h2 { (it.title) } (it.body) } }
                    }
                    #tooltip role="status" hidden {}
                    script #data type="application/json" { (PreEscaped(data)) }
                    script type="module" {
                        @for it in SCRIPTS.iter().chain(self.scripts) { (PreEscaped(without_imports(it))) }
                    }
                }
            }
        };
        page.into_string()
    }
}

/// The modules become one, in which their names are shared without imports.
fn without_imports(module: &str) -> &str {
    module.rsplit_once(".js\";").map_or(module, |(_, rest)| rest)
}

/// The size of `data` in the page.
pub fn json_bytes(data: &Value) -> usize {
    let text = data.to_string();
    text.len() + 5 * text.matches('<').count()
}

pub fn first_that_fit(items: impl Iterator<Item = Value>, mut room: usize) -> Vec<Value> {
    items
        .take_while(|it| room.checked_sub(json_bytes(it)).map(|rest| room = rest).is_some())
        .collect()
}

/// States the filters, since whoever gets the page cannot see the command that made it.
pub fn filter_note(filters: &Filters) -> Markup {
    let words = filters.words();
    html! { @if !words.is_empty() { p.doubt #filters { "Only what matches " (text::sentence(&words)) } } }
}

/// Help for the time charts, and the element in which the script shows their current range.
pub fn axis_help() -> Markup {
    html! {
        p.help {
            span #range {}
            span.for-touch { "Tap for values, and drag sideways to choose a time." }
            span.for-mouse { "Drag to choose a time, or click a band. Keys: ← → + − Enter Escape, and Shift to pan." }
        }
    }
}
