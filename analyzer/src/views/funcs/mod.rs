//! `iotape funcs`: how long each function took, and what its slowest calls waited for.

mod endings;
mod slowest;
mod split;
mod tail;
mod waits;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use endings::Endings;
use serde_json::{Value, json};
use slowest::SlowCall;

use crate::caveat::{Caveat, Caveats};
use crate::merge::merged;
use crate::output::html::blocks;
use crate::output::{Columns, Format, Kind, Section, View};
use crate::query::{Aggregate, Filters, Unit, run_round};
use crate::tables::funcs::{BINARY, FUNCTION, probed};
use crate::tables::{BLOCK, FUNCS, FUTEX, OFFCPU, SCHED};
use crate::tape::{Answer, Name, Tape};
use crate::units;
use crate::views::args;
use crate::views::args::{Series, ViewArgs};
use crate::views::grouped::{Grouping, Row};
use crate::views::section::Source;

pub static SOURCE: Source = Source {
    findings: tail::findings,
    track: Some("Calls in progress, on average"),
    chapter: Some(("functions", "Functions", |tape, filters| {
        let options = Options { slowest: SLOWEST, ..Options::default() };
        Ok(blocks::answer(&analyse(tape, &filters.for_table(&FUNCS), &options, false)?))
    })),
    ..Source::new(FUNCS.name, &[("funcs", "", "How long the chosen functions took")])
};

const SLOWEST: u16 = 10;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args, Default)]
#[group(skip)]
struct Options {
    /// Only the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    function: Vec<String>,
    /// What to group by within each function, such as comm
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = args::by([&FUNCS]))]
    by: Vec<String>,
    #[command(flatten)]
    series: Series,
    /// Add histograms to a series or to CSV too
    #[arg(long)]
    hist: bool,
    /// How many of the slowest calls to list
    #[arg(long, value_name = "N", default_value_t = SLOWEST, value_parser = clap::value_parser!(u16).range(..=1000))]
    slowest: u16,
}

struct Functions<'a> {
    grouping: Grouping<'a>,
    has_histograms: bool,
    rows: Vec<Row<Endings>>,
    slowest: Vec<SlowCall>,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    // A histogram multiplies the lines of a series or of CSV.
    let is_brief = options.series.interval.is_some() || view.format == Format::Csv;
    view.each(filters, options.series.follow, |tape, printer| {
        printer.draw(&analyse(tape, filters, options, options.hist || !is_brief)?)
    })
}

fn analyse<'a>(
    tape: &'a Tape,
    filters: &Filters,
    options: &Options,
    has_histograms: bool,
) -> Result<Answer<Functions<'a>>> {
    let (filters, mut notes) =
        (filters.clone().with(FUNCTION.name, &options.function), Caveats::default());
    let keys = FUNCS
        .keys_named(&[&[FUNCTION.name.into(), BINARY.name.into()], &options.by[..]].concat())?;
    let grouping = Grouping::new(&FUNCS, tape.into(), &filters, keys, &mut notes)?;
    let grouping = grouping.over_time(options.series.interval, false)?;
    let mut groups = grouping.group_by::<Endings>(FUNCS.measures, &mut notes)?;
    let mut slowest = slowest::fold(&grouping.scans[0], options.slowest.into());
    run_round([&mut groups as &mut dyn Aggregate, &mut slowest])?;
    let rows = grouping.rows(groups, &mut notes)?;
    if notes.contains(&Caveat::NoRows(FUNCS.title)) {
        notes.push(format!(
            "A call that was inlined reaches no probe, and nor does one in another copy of the binary. \
             The probes were on: {}.",
            units::list(probed(tape), 8)
        ));
    }
    notes.extend(merged(rows.iter().map(|row| row.group.tally)).notes());
    let slowest = slowest::split(tape, slowest.finish()?.into_sorted(), &mut notes)?;
    let splitting = [OFFCPU.name, SCHED.name, FUTEX.name, BLOCK.name];
    let recording = grouping.completeness(if slowest.is_empty() { &[] } else { &splitting })?;
    Ok(Answer { recording, view: Functions { grouping, has_histograms, rows, slowest }, notes })
}

impl Functions<'_> {
    /// The row's binary, if that tells rows apart.
    fn binary(&self) -> impl Fn(&Row<Endings>) -> Option<Name> {
        let binary = |row: &Row<Endings>| self.grouping.name(&row.group, BINARY);
        let are_many = BTreeSet::from_iter(self.rows.iter().filter_map(binary)).len() > 1;
        move |row| binary(row).filter(|_| are_many)
    }
}

impl View for Functions<'_> {
    type Row = Row<Endings>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        let (grouping, binary) = (&self.grouping, self.binary());
        let columns = grouping
            .key_columns(grouping.interval_columns::<Endings>(), &[FUNCTION], |row| &row.group)
            .with("binary", |row| grouping.name(&row.group, BINARY))
            .words("binary", Kind::Text, move |row| {
                binary(row).map(|it| it.to_string()).unwrap_or_default()
            });
        grouping
            .key_columns(columns, &grouping.keys[2..], |row| &row.group)
            .distribution(Row::distribution)
            .with("unfinished", |row| row.group.tally.unfinished)
            .shown("unfinished", Kind::RareCount)
            .with("partial", |row| row.group.tally.partial())
            .shown("partial", Kind::RareCount)
            .when(self.has_histograms, |it| it.histogram(Unit::Nanoseconds, Row::distribution))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        self.grouping.facts(json!({ "slowest": slowest::columns().objects(&self.slowest) }))
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let summary =
            || Section::titled("Function latency").table(self.columns().table(&self.rows));
        let histograms = self
            .grouping
            .histograms(if self.has_histograms { &self.rows } else { &[] }, Unit::Nanoseconds);
        (!self.rows.is_empty())
            .then(summary)
            .into_iter()
            .chain(histograms)
            .chain(slowest::section(&self.slowest))
    }
}
