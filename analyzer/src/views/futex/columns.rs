//! The columns of `iotape futex`.

use anyhow::Result;
use serde_json::{Value, json};

use super::counts::{Counts, Sum};
use super::{Futexes, kind};
use crate::output::{Columns, Section, View};
use crate::query::{Key, Statistic, Unit};
use crate::tables::futex::{LOCK, sample};
use crate::views::grouped::Row;

impl<'a> View for Futexes<'a> {
    type Row = Row<Counts>;

    fn columns(&self) -> Columns<'_, Self::Row> {
        let sum = |sum: Sum| move |row: &Self::Row| row.group.tally[sum];
        let has_woken = |row: &Self::Row| row.group.tally.most_woken.0.is_some();
        let (seen, place) = (|row: &_| Some(self.lock(row)?.0), |row: &_| Some(self.lock(row)?.1));
        let priorities = |row: &Self::Row| row.group.tally.priorities.0;
        let others = [Key::HOST, Key::CGROUP].into_iter().filter(|key| self.is_by(*key));
        let columns = (self.grouping.interval_columns::<Counts>())
            .with("kind", kind)
            .when(self.is_by(LOCK), |columns| {
                columns
                    .with("address", |row| self.address(row))
                    .with("name", |row| self.lock(row).map(|(seen, place)| seen.name(place)))
                    .with("symbol", move |row| place(row)?.symbol)
                    .with("file", move |row| place(row)?.file)
                    .with("offset", move |row| place(row)?.offset)
                    .with("shared", move |row| seen(row).map(|seen| seen.shared))
                    .with("processes", move |row| seen(row).map(|seen| seen.pids.len()))
                    .with("waited_in", |row| self.parties(row).0)
                    .with("holder", |row| self.parties(row).1?.comm)
                    .with("held_in", |row| self.parties(row).2)
            })
            .with("pid", |row| self.user(row, Key::PID))
            .when(self.is_by(Key::TID), |it| it.with("tid", |row| self.user(row, Key::TID)))
            .with("comm", |row| self.user(row, Key::COMM));
        self.grouping
            .key_columns(columns, &Vec::from_iter(others), |row| &row.group)
            .with("count", sum(Sum::Waits))
            .statistics((&Statistic::ALL, &[]), Unit::Nanoseconds, Row::distribution)
            .with("total_ns", sum(Sum::WaitNs))
            .with("run_queue_ns", |row| self.run_queue_ns(row))
            .with("timeouts", sum(Sum::Timeouts))
            .with("interrupted", sum(Sum::Interrupted))
            .with("again", sum(Sum::Again))
            .with("errors", sum(Sum::Errors))
            .with("partial", sum(Sum::Partial))
            .with("unfinished", sum(Sum::Unfinished))
            .with("unfinished_ns", sum(Sum::UnfinishedNs))
            .with("wakes", sum(Sum::Wakes))
            .with("empty_wakes", |row| row.group.tally.empty_wakes())
            .with("woken", move |row| row.group.tally.if_seen(has_woken(row), Sum::Woken))
            .with("asked", move |row| row.group.tally.if_seen(has_woken(row), Sum::Asked))
            .with("broadcasts", sum(Sum::Broadcasts))
            .with("woken_by_broadcasts", sum(Sum::WokenByBroadcasts))
            .with("requeued", sum(Sum::Requeued))
            .with("herds", sum(Sum::Herds))
            .with("most_woken", |row| row.group.tally.most_woken.0)
            .with("inversions", move |row| {
                priorities(row).map(|_| row.group.tally[Sum::Inversions])
            })
            .with("waiter_priority", move |row| priorities(row).map(|(_, waiter, _)| waiter))
            .with("owner_priority", move |row| priorities(row).map(|(.., owner)| owner))
            .when(self.has_histograms, |it| it.histogram(Unit::Nanoseconds, Row::distribution))
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        self.grouping.facts(json!({ "sample": sample(self.grouping.scans[0].tape) }))
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        self.sections()
    }
}
