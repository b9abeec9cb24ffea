//! Selects the series that a rule or a budget of the policy applies to.

use std::path::Path;

use crate::gate::model::{
    BLOCK, COMMAND, OWN_CGROUP, SeriesKey, bare, descriptor, gated, own_cgroup,
};
use crate::query::{Filters, Gate, Key};
use crate::tape::{Name, Tape};

#[derive(Clone, Default, PartialEq)]
pub struct Selector {
    pub disk: Option<String>,
    pub op: Option<String>,
    /// For a table besides `block`: the key that names its series, and a pattern for that.
    pub name: Option<(&'static str, String)>,
    pub comm: Option<String>,
    pub cgroup: Option<String>,
    /// It selects among the rows about a COMMAND.
    pub is_of_command: bool,
}

impl Selector {
    pub fn table(&self) -> &'static str {
        let is_named =
            |gate: &Gate| self.name.as_ref().is_some_and(|(key, _)| gate.keys[0].name == *key);
        let unnamed = if self.is_of_command { COMMAND } else { BLOCK };
        gated().find(|(_, gate)| is_named(gate)).map_or(unnamed, |(table, _)| table.name)
    }

    pub fn subject(&self) -> SeriesKey {
        let keys = self.named().map(|(key, value)| (key, Some(Name::new(value))));
        SeriesKey { table: self.table(), keys: keys.collect() }
    }

    /// `filters`, with the selector's keys in place of the same filters from the command line.
    pub fn narrow(&self, filters: &Filters, tape: &Tape) -> Filters {
        let mut filters = filters.clone();
        filters.comm_family = self.comm.is_some().then(|| self.comm_family());
        let own = own_cgroup(tape).filter(|_| self.cgroup.as_deref() == Some(OWN_CGROUP));
        let cgroup = own.map(Into::into).or(self.cgroup.clone());
        let own =
            [("disk", &self.disk), ("op", &self.op), ("comm", &self.comm), ("cgroup", &cgroup)];
        own.into_iter()
            .filter(|(_, value)| value.is_some())
            .fold(filters, |all, (key, value)| all.with(key, value))
    }

    /// Whether `name` matches the selector's function or lock. A C++ function's parameters may be
    /// left out.
    pub fn names(&self, name: Name) -> bool {
        let name = name.as_str();
        let bare = name.rmatch_indices('(').map(|(at, _)| &name[..at]).filter(|it| !it.is_empty());
        let mut forms = bare.chain([name]);
        self.name.as_ref().is_some_and(|(_, pattern)| forms.any(|form| fits(pattern, form)))
    }

    pub fn matches(&self, subject: &SeriesKey) -> bool {
        let rooted = |path: &str| Path::new("/").join(path);
        let has = |(key, wanted): (&str, &str)| {
            subject.get(key).is_some_and(|value| match key {
                "disk" => value.as_str() == bare(wanted),

                "comm" => value == self.comm_family().of_name(Name::new(wanted)),
                "cgroup" => rooted(value.as_str()).starts_with(rooted(wanted)),
                "op" => value.as_str() == wanted,
                _ => self.names(value),
            })
        };
        subject.table == self.table() && self.named().all(has)
    }

    /// Maps a thread's comm to the comm of its row. A selector with a full name, such as
    /// `jbd2/sda1-8`, matches that thread alone.
    pub fn comm_family(&self) -> Key {
        match (self.table(), &self.comm) {
            (BLOCK, Some(comm)) if comm.contains('/') => Key::COMM,
            (table, _) => descriptor(table).1.comm,
        }
    }

    fn named<'a>(&'a self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let named = |(key, value): (_, &'a Option<String>)| Some((key, value.as_deref()?));
        let name = self.name.iter().map(|(key, pattern)| (*key, pattern.as_str()));
        let before = [("disk", &self.disk), ("op", &self.op)].into_iter().filter_map(named);
        before
            .chain(name)
            .chain([("comm", &self.comm), ("cgroup", &self.cgroup)].into_iter().filter_map(named))
    }
}

/// Glob matching in which only `*` is special, since symbols contain the other glob characters:
/// `operator[]`.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.rsplit_once('*') else { return pattern == name };
    let mut pieces = head.split('*');
    let rest =
        name.strip_suffix(tail).zip(pieces.next()).and_then(|(it, first)| it.strip_prefix(first));
    rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_names() {
        let names = |pattern: &str, name| {
            Selector { name: Some(("function", pattern.into())), ..Selector::default() }
                .names(Name::new(name))
        };
        for pattern in ["*", "db::*", "*::get", "d*::*t", "db::get", "db::get(char**)", "db::get*"]
        {
            assert!(names(pattern, "db::get(char**)"), "{pattern}");
        }
        for pattern in ["", "get", "db::ge", "db::g?t", "*::put", "db::get*get", "b*"] {
            assert!(!names(pattern, "db::get(char**)"), "{pattern}");
        }
        assert!(names("Map::operator[]", "Map::operator[](int) const"));
    }
}
