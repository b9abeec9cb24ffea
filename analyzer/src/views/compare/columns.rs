//! The columns of the gate's result.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::{page, sentence};
use crate::gate::{Judgement, Row};
use crate::output::{Columns, Section, View};

impl View for Judgement {
    type Row = Row;

    fn columns(&self) -> Columns<'_, Row> {
        let keys = BTreeSet::from_iter(
            self.rows.iter().flat_map(|row| &row.subject.keys).map(|(key, _)| *key),
        );
        let mut columns = Columns::<Row>::new().with("table", |row| row.subject.table);
        for key in keys {
            // A row's `reason` says why it is inconclusive.
            let column = if key == "reason" { "wait_reason" } else { key };
            columns = columns.sparse(column, move |row| {
                Some(row.subject.keys.iter().find(|(own, _)| *own == key)?.1)
            });
        }
        columns = columns.with("metric", |row| row.metric.key()).with("part", |row| row.part);
        // A value's key says whether it is a duration.
        type Figure<T> = fn(&Row) -> T;
        let values: [(&str, Figure<_>); 4] = [
            ("base", |row| row.base),
            ("new", |row| row.new),
            ("limit", |row| row.limit),
            ("floor", |row| row.floor),
        ];
        for (key, value) in values {
            let whole = move |row: &Row| json!(value(row).map(|value: f64| value.round() as u64));
            let count = move |row: &Row| {
                value(row)
                    .filter(|mean| mean.fract() != 0.0)
                    .map_or_else(|| whole(row), Value::from)
            };
            columns = columns
                .sparse(format!("{key}_ns"), move |row| {
                    row.metric.is_duration().then(|| whole(row))
                })
                .sparse(key, move |row| (!row.metric.is_duration()).then(|| count(row)));
        }
        columns
            .with("base_count", |row| row.base_count)
            .with("new_count", |row| row.new_count)
            .with("change", |row| row.change.map(|change| change.change))
            .with("change_low", |row| row.change?.change_low)
            .with("change_high", |row| row.change?.change_high)
            .with("like_for_like", |row| row.like_for_like)
            .with("threshold", |row| row.threshold)
            .with("budget", |row| row.is_budget)
            .with("gated", |row| row.is_gated)
            .with("verdict", |row| row.verdict.as_str())
            .with("cause", |row| row.cause)
            .with("reason", |row| row.reason.clone())
            .sparse("grew", |row| (!row.grew.is_empty()).then(|| row.grew.clone()))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let Self { verdict, cause, reasons, base, new, job, mix, differences, .. } = self;
        json!({
            "verdict": verdict,
            "cause": cause,
            "summary": sentence::first(self),
            "job": job,
            "reasons": reasons,
            "base": base,
            "new": new,
            "mix": mix,
            "differences": differences,
        })
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        page::details(self)
    }
}
