//! Selects the series that a rule or a budget of the policy applies to.

use std::convert::identity;
use std::path::Path;

use crate::analyse::gate::model::{BLOCK, FUNCS, FUTEX, OWN_CGROUP, SeriesKey, bare, own_cgroup};
use crate::analyse::key::role;
use crate::load::{Filters, Name, Tape};

#[derive(Clone, Default, PartialEq)]
pub struct Selector {
    pub disk: Option<String>,
    pub op: Option<String>,
    pub function: Option<String>,
    pub lock: Option<String>,
    pub comm: Option<String>,
    pub cgroup: Option<String>,
}

impl Selector {
    pub fn table(&self) -> &'static str {
        match (&self.function, &self.lock) {
            (Some(_), _) => FUNCS,
            (_, Some(_)) => FUTEX,
            _ => BLOCK,
        }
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
        for (filter, value) in [
            (&mut filters.disk, &self.disk),
            (&mut filters.op, &self.op),
            (&mut filters.comm, &self.comm),
            (&mut filters.cgroup, &cgroup),
        ] {
            if let Some(value) = value {
                *filter = vec![value.clone()];
            }
        }
        filters
    }

    /// Whether `name` matches the selector's function or lock. A C++ function's parameters may be
    /// left out.
    pub fn names(&self, name: Name) -> bool {
        let name = name.as_str();
        let bare = name.rmatch_indices('(').map(|(at, _)| &name[..at]).filter(|it| !it.is_empty());
        let mut forms = bare.chain([name]);
        let pattern = self.function.as_ref().or(self.lock.as_ref());
        pattern.is_some_and(|pattern| forms.any(|form| fits(pattern, form)))
    }

    pub fn matches(&self, subject: &SeriesKey) -> bool {
        let rooted = |path: &str| Path::new("/").join(path);
        let has = |(key, wanted): (&str, &str)| {
            subject.get(key).is_some_and(|value| match key {
                "disk" => value.as_str() == bare(wanted),
                "function" | "lock" => self.names(value),
                "comm" => value == self.comm_family()(Name::new(wanted)),
                "cgroup" => rooted(value.as_str()).starts_with(rooted(wanted)),
                _ => value.as_str() == wanted,
            })
        };
        subject.table == self.table() && self.named().all(has)
    }

    /// Maps a thread's comm to the comm of its row. A selector with a full name, such as
    /// `jbd2/sda1-8`, matches that thread alone.
    pub fn comm_family(&self) -> fn(Name) -> Name {
        match (self.table(), &self.comm) {
            (BLOCK, Some(comm)) if comm.contains('/') => identity,
            (BLOCK, _) => role,
            _ => Name::without_digits,
        }
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { disk, op, function, lock, comm, cgroup } = self;
        let keys = ["disk", "op", "function", "lock", "comm", "cgroup"];
        let all = keys.into_iter().zip([disk, op, function, lock, comm, cgroup]);
        all.filter_map(|(key, value)| Some((key, value.as_deref()?)))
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
            Selector { function: Some(pattern.into()), ..Selector::default() }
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
