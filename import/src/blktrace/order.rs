//! Merges the events of all files in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::event::{Action, Event};
use super::reader::Reader;
use crate::flags::Flags;
use crate::input::Input;

/// Fewer than any system lets a process open.
const MAX_OPEN_FILES: usize = 200;

/// How many events are sorted in memory at once.
const RUN_EVENTS: usize = 1 << 18;
/// The runs share one allowance for reading back, until that would make the reads too small.
const BUFFERED_EVENTS: usize = 1 << 15;
const MIN_EVENTS_A_READ: usize = 1 << 6;
const STORED_BYTES: usize = 40;

/// Files that are each in order are merged as they are read. Otherwise, as when blktrace wrote all
/// CPUs to one pipe, the events are first sorted in a temporary file in `scratch`.
pub fn each(
    inputs: &[Input],
    each_is_ordered: bool,
    scratch: &Path,
    visit: impl FnMut(&Event) -> Result<()>,
) -> Result<()> {
    if each_is_ordered && inputs.len() <= MAX_OPEN_FILES {
        let readers = inputs.iter().map(Reader::new).collect::<Result<_>>()?;
        return merge(readers, Reader::next_stage, visit);
    }
    let file = tempfile::tempfile_in(scratch)?;
    let runs = write_runs(inputs, &file).context("cannot sort the events in a temporary file")?;
    let share = (BUFFERED_EVENTS / runs.len()).max(MIN_EVENTS_A_READ);
    merge(runs, |run| run.next(&file, share), visit)
}

fn merge<S>(
    mut sources: Vec<S>,
    next: impl Fn(&mut S) -> Result<Option<Event>>,
    mut visit: impl FnMut(&Event) -> Result<()>,
) -> Result<()> {
    let turn = |event: &Event, source: usize| Reverse((event.time_ns, event.action, source));
    let mut heads = sources.iter_mut().map(&next).collect::<Result<Vec<_>>>()?;
    let turns = heads.iter().enumerate().filter_map(|(at, head)| Some(turn(head.as_ref()?, at)));
    let mut turns = BinaryHeap::from_iter(turns);
    while let Some(mut first) = turns.peek_mut() {
        let Reverse((_, _, source)) = *first;
        heads[source].iter().try_for_each(&mut visit)?;
        heads[source] = next(&mut sources[source])?;
        match &heads[source] {
            Some(event) => *first = turn(event, source),
            None => drop(PeekMut::pop(first)),
        }
    }
    Ok(())
}

/// Events in order of time, at some place in the temporary file.
struct Run {
    unread: Range<u64>,
    buffered: std::vec::IntoIter<[u8; STORED_BYTES]>,
}

fn write_runs(inputs: &[Input], file: &File) -> Result<Vec<Run>> {
    let (mut out, mut runs, mut events) = (BufWriter::new(file), Vec::new(), Vec::new());
    let mut close_run = |events: &mut Vec<Event>| {
        events.sort_by_key(|event| event.time_ns);
        let start = out.stream_position()?;
        events.drain(..).try_for_each(|event| out.write_all(store(&event).as_flattened()))?;
        out.flush()?;
        runs.push(Run { unread: start..out.stream_position()?, buffered: Vec::new().into_iter() });
        anyhow::Ok(())
    };
    for input in inputs {
        let mut reader = Reader::new(input)?;
        while let Some(event) = reader.next_stage()? {
            events.push(event);
            if events.len() == RUN_EVENTS {
                close_run(&mut events)?;
            }
        }
    }
    close_run(&mut events)?;
    Ok(runs)
}

impl Run {
    fn next(&mut self, mut file: &File, events_a_read: usize) -> Result<Option<Event>> {
        if self.buffered.len() == 0 {
            let left = (self.unread.end - self.unread.start) / STORED_BYTES as u64;
            let mut stored = vec![[0; STORED_BYTES]; left.min(events_a_read as u64) as usize];
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(stored.as_flattened_mut())?;
            self.unread.start += (stored.len() * STORED_BYTES) as u64;
            self.buffered = stored.into_iter();
        }
        Ok(self.buffered.next().map(|stored| restore(&stored)))
    }
}

/// Serialises only the fields that requests are rebuilt from.
fn store(event: &Event) -> [[u8; 8]; STORED_BYTES / 8] {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    [
        event.time_ns.cast_unsigned(),
        event.sector,
        pair(event.bytes, event.tid),
        pair(event.device, event.error.into()),
        pair(event.flags.bits().into(), event.action as u32),
    ]
    .map(u64::to_ne_bytes)
}

fn restore(stored: &[u8; STORED_BYTES]) -> Event {
    let word = |index: usize| u64::from_ne_bytes(stored.as_chunks().0[index]);
    let [(bytes, tid), (device, error), (flags, action)] =
        [2, 3, 4].map(|index| ((word(index) >> 32) as u32, word(index) as u32));
    Event {
        time_ns: word(0).cast_signed(),
        sector: word(1),
        bytes,
        tid,
        device,
        error: error as u16,
        flags: Flags::from_bits_retain(flags as u16),
        action: Action::STAGES[action as usize],
        ..Event::default()
    }
}
