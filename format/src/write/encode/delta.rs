//! Parquet's DELTA_BINARY_PACKED: the differences (steps) between values, bit-packed in miniblocks.

use super::bits::{pack, width, write_signed_varint, write_varint};

const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

#[derive(Default)]
pub struct Deltas {
    blocks: Vec<u8>,
    /// The last value written to `blocks` (or the very first value), followed by the values not yet
    /// written.
    waiting: Vec<i64>,
    first: Option<i64>,
    /// How many steps are in `blocks`.
    steps: usize,
    bounds: Option<(i64, i64)>,
}

impl Deltas {
    #[inline]
    pub fn extend(&mut self, values: impl Iterator<Item = i64>) {
        self.waiting.extend(values);
        while self.waiting.len() > BLOCK {
            self.write_block(BLOCK);
        }
    }

    pub fn push_run(&mut self, value: i64, count: usize) {
        // Some columns are 0 throughout, so a block whose steps are all 0 has a fast path.
        if count == BLOCK
            && self.first.is_some()
            && self.waiting.iter().all(|&waiting| waiting == value)
        {
            self.blocks.extend([0; 1 + BLOCK / MINIBLOCK]);
            self.steps += BLOCK;
        } else {
            self.extend(std::iter::repeat_n(value, count));
        }
    }

    pub fn bytes(&self) -> usize {
        self.blocks.len()
    }

    /// Writes all the values and resets the encoder. Returns the least and greatest value, if any.
    pub fn write(&mut self, out: &mut Vec<u8>) -> Option<(i64, i64)> {
        self.write_block(self.waiting.len().checked_sub(1)?);
        write_varint(out, BLOCK as u64);
        write_varint(out, (BLOCK / MINIBLOCK) as u64);
        write_varint(out, self.steps as u64 + 1);
        write_signed_varint(out, self.first.take()?);
        out.append(&mut self.blocks);
        self.waiting.clear();
        self.steps = 0;
        self.bounds.take()
    }

    fn write_block(&mut self, count: usize) {
        let values = &self.waiting[..=count];
        let first = *self.first.get_or_insert(values[0]);
        let bounds = self.bounds.unwrap_or((first, first));
        self.bounds = Some(
            values.iter().fold(bounds, |(least, most), &value| (least.min(value), most.max(value))),
        );

        let mut steps = [0; BLOCK];
        steps
            .iter_mut()
            .zip(values.windows(2))
            .for_each(|(step, pair)| *step = pair[1].wrapping_sub(pair[0]));
        let Some(&least) = steps[..count].iter().min() else { return };
        steps[count..].fill(least);
        write_signed_varint(&mut self.blocks, least);
        let above_least = |step: &i64| step.wrapping_sub(least) as u64;
        let miniblocks = steps.chunks_exact(MINIBLOCK);
        let widths_at = self.blocks.len();
        self.blocks.extend(miniblocks.clone().map(|steps| {
            width(steps.iter().map(above_least).fold(0, |all, step| all | step)) as u8
        }));
        for (index, steps) in miniblocks.enumerate() {
            let width = self.blocks[widths_at + index].into();
            if width > 0 {
                pack(&mut self.blocks, steps.iter().map(above_least), width);
            }
        }
        self.steps += count;
        self.waiting.drain(..count);
    }
}
