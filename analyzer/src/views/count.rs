//! `iotape count`: how often a tracepoint was hit, by any of its fields, and a field's distribution.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use iotape_format::tables::{EVENTS, tracepoints};
use serde_json::{Value, json};

use super::args::{Hist, Series, ViewArgs};
use super::grouped::{Grouping, Row};
use super::section::Source;
use crate::caveat::{Caveat, Caveats};
use crate::merge::merge_fields;
use crate::output::{Columns, Kind, Section, View};
use crate::query::{Filters, Measure, Scan, Statistic, Table, Tally};
use crate::tables::events;
use crate::tape::{Answer, Fleet};

pub static SOURCE: Source =
    Source::new(EVENTS.name, &[("count", "", "How often the tracepoints were hit")]);

const SHOWN: usize = 30;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// The tracepoint whose hits to count. Of several, each gets only its total without this
    #[arg(long, value_name = "GROUP:NAME")]
    event: Option<String>,
    /// What to group by: comm, pid, tid, thread, cgroup, cpu, host, all, or any field [default: comm]
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    by: Vec<String>,
    /// Also give the sum and the percentiles of this field
    ///
    /// Negative values are left out, and a sum beyond 64 bits is null.
    #[arg(long, required_if_eq("hist", "true"))]
    field: Option<String>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    series: Series,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Default)]
struct Hits {
    count: u64,
}
merge_fields!(Hits: count);

impl Tally for Hits {
    type Row = ();

    fn add(&mut self, (): &()) {
        self.count += 1;
    }
}

struct Count<'a> {
    grouping: Grouping<'a>,
    field: Option<Measure>,
    has_histograms: bool,
    rows: Vec<Row<Hits>>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.view.together(&arguments.filters, arguments.series.follow, |fleet, printer| {
        let Arguments { event, by, field, series, filters, .. } = arguments;
        let is_plain =
            event.is_none() && by.is_empty() && field.is_none() && series.interval.is_none();
        let recorded = fleet.tapes.iter().flat_map(|tape| tracepoints(tape.manifest()));
        match is_plain && BTreeSet::from_iter(recorded).len() > 1 {
            true => printer.draw(&totals(fleet, filters)?),
            false => printer.draw(&analyse(fleet, arguments)?),
        }
    })
}

/// The hits of each tracepoint, most first.
struct Totals(Vec<(String, u64)>);

fn totals(fleet: Fleet, filters: &Filters) -> Result<Answer<Totals>> {
    let (mut totals, mut notes) = (BTreeMap::<String, u64>::new(), Caveats::default());
    for tape in fleet.tapes {
        for name in tracepoints(tape.manifest()) {
            let scan = Scan::new(events::table(tape, Some(name))?, tape, filters)?;
            notes.extend(fleet.about(tape, scan.notes.clone()));
            *totals.entry(name.into()).or_default() += scan.fold_rows(Hits::add).finish()?.count;
        }
    }
    let mut rows = Vec::from_iter(totals);
    rows.sort_by_key(|(_, hits)| Reverse(*hits));
    notes.push("Add --event GROUP:NAME to count one of them by its fields.");
    Ok(Answer { recording: fleet.completeness(|it| it == EVENTS.name)?, view: Totals(rows), notes })
}

impl View for Totals {
    type Row = (String, u64);

    fn columns(&self) -> Columns<'_, Self::Row> {
        let columns = Columns::new().with("event", |row: &Self::Row| row.0.clone());
        columns.shown("event", Kind::Text).with("hits", |row| row.1).shown("hits", Kind::Count)
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(visit)
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let table = self.columns().table(&self.0[..self.0.len().min(SHOWN)]);
        [Section::titled("Hits of tracepoints").table(table).remainder(&self.0, SHOWN)]
    }
}

fn analyse<'a>(fleet: Fleet<'a>, arguments: &Arguments) -> Result<Answer<Count<'a>>> {
    let Arguments { event, by, field, hist, series, filters, .. } = arguments;
    let (table, mut notes) =
        (events::table(&fleet.tapes[0], event.as_deref())?, Caveats::default());
    let field = field.as_deref().map(|name| measure(table, name)).transpose()?;
    let grouping = Grouping::new(table, fleet, filters, table.keys_named(by)?, &mut notes)?;
    let grouping = grouping.over_time(series.interval, false)?;
    let mut rows =
        grouping.rows::<Hits>(grouping.group_by(field.as_slice(), &mut notes)?, &mut notes)?;
    rows.sort_by_key(|row| (row.interval.map(|it| it.number), Reverse(row.group.tally.count)));
    if let Some(field) = field {
        let rows = rows.iter().map(|row| row.group.tally.count - row.distribution().count).sum();
        let why = format!("whose {} is negative", field.name);
        let figures = "The sums and percentiles";
        notes.push_if(rows > 0, Caveat::LeftOut { figures, rows, noun: table.noun, why });
    }
    let recording = grouping.completeness(&[])?;
    Ok(Answer {
        recording,
        view: Count { grouping, field, has_histograms: hist.hist, rows },
        notes,
    })
}

fn measure(table: &Table, name: &str) -> Result<Measure> {
    table.measures.iter().copied().find(|it| it.name == name).with_context(|| {
        let known = Vec::from_iter(table.measures.iter().map(|it| it.name)).join(", ");
        format!("{} has no number {name}: --field takes {known}", table.name)
    })
}

impl View for Count<'_> {
    type Row = Row<Hits>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        // `count` is the name of a field of many tracepoints.
        let columns = self.grouping.columns::<Hits>().with("hits", |row| row.group.tally.count);
        let columns = columns.shown("hits", Kind::Count);
        let Some(field) = self.field else { return columns };
        columns
            .with("sum_value", |row| {
                let values = row.distribution();
                u64::try_from(values.sum).ok().filter(|_| values.count > 0)
            })
            .shown("sum", Kind::Count)
            .statistics((&Statistic::ALL, &Statistic::ALL), field.unit, Row::distribution)
            .when(self.has_histograms, |it| it.histogram(field.unit, Row::distribution))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let field = self.field.map(|field| field.name);
        self.grouping.facts(json!({ "table": self.grouping.table().name, "field": field }))
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let of = self.field.map(|field| format!(", and its {}", field.name)).unwrap_or_default();
        let title = format!("The {}{of}", self.grouping.table().title);
        let unit = self.field.filter(|_| self.has_histograms).map(|field| field.unit);
        self.grouping.first_rows(title, self.columns(), &self.rows, SHOWN, unit)
    }
}
