//! `iotape latency`: one part's distribution, for each group of rows.

use anyhow::Result;
use iotape_format::tables::BLOCK;
use serde::{Serialize, Serializer};

use super::grouping::{Group, Grouping};
use super::scope::Scope;
use super::{Answer, Distribution, Key, KeyValue};
use crate::load::{Completeness, Filters, Part, Selection, Tape};
use crate::units::counted;

#[derive(Serialize)]
pub struct Latency {
    pub part: Part,
    #[serde(skip)]
    pub by: Vec<Key>,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten, serialize_with = "under_their_names")]
    pub keys: Vec<(Key, KeyValue)>,
    #[serde(flatten)]
    pub distribution: Distribution,
    /// Finished requests that are not in the distribution, since this part was not observed.
    pub unobserved: u64,
    pub unfinished: u64,
    pub errors: u64,
    #[serde(skip)]
    pub alias: Option<String>,
}

fn under_their_names<S: Serializer>(keys: &[(Key, KeyValue)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(keys.iter().map(|(key, value)| (key.as_str(), value)))
}

pub fn analyse(tape: &Tape, filters: &Filters, by: &[Key], part: Part) -> Result<Answer<Latency>> {
    let first_mentions = by.iter().enumerate().filter(|(at, key)| !by[..*at].contains(key));
    let by: Vec<_> = first_mentions.map(|(_, key)| *key).collect();
    let selection = Selection::new(tape, filters)?;
    let mut notes = selection.notes.clone();
    let scope = Scope::choose(&selection, &by, &mut notes)?;
    let grouping = Grouping { keys: by.clone(), parts: vec![part], scope };

    let columns = [grouping.columns(), vec!["error"]].concat();
    let counts = selection.fold(&columns, || grouping.counts())?;
    let groups = counts.into_search().finish(&selection)?;

    if groups.is_empty() {
        notes.push(selection.explain_emptiness()?);
    }
    if by.contains(&Key::File) && !tape.manifest().options.files {
        notes.push("This recording was made without the files behind I/O.".into());
    }
    let last_seen = groups.iter().any(|group| group.tally.last_seen);
    let rows: Vec<_> = groups.into_iter().map(|group| row(tape, &by, group)).collect();
    notes.extend(left_out(&rows, part, last_seen));
    let recording = Completeness::of(tape, |source| source == BLOCK.name)?;
    Ok(Answer { recording, view: Latency { part, by, rows }, notes })
}

fn row(tape: &Tape, by: &[Key], group: Group) -> Row {
    let keys: Vec<_> = by.iter().copied().zip(group.values).collect();
    let alias = keys.iter().find_map(|key| match key {
        (Key::Disk, KeyValue::Text(disk)) => tape.disk(disk.as_str())?.alias.clone(),
        _ => None,
    });
    let distribution = group.distributions[0];
    Row {
        keys,
        distribution,
        unobserved: group.tally.ios - distribution.count,
        unfinished: group.tally.unfinished,
        errors: group.tally.errors.total(),
        alias,
    }
}

fn left_out(rows: &[Row], part: Part, last_seen: bool) -> impl Iterator<Item = String> {
    let unobserved = format!("whose {} time was not observed", part.as_str());
    let unfinished = match last_seen {
        true => "last seen hanging before the recording broke off",
        false => "still unfinished at the stop",
    };
    let sum = |field: fn(&Row) -> u64| rows.iter().map(field).sum::<u64>();
    [(sum(|row| row.unobserved), unobserved), (sum(|row| row.unfinished), unfinished.into())]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, why)| format!("Percentiles leave out {} {why}.", counted(count, "request")))
}
