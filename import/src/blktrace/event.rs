//! One event of a trace, whether it came from binary or from text.

use crate::flags::Flags;

const MINOR_BITS: u32 = 20;

/// What an event reports. The variants are in the order of a request's life, which breaks ties in
/// time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Remap,
    Queue,
    Split,
    BackMerge,
    FrontMerge,
    Allocate,
    Insert,
    Issue,
    Requeue,
    Complete,
    /// Plugs and the like, which matter only for their sequence numbers.
    #[default]
    Other,
}

impl Action {
    /// The actions that requests are rebuilt from.
    pub const STAGES: [Self; 10] = [
        Self::Remap,
        Self::Queue,
        Self::Split,
        Self::BackMerge,
        Self::FrontMerge,
        Self::Allocate,
        Self::Insert,
        Self::Issue,
        Self::Requeue,
        Self::Complete,
    ];

    pub fn is_stage(self) -> bool {
        self <= Self::Complete
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event {
    pub time_ns: i64,
    pub sector: u64,
    /// For a split, the size of its front piece.
    pub bytes: u32,
    pub tid: u32,
    pub device: u32,
    pub cpu: u32,
    /// Counts the events of one device on one CPU, from 1.
    pub sequence: u32,
    /// The device that a remap came from.
    pub origin: u32,
    /// Whether the event is a remap whose traced device is unknown. blkparse prints a remap under
    /// its target, which need not be the device that was traced.
    pub is_stray: bool,
    /// 0 or a positive errno.
    pub error: u16,
    pub flags: Flags,
    pub action: Action,
}

impl Event {
    pub fn sectors(&self) -> u32 {
        self.bytes / 512
    }

    pub fn is_passthrough(&self) -> bool {
        self.flags.contains(Flags::PASSTHROUGH)
    }

    pub fn is_empty_flush(&self) -> bool {
        self.sectors() == 0 && self.flags.contains(Flags::FLUSH)
    }
}

/// The kernel stores a negative errno in 16 unsigned bits.
pub fn errno(stored: u16) -> u16 {
    stored.cast_signed().unsigned_abs()
}

/// The size of a split's front piece. A split gives the sector where the rest begins, cut to 32
/// bits.
pub fn front_bytes(sector: u64, rest: u64) -> u32 {
    (rest.wrapping_sub(sector) as u32).saturating_mul(512)
}

/// Parses a device number such as `8,0`.
pub fn parse_device(text: &str) -> Option<u32> {
    let (major, minor) = text.split_once(',')?;
    let major: u32 = major.parse().ok().filter(|major| *major < 1 << (32 - MINOR_BITS))?;
    let minor: u32 = minor.parse().ok().filter(|minor| *minor < 1 << MINOR_BITS)?;
    Some(major << MINOR_BITS | minor)
}

/// Formats a device number as `8:0`, not `8,0`, since `--disk` separates names with commas.
pub fn device_number(device: u32) -> String {
    format!("{}:{}", device >> MINOR_BITS, device & ((1 << MINOR_BITS) - 1))
}
