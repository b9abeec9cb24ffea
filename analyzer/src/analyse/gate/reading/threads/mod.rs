//! Reads the `funcs` and `futex` tables into the gate's series.

mod folds;
mod readings;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::CallEnding;
use rustc_hash::FxHashMap;

use crate::analyse::gate::model::{
    Cause, Contention, FUNCS, FUTEX, Run, Series, SeriesKey, SeriesPart, cgroup_name,
};
use crate::analyse::gate::statistics::Slicing;
use crate::analyse::{Key, group_stats};
use crate::load::calls::Call;
use crate::load::futex::{Futex, Place, places};
use crate::load::{Filters, Name, Part, Tape, ThreadRow, ThreadScan, ThreadTable};
use folds::Tally;
pub use readings::readings;

/// Stands for every lock that lies in no global, since its address differs from run to run.
const UNNAMED_LOCK: &str = "(unnamed)";

/// The rows of a table that is gated by name.
trait Gated: ThreadTable {
    /// The name's key in results and in the policy.
    const KEY: &str;
    const CAUSE: Cause;

    /// The row's function or lock. `None` for a row that is not gated.
    fn name(&self, locks: &Locks) -> Option<Name>;
    fn weight(&self) -> u64;
    fn has_escaped(&self) -> bool {
        false
    }
    /// The comm that sets an event's [`Kind`]. Events of one kind are expected to take equally
    /// long.
    fn kind(comm: Name) -> Option<Name>;
}

struct Locks {
    places: FxHashMap<i64, Place>,
    unnamed: Name,
}

/// The binary is left out, since two builds seldom have one path.
impl Gated for Call {
    const KEY: &str = "function";
    const CAUSE: Cause = Cause::Function;

    fn name(&self, _: &Locks) -> Option<Name> {
        Some(self.function)
    }

    fn weight(&self) -> u64 {
        1
    }

    fn has_escaped(&self) -> bool {
        self.ending == Some(CallEnding::TailCall)
    }

    fn kind(comm: Name) -> Option<Name> {
        Some(comm.without_digits())
    }
}

/// The offset in a global is left out: it moves when a struct gains a field, and which lock of an
/// array is hot is often chance.
impl Gated for Futex {
    const KEY: &str = "lock";
    const CAUSE: Cause = Cause::Contention;

    fn name(&self, locks: &Locks) -> Option<Name> {
        let symbol = || locks.places.get(&self.lock?)?.symbol;
        self.is_contention().then(|| symbol().unwrap_or(locks.unnamed))
    }

    fn weight(&self) -> u64 {
        self.weight
    }

    /// A wait is as long as the holder makes it, whoever waits.
    fn kind(_: Name) -> Option<Name> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    name: Name,
    comm: Option<Name>,
    cgroup: Option<Name>,
}

struct Reader<'a, D> {
    rows: ThreadScan<'a, D>,
    locks: Locks,
    /// The part of the recording that the filters leave.
    window: Range<i64>,
}

/// Adds the `funcs` and `futex` series to `run`, for whichever of the two it recorded.
pub fn read(tape: &Tape, filters: &Filters, keys: &[Key], run: &mut Run) -> Result<()> {
    if run.sources.contains(&FUNCS) {
        Reader::<Call>::new(tape, filters, &mut run.notes)?.series(keys, &mut run.series)?;
    }
    if run.sources.contains(&FUTEX) {
        let reader = Reader::<Futex>::new(tape, filters, &mut run.notes)?;
        let mut tallies = reader.series(keys, &mut run.series)?;
        let mut all = Tally::default();
        tallies.values().for_each(|tally| all.merge(tally));
        run.notes.extend(all.sampling_note());
        tallies.insert(SeriesKey::all_locks(), all);
        let length_ns = reader.window.end.abs_diff(reader.window.start);
        let contention =
            |tally: Tally| Contention { waits: tally.all, time: tally.time(length_ns) };
        run.contention = tallies.into_iter().map(|(of, tally)| (of, contention(tally))).collect();
    }
    Ok(())
}

impl<'a, D: Gated> Reader<'a, D> {
    fn new(tape: &'a Tape, typed: &Filters, notes: &mut Vec<String>) -> Result<Self> {
        // `--disk` and `--op` select block I/O, and do not filter the other sources.
        let filters = Filters { disk: Vec::new(), op: Vec::new(), ..typed.clone() };
        let rows = ThreadScan::new(tape, &filters)?;
        notes.extend(rows.notes.iter().cloned());
        let places = if D::TABLE == FUTEX { places(tape)? } else { Default::default() };
        let (extent, chosen) = (tape.extent(), &rows.filter.window);
        let start = extent.start.max(chosen.start);
        let window = start..extent.end.min(chosen.end).max(start);
        Ok(Self { rows, locks: Locks { places, unnamed: Name::new(UNNAMED_LOCK) }, window })
    }

    fn series(
        &self,
        keys: &[Key],
        into: &mut BTreeMap<SeriesKey, Series>,
    ) -> Result<BTreeMap<SeriesKey, Tally>> {
        let [by_comm, by_cgroup] = [Key::Role, Key::Cgroup].map(|key| keys.contains(&key));
        let group = |row: &ThreadRow<D>| {
            let name = row.detail.name(&self.locks)?;
            let comm =
                (by_comm || name == self.locks.unnamed).then(|| row.thread.comm.without_digits());
            Some(Group { name, comm, cgroup: row.cgroup.filter(|_| by_cgroup) })
        };
        let mut tallies = self.tally(group)?;
        let mut sketches = self.sketch(group, &tallies)?;
        let mut by_subject = BTreeMap::new();
        for stats in group_stats::by::<_, _, ()>(&self.rows, group)? {
            let (Group { name, comm, cgroup }, distribution) = (stats.key, stats.distribution);
            let mut keys = vec![(D::KEY, Some(name))];
            keys.extend(comm.map(|comm| ("comm", Some(comm))));
            let cgroup = cgroup.map(|path| cgroup_name(self.rows.tape, path));
            keys.extend(by_cgroup.then_some(("cgroup", cgroup)));
            let subject = SeriesKey { table: D::TABLE, keys };
            let tally = tallies.remove(&stats.key).unwrap_or_default();
            let total =
                SeriesPart { name: Part::Total.as_str(), cause: Some(D::CAUSE), distribution };
            let series = Series {
                events: distribution.count,
                parts: vec![total],
                kinds: sketches.remove(&stats.key).unwrap_or_default(),
                errors: None,
                untimed: tally.untimed,
            };
            into.insert(subject.clone(), series);
            by_subject.insert(subject, tally);
        }
        Ok(by_subject)
    }

    fn slicing(&self) -> Slicing {
        Slicing::new(&self.window)
    }
}
