//! The report's I/O totals, overall and by submitter.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::Hash;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::caveat::Caveats;
use crate::merge::Merge;
use crate::query::{Fold, Key, Scan, Tally, mean};
use crate::tables::block::{Io, LayerFilter, Part, Totals};
use crate::tape::Name;

#[derive(Serialize)]
pub struct Submitter {
    pub comm: Option<Name>,
    /// This is the recorder's own I/O.
    pub recorder: bool,
    pub ios: u64,
    /// The share of all submitters' I/Os.
    pub share: f64,
    pub bytes: u64,
    pub mean_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

/// Totals and submitters may count different layers, but each row is added up only once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    comm: Option<Name>,
    is_recorder: bool,
    in_totals: bool,
    in_comms: bool,
}

type Sums<'a> = Fold<'a, FxHashMap<Source, Totals>>;

pub fn fold<'a>(scan: &Scan<'a>, notes: &mut Caveats) -> Result<Sums<'a>> {
    let [of_totals, of_comms] =
        [LayerFilter::choose(scan, &[], notes)?, LayerFilter::choose(scan, &[Key::COMM], notes)?];
    // Rows that agree on these keys are alike to both filters.
    let keys = ["comm"].into_iter().chain(of_totals.columns()).chain(of_comms.columns());
    let keys = Vec::from_iter(BTreeSet::from_iter(keys).into_iter().map(Key::new));
    let keys = [keys, vec![Key::PID]].concat();
    let columns = Vec::from_iter(keys.iter().map(|key| key.column).chain(Totals::columns()));
    let (tape, part) = (scan.tape, Part::fullest([scan.tape]));
    Ok(scan.fold(columns, move |sums: &mut FxHashMap<Source, Totals>, rows| {
        let read = rows.reader::<Io>();
        // The last key only tells the recorder's own I/O apart, which most batches lack.
        let has_recorder = tape
            .manifest()
            .recorder
            .pid
            .is_some_and(|own| rows.batch.numbers("pid").contains(&own));
        for (_, members) in rows.split(&keys[..keys.len() - usize::from(!has_recorder)]).parts() {
            let first = read(members[0]);
            let source = Source {
                comm: first.comm,
                is_recorder: tape.is_recorder(first.pid),
                in_totals: of_totals.admits(&first),
                in_comms: of_comms.admits(&first),
            };
            let totals = sums.entry(source).or_default();
            for &row in members {
                totals.add(&read(row).taking_as_whole(part));
            }
        }
    }))
}

/// The totals of all I/O, and the submitters with the most I/Os first.
pub fn finish(sums: Sums) -> Result<(Totals, Vec<Submitter>)> {
    let (mut all, mut comms) = (Totals::default(), FxHashMap::<_, Totals>::default());
    for (source, totals) in sums.finish()? {
        if source.in_comms && totals.ios > 0 {
            comms.entry((source.comm, source.is_recorder)).or_default().merge(totals.clone());
        }
        if source.in_totals {
            all.merge(totals);
        }
    }
    let ios: u64 = comms.values().map(|totals| totals.ios).sum();
    let mut ranked =
        Vec::from_iter(comms.into_iter().map(|((comm, recorder), totals)| Submitter {
            comm,
            recorder,
            ios: totals.ios,
            share: totals.ios as f64 / ios as f64,
            bytes: totals.moved_bytes,
            mean_ns: mean(totals.total_time_ns(), totals.timed_ios),
            max_ns: totals.max_ns.0,
        }));
    ranked.sort_by_key(|submitter| (Reverse(submitter.ios), submitter.comm, submitter.recorder));
    Ok((all, ranked))
}
