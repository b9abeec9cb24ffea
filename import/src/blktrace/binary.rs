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
/// What each action's number means, up to the unplugging of a zone.
const ACTIONS: [Action; 20] = {
    let mut actions = [Action::Other; 20];
    actions[1] = Action::Queue;
    actions[2] = Action::BackMerge;
    actions[3] = Action::FrontMerge;
    actions[4] = Action::Allocate;
    actions[6] = Action::Requeue;
    actions[7] = Action::Issue;
    actions[8] = Action::Complete;
    actions[12] = Action::Insert;
    actions[13] = Action::Split;
    actions[15] = Action::Remap;
    actions
};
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

#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    is_big_endian: bool,
    is_v2: bool,
}

const COMMON: Dialect = Dialect { is_big_endian: false, is_v2: false };

pub fn is_binary(head: &[u8]) -> bool {
    dialect(head).is_some()
}

#[inline(always)]
fn dialect(record: &[u8]) -> Option<Dialect> {
    let magic = *record.first_chunk()?;
    let (is_big_endian, magic) = match (u32::from_le_bytes(magic), u32::from_be_bytes(magic)) {
        (magic @ (MAGIC_V1 | MAGIC_V2), _) => (false, magic),
        (_, magic @ (MAGIC_V1 | MAGIC_V2)) => (true, magic),
        _ => return None,
    };
    Some(Dialect { is_big_endian, is_v2: magic == MAGIC_V2 })
}

impl Dialect {
    /// The length of a record's header, and where its fields from the device on begin.
    fn header_and_tail(self) -> (usize, usize) {
        if self.is_v2 { (V2_BYTES, 40) } else { (V1_BYTES, 36) }
    }

    /// The length of the record that `bytes` begin with, or of its header if they hold less.
    #[inline(always)]
    fn length(self, bytes: &[u8]) -> usize {
        let (header, tail) = self.header_and_tail();
        header + Fields { bytes, is_big_endian: self.is_big_endian }.at::<2>(tail + 10) as usize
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
    /// Where the next record begins.
    offset: u64,
}

impl Records {
    pub fn new(source: Bytes) -> Self {
        Self { source, offset: 0 }
    }

    /// Adds the next events to `events`, which stays empty only at the end.
    pub fn read(&mut self, events: &mut Vec<Event>, notes: &mut Notes) -> io::Result<()> {
        match self.read_whole(events, notes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                notes.breakage = Some("is cut off".into());
                Ok(())
            }
            other => other,
        }
    }

    fn read_whole(&mut self, events: &mut Vec<Event>, notes: &mut Notes) -> io::Result<()> {
        while events.is_empty() && notes.breakage.is_none() && !self.source.fill_buf()?.is_empty() {
            let mut length = decode_all(self.source.buffer(), events, notes);
            self.source.consume(length);
            if length == 0 {
                // The next record is damaged, or runs on past the buffer.
                length = decode_all(&self.read_one()?, events, notes);
            }
            if length == 0 {
                notes.breakage = Some(format!("is damaged from byte {} on", self.offset));
            }
            self.offset += length as u64;
        }
        Ok(())
    }

    /// A record, and the first bytes of the next.
    fn read_one(&mut self) -> io::Result<Vec<u8>> {
        let mut record = Vec::new();
        loop {
            let (read, length) = (record.len(), dialect(&record).map(|it| it.length(&record)));
            record.resize(length.unwrap_or(V1_BYTES), 0);
            if record.len() == read {
                record.extend(self.source.buffer().iter().take(size_of_val(&MAGIC_V1)));
                return Ok(record);
            }
            self.source.read_exact(&mut record[read..])?;
        }
    }
}

/// Decodes records for as long as they are whole and sound. Returns their length.
fn decode_all(bytes: &[u8], events: &mut Vec<Event>, notes: &mut Notes) -> usize {
    let mut rest = bytes;
    loop {
        let after = match dialect(rest) {
            // This arm is compiled for its one layout.
            Some(COMMON) => decode(rest, COMMON, events, notes),
            Some(dialect) => decode(rest, dialect, events, notes),
            None => None,
        };
        match after {
            Some(after) => rest = after,
            None => return bytes.len() - rest.len(),
        }
    }
}

/// Returns what follows the record.
#[inline(always)]
fn decode<'a>(
    bytes: &'a [u8],
    dialect: Dialect,
    events: &mut Vec<Event>,
    notes: &mut Notes,
) -> Option<&'a [u8]> {
    let (Dialect { is_big_endian, is_v2 }, (header, tail)) = (dialect, dialect.header_and_tail());
    let fields = Fields { bytes: bytes.get(..header)?, is_big_endian };
    let (record, rest) = bytes.split_at_checked(dialect.length(fields.bytes))?;
    // Damage seldom begins between two records, so the one before a damaged one is not trusted.
    let precedes_damage = rest.len() >= size_of_val(&MAGIC_V1) && !is_binary(rest);
    if precedes_damage || fields.at::<8>(8) > LATEST_NS {
        return None;
    }
    let (action, tid) = match is_v2 {
        true => (fields.at::<8>(32), fields.at::<4>(28) as u32),
        false => (fields.at::<4>(28), fields.at::<4>(32) as u32),
    };
    let (time_ns, sector) = (fields.at::<8>(8) as i64, fields.at::<8>(16));
    let skipped = if action & HAS_CGROUP != 0 { 8 } else { 0 };
    let payload = record.get(header + skipped..).unwrap_or_default();
    if action & NOTE != 0 {
        take_note(tid, time_ns, action as u8, &Fields { bytes: payload, is_big_endian }, notes);
        return Some(rest);
    }
    let payload = Fields { bytes: payload, is_big_endian: true };
    let stage = ACTIONS.get(usize::from(action as u8)).copied().unwrap_or_else(|| {
        notes.count_unknown(format!("action {}", action as u8));
        Action::Other
    });
    events.push(Event {
        time_ns,
        sector,
        bytes: match stage {
            Action::Split => front_bytes(sector, payload.at::<8>(0)),
            _ => fields.at::<4>(24) as u32,
        },
        tid,
        device: fields.at::<4>(tail) as u32,
        cpu: fields.at::<4>(tail + 4) as u32,
        sequence: fields.at::<4>(4) as u32,
        origin: if stage == Action::Remap { payload.at::<4>(0) as u32 } else { 0 },
        is_stray: false,
        error: errno(fields.at::<2>(tail + 8) as u16),
        flags: flags_of(action),
        action: stage,
    });
    Some(rest)
}

#[inline(always)]
fn flags_of(action: u64) -> Flags {
    let mut all = if action & ZONE_COMMANDS != 0 { Flags::OTHER } else { Flags::empty() };
    for (category, flags) in CATEGORIES {
        all |= if action & category != 0 { flags } else { Flags::empty() };
    }
    all
}

fn take_note(tid: u32, time_ns: i64, kind: u8, payload: &Fields, notes: &mut Notes) {
    match kind {
        0 => {
            let comm = payload.bytes.split(|byte| *byte == 0).next().unwrap_or_default();
            notes.comms.note(tid, time_ns, &String::from_utf8_lossy(comm));
        }
        1 => {
            let wall_ns = payload.at::<4>(0) * 1_000_000_000 + payload.at::<4>(4);
            notes.clock.get_or_insert((time_ns, wall_ns as i64));
        }
        _ => {}
    }
}
