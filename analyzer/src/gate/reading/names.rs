//! Looks up the names that the filters and the policy mention. A name that no run has is a mistake,
//! and never a pass.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::tables::STACKS;
use iotape_format::tables::declared_columns;

use crate::gate::model::{Match, Mentions, OWN_CGROUP, own_cgroup, renamed};
use crate::gate::policy::Policy;
use crate::query::{Filters, Key, KeyValue, is_beneath, is_file_at, kernel_name, subtree};
use crate::tables::funcs::probed;
use crate::tape::{Name, Tape, collect_batches};

/// Locks are not looked up, since a lock that nobody waits for leaves no trace.
pub fn look_up(
    tape: &Tape,
    filters: &Filters,
    policy: &Policy,
    matches: &[Match],
) -> Result<Mentions> {
    let mut names = Names { tape, by_column: BTreeMap::new() };
    let mut mentions = Mentions::new();
    for (key, typed) in filters.values.iter().filter(|(key, _)| **key != "op") {
        for typed in typed {
            let local = if *key == "disk" { renamed(typed, matches) } else { typed.clone() };
            mentions.push((format!("--{key} {typed}"), names.has(key, &local)?));
        }
    }
    if filters.from.is_some() || filters.to.is_some() {
        let extent = tape.extent();
        let overlaps = filters.from.is_none_or(|from| from.resolve(&extent) < extent.end)
            && filters.to.is_none_or(|to| to.resolve(&extent) > extent.start);
        mentions.push(("the time that --from and --to choose".into(), overlaps));
    }
    let of_rules = policy.rules.iter().map(|rule| &rule.selector);
    for selector in of_rules.chain(policy.budgets.iter().map(|budget| &budget.selector)) {
        let mut note = |key, name, has| mentions.push((format!("the policy's {key} {name}"), has));
        if let Some(disk) = &selector.disk {
            note("disk", disk, names.has("disk", &renamed(disk, matches))?);
        }
        if let Some(comm) = &selector.comm {
            let family = selector.comm_family();
            let wanted = family.of_name(Name::new(comm));
            note("comm", comm, names.any("comm", |comm| family.of_name(comm) == wanted)?);
        }
        if let Some(cgroup) = &selector.cgroup {
            let is_own = cgroup == OWN_CGROUP && own_cgroup(tape).is_some();
            note("cgroup", cgroup, is_own || names.has("cgroup", cgroup)?);
        }
        if let Some((key @ "function", function)) = &selector.name {
            let is_named = |function| selector.names(function);
            note(key, function, probed(tape).any(is_named) || names.any(key, is_named)?);
        }
    }
    Ok(mentions)
}

/// A column is read when it is first asked about, from every table that has it.
struct Names<'a> {
    tape: &'a Tape,
    by_column: BTreeMap<&'static str, BTreeSet<KeyValue>>,
}

impl Names<'_> {
    /// Whether any row could pass the filter `--KEY TYPED`.
    fn has(&mut self, key: &'static str, typed: &str) -> Result<bool> {
        let tape = self.tape;
        let number = typed.parse().map_or(KeyValue::Null, KeyValue::Number);
        Ok(match key {
            "disk" => {
                let disk = kernel_name(typed, tape);
                tape.watched(disk)
                    || self.any(key, |it| it == disk)?
                    || self.any("partition", |it| it == disk)?
            }
            "pid" => {
                self.values(key)?.contains(&number) || self.values("ns_pid")?.contains(&number)
            }
            "tid" => self.values(key)?.contains(&number),
            "cgroup" => {
                let is_match = |cgroup| is_beneath(Some(cgroup), &subtree(typed));
                let of_command = tape.manifest().options.command_cgroup.as_deref().map(Name::new);
                of_command.is_some_and(is_match) || self.any(key, is_match)?
            }
            "file" => self.any(key, |file| is_file_at(file, typed))?,
            _ => self.any(key, |name| name.as_str() == typed)?,
        })
    }

    fn any(&mut self, column: &'static str, test: impl Fn(Name) -> bool) -> Result<bool> {
        Ok(self.values(column)?.iter().filter_map(|value| value.name()).any(test))
    }

    fn values(&mut self, column: &'static str) -> Result<&BTreeSet<KeyValue>> {
        if !self.by_column.contains_key(column) {
            // A function that is only in a stack was not timed, so `stacks` is left out.
            let tables = self.tape.tables().keys().filter(|table| {
                *table != STACKS.name && declared_columns(table).iter().any(|it| it.name == column)
            });
            let segments = tables.flat_map(|table| self.tape.segments(table));
            let values = collect_batches(segments, &[column], |values: &mut BTreeSet<_>, rows| {
                values.extend(rows.split(&[Key::new(column)]).parts().map(|(value, _)| value[0]));
            })?;
            self.by_column.insert(column, values);
        }
        Ok(&self.by_column[column])
    }
}
