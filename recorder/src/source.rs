//! What a source of events must do, and the one list of them.

use std::os::fd::BorrowedFd;

use anyhow::{Context, Result, bail};
use iotape_format::{Entry, Manifest, Span};

use crate::block;
use crate::cli::Args;
use crate::clock::Clock;
use crate::loss::Losses;

pub const SOURCES: &[SourceKind] = &[block::KIND];

pub struct SourceKind {
    pub name: &'static str,
    pub by_default: bool,
    /// Gets everything ready, so that [`Source::start`] is all but instant.
    pub load: fn(&Args, Clock) -> Result<Box<dyn Source>>,
}

/// How large a source's open segments may grow.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// The cause under which rows beyond that are counted as lost.
    pub cause: &'static str,
}

pub trait Source {
    /// Descriptors that signal when [`Self::drain`] should not wait for its turn.
    fn wakers(&self) -> Vec<BorrowedFd<'_>>;

    fn start(&mut self) -> Result<()>;

    /// Moves what the kernel holds into the open segments.
    fn drain(&mut self, room: Room, losses: &mut Losses) -> Result<()>;

    /// Rows taken since the start.
    fn rows(&self) -> u64;

    /// About how large the open segments are.
    fn open_bytes(&self) -> u64;

    /// Whether any event so far, finished or not, has taken this long.
    fn has_taken(&mut self, latency_ns: i64) -> Result<bool>;

    /// Closes one segment of each of its tables.
    fn close_segments(&mut self, number: u64, span: Span) -> Result<Vec<Entry>>;

    /// Lets no new event begin.
    fn stop(&mut self) -> Result<()>;

    /// After [`Self::stop`], whether any event that began in time has yet to end.
    fn is_waiting(&mut self) -> Result<bool>;

    /// Takes in everything that is left, finished or not.
    fn finish(&mut self, room: Room, losses: &mut Losses) -> Result<()>;

    fn describe(&self, manifest: &mut Manifest);
}

pub fn load_chosen(args: &Args, clock: Clock) -> Result<Vec<Box<dyn Source>>> {
    let names = |list: &[String], kind: &SourceKind| list.iter().any(|name| name == kind.name);
    let sources: Vec<_> = SOURCES
        .iter()
        .filter(|kind| (kind.by_default || names(&args.with, kind)) && !names(&args.without, kind))
        .map(|kind| {
            (kind.load)(args, clock).with_context(|| format!("cannot record {} events", kind.name))
        })
        .collect::<Result<_>>()?;
    if sources.is_empty() {
        bail!("--without leaves nothing to record");
    }
    Ok(sources)
}
