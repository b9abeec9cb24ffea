//! Lays out the result of `iotape sched` as a page.

use serde::Serialize;

use super::{count_or_blank, or_absent, parts};
use crate::analyse::latency::Bucket;
use crate::analyse::sched::{By, Group, Row, Sched};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units;

const SHOWN: usize = 30;

impl View for Sched {
    fn page(&self) -> Page {
        let rows = &self.rows[..self.rows.len().min(SHOWN)];
        if rows.is_empty() {
            return Vec::new();
        }
        let mut table = Table::unbounded();
        for (index, (heading, _)) in keys(self.by, rows[0].group).into_iter().enumerate() {
            let cells = rows.iter().map(|row| keys(self.by, row.group).swap_remove(index).1);
            table = table.column(heading, !matches!(heading, "comm" | "cgroup"), cells.collect());
        }
        let table = table
            .numbers("total", rows, |row| units::duration(row.total_ns))
            .distributions(rows, |row| row.distribution)
            .numbers("preempted", rows, |row| units::count(row.preempted))
            .numbers("unfinished", rows, |row| count_or_blank(row.unfinished))
            .unless_blank()
            .words("mostly behind", rows, |row| or_absent(row.behind));
        let summary = Section::titled("Run-queue delay").table(table).remainder(&self.rows, SHOWN);
        [summary].into_iter().chain(rows.iter().filter_map(|row| histogram(self.by, row))).collect()
    }

    fn blank_row(&self) -> impl Serialize {
        Row { histogram: self.has_histograms.then(|| vec![Bucket::default()]), ..Row::default() }
    }
}

/// Each key's heading and cell.
fn keys(by: By, group: Group) -> Vec<(&'static str, String)> {
    let (comm, pid) = (("comm", or_absent(group.comm)), ("pid", or_absent(group.pid)));
    match by {
        By::Thread => vec![comm, pid, ("tid", or_absent(group.tid))],
        By::Pid => vec![pid],
        By::Comm => vec![comm],
        By::Cgroup => vec![("cgroup", or_absent(group.cgroup))],
        By::Cpu => vec![("cpu", or_absent(group.cpu))],
        By::All => Vec::new(),
    }
}

fn histogram(by: By, row: &Row) -> Option<Section> {
    let keys = keys(by, row.group).into_iter().map(|(heading, cell)| format!("{heading} {cell}"));
    let title = if by == By::All { "All threads".into() } else { Vec::from_iter(keys).join(", ") };
    parts::time_histogram(title, row.histogram.as_deref())
}
