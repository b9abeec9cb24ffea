//! Picks one copy of each stack. Every interval repeats its stacks, and the recorder may have
//! known more names in one than in another.

use std::cmp::Reverse;
use std::sync::Mutex;

use iotape_format::read::{Batch, Damage, Segment};
use iotape_format::tables::STACKS;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Frame;
use crate::load::{Damaged, Name, Tape, unsigned};

const COLUMNS: [&str; 10] = [
    "stack",
    "depth",
    "kernel",
    "function",
    "binary",
    "build_id",
    "offset",
    "function_offset",
    "file",
    "line",
];

#[derive(Clone, Copy, Default)]
struct Row {
    /// `None` unless the stack is wanted.
    stack: Option<i64>,
    depth: Option<i64>,
    frame: Frame,
}

/// Ranks copies of a stack. Of equally good copies the earliest wins, so that every run keeps the
/// same one.
type Merit = ([usize; 4], Reverse<u64>);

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
    let with = |has: fn(&Frame) -> bool| frames.iter().filter(|frame| has(frame)).count();
    let known = [
        with(|frame| frame.function.is_some()),
        with(|frame| frame.binary.is_some()),
        with(|frame| frame.line.is_some()),
        frames.len(),
    ];
    (known, Reverse(segment.number))
}

fn copies(segment: &Segment, wanted: &FxHashSet<i64>) -> Result<Vec<(i64, Vec<Frame>)>, Damage> {
    let mut rows = Vec::new();
    for group in segment.row_groups() {
        group.read(&COLUMNS, |batch| rows.extend(decode(batch, wanted)))?;
    }
    rows.sort_by_key(|row| (row.stack, row.depth));
    rows.dedup_by_key(|row| (row.stack, row.depth));
    let copy = |rows: &[Row]| Some((rows[0].stack?, rows.iter().map(|row| row.frame).collect()));
    Ok(rows.chunk_by(|a, b| a.stack == b.stack).filter_map(copy).collect())
}

fn decode(batch: &Batch, wanted: &FxHashSet<i64>) -> Vec<Row> {
    let mut all = vec![Row::default(); batch.rows()];
    let rows = &mut all[..];
    batch.integers("stack", rows, |row, id| row.stack = id.filter(|id| wanted.contains(id)));
    if rows.iter().any(|row| row.stack.is_some()) {
        batch.integers("depth", rows, |row, depth| row.depth = depth);
        batch.booleans("kernel", rows, |row, kernel| row.frame.kernel = kernel == Some(true));
        batch.texts("function", rows, Name::new, |row, name| row.frame.function = name);
        batch.texts("binary", rows, Name::new, |row, name| row.frame.binary = name);
        batch.texts("build_id", rows, Name::new, |row, name| row.frame.build_id = name);
        batch.texts("file", rows, Name::new, |row, name| row.frame.file = name);
        batch.integers("offset", rows, |row, it| row.frame.offset = unsigned(it));
        batch.integers("function_offset", rows, |row, it| row.frame.function_offset = unsigned(it));
        batch.integers("line", rows, |row, it| row.frame.line = unsigned(it));
    }
    all.retain(|row| row.stack.is_some());
    all
}
