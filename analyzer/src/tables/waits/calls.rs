//! Folds sleeps into the calls that they were part of.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Sleep;
use crate::merge::Merge;
use crate::query::{Key, KeyValue, Ordered, Scan, Timed};
use crate::tape::{RowState, Rows};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId {
    /// When the call first slept.
    pub began_ns: i64,
    pub tape: u16,
    pub tid: u64,
}

/// The sleeps of one call that are in one group.
#[derive(Clone, Copy)]
pub struct Call {
    pub id: CallId,
    pub group: usize,
    pub blocked_ns: u64,
    /// When its last sleep ended.
    pub end_ns: i64,
    /// Every sleep was seen from start to finish.
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
struct Piece(i64, Call);

impl Timed for Piece {
    fn place(&self) -> (i64, u64) {
        (self.0, self.1.id.tid)
    }
}

/// `group` numbers the values of `keys`. Memory grows with the number of threads, and not of calls.
pub fn each_call(
    scans: &[Scan],
    keys: &[Key],
    group: impl Fn(&[KeyValue]) -> Option<usize> + Sync,
    mut visit: impl FnMut(Call),
) -> Result<()> {
    let make = |rows: Rows, pieces: &mut Vec<Piece>| {
        let read = rows.reader::<Sleep>();
        for (values, members) in rows.split(keys).parts() {
            let Some(group) = group(values) else { continue };
            pieces.extend(members.iter().map(|row| read(*row)).map(|sleep| {
                let (id, blocked_ns) = (sleep.call_id(), sleep.duration_ns.unwrap_or(0));
                let is_whole = sleep.state == RowState::Done;
                Piece(
                    sleep.time_ns,
                    Call { id, group, blocked_ns, end_ns: sleep.end_ns(), is_whole },
                )
            }));
        }
    };
    // Each thread's latest call, and its parts by group.
    let mut open = FxHashMap::<_, (CallId, FxHashMap<usize, Call>)>::default();
    let columns = ["tid", "call_age_ns", "duration_ns", "state"];
    let columns = columns.into_iter().chain(keys.iter().map(|key| key.column));
    let mut fold = |pieces: &[Piece]| {
        for &Piece(_, piece @ Call { id, .. }) in pieces {
            let (latest, parts) = open.entry((id.tape, id.tid)).or_insert((id, Default::default()));
            if std::mem::replace(latest, id) != id {
                parts.drain().for_each(|(_, call)| visit(call));
            }
            let call = parts.entry(piece.group).or_insert(Call { blocked_ns: 0, ..piece });
            call.blocked_ns.merge(piece.blocked_ns);
            call.end_ns = call.end_ns.max(piece.end_ns);
            call.is_whole &= piece.is_whole;
        }
        Ok(())
    };
    // One recording at a time, so that a fleet's archives need not all be unpacked.
    for scans in scans.chunk_by(|a, b| std::ptr::eq(a.tape, b.tape)) {
        Ordered::new(scans, columns.clone()).visit(make, &mut fold)?;
    }
    open.into_values().flat_map(|(_, parts)| parts.into_values()).for_each(visit);
    Ok(())
}
