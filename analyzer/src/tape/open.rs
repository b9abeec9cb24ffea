//! An open recording, and what views need to know from its manifest.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use iotape_format::manifest::Disk;
use iotape_format::read::{Damage, Intervals, Recording, Rotation};
use iotape_format::tables::source_of;
use iotape_format::tables::{BLOCK, FUNCS, LOSS};
use iotape_format::tables::{EVENTS, tracepoints};

use super::{Damaged, Memo, Name, Origin};
use crate::units;

pub struct Tape {
    pub path: PathBuf,
    recording: Recording,
    /// The recording's earlier intervals have been shown already, and are left out.
    pub is_resumed: bool,
    pub origin: Origin,
    /// What has been found out about the rows.
    pub memo: Memo,
}

impl Deref for Tape {
    type Target = Recording;

    fn deref(&self) -> &Recording {
        &self.recording
    }
}

impl Tape {
    pub fn open(path: &Path, intervals: Intervals) -> Result<Self> {
        let (path, recording) = super::locate::open(path, intervals)?;
        let is_resumed = matches!(intervals, Intervals::Since(1..));
        // An import may have no host, and then its path keeps it apart from others.
        let host = match recording.manifest().host.as_str() {
            "" => Name::new(&path.to_string_lossy()),
            host => Name::new(host),
        };
        let origin = Origin { host, tape: 0 };
        Ok(Self { path, recording, is_resumed, origin, memo: Memo::default() })
    }

    /// Opens one of many recordings, whose archives take turns in the temporary folder.
    pub(super) fn open_in_turn(
        path: &Path,
        intervals: Intervals,
        rotation: &Rotation,
    ) -> Result<Self> {
        rotation.make_room();
        let mut tape = Self::open(path, intervals)?;
        if path != super::locate::STANDARD_INPUT {
            tape.recording.join(rotation, &tape.path);
        }
        Ok(tape)
    }

    pub fn host(&self) -> Name {
        self.origin.host
    }

    /// The host and path, which tell this recording from others in messages.
    pub fn title(&self) -> String {
        match self.manifest().host.as_str() {
            "" => self.path.display().to_string(),
            host => format!("{host} ({})", self.path.display()),
        }
    }

    /// Where the intervals that were opened begin.
    pub fn resumed_ns(&self) -> i64 {
        let first = self.segments(LOSS.name).first().and_then(|segment| segment.span());
        first.filter(|_| self.is_resumed).map_or(self.manifest().start_ns, |span| span.start_ns)
    }

    /// Runs an analysis, and restarts it without the damaged segments whenever it finds some. So
    /// every pass of the final attempt sees the same rows.
    pub fn retry_without_damaged<T>(
        &mut self,
        mut analyse: impl FnMut(&Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let Damaged(found) = match analyse(self) {
                Ok(result) => return Ok(result),
                Err(error) => error.downcast()?,
            };
            self.set_aside(found);
        }
    }

    pub(super) fn set_aside(&mut self, mut found: Vec<Damage>) {
        self.memo = Memo::default();
        found.sort();
        found.into_iter().for_each(|damage| self.recording.set_aside(damage));
    }

    /// Fails unless the source that has this table's name was recorded.
    pub fn require(&self, table: &str) -> Result<()> {
        if self.has(table) {
            return Ok(());
        }
        let why = match self.manifest().sources.get(table).and_then(|source| source.note.as_ref()) {
            Some(note) => format!("its host could not record it ({note})"),
            None => how_to_record(table),
        };
        bail!("{} has no {table} table: {why}", self.path.display())
    }

    /// Whether it has this table or, for `events`, that of some tracepoint.
    pub fn has(&self, source: &str) -> bool {
        self.tables().contains_key(source)
            || (source == EVENTS.name && tracepoints(self.manifest()).next().is_some())
    }

    /// The recorder's warnings about a source.
    pub fn warnings(&self, source: &str) -> Vec<String> {
        self.manifest().sources.get(source).map(|it| it.warnings.clone()).unwrap_or_default()
    }

    pub fn setting(&self, source: &str, name: &str) -> Option<&str> {
        Some(self.manifest().sources.get(source)?.settings.get(name)?)
    }

    /// Whether `pid` is the recorder's own.
    pub fn is_recorder(&self, pid: Option<u64>) -> bool {
        self.manifest()
            .recorder
            .pid
            .is_some_and(|own| u64::try_from(own).is_ok_and(|own| Some(own) == pid))
    }

    pub fn ended_cleanly(&self) -> bool {
        self.manifest().ended.as_ref().is_some_and(|ending| ending.clean)
    }

    /// Whether recording filters dropped block rows. Nothing tells when they did.
    pub fn was_filtered(&self) -> bool {
        let manifest = self.manifest();
        manifest.options.only_slower_ns.is_some()
            || manifest.sources.get(BLOCK.name).is_some_and(|source| source.filtered > 0)
    }

    pub fn only_slower_note(&self) -> Option<String> {
        let least = units::duration(self.manifest().options.only_slower_ns?.max(0) as u64);
        Some(format!(
            "Only I/O that took at least {least} was recorded: percentiles, counts and rates cover \
             the kept rows alone."
        ))
    }

    pub fn disk(&self, name: &str) -> Option<&Disk> {
        self.manifest().disks.iter().find(|disk| disk.name == name)
    }

    pub fn alias(&self, disk: Name) -> Option<&str> {
        self.disk(disk.as_str())?.alias.as_deref()
    }

    /// `sda`, `dm-0 (vg-lv)`.
    pub fn disk_label(&self, disk: Name) -> String {
        units::disk(disk.as_str(), self.alias(disk))
    }

    /// Whether the manifest lists this disk or partition.
    pub fn watched(&self, name: Name) -> bool {
        let is_it = |known: &String| known == name.as_str();
        let mut disks = self.manifest().disks.iter();
        disks.any(|disk| is_it(&disk.name) || disk.partitions.iter().any(|it| is_it(&it.name)))
    }

    /// The part of `window` that lies within the recording's extent.
    pub fn clamp(&self, window: &Range<i64>) -> Range<i64> {
        let Range { start, end } = self.extent();
        window.start.clamp(start, end)..window.end.clamp(start, end)
    }

    /// From the start to the end of the newest segment, which the manifest may not know of yet.
    pub fn extent(&self) -> Range<i64> {
        let segments = self.tables().values().flat_map(|table| &table.whole);
        let ends = segments.filter_map(|segment| Some(segment.span()?.end_ns));
        let manifest = self.manifest();
        manifest.start_ns..ends.fold(manifest.end_ns.max(manifest.start_ns), i64::max)
    }
}

pub fn how_to_record(source: &str) -> String {
    match source {
        _ if source == BLOCK.name => "record with the block source on".into(),
        _ if source == FUNCS.name => "record with --func".into(),
        _ if source_of(source) == EVENTS.name => "record with --event".into(),
        _ => format!("record with --with {source}"),
    }
}
