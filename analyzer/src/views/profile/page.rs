//! Lays out the result of `iotape profile` as a page.

use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};

use super::Profile;
use super::label::{Breakdown, KEYS, Label, Line};
use super::samples::WeighedBy;
use super::shares::Row;
use crate::output::{ABSENT, Columns, Kind, Section, TextTable, View, duration, or_absent, span};
use crate::tape::Name;
use crate::units::{self, counted};

const SHOWN_BY_DEFAULT: usize = 20;

impl View for Profile<'_> {
    type Row = Row;

    fn columns(&self) -> Columns<'_, Row> {
        let labels: &[&str] = match self.breakdown {
            Breakdown::Keys => &[],
            Breakdown::Binaries => &["binary"],
            Breakdown::Lines => &["file", "line"],
            Breakdown::Addresses => &["binary", "offset", "function_offset", "file", "line"],
            _ => &["function", "binary", "kernel"],
        };
        let columns = labels.iter().fold(Columns::<Row>::new(), |all, &key| {
            all.with(key, move |row| json!(row.label)[key].take())
        });
        let change = |row: &Row| row.change.unwrap_or_default();
        (self.key_places())
            .fold(columns, |all, (place, key)| {
                all.with(key, move |row| json!(row.label)[place].take())
            })
            .with("self_samples", |row| row.shares.self_samples)
            .with("self_share", |row| row.shares.self_share)
            .with("children_samples", |row| row.shares.children_samples)
            .with("children_share", |row| row.shares.children_share)
            .with("user_share", |row| row.shares.user_share)
            .with("kernel_share", |row| row.shares.kernel_share)
            .when(self.is_of_sleeps(), |columns| {
                columns
                    .with("self_ns", |row| self.blocked_ns(row.shares.self_share))
                    .with("children_ns", |row| self.blocked_ns(row.shares.children_share))
            })
            .when(self.base_samples.is_some(), |columns| {
                columns
                    .with("base_self_share", move |row| change(row).base_self_share)
                    .with("base_children_share", move |row| change(row).base_children_share)
                    .with("self_change", move |row| change(row).self_change)
                    .with("children_change", move |row| change(row).children_change)
            })
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let Self { samples, all, .. } = self;
        let mut facts = json!({
            "samples": samples.total.samples,
            "weighed_by": samples.weighed_by,
            "user_share": all.user_share,
            "kernel_share": all.kernel_share,
        });
        self.base_samples.into_iter().for_each(|samples| facts["base_samples"] = samples.into());
        self.focus.iter().for_each(|focus| facts["focus"] = json!(focus));
        span(samples.window.start, samples.window.end, facts)
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let section = self.heading(match self.breakdown {
            Breakdown::Callers => "Callers",
            Breakdown::Callees => "Callees",
            Breakdown::Lines => "Lines",
            _ => "Addresses",
        });
        if self.rows.is_empty() {
            return vec![section.text("none")];
        }
        let shown = self.limit.unwrap_or(SHOWN_BY_DEFAULT).min(self.rows.len());
        let rows = &self.rows[..shown];
        vec![section.table(self.with_labels(self.figures(rows), rows)).remainder(&self.rows, shown)]
    }
}

impl Profile<'_> {
    /// `what` the rows are of the function, if the profile is of one.
    pub(super) fn heading(&self, what: &str) -> Section {
        let Range { start: start_ns, end: end_ns } = self.samples.window;
        let [start, end] = [start_ns, end_ns].map(units::time_of_day);
        let zone = if units::rfc3339(start_ns).is_some() {
            format!(" {}", units::zone(start_ns))
        } else {
            String::new()
        };
        let mut section = Section::titled(format!(
            "{} from {start} to {end}{zone}",
            if self.is_of_sleeps() { "Off-CPU time" } else { "CPU" }
        ));
        if self.samples.total.samples > 0 {
            section = section.text(self.summary());
        }
        if let Some(focus) = &self.focus {
            let [own, children] =
                [focus.shares.self_share, focus.shares.children_share].map(percent);
            section = section
                .text(format!("{what} of {} (self {own}, children {children}):", focus.function));
        }
        section
    }

    pub(super) fn noun(&self) -> &'static str {
        if self.is_of_sleeps() { "sleep" } else { "sample" }
    }

    /// The keys that the profile is by, each with its place in a label.
    fn key_places(&self) -> impl Iterator<Item = (usize, &'static str)> {
        KEYS.into_iter()
            .enumerate()
            .filter(|(_, name)| self.keys.iter().any(|key| key.name == *name))
    }

    fn is_of_sleeps(&self) -> bool {
        self.samples.weighed_by == WeighedBy::Time
    }

    fn blocked_ns(&self, share: Option<f64>) -> Option<u64> {
        share.map(|share| (share * self.samples.total.period as f64).round() as u64)
    }

    fn summary(&self) -> String {
        let weight = match self.samples.weighed_by {
            WeighedBy::Time => {
                let blocked = units::duration(self.blocked_ns(Some(1.0)).unwrap_or(0));
                return format!("{blocked} in {}.", counted(self.samples.total.samples, "sleep"));
            }
            WeighedBy::Samples => "of equal weight",
            WeighedBy::Period => "weighed by their periods",
        };
        let [user, kernel] = [self.all.user_share, self.all.kernel_share].map(percent);
        let split = match self.all.kernel_share {
            Some(_) => format!("{user} user, {kernel} kernel"),
            None => "user code only".into(),
        };
        let base = self.base_samples.map(|it| format!(" The base has {}.", units::count(it)));
        let samples = counted(self.samples.total.samples, "sample");
        format!("{samples}, {weight}: {split}.{}", base.unwrap_or_default())
    }

    fn figures(&self, rows: &[Row]) -> TextTable {
        let is_comparison = self.base_samples.is_some();
        let change = |row: &Row| row.change.unwrap_or_default();
        let mut table =
            TextTable::unbounded().numbers("self", rows, |row| percent(row.shares.self_share));
        if is_comparison {
            table = table
                .numbers("base", rows, |row| percent(change(row).base_self_share))
                .numbers("change", rows, |row| points(change(row).self_change));
        }
        let mut samples: fn(&Row) -> u64 = |row| row.shares.self_samples;
        match self.breakdown {
            Breakdown::Lines | Breakdown::Addresses => {}
            Breakdown::Keys if self.is_of_sleeps() => {}
            Breakdown::Keys => {
                table = table.numbers("user", rows, |row| percent(row.shares.user_share)).numbers(
                    "kernel",
                    rows,
                    |row| percent(row.shares.kernel_share),
                );
            }
            _ => {
                table = table.numbers("children", rows, |row| percent(row.shares.children_share));
                if is_comparison {
                    table = table
                        .numbers("base", rows, |row| percent(change(row).base_children_share))
                        .numbers("change", rows, |row| points(change(row).children_change));
                }
                if self.focus.is_some() {
                    samples = |row| row.shares.children_samples;
                }
            }
        }
        if self.is_of_sleeps() {
            table = table
                .numbers("self time", rows, |row| duration(self.blocked_ns(row.shares.self_share)));
        }
        table.numbers(&format!("{}s", self.noun()), rows, |row| units::count(samples(row)))
    }

    /// Adds the label columns. The longest comes last, where it pushes no other column aside.
    fn with_labels(&self, mut table: TextTable, rows: &[Row]) -> TextTable {
        let Some(first) = rows.first() else { return table };
        for (index, (heading, _)) in self.cells(&first.label).into_iter().enumerate() {
            let cell = |row: &Row| self.cells(&row.label).swap_remove(index).1;
            table = table.words(heading, rows, cell).unless_blank();
        }
        table
    }

    fn cells(&self, label: &Label) -> Vec<(&'static str, String)> {
        let file_name = |path: Option<Name>| {
            path.and_then(|path| path.as_str().rsplit('/').next()).unwrap_or_default().to_owned()
        };
        let source = |Line { file, line }| {
            or_absent(file.zip(line).map(|(file, line)| format!("{file}:{line}")))
        };
        match *label {
            Label::Function { function, binary, kernel } => {
                let mark = if kernel == Some(true) && binary.is_none() { " [k]" } else { "" };
                vec![("binary", file_name(binary)), ("function", format!("{function}{mark}"))]
            }
            Label::Binary { binary } => vec![("binary", binary.to_string())],
            Label::Keys(values) => self
                .key_places()
                .map(|(place, key)| (key, Kind::Text.spell(&json!(values[place]))))
                .collect(),
            Label::Line(line) => vec![("line", source(line))],
            Label::Address { binary, offset, function_offset, line } => vec![
                ("binary", file_name(binary)),
                ("offset", or_absent(offset.map(|it| format!("{it:#x}")))),
                ("in function", or_absent(function_offset.map(|it| format!("+{it:#x}")))),
                ("line", source(line)),
            ],
        }
    }
}

pub(super) fn percent(share: Option<f64>) -> String {
    match share.map(|share| share * 100.0) {
        None => ABSENT.into(),
        Some(percent) if 0.0 < percent && percent < 0.05 => "<0.1%".into(),
        Some(percent) => format!("{percent:.1}%"),
    }
}

fn points(change: Option<f64>) -> String {
    or_absent(change.map(|change| format!("{:+.1}", change * 100.0)))
}
