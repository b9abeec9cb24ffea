//! An open recording, and what views need to know from its manifest.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use iotape_format::Span;
use iotape_format::manifest::Disk;
use iotape_format::read::{Damage, Recording};
use iotape_format::tables::{BLOCK, FUNCS, LOSS};

use super::scan::Damaged;
use super::{Name, Observed, Origin};
use crate::units;

pub struct Tape {
    pub path: PathBuf,
    recording: Recording,
    /// The recording's earlier intervals have been shown already, and are left out.
    pub is_resumed: bool,
    pub origin: Origin,
}

impl Deref for Tape {
    type Target = Recording;

    fn deref(&self) -> &Recording {
        &self.recording
    }
}

impl Tape {
    pub fn open(path: &Path) -> Result<Self> {
        let recording = Recording::open(path)?;
        Ok(Self { path: path.into(), recording, is_resumed: false, origin: Origin::default() })
    }

    pub fn open_since(path: &Path, first: u64) -> Result<Self> {
        let recording = Recording::open_since(path, first)?;
        Ok(Self { path: path.into(), recording, is_resumed: first > 0, origin: Origin::default() })
    }

    /// The host's name. An import may have none, and then its path keeps it apart from others.
    pub fn host(&self) -> Name {
        match self.manifest().host.as_str() {
            "" => Name::new(&self.path.to_string_lossy()),
            host => Name::new(host),
        }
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
        found.sort();
        found.into_iter().for_each(|damage| self.recording.set_aside(damage));
    }

    /// Fails unless the source that has this table's name was recorded.
    pub fn require(&self, table: &str) -> Result<()> {
        if self.tables().contains_key(table) {
            return Ok(());
        }
        let path = self.path.display();
        match table {
            _ if table == BLOCK.name => {
                bail!("{path} has no block table: block I/O was not recorded")
            }
            _ if table == FUNCS.name => bail!("{path} has no funcs table: record with --func"),
            _ => bail!("{path} has no {table} table: record with --with {table}"),
        }
    }

    /// The recorder's warnings about a source.
    pub fn warnings(&self, source: &str) -> Vec<String> {
        self.manifest().sources.get(source).map(|it| it.warnings.clone()).unwrap_or_default()
    }

    pub fn setting(&self, source: &str, name: &str) -> Option<&str> {
        Some(self.manifest().sources.get(source)?.settings.get(name)?)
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

    /// Whether the manifest lists this disk or partition.
    pub fn watched(&self, name: Name) -> bool {
        let is_it = |known: &String| known == name.as_str();
        let mut disks = self.manifest().disks.iter();
        disks.any(|disk| is_it(&disk.name) || disk.partitions.iter().any(|it| is_it(&it.name)))
    }

    /// From the start to the end of the newest segment, which the manifest may not know of yet.
    pub fn extent(&self) -> Range<i64> {
        let segments = self.tables().values().flat_map(|table| &table.whole);
        let ends = segments.filter_map(|segment| Some(segment.span()?.end_ns));
        let manifest = self.manifest();
        manifest.start_ns..ends.fold(manifest.end_ns.max(manifest.start_ns), i64::max)
    }

    /// How much of `window` a table's readable segments cover. `None` if one of them has no span.
    pub fn covered_ns(&self, table: &str, window: &Range<i64>) -> Option<u64> {
        Some(self.covered(table, window)?.ns())
    }

    pub fn covered(&self, table: &str, window: &Range<i64>) -> Option<Observed> {
        let spans: Option<Vec<_>> = self.segments(table).iter().map(|whole| whole.span()).collect();
        let clipped = |span: Span| span.start_ns.max(window.start)..span.end_ns.min(window.end);
        Some(Observed::union(spans?.into_iter().map(clipped)))
    }
}
