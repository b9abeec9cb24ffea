//! The output formats of the gate's verdict.

use std::io;

use clap::ValueEnum;

use super::pages::gate::{details, summary};
use super::{json, junit, markdown, text};
use crate::analyse::Answer;
use crate::analyse::gate::Judgement;

#[derive(Clone, Copy, ValueEnum)]
pub enum GateFormat {
    Table,
    Json,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
    /// JUnit XML, for a CI system's list of tests
    Junit,
}

impl GateFormat {
    pub fn draw(self, answer: &Answer<Judgement>) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        match self {
            Self::Table => text::draw(&[details(answer), summary(answer)].concat(), &mut out)?,
            Self::Json => json::draw(answer, false, &mut out)?,
            Self::Markdown => markdown::draw(&summary(answer), &details(answer), &mut out)?,
            Self::Junit => junit::draw(answer, &mut out)?,
        }
        Ok(out)
    }
}
