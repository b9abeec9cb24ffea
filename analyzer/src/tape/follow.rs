//! Watches a recording in progress.

use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use iotape_format::read::Recording;
use iotape_format::tables::LOSS;

use super::Tape;

const POLL: Duration = Duration::from_millis(100);

/// The least time without a new segment before a warning. It is no error, since a recording cannot
/// show whether its recorder is alive.
const MIN_PATIENCE: Duration = Duration::from_secs(15);

/// Runs `view` on what is there, then on whatever is added, until the recorder ends.
pub fn follow(path: &Path, mut view: impl FnMut(&Tape) -> Result<()>) -> Result<()> {
    let mut seen = 0;
    loop {
        let mut tape = Tape::open(path, iotape_format::read::Intervals::Since(seen))?;
        let is_over = tape.manifest().ended.is_some() || tape.folder().is_none();
        if is_over || tape.manifest().next_segment > seen {
            tape.retry_without_damaged(&mut view)?;
        }
        seen = seen.max(tape.manifest().next_segment);
        match tape.folder().filter(|_| !is_over) {
            Some(folder) => wait_for_more(folder, seen, patience(&tape))?,
            None => return Ok(()),
        }
    }
}

fn patience(tape: &Tape) -> Duration {
    let spans = tape.segments(LOSS.name).iter().filter_map(|segment| segment.span());
    let longest = spans.map(|span| span.end_ns.abs_diff(span.start_ns)).max().unwrap_or(0);
    MIN_PATIENCE.max(3 * Duration::from_nanos(longest))
}

fn wait_for_more(folder: &Path, seen: u64, patience: Duration) -> Result<()> {
    let (start, mut has_warned) = (Instant::now(), false);
    loop {
        let manifest = Recording::read_manifest(folder)?;
        if manifest.ended.is_some() || manifest.next_segment > seen {
            return Ok(());
        }
        if start.elapsed() > patience && !std::mem::replace(&mut has_warned, true) {
            let seconds = patience.as_secs();
            writeln!(
                io::stderr(),
                "Nothing new for {seconds} s: the recorder may have been killed. Ctrl-C stops waiting."
            )?;
        }
        thread::sleep(POLL);
    }
}
