//! Picks one copy of each stack. Every interval repeats its stacks, and the recorder may have
//! known more names in one than in another.

use std::cmp::Reverse;
use std::sync::Mutex;

use anyhow::Result;
use iotape_format::read::{Damage, Segment};
use iotape_format::tables::STACKS;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Frame;
use crate::tape::{Batch, Damaged, Field, Tape, row};

row! {
    struct Row {
        stack: Option<i64>,
        depth: Option<i64>,
        frame: Frame,
    }
}

/// Ranks copies of a stack. Of equally good copies the earliest wins, so that every run keeps the
/// same one.
type Merit = ([usize; 5], Reverse<u64>);

pub fn best_copies(
    tape: &Tape,
    wanted: &FxHashSet<i64>,
) -> Result<FxHashMap<i64, Vec<Frame>>, Damaged> {
    let best = Mutex::new(FxHashMap::<i64, (Merit, Vec<Frame>)>::default());
    let segments = if wanted.is_empty() { &[] } else { tape.segments(STACKS.name) };
    let consider = |segment: &Segment| {
        let copies = copies(segment, wanted)?;
        let mut best = best.lock().expect("nothing here panics");
        for (id, frames) in copies {
            let merit = merit(&frames, segment);
            if best.get(&id).is_none_or(|(known, _)| *known < merit) {
                best.insert(id, (merit, frames));
            }
        }
        Ok(())
    };
    let damage: Vec<Damage> = segments.par_iter().filter_map(|it| consider(it).err()).collect();
    if !damage.is_empty() {
        return Err(Damaged(damage));
    }
    let best = best.into_inner().expect("nothing here panics");
    Ok(best.into_iter().map(|(id, (_, frames))| (id, frames)).collect())
}

fn merit(frames: &[Frame], segment: &Segment) -> Merit {
    let real = frames.iter().filter(|frame| !frame.is_truncation());
    let with = |has: fn(&Frame) -> bool| real.clone().filter(|frame| has(frame)).count();
    let known = [
        with(|frame| frame.function.is_some()),
        with(|frame| frame.binary.is_some()),
        with(|frame| frame.line.is_some()),
        with(|_| true),
        usize::from(!frames.iter().any(Frame::is_truncation)),
    ];
    (known, Reverse(segment.number))
}

fn copies(segment: &Segment, wanted: &FxHashSet<i64>) -> Result<Vec<(i64, Vec<Frame>)>, Damage> {
    let mut rows = Vec::new();
    for group in segment.row_groups() {
        Batch::read(&group, &Row::columns(), |batch| {
            batch.rows().for_each(|row: &Row| {
                rows.extend(row.stack.is_some_and(|id| wanted.contains(&id)).then_some(*row));
            });
        })?;
    }
    rows.sort_by_key(|row| (row.stack, row.depth));
    rows.dedup_by_key(|row| (row.stack, row.depth));
    let copy = |rows: &[Row]| Some((rows[0].stack?, rows.iter().map(|row| row.frame).collect()));
    Ok(rows.chunk_by(|a, b| a.stack == b.stack).filter_map(copy).collect())
}
