//! Which intervals the recording holds, how large they are, and which of them --keep deletes.

use std::collections::VecDeque;
use std::mem;

use iotape_format::{Entry, Manifest, Span};

use crate::terminal;

/// The most that a tar adds to a file: a header, and padding to a whole block.
const TAR_BYTES_PER_FILE: u64 = 1024;

struct Held {
    span: Span,
    paths: Vec<String>,
    /// The number of rows, by table.
    rows: Vec<(String, u64)>,
    bytes: u64,
}

pub struct MaxBytes {
    pub all: u64,
    /// Of the intervals that are in no save. Deleting the others frees nothing.
    pub unsaved: u64,
}

pub struct Retention {
    keep_ns: Option<i64>,
    /// An incident is waiting for its save or for the stop, so nothing grows too old.
    pub keeps_all: bool,
    has_warned: bool,
    is_stream: bool,
    /// Filled only with --keep, so that a long recording takes no more memory than a short one.
    held: VecDeque<Held>,
    bytes: u64,
    /// The size of the oldest intervals, which a save shares.
    saved_bytes: u64,
    manifest_bytes: u64,
}

impl Retention {
    pub fn new(keep_ns: Option<i64>, is_stream: bool) -> Self {
        Self {
            keep_ns,
            keeps_all: false,
            has_warned: false,
            is_stream,
            held: VecDeque::new(),
            bytes: 0,
            saved_bytes: 0,
            manifest_bytes: 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn unsaved_bytes(&self) -> u64 {
        self.bytes - self.saved_bytes
    }

    /// A save now has links to all that is held.
    pub fn note_save(&mut self) {
        self.keeps_all = false;
        self.saved_bytes = self.held.iter().map(|held| held.bytes).sum();
    }

    pub fn manifest_bytes(&self) -> u64 {
        self.manifest_bytes
    }

    /// Enters an interval in the manifest, and returns the paths that are now too old to keep, or must
    /// go to keep it within `max_bytes`. The newest interval stays.
    pub fn add(
        &mut self,
        segments: &[Entry],
        span: Span,
        max_bytes: MaxBytes,
        manifest: &mut Manifest,
    ) -> Vec<String> {
        let bytes = segments.iter().map(|segment| self.stored_bytes(segment)).sum();
        self.bytes += bytes;
        let counts = segments.iter().filter_map(|it| Some((it.table()?.to_owned(), it.rows)));
        let rows = Vec::from_iter(counts);
        manifest.tables = rows.iter().map(|(table, _)| table.clone()).collect();
        for (table, count) in &rows {
            *manifest.rows.entry(table.clone()).or_default() += count;
        }
        manifest.next_segment += 1;
        manifest.end_ns = span.end_ns;

        let Some(keep_ns) = self.keep_ns else { return Vec::new() };
        self.held.push_back(Held {
            span,
            paths: segments.iter().map(|segment| segment.path.clone()).collect(),
            rows,
            bytes,
        });
        let mut expired = Vec::new();
        let is_old = |held: &Held| !self.keeps_all && held.span.end_ns <= span.end_ns - keep_ns;
        while self.held.len() > 1
            && let Some(oldest) = self.held.pop_front_if(|oldest| {
                self.bytes > max_bytes.all
                    || self.bytes - self.saved_bytes > max_bytes.unsaved
                    || is_old(oldest)
            })
        {
            if oldest.span.end_ns > span.end_ns - keep_ns
                && !mem::replace(&mut self.has_warned, true)
            {
                terminal::say(
                    "warning: keeping less than --keep, because of --max-size or --min-free",
                );
            }
            self.bytes -= oldest.bytes;
            self.saved_bytes = self.saved_bytes.saturating_sub(oldest.bytes);
            for (table, count) in oldest.rows {
                manifest.rows.entry(table).and_modify(|rows| *rows -= count);
            }
            manifest.first_segment += 1;
            manifest.start_ns = oldest.span.end_ns;
            expired.extend(oldest.paths);
        }
        expired
    }

    /// Adds a manifest to the recording's size. In a folder it replaces the previous one. A stream
    /// keeps them all.
    pub fn count_manifest(&mut self, manifest: &Manifest) {
        if !self.is_stream {
            self.bytes -= self.manifest_bytes;
        }
        self.manifest_bytes = self.stored_bytes(&Entry::manifest(manifest));
        self.bytes += self.manifest_bytes;
    }

    fn stored_bytes(&self, entry: &Entry) -> u64 {
        entry.bytes.len() as u64 + if self.is_stream { TAR_BYTES_PER_FILE } else { 0 }
    }
}
