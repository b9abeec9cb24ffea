//! Reads any gated table into series, through its descriptor.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::counts::{Counting, Counts};
use crate::caveat::Caveats;
use crate::gate::model::{BLOCK, Cause, Kind, Series, SeriesKey, SeriesPart, Untimed, cgroup_name};
use crate::gate::statistics::{BATCHES, Sketch, TimeBatches, TotalWithVariance};
use crate::merge::{Bins, merge_fields};
use crate::query::{
    Aggregate, Filters, Gate, Group, GroupBy, Key, KeyValue, Measure, Outcomes, Rename, Scan,
    Table, run_round,
};
use crate::tape::{Field, Name, RowState, Rows, Tape, row};

/// Stands for everything that has no lasting name, such as a lock that lies in no global.
const UNNAMED: &str = "(unnamed)";

/// The keys that split each table's own series further.
#[derive(Clone, Copy, Default)]
pub struct By {
    pub comm: bool,
    pub cgroup: bool,
}

pub struct Reader<'a> {
    /// The rows that are gated.
    pub scan: Scan<'a>,
    pub gate: Gate,
    rename: Option<Rename>,
}

/// What the second pass finds of one series.
#[derive(Default)]
struct Sketched {
    /// A sketch for each kind and measure.
    kinds: BTreeMap<Kind, Bins<Sketch>>,
    errors: [u64; BATCHES],
}
merge_fields!(Sketched: kinds, errors);

impl<'a> Reader<'a> {
    pub fn new(
        table: &'static Table,
        tape: &'a Tape,
        filters: &Filters,
        notes: &mut Caveats,
    ) -> Result<Self> {
        let gate = table.gate.expect("only gated tables are read");
        let mut scan = Scan::new(table, tape, &filters.for_table(table))?;
        notes.extend(scan.notes.clone());
        let rename =
            gate.series.map(|series| series(tape)).transpose()?.map(|(is_gated, rename)| {
                scan = scan.and(is_gated);
                rename
            });
        Ok(Self { scan, gate, rename })
    }

    /// The name of a series, from the value of the table's first key.
    pub fn name(&self, value: KeyValue) -> Name {
        match &self.rename {
            Some(rename) => rename(value).unwrap_or_else(|| Name::new(UNNAMED)),
            None => value.name().unwrap_or_default(),
        }
    }

    /// Adds each series to `into`, and returns its counts.
    pub fn read(
        &self,
        by: By,
        into: &mut BTreeMap<SeriesKey, Series>,
        notes: &mut Caveats,
    ) -> Result<BTreeMap<SeriesKey, Counts>> {
        let (table, mut keys) = (self.scan.table, self.gate.keys.to_vec());
        keys.extend((by.comm || self.rename.is_some()).then_some(self.gate.comm));
        keys.extend(by.cgroup.then_some(Key::CGROUP));
        let regroup = |values: &[KeyValue]| {
            let (mut values, name) = (values.to_vec(), self.name(values[0]));
            values[0] = KeyValue::Text(name);
            // What has no name is told apart by who waits for it.
            if self.rename.is_some() && !by.comm && name.as_str() != UNNAMED {
                values[1] = KeyValue::Null;
            }
            Some(values)
        };
        let (scan, counting) = (self.scan.countable(&keys, notes)?, Counting::new(&self.scan));
        let mut groups =
            GroupBy::<Outcomes>::new(vec![scan.clone()], &keys, table.measures).regrouped(regroup);
        let mut counts = counting.fold(&scan, &keys, regroup);
        run_round([&mut groups as &mut dyn Aggregate, &mut counts])?;
        let (groups, mut counts) = (groups.finish()?, counts.finish()?);
        let mut sketched = self.sketch(&scan, &keys, regroup, &counting, &counts)?;
        notes.extend(counts.values().filter_map(Counts::sampling));
        let is_block = table.name == BLOCK;
        if is_block {
            notes.extend(groups.is_empty().then(|| self.scan.explain_emptiness()).transpose()?);
            notes.extend(Outcomes::left_out(
                groups.iter().map(Group::outcomes),
                table,
                &table.measures[0],
            ));
        }
        let mut by_subject = BTreeMap::new();
        for Group { values, tally, distributions, .. } in groups {
            let subject = self.subject(by, &keys, &values);
            let (own, Sketched { kinds, errors }) = (
                counts.remove(&*values).unwrap_or_default(),
                sketched.remove(&*values).unwrap_or_default(),
            );
            let events = if is_block { tally.finished } else { distributions[0].count };
            let parts = table.measures.iter().zip(distributions).map(|(measure, distribution)| {
                SeriesPart {
                    name: measure.name,
                    cause: Cause::of_part(&subject, measure),
                    distribution,
                }
            });
            let sketches = |bins: Bins<Sketch>| bins.into_first(table.measures.len()).collect();
            let series = Series {
                events,
                parts: parts.collect(),
                kinds: kinds.into_iter().map(|(kind, bins)| (kind, sketches(bins))).collect(),
                errors: is_block.then(|| TotalWithVariance::from_batches(errors, events)),
                untimed: if is_block { Untimed::default() } else { own.untimed },
            };
            into.insert(subject.clone(), series);
            by_subject.insert(subject, own);
        }
        Ok(by_subject)
    }

    fn subject(&self, by: By, keys: &[Key], values: &[KeyValue]) -> SeriesKey {
        let named =
            keys.iter().zip(values).filter_map(|(key, value)| match (key.name, value.name()) {
                ("comm", None) if !by.comm => None,
                ("cgroup", path) => {
                    Some((key.name, path.map(|path| cgroup_name(self.scan.tape, path))))
                }
                named => Some(named),
            });
        SeriesKey { table: self.scan.table.name, keys: named.collect() }
    }

    /// Rows count once each. One recording samples all calls alike, so their percentiles need no
    /// weights, and their noise is that of the rows that were kept.
    fn sketch(
        &self,
        scan: &Scan,
        keys: &[Key],
        regroup: impl Fn(&[KeyValue]) -> Option<Vec<KeyValue>> + Sync,
        counting: &Counting,
        counts: &FxHashMap<Vec<KeyValue>, Counts>,
    ) -> Result<FxHashMap<Vec<KeyValue>, Sketched>> {
        row! {
            struct Event {
                time_ns: i64,
                state: RowState,
                error: i64,
            }
        }
        let batches: FxHashMap<_, TimeBatches> =
            counts.iter().map(|(of, it)| (of, it.batches())).collect();
        let (measures, all_keys) = (scan.table.measures, [keys, self.gate.kinds].concat());
        let add = |all: &mut FxHashMap<_, Sketched>, rows: Rows| {
            let (read, measured) = (rows.reader::<Event>(), Measure::of_batch(measures, rows));
            for (values, members) in rows.split(&all_keys).parts() {
                let (values, kind) = values.split_at(keys.len());
                let Some((values, batches)) =
                    regroup(values).and_then(|it| batches.get_key_value(&it))
                else {
                    continue;
                };
                let Sketched { kinds, errors } = all.entry(values.to_vec()).or_default();
                let kind = Kind {
                    size: kind.iter().find_map(|value| value.number()).map(i64::unsigned_abs),
                    comm: kind.iter().find_map(|value| value.name()),
                };
                for &row in members {
                    let event = read(row);
                    let batch = batches.holding(counting.slicing.slice(event.time_ns));
                    errors[batch] += u64::from(event.error != 0 && event.state.is_finished());
                    for (part, values) in measured.iter().enumerate() {
                        if let Some(ns) = values[row as usize] {
                            kinds.entry(kind).or_default().at(part).add(batch, ns);
                        }
                    }
                }
            }
        };
        let columns = all_keys.iter().map(|key| key.column).chain(Measure::columns_of(measures));
        scan.fold(columns.chain(Event::columns()), add).finish()
    }
}
