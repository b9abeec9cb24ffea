//! Looks up the disks, threads, cgroups and functions that a recording mentions in any table.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::read::{Batch, Segment, declared_columns};
use iotape_format::tables::{FUNCS, STACKS};

use super::filter::{is_beneath, kernel_name, subtree};
use super::{Name, Tape, scan, unsigned};

/// A column is read when it is first asked about, from every table that has it.
pub struct Names<'a> {
    tape: &'a Tape,
    by_column: BTreeMap<&'static str, BTreeSet<Name>>,
}

impl<'a> Names<'a> {
    pub fn new(tape: &'a Tape) -> Self {
        Self { tape, by_column: BTreeMap::new() }
    }

    pub fn has_disk(&mut self, typed: &str) -> Result<bool> {
        let name = kernel_name(typed, self.tape);
        Ok(self.tape.watched(name)
            || self.texts("disk")?.contains(&name)
            || self.texts("partition")?.contains(&name))
    }

    /// Whether any row has `pid`, on the host or in a container.
    pub fn has_pid(&self, pid: u64) -> Result<bool> {
        let pids = |column| {
            distinct(segments_with(self.tape, column), column, |batch, rows| {
                batch.integers(column, rows, |row, pid| *row = unsigned(pid));
            })
        };
        Ok(pids("pid")?.contains(&pid) || pids("ns_pid")?.contains(&pid))
    }

    pub fn has_cgroup(&mut self, typed: &str) -> Result<bool> {
        let top = subtree(typed);
        let of_command = self.tape.manifest().options.command_cgroup.as_deref().map(Name::new);
        let mut cgroups = self.texts("cgroup")?.iter().copied().chain(of_command);
        Ok(cgroups.any(|cgroup| is_beneath(Some(cgroup), &top)))
    }

    pub fn comms(&mut self) -> Result<&BTreeSet<Name>> {
        self.texts("comm")
    }

    /// The functions that were probed, whether they were called or not.
    pub fn functions(&mut self) -> Result<Vec<Name>> {
        let probed = self.tape.setting(FUNCS.name, "functions").unwrap_or_default();
        let probed = probed.split_terminator("; ").map(Name::new);
        Ok(probed.chain(self.texts("function")?.iter().copied()).collect())
    }

    fn texts(&mut self, column: &'static str) -> Result<&BTreeSet<Name>> {
        Ok(match self.by_column.entry(column) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => {
                unread.insert(distinct(segments_with(self.tape, column), column, |batch, rows| {
                    batch.texts(column, rows, Name::new, |row, name| *row = name);
                })?)
            }
        })
    }
}

/// A function that is only in a stack was not timed, so `stacks` is left out.
fn segments_with<'a>(tape: &'a Tape, column: &str) -> Vec<&'a Segment> {
    let has_it = |table: &&String| {
        *table != STACKS.name && declared_columns(table).iter().any(|it| it.name == column)
    };
    tape.tables().keys().filter(has_it).flat_map(|table| tape.segments(table)).collect()
}

fn distinct<T: Copy + Ord + Send>(
    segments: Vec<&Segment>,
    column: &str,
    decode: impl Fn(&Batch, &mut [Option<T>]) + Sync,
) -> Result<BTreeSet<T>> {
    let groups = Vec::from_iter(segments.into_iter().flat_map(Segment::row_groups));
    let found = scan::in_parallel(&groups, BTreeSet::new, |found, group| {
        group.read(&[column], |batch| {
            let mut rows = vec![None; batch.rows()];
            decode(batch, &mut rows);
            rows.dedup();
            found.extend(rows.into_iter().flatten());
        })
    })?;
    Ok(found.into_iter().flatten().collect())
}
