//! Watches a recording in progress.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use iotape_format::MANIFEST_FILE;
use iotape_format::read::{Intervals, Recording};
use iotape_format::tables::LOSS;
use iotape_format::temporary::{TempDir, uninterrupted};

use super::Tape;

const POLL: Duration = Duration::from_millis(100);

/// The least time without a new segment before a warning. It is no error, since a recording cannot
/// show whether its recorder is alive.
const MIN_PATIENCE: Duration = Duration::from_secs(15);

const NO_STREAM: &str = "standard input is not what `iotape-record -o -` writes";
const CUT_OFF: &str = "the stream stopped before its recording ended";

/// Runs `view` on what is there, then on whatever is added, until the recorder ends. The path `-` is
/// a recorder's stream on standard input.
pub fn follow(path: &Path, mut view: impl FnMut(&Tape) -> Result<()>) -> Result<()> {
    let mut seen = 0;
    if path == "-" {
        return follow_stream(|folder| {
            let mut tape = Tape::open(folder, Intervals::Since(seen))?;
            tape.path = "the stream".into();
            show_new(&mut tape, &mut seen, &mut view)
        });
    }
    loop {
        let mut tape = Tape::open(path, Intervals::Since(seen))?;
        let is_over = show_new(&mut tape, &mut seen, &mut view)?;
        match tape.folder().filter(|_| !is_over) {
            Some(folder) => wait_for_more(folder, seen, patience(&tape))?,
            None => return Ok(()),
        }
    }
}

/// Returns whether the recording is over.
fn show_new(
    tape: &mut Tape,
    seen: &mut u64,
    view: impl FnMut(&Tape) -> Result<()>,
) -> Result<bool> {
    let manifest = tape.manifest();
    let (is_over, next) =
        (manifest.ended.is_some() || tape.folder().is_none(), manifest.next_segment);
    // A recorder's first interval has no length, and so nothing to show.
    if is_over || (next > *seen && manifest.end_ns > manifest.start_ns) {
        tape.retry_without_damaged(view)?;
    }
    *seen = next.max(*seen);
    Ok(is_over)
}

/// Unpacks one interval at a time, each of which ends with a manifest, until `show` says that the
/// recording is over.
fn follow_stream(mut show: impl FnMut(&Path) -> Result<bool>) -> Result<()> {
    ensure!(!io::stdin().is_terminal(), NO_STREAM);
    let (mut archive, mut has_begun) = (tar::Archive::new(io::stdin()), false);
    let mut folder = TempDir::new()?;
    for entry in archive.entries()? {
        let why = if has_begun { CUT_OFF } else { NO_STREAM };
        let mut entry = entry.ok().filter(|it| it.header().entry_type().is_file()).context(why)?;
        uninterrupted(|| entry.unpack_in(folder.path())).context(why)?;
        if entry.path()? == Path::new(MANIFEST_FILE) {
            if show(folder.path())? {
                // Reading to the end spares a `tee` before this program a closed pipe.
                return Ok(io::copy(&mut io::stdin(), &mut io::sink()).map(drop)?);
            }
            (folder, has_begun) = (TempDir::new()?, true);
        }
    }
    bail!(if has_begun { CUT_OFF } else { NO_STREAM })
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
