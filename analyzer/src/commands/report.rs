//! `iotape report`: its arguments, and what it prints and writes.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::ViewArgs;
use super::output;
use crate::analyse::charts::HtmlData;
use crate::analyse::report;
use crate::load::Filters;
use crate::render::html;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// Also write it here with charts, as one page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(Arguments { view, html, filters }: &Arguments) -> Result<ExitCode> {
    ensure!(
        html.is_none() || view.tapes.len() == 1,
        "--html draws one recording: run it for each, or overlay two with compare --html"
    );
    output::check_pages(html, &view.tapes)?;
    super::show(view, |tape| {
        let answer = report::analyse(tape, filters)?;
        if let Some(path) = html {
            let html_data = HtmlData::read(tape, filters, &answer.view)?;
            output::write_page(path, html::report(&answer, &html_data, filters))?;
        }
        Ok(answer)
    })
}
