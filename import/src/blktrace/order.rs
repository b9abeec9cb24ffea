//! Merges the events of all files in order of time.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::ahead::BATCH_ITEMS;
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
    hand: &dyn Fn(&mut Vec<Event>) -> Result<()>,
) -> Result<()> {
    if each_is_ordered && inputs.len() <= MAX_OPEN_FILES {
        let readers = inputs.iter().map(Reader::new).collect::<Result<_>>()?;
        return merge(readers, Reader::read, hand);
    }
    let file = tempfile::tempfile_in(scratch)?;
    let runs = write_runs(inputs, &file).context("cannot sort the events in a temporary file")?;
    let share = (BUFFERED_EVENTS / runs.len()).max(MIN_EVENTS_A_READ);
    merge(runs, |run, events| run.read(&file, share, events), hand)
}

/// `read` replaces the events with a source's next ones. Only the stages are handed over.
fn merge<S>(
    mut sources: Vec<S>,
    read: impl Fn(&mut S, &mut Vec<Event>) -> Result<()>,
    hand: &dyn Fn(&mut Vec<Event>) -> Result<()>,
) -> Result<()> {
    let read_stages = |source: &mut S, events: &mut Vec<Event>| loop {
        read(source, events)?;
        let has_ended = events.is_empty();
        events.retain(|event| event.action.is_stage());
        if has_ended || !events.is_empty() {
            return anyhow::Ok(());
        }
    };
    let mut heads = vec![(Vec::new(), 0); sources.len()];
    let mut turns = Turns::new(sources.len());
    for (index, (source, (events, _))) in sources.iter_mut().zip(&mut heads).enumerate() {
        read_stages(source, events)?;
        turns.set(index, events.first());
    }
    let mut batch = Vec::new();
    while let Some(index) = turns.first() {
        let (events, next) = &mut heads[index];
        batch.extend_from_slice(&events[*next..=*next]);
        *next += 1;
        if *next == events.len() {
            read_stages(&mut sources[index], events)?;
            *next = 0;
        }
        turns.set(index, events.get(*next));
        if batch.len() == BATCH_ITEMS {
            hand(&mut batch)?;
        }
    }
    hand(&mut batch)
}

/// A tournament tree of the sources' next events, in which each node holds the earlier of its two
/// children. Unlike a heap, it has no branch that depends on which source is next.
struct Turns(Vec<i128>);

impl Turns {
    const ENDED: i128 = i128::MAX;

    fn new(sources: usize) -> Self {
        Self(vec![Self::ENDED; 2 * sources.next_power_of_two()])
    }

    #[inline]
    fn set(&mut self, source: usize, next: Option<&Event>) {
        // Ties in time go by stage, and then by source.
        let mut turn = next.map_or(Self::ENDED, |event| {
            i128::from(event.time_ns) << 64 | (event.action as i128) << 32 | source as i128
        });
        let mut node = self.0.len() / 2 + source;
        while node > 1 {
            self.0[node] = turn;
            turn = turn.min(self.0[node ^ 1]);
            node /= 2;
        }
        self.0[1] = turn;
    }

    #[inline]
    fn first(&self) -> Option<usize> {
        (self.0[1] != Self::ENDED).then_some(self.0[1] as u32 as usize)
    }
}

/// Events in order of time, at some place in the temporary file.
struct Run {
    unread: Range<u64>,
}

fn write_runs(inputs: &[Input], file: &File) -> Result<Vec<Run>> {
    let (mut out, mut runs, mut events) = (BufWriter::new(file), Vec::new(), Vec::new());
    let mut close_run = |events: &mut Vec<Event>| {
        events.sort_by_key(|event| event.time_ns);
        let start = out.stream_position()?;
        events.drain(..).try_for_each(|event| out.write_all(store(&event).as_flattened()))?;
        out.flush()?;
        runs.push(Run { unread: start..out.stream_position()? });
        anyhow::Ok(())
    };
    for input in inputs {
        let (mut reader, mut batch) = (Reader::new(input)?, Vec::new());
        loop {
            reader.read(&mut batch)?;
            if batch.is_empty() {
                break;
            } else if events.len() + batch.len() > RUN_EVENTS {
                close_run(&mut events)?;
            }
            events.extend(batch.iter().filter(|event| event.action.is_stage()));
        }
    }
    close_run(&mut events)?;
    Ok(runs)
}

impl Run {
    fn read(&mut self, mut file: &File, most: usize, events: &mut Vec<Event>) -> Result<()> {
        let left = (self.unread.end - self.unread.start) / STORED_BYTES as u64;
        let mut stored = vec![[0; STORED_BYTES]; left.min(most as u64) as usize];
        file.seek(SeekFrom::Start(self.unread.start))?;
        file.read_exact(stored.as_flattened_mut())?;
        self.unread.start += (stored.len() * STORED_BYTES) as u64;
        events.clear();
        events.extend(stored.iter().map(restore));
        Ok(())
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
