//! Lays out the result of `iotape stalls` as a page.

use serde::Serialize;

use super::{duration, or_absent};
use crate::analyse::stalls::{Blocked, Stall, Stalls};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units::{self, count, time_of_day};

/// Beyond this many stalls, only the worst are described. JSON and CSV have the evidence for all.
const TOLD: usize = 20;
const CITED: usize = 3;
const THREADS: usize = 5;

impl View for Stalls {
    fn page(&self) -> Page {
        if self.rows.is_empty() {
            return Vec::from_iter(self.has_ios.then(|| Section::default().text(self.absence())));
        }
        let mut told = self.worst_first();
        told.truncate(TOLD);
        told.sort_by_key(|stall| stall.start_ns);
        let mut page = vec![Section::titled("Stalls").table(table(&Vec::from_iter(&self.rows)))];
        page.extend(told.into_iter().map(account));
        if self.rows.len() > TOLD {
            let more =
                format!("Those are the {TOLD} worst. --format json has the evidence for all.");
            page.push(Section::default().text(more));
        }
        page
    }

    fn blank_row(&self) -> impl Serialize {
        let has_blocked = self.rows.iter().any(|stall| stall.blocked.is_some());
        let has_system = self.rows.iter().any(|stall| stall.system.is_some());
        Stall {
            blocked: has_blocked.then(Vec::new),
            system: has_system.then(Vec::new),
            ..Stall::default()
        }
    }
}

pub fn table(rows: &[&Stall]) -> Table {
    let disks = |row: &&Stall| units::list([&row.disk].into_iter().chain(&row.also_on), 2);
    Table::default()
        .words("start", rows, |row| time_of_day(row.start_ns))
        .numbers("length", rows, |row| units::duration(row.length_ns))
        .words("disk", rows, disks)
        .words("cause", rows, |row| <&str>::from(row.cause).into())
        .words("culprit", rows, |row| row.culprit.map(|comm| comm.to_string()).unwrap_or_default())
        .unless_blank()
        .numbers("slow I/Os", rows, |row| count(row.count))
        .numbers("worst", rows, |row| units::duration(row.worst_ns))
        .numbers("normal", rows, |row| duration(row.normal_ns))
        .words("main victim", rows, |row| or_absent(row.victims.first().and_then(|one| one.comm)))
}

fn account(stall: &Stall) -> Section {
    let (when, cause) = (time_of_day(stall.start_ns), <&str>::from(stall.cause));
    let title = format!("{when} on {}: {cause}", stall.label());
    let section = Section::titled(title).text(&stall.evidence).text(stall.harm());
    let cited = stall.system.iter().flatten().take(CITED).map(|evidence| &evidence.text);
    let section = cited.fold(section, Section::text);
    match stall.blocked.as_deref() {
        None => section,
        Some([]) => section.text("No thread that was followed is seen to have waited for it."),
        Some(all) => section.table(blocked(&all[..all.len().min(THREADS)])).remainder(all, THREADS),
    }
}

fn blocked(rows: &[Blocked]) -> Table {
    Table::unbounded()
        .words("blocked thread", rows, |row| row.thread.comm.to_string())
        .numbers("tid", rows, |row| row.thread.tid.to_string())
        .numbers("for", rows, |row| units::duration(row.blocked_ns))
        .words("in", rows, |row| row.place.to_string())
}
