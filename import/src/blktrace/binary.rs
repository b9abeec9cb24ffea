//! Parses blktrace's binary records, in either version and byte order.

use std::io::{self, BufRead, ErrorKind, Read};

use super::event::{Action, Event, errno, front_bytes};
use super::notes::Notes;
use crate::flags::Flags;
use crate::input::Bytes;

const MAGIC_V1: u32 = 0x6561_7407;
const MAGIC_V2: u32 = 0x6561_7408;
const V1_BYTES: usize = 48;
const V2_BYTES: usize = 64;

/// The payload begins with a cgroup's ID.
const HAS_CGROUP: u64 = 1 << 8;
const NOTE: u64 = 1 << 26;
/// The unplugging of a zone.
const LAST_ACTION: u8 = 19;
const CATEGORIES: [(u64, Flags); 9] = [
    (1 << 17, Flags::WRITE),
    (1 << 18, Flags::FLUSH),
    (1 << 19, Flags::SYNC),
    (1 << 25, Flags::PASSTHROUGH),
    (1 << 27, Flags::READ_AHEAD),
    (1 << 28, Flags::META),
    (1 << 29, Flags::DISCARD.union(Flags::WRITE)),
    (1 << 31, Flags::FUA),
    (1 << 38, Flags::ZEROES),
];
/// The action bits for resetting, finishing, opening and closing zones.
const ZONE_COMMANDS: u64 = 0b11111 << 33;

/// A later time means damage, since no host has been up for 146 years.
const LATEST_NS: u64 = 1 << 62;

pub fn is_binary(head: &[u8]) -> bool {
    head.first_chunk().is_some_and(|magic| dialect(*magic).is_some())
}

/// Whether a record is big-endian, and whether it is of version 2.
fn dialect(magic: [u8; 4]) -> Option<(bool, bool)> {
    match (u32::from_le_bytes(magic), u32::from_be_bytes(magic)) {
        (magic @ (MAGIC_V1 | MAGIC_V2), _) => Some((false, magic == MAGIC_V2)),
        (_, magic @ (MAGIC_V1 | MAGIC_V2)) => Some((true, magic == MAGIC_V2)),
        _ => None,
    }
}

struct Fields<'a> {
    bytes: &'a [u8],
    is_big_endian: bool,
}

impl Fields<'_> {
    /// Reads an integer field, or 0 beyond the end.
    #[inline(always)]
    fn at<const WIDTH: usize>(&self, offset: usize) -> u64 {
        let mut word = [0; 8];
        if let Some(field) = self.bytes.get(offset..offset + WIDTH) {
            word[..WIDTH].copy_from_slice(field);
        }
        let value = u64::from_le_bytes(word);
        if self.is_big_endian { value.swap_bytes() >> (64 - 8 * WIDTH) } else { value }
    }
}

pub struct Records {
    source: Bytes,
    payload: Vec<u8>,
    /// Where the next record begins.
    offset: u64,
}

impl Records {
    pub fn new(source: Bytes) -> Self {
        Self { source, payload: Vec::new(), offset: 0 }
    }

    #[inline(always)]
    pub fn next(&mut self, notes: &mut Notes) -> io::Result<Option<Event>> {
        match self.next_whole(notes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                notes.breakage = Some("is cut off".into());
                Ok(None)
            }
            other => other,
        }
    }

    #[inline(always)]
    fn next_whole(&mut self, notes: &mut Notes) -> io::Result<Option<Event>> {
        while !self.source.fill_buf()?.is_empty() {
            let mut header = [0; V2_BYTES];
            self.source.read_exact(&mut header[..V1_BYTES])?;
            let known = header.first_chunk().and_then(|magic| dialect(*magic));
            let (is_big_endian, is_v2) = known.unwrap_or_default();
            if is_v2 {
                self.source.read_exact(&mut header[V1_BYTES..])?;
            }
            let fields = Fields { bytes: &header, is_big_endian };
            let (action, tid, tail, length) = match is_v2 {
                true => (fields.at::<8>(32), fields.at::<4>(28), 40, V2_BYTES),
                false => (fields.at::<4>(28), fields.at::<4>(32), 36, V1_BYTES),
            };
            let event = Event {
                sequence: fields.at::<4>(4) as u32,
                time_ns: fields.at::<8>(8) as i64,
                sector: fields.at::<8>(16),
                bytes: fields.at::<4>(24) as u32,
                tid: tid as u32,
                device: fields.at::<4>(tail) as u32,
                cpu: fields.at::<4>(tail + 4) as u32,
                error: errno(fields.at::<2>(tail + 8) as u16),
                ..Event::default()
            };
            self.payload.resize(fields.at::<2>(tail + 10) as usize, 0);
            if !self.payload.is_empty() {
                self.source.read_exact(&mut self.payload)?;
            }
            // Damage seldom begins between two records, so the record before a damaged one is not
            // trusted either.
            let next = self.source.buffer().first_chunk();
            let precedes_damage = next.is_some_and(|magic| dialect(*magic).is_none());
            if known.is_none() || precedes_damage || fields.at::<8>(8) > LATEST_NS {
                notes.breakage = Some(format!("is damaged from byte {} on", self.offset));
                break;
            }
            self.offset += (length + self.payload.len()) as u64;
            let skipped = if action & HAS_CGROUP != 0 { 8 } else { 0 };
            let bytes = self.payload.get(skipped..).unwrap_or_default();
            if action & NOTE == 0 {
                if action as u8 > LAST_ACTION {
                    notes.count_unknown(format!("action {}", action as u8));
                }
                return Ok(Some(describe(event, action, &Fields { bytes, is_big_endian: true })));
            }
            take_note(&event, action as u8, &Fields { bytes, is_big_endian }, notes);
        }
        Ok(None)
    }
}

#[inline(always)]
fn describe(mut event: Event, action: u64, payload: &Fields) -> Event {
    for (category, flags) in CATEGORIES {
        event.flags |= if action & category != 0 { flags } else { Flags::empty() };
    }
    event.flags.set(Flags::OTHER, action & ZONE_COMMANDS != 0);
    event.action = match action as u8 {
        1 => Action::Queue,
        2 => Action::BackMerge,
        3 => Action::FrontMerge,
        4 => Action::Allocate,
        6 => Action::Requeue,
        7 => Action::Issue,
        8 => Action::Complete,
        12 => Action::Insert,
        13 => {
            event.bytes = front_bytes(event.sector, payload.at::<8>(0));
            Action::Split
        }
        15 => {
            event.origin = payload.at::<4>(0) as u32;
            Action::Remap
        }
        _ => Action::Other,
    };
    event
}

fn take_note(event: &Event, kind: u8, payload: &Fields, notes: &mut Notes) {
    match kind {
        0 => {
            let comm = payload.bytes.split(|byte| *byte == 0).next().unwrap_or_default();
            notes.comms.note(event.tid, event.time_ns, &String::from_utf8_lossy(comm));
        }
        1 => {
            let wall_ns = payload.at::<4>(0) * 1_000_000_000 + payload.at::<4>(4);
            notes.clock.get_or_insert((event.time_ns, wall_ns as i64));
        }
        _ => {}
    }
}
