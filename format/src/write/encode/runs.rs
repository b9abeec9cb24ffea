//! Parquet's hybrid of run lengths and bit packing, for null markers and dictionary indexes.

use std::iter::repeat_n;

use super::bits::{pack, write_varint};

/// Values are packed in groups of this many.
const GROUP: usize = 8;
/// A run shorter than this takes less space bit-packed.
const MIN_RUN: usize = 16;

#[derive(Default)]
pub struct Runs(Vec<Run>);

#[derive(Clone, Copy, Default)]
struct Run {
    value: u32,
    length: u32,
}

impl Runs {
    #[inline]
    pub fn push(&mut self, value: u32, count: usize) {
        match self.0.last_mut() {
            Some(last) if last.value == value => last.length += count as u32,
            _ => self.0.push(Run { value, length: count as u32 }),
        }
    }

    /// As [`Self::push`] of each, but with no branch on whether a run goes on, which is seldom
    /// predictable.
    #[inline]
    pub fn push_each(&mut self, values: impl ExactSizeIterator<Item = u32>) {
        let (mut end, mut last) = (self.0.len(), self.0.last().copied().unwrap_or_default());
        self.0.resize(end + values.len(), last);
        for value in values {
            let goes_on = (value == last.value) & (end > 0);
            last = Run { value, length: last.length * u32::from(goes_on) + 1 };
            end += usize::from(!goes_on);
            self.0[end - 1] = last;
        }
        self.0.truncate(end);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn values(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|run| repeat_n(run.value.into(), run.length as usize))
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn write(&self, out: &mut Vec<u8>, width: u32) {
        let mut loose = Vec::new();
        for run in &self.0 {
            let length = run.length as usize;
            if length < MIN_RUN {
                // A copy of fixed length is quicker than a loop whose end cannot be predicted.
                let end = loose.len() + length;
                loose.extend([run.value; MIN_RUN]);
                loose.truncate(end);
                continue;
            }
            // Only the last packed group may be short, so the run fills this one up.
            let filling = loose.len().next_multiple_of(GROUP) - loose.len();
            loose.extend(repeat_n(run.value, filling));
            write_packed(out, &mut loose, width);
            write_varint(out, ((length - filling) as u64) << 1);
            out.extend_from_slice(&run.value.to_le_bytes()[..width.div_ceil(8) as usize]);
        }
        write_packed(out, &mut loose, width);
    }
}

fn write_packed(out: &mut Vec<u8>, loose: &mut Vec<u32>, width: u32) {
    if !loose.is_empty() {
        loose.resize(loose.len().next_multiple_of(GROUP), 0);
        write_varint(out, ((loose.len() / GROUP) as u64) << 1 | 1);
        pack(out, loose.drain(..).map(u64::from), width);
    }
}
