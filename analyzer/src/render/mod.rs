//! Rendering: turns typed results into text, JSON, CSV, HTML and the gate's formats. The text, JSON
//! and CSV renderers draw any [`View`].

mod csv;
mod escape;
mod events;
mod flame;
mod gate;
pub mod html;
mod json;
mod junit;
mod markdown;
mod multi_tape;
mod page;
mod pages;
mod printer;
#[cfg(feature = "sql")]
mod sql;
mod text;

use clap::ValueEnum;
use serde::Serialize;

pub use escape::printable;
pub use gate::GateFormat;
use page::Page;
pub use printer::Printer;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// A result that can be drawn. It serializes to an object whose `rows` are what CSV prints.
pub trait View: Serialize {
    /// The result as laid out for people.
    fn page(&self) -> Page;

    /// A row of the usual shape, which names the columns even when there are no rows.
    fn blank_row(&self) -> impl Serialize;
}
