//! Pages that work offline: markup for words and tables, and data from which a script draws charts.
//!
//! Every part has a limit on its size, and the limits add up to less than 5 MB.

pub mod blocks;
pub mod split;
pub mod text;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use crate::query::Filters;

pub const REPORT_SCRIPT: &str = include_str!("script/report.js");
pub const COMPARE_SCRIPT: &str = include_str!("script/compare.js");

/// Nothing can be fetched or sent, and the script cannot turn a string into markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";

const STYLE: &str = include_str!("page.css");

/// The scripts of every page. They are concatenated, and so share one scope.
const SCRIPTS: [&str; 10] = [
    include_str!("script/units.js"),
    include_str!("script/dom.js"),
    include_str!("script/plot.js"),
    include_str!("script/axis.js"),
    include_str!("script/bins.js"),
    include_str!("script/lines.js"),
    include_str!("script/heat.js"),
    include_str!("script/tails.js"),
    include_str!("script/tables.js"),
    include_str!("script/flame.js"),
];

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
    /// The script that draws this kind of page.
    pub script: &'static str,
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
                        @for it in &self.chapters { section #(it.id) { h2 { (it.title) } (it.body) } }
                    }
                    #tooltip role="status" hidden {}
                    script #data type="application/json" { (PreEscaped(data)) }
                    script type="module" {
                        @for script in SCRIPTS { (PreEscaped(script)) }
                        (PreEscaped(self.script))
                    }
                }
            }
        };
        page.into_string()
    }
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
            span { "Drag to zoom; double-click to reset. Keys: ← → + − 0, and Shift to pan." }
        }
    }
}
