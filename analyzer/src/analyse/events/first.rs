//! Counts the matching rows and keeps the first few in some order.

use std::cmp::Reverse;

use clap::ValueEnum;
use rustc_hash::FxHashSet;

use super::Options;
use crate::load::{Fold, Io, Name, Origin};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Order {
    /// Earliest first
    Time,
    /// Slowest first
    #[value(alias = "latency")]
    Total,
    /// Longest queue time first
    Queue,
    /// Longest device time first
    Device,
    /// Longest flush time first
    Flush,
    /// Largest first
    #[value(alias = "bytes")]
    Size,
}

/// A row's sort key. Ties are broken by the rows' own values, so that every run keeps the same
/// rows.
type Rank = (Reverse<Option<u64>>, i64, u64, Name, Name, Origin);

impl Order {
    fn rank(self, io: &Io) -> Rank {
        let amount = match self {
            Self::Time => None,
            Self::Total => Some(io.elapsed_ns()),
            Self::Queue => io.queue_ns,
            Self::Device => io.device_ns,
            Self::Flush => io.flush_ns,
            Self::Size => io.bytes,
        };
        (Reverse(amount), io.time_ns, io.sector.unwrap_or(0), io.disk, io.op, io.origin)
    }
}

pub struct First<'a> {
    options: &'a Options,
    limit: usize,
    pub matches: u64,
    /// The stack IDs of all matching rows, if every row is to be listed.
    pub stacks: FxHashSet<i64>,
    kept: Vec<Io>,
    /// No row that ranks after this can be among the first `limit`.
    last: Option<Rank>,
}

impl<'a> First<'a> {
    pub fn new(options: &'a Options, limit: usize) -> Self {
        Self {
            options,
            limit,
            matches: 0,
            stacks: FxHashSet::default(),
            kept: Vec::new(),
            last: None,
        }
    }

    pub fn into_sorted(mut self) -> Vec<Io> {
        self.trim();
        self.kept
    }

    fn trim(&mut self) {
        self.kept.sort_by_key(|io| self.options.sort.rank(io));
        if self.kept.len() > self.limit {
            self.last = Some(self.options.sort.rank(&self.kept[self.limit]));
            self.kept.truncate(self.limit);
        }
    }
}

impl Fold for First<'_> {
    fn add(&mut self, ios: &[Io]) {
        for io in ios.iter().filter(|io| self.options.admits(io)) {
            self.matches += 1;
            if self.limit == 0 {
                self.stacks.extend(io.stack);
            }
            if self.limit > 0 && self.last.is_none_or(|last| self.options.sort.rank(io) <= last) {
                self.kept.push(*io);
            }
        }
        if self.kept.len() / 2 > self.limit {
            self.trim();
        }
    }

    fn merge(&mut self, other: Self) {
        self.matches += other.matches;
        self.stacks.extend(other.stacks);
        self.kept.extend(other.kept);
        self.trim();
    }
}
