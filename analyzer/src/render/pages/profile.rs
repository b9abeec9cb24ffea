//! Lays out the result of `iotape profile` as a page.

use serde::Serialize;

use super::{ABSENT, or_absent};
use crate::analyse::profile::{
    Breakdown, By, Change, Label, Line, Profile, Row, Shares, WeighedBy,
};
use crate::load::stacks::Frame;
use crate::load::{Name, Thread};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units::{self, counted};

const SHOWN_BY_DEFAULT: usize = 20;

impl View for Profile {
    fn page(&self) -> Page {
        let [start, end] = [self.start_ns, self.end_ns].map(units::time_of_day);
        let zone = if self.start.is_some() { " UTC" } else { "" };
        let mut section = Section::titled(format!("CPU from {start} to {end}{zone}"));
        if self.samples > 0 {
            section = section.text(self.summary());
        }
        if let Some(focus) = &self.focus {
            let what = match self.breakdown {
                Breakdown::Callers => "Callers",
                Breakdown::Callees => "Callees",
                Breakdown::Lines => "Lines",
                _ => "Addresses",
            };
            let [own, children] =
                [focus.shares.self_share, focus.shares.children_share].map(percent);
            section = section
                .text(format!("{what} of {} (self {own}, children {children}):", focus.function));
        }
        if self.rows.is_empty() {
            return vec![section.text("none")];
        }
        let shown = self.limit.unwrap_or(SHOWN_BY_DEFAULT).min(self.rows.len());
        let rows = &self.rows[..shown];
        vec![section.table(with_labels(self.figures(rows), rows)).remainder(&self.rows, shown)]
    }

    fn blank_row(&self) -> impl Serialize {
        Row {
            label: self.breakdown.label(Thread::default(), &Frame::default()),
            shares: Shares::default(),
            change: self.base_samples.map(|_| Change::default()),
        }
    }
}

impl Profile {
    fn summary(&self) -> String {
        let weight = match self.weighed_by {
            WeighedBy::Samples => "of equal weight",
            WeighedBy::Period => "weighed by their periods",
        };
        let [user, kernel] = [self.user_share, self.kernel_share].map(percent);
        let split = match self.kernel_share {
            Some(_) => format!("{user} user, {kernel} kernel"),
            None => "user code only".into(),
        };
        let base = self.base_samples.map(|it| format!(" The base has {}.", units::count(it)));
        let samples = counted(self.samples, "sample");
        format!("{samples}, {weight}: {split}.{}", base.unwrap_or_default())
    }

    fn figures(&self, rows: &[Row]) -> Table {
        let is_comparison = self.base_samples.is_some();
        let change = |row: &Row| row.change.unwrap_or_default();
        let mut table =
            Table::unbounded().numbers("self", rows, |row| percent(row.shares.self_share));
        if is_comparison {
            table = table
                .numbers("base", rows, |row| percent(change(row).base_self_share))
                .numbers("change", rows, |row| points(change(row).self_change));
        }
        let mut samples: fn(&Row) -> u64 = |row| row.shares.self_samples;
        match self.breakdown {
            Breakdown::Lines | Breakdown::Addresses => {}
            Breakdown::By(By::Comm | By::Thread) => {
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
        table.numbers("samples", rows, |row| units::count(samples(row)))
    }
}

/// Adds the label columns. The longest comes last, where it pushes no other column aside.
fn with_labels(mut table: Table, rows: &[Row]) -> Table {
    let Some(first) = rows.first() else { return table };
    for (index, (heading, _)) in cells(&first.label).into_iter().enumerate() {
        let cell = |row: &Row| cells(&row.label).swap_remove(index).1;
        table = table.words(heading, rows, cell).unless_blank();
    }
    table
}

fn cells(label: &Label) -> Vec<(&'static str, String)> {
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
        Label::Comm { comm } => vec![("comm", comm.to_string())],
        Label::Thread(Thread { pid, tid, comm }) => {
            vec![("pid", pid.to_string()), ("tid", tid.to_string()), ("comm", comm.to_string())]
        }
        Label::Line(line) => vec![("line", source(line))],
        Label::Address { binary, offset, function_offset, line } => vec![
            ("binary", file_name(binary)),
            ("offset", or_absent(offset.map(|it| format!("{it:#x}")))),
            ("in function", or_absent(function_offset.map(|it| format!("+{it:#x}")))),
            ("line", source(line)),
        ],
    }
}

fn percent(share: Option<f64>) -> String {
    match share.map(|share| share * 100.0) {
        None => ABSENT.into(),
        Some(percent) if 0.0 < percent && percent < 0.05 => "<0.1%".into(),
        Some(percent) => format!("{percent:.1}%"),
    }
}

fn points(change: Option<f64>) -> String {
    or_absent(change.map(|change| format!("{:+.1}", change * 100.0)))
}
