//! Parquet's hybrid of run lengths and bit packing, for null markers and dictionary indexes.

use std::iter::repeat_n;

use super::bits::{pack, write_varint};

/// Values are packed in groups of this many.
const GROUP: usize = 8;
/// A run shorter than this takes less space bit-packed.
const MIN_RUN: usize = 16;

/// Runs among the values that come one by one are left for zstd to find, since a test of whether
/// one goes on is seldom predictable.
#[derive(Default)]
pub struct Runs {
    loose: Vec<u32>,
    runs: Vec<Run>,
}

struct Run {
    /// How many loose values come before it.
    place: usize,
    value: u32,
    length: usize,
}

impl Runs {
    #[inline]
    pub fn push(&mut self, value: u32, length: usize) {
        let place = self.loose.len();
        match self.runs.last_mut() {
            Some(last) if (last.place, last.value) == (place, value) => last.length += length,
            _ if length < MIN_RUN => self.push_each(repeat_n(value, length)),
            _ => {
                // Only the last packed group may be short, so the run fills this one up.
                let filling = place.next_multiple_of(GROUP) - place;
                self.push_each(repeat_n(value, filling));
                self.runs.push(Run { place: place + filling, value, length: length - filling });
            }
        }
    }

    #[inline]
    pub fn push_each(&mut self, values: impl Iterator<Item = u32>) {
        self.loose.extend(values);
    }

    /// About how much [`Self::write`] would write.
    pub fn bytes(&self, width: u32) -> usize {
        self.loose.len() * width as usize / 8 + self.runs.len() * size_of::<u32>()
    }

    pub fn values(&self) -> impl Iterator<Item = u64> {
        let values = self.pieces().flat_map(|(loose, run)| {
            let run = run.into_iter().flat_map(|run| repeat_n(run.value, run.length));
            loose.iter().copied().chain(run)
        });
        values.map(u64::from)
    }

    pub fn clear(&mut self) {
        self.loose.clear();
        self.runs.clear();
    }

    pub fn write(&self, out: &mut Vec<u8>, width: u32) {
        for (loose, run) in self.pieces() {
            if !loose.is_empty() {
                let groups = loose.len().div_ceil(GROUP);
                write_varint(out, (groups as u64) << 1 | 1);
                let end = out.len() + groups * width as usize;
                pack(out, loose.iter().copied().map(u64::from), width);
                out.resize(end, 0);
            }
            if let Some(Run { value, length, .. }) = run {
                write_varint(out, (*length as u64) << 1);
                out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
            }
        }
    }

    /// Each run with the loose values before it, and then those after the last.
    fn pieces(&self) -> impl Iterator<Item = (&[u32], Option<&Run>)> {
        let mut start = 0;
        self.runs.iter().map(Some).chain([None]).map(move |run| {
            let end = run.map_or(self.loose.len(), |run| run.place);
            (&self.loose[std::mem::replace(&mut start, end)..end], run)
        })
    }
}
