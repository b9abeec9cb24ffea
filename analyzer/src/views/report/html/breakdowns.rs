//! Tables that the script narrows to any time: figures for each group of rows, cell by cell.

use std::collections::BTreeMap;

use anyhow::Result;
use maud::{Markup, html};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::caveat::Caveats;
use crate::frequencies::Frequencies;
use crate::merge::{Max, Merge, merge_fields};
use crate::output::ABSENT;
use crate::output::html::json_bytes;
use crate::output::html::text::{name, sentence};
use crate::query::{Cells, Fold, Key, KeyValue, Scan, Slices, Table, Tally, whole};
use crate::tables::WAITS;
use crate::tables::block::{Io, Part, Totals};
use crate::tape::{Field, Name, RowState, Rows};

/// The most values of one key that keep their names. The rest are counted together.
const MAX_NAMES: usize = 100;
const MAX_NOTES: usize = 5;
const OTHERS: &str = "(others)";

const SUBMITTER: [Key; 4] = [Key::DISK, Key::COMM, Key::CGROUP, Key::FILE];

/// In the order in which the script reads them.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// Finished requests, or any other table's rows.
    rows: u64,
    bytes: u64,
    /// The rows that were seen from start to finish, and their time.
    timed: u64,
    ns: u64,
    /// The time that was seen of the other rows.
    untimed_ns: u64,
    /// The part of sleeps' time in which their threads waited for a CPU.
    delay_ns: u64,
    unfinished: u64,
    errors: u64,
    max_ns: Max<u64>,
}
merge_fields!(Figures: rows, bytes, timed, ns, untimed_ns, delay_ns, unfinished, errors, max_ns);

impl Figures {
    pub fn add(&mut self, state: RowState, ns: Option<u64>, delay_ns: Option<u64>) {
        let timed_ns = ns.filter(|_| state == RowState::Done);
        self.merge(Self {
            rows: 1,
            bytes: 0,
            timed: timed_ns.is_some().into(),
            ns: timed_ns.unwrap_or(0),
            untimed_ns: ns.unwrap_or(0) - timed_ns.unwrap_or(0),
            delay_ns: delay_ns.min(ns).unwrap_or(0),
            unfinished: state.is_unfinished().into(),
            errors: 0,
            max_ns: Max(timed_ns),
        });
    }

    /// Each cell's number and then its figures, end to end.
    pub fn flattened(cells: &Cells<Self>) -> Vec<u64> {
        let numbers = |(cell, it): (&usize, &Self)| {
            let Self { rows, bytes, timed, ns, untimed_ns, delay_ns, unfinished, errors, max_ns } =
                *it;
            [
                *cell as u64,
                rows,
                bytes,
                timed,
                ns,
                untimed_ns,
                delay_ns,
                unfinished,
                errors,
                max_ns.0.unwrap_or(0),
            ]
        };
        cells.iter().flat_map(numbers).collect()
    }
}

type Groups<T> = FxHashMap<Vec<KeyValue>, T>;

/// For each key, the values that keep their names.
pub struct Named(Vec<FxHashSet<KeyValue>>);

impl Named {
    /// Counts the requests of each comm, cgroup and file, of which there may be too many to slice.
    pub fn count<'a>(scan: &Scan<'a>) -> Fold<'a, [Frequencies<KeyValue>; 4]> {
        scan.fold(SUBMITTER.map(|key| key.column), |all: &mut [Frequencies<_>; 4], rows| {
            for (counts, key) in all.iter_mut().zip(&SUBMITTER) {
                rows.count_by(key).for_each(|(value, count)| counts.add(value, count));
            }
        })
    }

    /// The `most` heaviest values of each key. Those that findings speak of come first.
    pub fn new(weights: &[Frequencies<KeyValue>], cited: &[Name], most: usize) -> Self {
        let keep = |weights: &Frequencies<KeyValue>| {
            let mut ranked = weights.ranked();
            ranked.sort_by_key(|(value, _)| value.name().is_some_and(|it| !cited.contains(&it)));
            ranked.into_iter().take(most).map(|(value, _)| value).collect()
        };
        Self(weights.iter().map(keep).collect())
    }

    fn rename(&self, values: &[KeyValue], others: KeyValue) -> Vec<KeyValue> {
        let keep = |(value, named): (&KeyValue, &FxHashSet<_>)| {
            if named.contains(value) { *value } else { others }
        };
        values.iter().zip(&self.0).map(keep).collect()
    }
}

pub struct Breakdown<'a> {
    scan: Scan<'a>,
    keys: Vec<Key>,
    slices: &'a Slices,
    pub fold: Fold<'a, Cells<Groups<Figures>>>,
}

impl<'a> Breakdown<'a> {
    /// `counts` are from [`Named::count`].
    pub fn of_requests(
        scan: &Scan<'a>,
        slices: &'a Slices,
        counts: &[Frequencies<KeyValue>],
        cited: &[Name],
    ) -> Result<Self> {
        let scan = scan.countable(&SUBMITTER, &mut Caveats::default())?;
        let (named, others) = (Named::new(counts, cited, MAX_NAMES), others());
        let part = Part::fullest([scan.tape]);
        let add = move |groups: &mut Groups<Figures>, rows: Rows| {
            let read = rows.reader::<Io>();
            for (values, members) in rows.split(&SUBMITTER).parts() {
                let mut own = Figures::default();
                for io in members.iter().map(|row| read(*row)) {
                    let (ns, is_unfinished) = (io.measured(part), io.is_unfinished());
                    own.rows += u64::from(!is_unfinished);
                    own.unfinished += u64::from(is_unfinished);
                    own.bytes.merge(io.delivered_bytes() * u64::from(!is_unfinished));
                    own.errors += u64::from(io.error != 0 && !is_unfinished);
                    own.timed += u64::from(ns.is_some());
                    own.ns.merge(ns.unwrap_or(0));
                    own.max_ns.add(ns);
                }
                groups.entry(named.rename(values, others)).or_default().merge(own);
            }
        };
        let columns = Totals::columns().into_iter().chain(SUBMITTER.map(|key| key.column));
        Ok(Self { fold: slices.fold(&scan, columns, add), scan, keys: SUBMITTER.into(), slices })
    }

    /// Of any table that follows threads.
    pub fn of_threads(scan: Scan<'a>, keys: &'static [Key], slices: &'a Slices) -> Self {
        let Table { length, name, .. } = *scan.table;
        let delay = if name == WAITS.name { "delay_ns" } else { "" };
        // A tracepoint's rows are instants, and may have a field of that name.
        let state = if length.columns().is_empty() { "" } else { "state" };
        let columns = keys.iter().map(|key| key.column).chain([delay, state]);
        let add = move |groups: &mut Groups<Figures>, rows: Rows| {
            let (state, length_ns) = (RowState::reader(rows, state), length.reader(rows));
            let delay_ns = Option::<u64>::reader(rows, delay);
            for (values, members) in rows.split(keys).parts() {
                let own = groups.entry(values.into()).or_default();
                members.iter().for_each(|&row| own.add(state(row), length_ns(row), delay_ns(row)));
            }
        };
        let fold = slices.fold(&scan, columns.filter(|it| !it.is_empty()), add);
        Self { fold, scan, keys: keys.into(), slices }
    }

    /// Where the script draws the table of `id`.
    pub fn place(id: &str, title: &str) -> Markup {
        html! { h3 { (name(title)) } .narrowed #{ (id) "-table" } {} }
    }

    /// Fewer values keep their names until the data takes at most `room` bytes. `command` gives the
    /// same figures, once the script has added `--by` and a window.
    pub fn script_data(self, command: String, cited: &[Name], room: usize) -> Result<Value> {
        let Self { scan, keys, slices, fold } = self;
        let mut groups = Groups::<Cells<Figures>>::default();
        for (cell, found) in fold.finish()? {
            found
                .into_iter()
                .for_each(|(values, it)| _ = groups.entry(values).or_default().insert(cell, it));
        }
        let mut weights = vec![Frequencies::default(); keys.len()];
        for (values, cells) in &groups {
            let weight = whole(cells).map(|it| it.ns.saturating_add(it.untimed_ns).max(it.rows));
            let weight = weight.fold(0, u64::saturating_add);
            weights.iter_mut().zip(values).for_each(|(it, value)| it.add(*value, weight));
        }
        let mut most = MAX_NAMES;
        let groups = loop {
            let (named, others) = (Named::new(&weights, cited, most), others());
            let mut merged = BTreeMap::<_, Cells<Figures>>::new();
            for (values, cells) in &groups {
                Merge::merge(
                    merged.entry(named.rename(values, others)).or_default(),
                    cells.clone(),
                );
            }
            let group = |(values, cells): (&Vec<KeyValue>, _)| {
                json!([Vec::from_iter(values.iter().map(spelled)), Figures::flattened(cells)])
            };
            let data = Value::from_iter(merged.iter().map(group));
            if most == 0 || json_bytes(&data) <= room {
                break data;
            }
            most = most * 2 / 3;
        };
        let (tape, table) = (scan.tape, scan.table.name);
        let (observed, covered) =
            (scan.coverage()?.observed(None), tape.covered(table, &scan.filter.window));
        let covered_ns = |slice| Some(covered.as_ref()?.ns_within(&slice));
        let is_gap = |slice| !observed.gaps(&tape.clamp(&slice)).is_empty();
        Ok(json!({
            "id": table,
            "noun": scan.table.noun,
            "command": command,
            "keys": Vec::from_iter(keys.iter().map(|key| key.name)),
            "groups": groups,
            "notes": Vec::from_iter(scan.notes.iter().take(MAX_NOTES).map(|it| sentence(&it.to_string()))),
            "covered": Vec::from_iter(slices.spans().map(covered_ns)),
            "isGap": Vec::from_iter(slices.spans().map(is_gap)),
        }))
    }
}

fn others() -> KeyValue {
    KeyValue::Text(Name::new(OTHERS))
}

pub fn spelled(value: &KeyValue) -> String {
    match value {
        KeyValue::Number(number) => number.to_string(),
        KeyValue::Text(text) => name(text.as_str()),
        KeyValue::Null => ABSENT.into(),
    }
}
