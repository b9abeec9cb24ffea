//! Says what a recording holds, for a user whose filters matched nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use super::{Key, KeyValue, Scan};
use crate::caveat::{Caveat, Held};
use crate::frequencies::Frequencies;
use crate::tape::Rows;

impl Scan<'_> {
    pub fn explain_emptiness(&self) -> Result<Caveat> {
        if self.tape.is_resumed {
            return Ok(Caveat::NoMatchInInterval);
        }
        let typed = &self.filter.typed;
        let is_asked = |key: &&Key| {
            typed.values.contains_key(key.name) || (typed.in_command && **key == Key::COMM)
        };
        let asked = Vec::from_iter(self.table.keys.iter().filter(is_asked).copied());
        // `--disk` takes partitions too.
        let listed =
            |key: Key| if key == Key::DISK { vec![key, Key::PARTITION] } else { vec![key] };
        let columns = asked.iter().flat_map(|key| listed(*key)).map(|key| key.column);
        let everything = Scan::everything(self.table, self.tape)?;
        let count = |(any, held): &mut (bool, BTreeMap<_, Frequencies<_>>), rows: Rows| {
            *any = true;
            for (key, source) in
                asked.iter().flat_map(|key| listed(*key).into_iter().map(move |it| (key, it)))
            {
                for (values, members) in rows.split(&[source]).parts() {
                    held.entry(key.name).or_default().add(Some(values[0]), members.len() as u64);
                }
            }
        };
        let (any, held) = everything.fold(columns, count).finish()?;
        if !any && !self.tape.is_partly_open() {
            return Ok(Caveat::NoRows(self.table.title));
        }
        let mut facts = Vec::from_iter(asked.iter().filter_map(|key| {
            let values = held.get(key.name)?.ranked().into_iter();
            let values = values.filter_map(|(value, _)| self.spell(*key, value?));
            Some(Held::Values(key.name, values.collect()))
        }));
        if self.tape.is_partly_open() && !facts.is_empty() {
            return Ok(Caveat::NoMatchInWindow(facts));
        }
        let Range { start, end } = self.tape.extent();
        let time = Held::Time { start_ns: start, length_ns: end.abs_diff(start) };
        facts.extend(self.filter.has_window().then_some(time));
        Ok(match self.table.key(Key::DISK.name) {
            _ if !facts.is_empty() => Caveat::NoMatch(facts),
            Some(_) => Caveat::NoneCounted,
            None => {
                format!("None of the recording's {} is a {}.", self.table.title, self.table.noun)
                    .into()
            }
        })
    }

    fn spell(&self, key: Key, value: KeyValue) -> Option<String> {
        match value {
            KeyValue::Text(disk) if key == Key::DISK => Some(self.tape.disk_label(disk)),
            KeyValue::Text(name) => Some(name.to_string()),
            KeyValue::Number(number) => Some(number.to_string()),
            KeyValue::Null => None,
        }
    }
}
