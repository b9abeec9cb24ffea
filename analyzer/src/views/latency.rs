//! `iotape latency`: the distribution of any table's durations, for each group and interval.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use iotape_format::MissingField;
use serde_json::{Value, json};

use super::args::{Hist, Series, ViewArgs};
use super::grouped::{Grouping, Row};
use super::{args, heat_map};
use crate::caveat::Caveats;
use crate::output::{Columns, Kind, Section, View, markdown};
use crate::query::{Filters, Measure, Outcomes, Table};
use crate::tables::block::Part;
use crate::tables::{BLOCK, TABLES};
use crate::tape::{Answer, Fleet};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// The table whose rows to measure
    #[arg(long, value_name = "TABLE", default_value = BLOCK.name)]
    #[arg(value_parser = PossibleValuesParser::new(timed().map(|table| table.name)))]
    of: String,
    /// What to group by [default: disk,op for block]
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = args::by(timed()))]
    by: Vec<String>,
    /// Which part of each request's time to measure [default: total]
    #[arg(long, value_parser = Part::ALL.map(Part::as_str))]
    part: Option<String>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
    /// Draw latency over time as a heat map
    ///
    /// Each group gets a map, 80 columns wide unless --interval is set. ? marks a gap, and ! the
    /// start of a request that never finished. JSON and CSV are those of --interval --hist.
    #[arg(long, conflicts_with_all = ["hist", "follow"])]
    heatmap: bool,
    #[command(flatten)]
    filters: Filters,
}

fn timed() -> impl Iterator<Item = &'static Table> {
    TABLES.into_iter().filter(|table| !table.measures.is_empty())
}

struct Latency<'a> {
    arguments: &'a Arguments,
    measure: Measure,
    grouping: Grouping<'a>,
    rows: Vec<Row<Outcomes>>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.view.together(&arguments.filters, arguments.series.follow, |fleet, printer| {
        printer.draw(&analyse(fleet, arguments)?)
    })
}

fn analyse<'a>(fleet: Fleet<'a>, arguments: &'a Arguments) -> Result<Answer<Latency<'a>>> {
    let Arguments { of, by, part, series, heatmap, filters, .. } = arguments;
    let (table, mut notes) =
        (timed().find(|table| table.name == of).context("no such table")?, Caveats::default());
    let default = if table.name == BLOCK.name { Part::fullest(fleet.tapes) } else { Part::Total };
    let part = part.as_deref().unwrap_or(default.as_str());
    let measure = table.measures.iter().find(|measure| measure.name == part);
    let measure =
        *measure.with_context(|| format!("{of} rows have no {part} time: leave out --part"))?;
    let grouping = Grouping::new(table, fleet, filters, table.keys_named(by)?, &mut notes)?;
    let grouping = grouping.over_time(series.interval, *heatmap)?;
    let rows = grouping.rows::<Outcomes>(grouping.group_by(&[measure], &mut notes)?, &mut notes)?;
    let outcomes = rows.iter().map(|row| (row.group.tally, row.distribution().count));
    notes.extend(Outcomes::left_out(outcomes, table, &measure));
    let recording = grouping.completeness(&[])?;
    Ok(Answer { recording, view: Latency { arguments, measure, grouping, rows }, notes })
}

impl View for Latency<'_> {
    type Row = Row<Outcomes>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        let observed =
            |row: &Self::Row, lack, count| self.grouping.observed(&row.group, lack, count);
        self.grouping
            .columns::<Outcomes>()
            .distribution(Row::distribution)
            .with("unobserved", |row| row.group.tally.finished - row.distribution().count)
            .shown("unobserved", Kind::RareCount)
            .with("unfinished", move |row| {
                observed(row, MissingField::Unfinished, row.group.tally.unfinished)
            })
            .shown("unfinished", Kind::RareCount)
            .when(self.grouping.table().name == BLOCK.name, |columns| {
                columns
                    .with("errors", move |row| {
                        observed(row, MissingField::Errors, row.group.tally.errors)
                    })
                    .shown("errors", Kind::RareCount)
            })
            .when(self.arguments.hist.hist || self.arguments.heatmap, |columns| {
                columns.histogram(self.measure.unit, Row::distribution)
            })
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        self.grouping.facts(json!({ "part": self.measure.name }))
    }

    fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        match self.arguments.heatmap {
            true => self.write_text_as_code(out),
            false => Ok(markdown::draw(self.page(), out)?),
        }
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let Self { arguments, measure, grouping, rows } = self;
        let rows_if = |is_wanted| if is_wanted { &rows[..] } else { &[] };
        let summary = (!arguments.heatmap && !rows.is_empty()).then(|| {
            let table = grouping.table();
            let what = if table.name == BLOCK.name {
                format!("{} time", measure.name)
            } else {
                table.title.into()
            };
            Section::titled(format!("Latency: {what}")).table(self.columns().table(rows))
        });
        summary
            .into_iter()
            .chain(grouping.histograms(rows_if(arguments.hist.hist), measure.unit))
            .chain(heat_map::sections(grouping, rows_if(arguments.heatmap), measure.name))
    }
}
