//! Draws results. A view describes its rows once, as typed [`Columns`], and text, Markdown, JSON and
//! CSV all come from those.

mod caveats;
mod columns;
mod csv;
mod escape;
pub mod html;
mod json;
pub mod manual;
pub mod markdown;
mod multi_tape;
mod page;
mod printer;
pub mod text;
mod view;

pub use caveats::{closing, lines};
pub use columns::{Columns, Kind};
pub use escape::printable;
pub use page::{ABSENT, Page, Section, TextTable, duration, elapsed, or_absent};
pub use printer::{Printer, render};
pub use view::{Format, View, joined, span, to_json};
