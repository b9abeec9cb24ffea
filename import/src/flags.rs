//! An I/O's operation and flags, in the terms that blktrace and biosnoop share.

use iotape_format::{Direction, Op, Rwbs};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const WRITE = 1;
        const DISCARD = 1 << 1;
        const ZEROES = 1 << 2;
        const OTHER = 1 << 3;
        const PASSTHROUGH = 1 << 4;
        /// On a device's flush command, and on a write that asks for one first.
        const FLUSH = 1 << 5;
        const FUA = 1 << 6;
        const READ_AHEAD = 1 << 7;
        const SYNC = 1 << 8;
        const META = 1 << 9;
    }
}

const LETTERS: [(Flags, char); 4] =
    [(Flags::FUA, 'F'), (Flags::READ_AHEAD, 'A'), (Flags::SYNC, 'S'), (Flags::META, 'M')];

impl Flags {
    /// Parses letters such as `FWFS`. biosnoop spells a flush command `F` or `FF`.
    pub fn parse(rwbs: &str) -> Option<Self> {
        let after_flush = rwbs.strip_prefix('F');
        let mut flags = if after_flush.is_some() { Self::FLUSH } else { Self::empty() };
        let mut letters = after_flush.unwrap_or(rwbs).chars();
        flags |= match letters.next() {
            Some('W') => Self::WRITE,
            Some('D') => Self::DISCARD | Self::WRITE,
            Some('R' | 'N') => Self::empty(),
            Some('F') | None if after_flush.is_some() => Self::empty(),
            _ => return None,
        };
        for letter in letters {
            flags |= match letter {
                // Older tools call the bit that asks for a flush a barrier.
                'B' => Self::FLUSH,
                // Recordings do not tell secure erases and atomic writes from others.
                'E' | 'U' => Self::empty(),
                _ => LETTERS.iter().find(|(_, known)| *known == letter)?.0,
            };
        }
        Some(flags)
    }

    pub fn rwbs(self, has_data: bool) -> String {
        let direction = match self {
            _ if self.contains(Self::DISCARD) => Direction::Discard,
            _ if self.contains(Self::WRITE) => Direction::Write,
            _ if has_data && !self.contains(Self::OTHER) => Direction::Read,
            _ => Direction::NoData,
        };
        let [fua, read_ahead, sync, meta] = LETTERS.map(|(flag, _)| self.contains(flag));
        Rwbs { flush: self.contains(Self::FLUSH), direction, fua, read_ahead, sync, meta }.letters()
    }

    pub fn op(self, has_data: bool) -> Op {
        let is_flush = !has_data && self.contains(Self::FLUSH);
        match self {
            _ if self.contains(Self::PASSTHROUGH) => Op::Passthrough,
            _ if self.contains(Self::DISCARD) => Op::Discard,
            _ if self.contains(Self::ZEROES) => Op::Zeroes,
            _ if self.contains(Self::OTHER) => Op::Other,
            _ if self.contains(Self::WRITE) && is_flush => Op::Flush,
            _ if self.contains(Self::WRITE) => Op::Write,
            _ if is_flush => Op::DeviceFlush,
            _ => Op::Read,
        }
    }

    /// The flags that stay the same from a bio to its request.
    pub fn direction(self) -> Self {
        self & (Self::WRITE | Self::DISCARD | Self::ZEROES | Self::OTHER)
    }
}
