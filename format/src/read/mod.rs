//! Opens a recording and reads its undamaged segments.

mod archive;
mod batch;
mod error;
mod foreign;
mod guard;
mod manifest;
mod segment;
mod table;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::temporary::TempDir;
use crate::{MANIFEST_FILE, Manifest};
pub(crate) use archive::members as archive_members;
pub use batch::{Batch, Cells, Dictionary};
pub use error::{Damage, OpenError};
pub(crate) use manifest::MAX_BYTES as MAX_MANIFEST_BYTES;
pub use segment::{RowGroup, Segment};
pub use table::{Miscount, StoredTable, declared_columns};

/// A recording as it stood when it was opened. Segments that appear later are not seen.
#[derive(Debug)]
pub struct Recording {
    manifest: Manifest,
    json: Vec<u8>,
    tables: BTreeMap<String, StoredTable>,
    cut_off: bool,
    folder: Option<PathBuf>,
    /// Holds an archive's segments, and deletes them when dropped.
    _unpacked: Option<TempDir>,
}

impl Recording {
    /// Opens a recording's folder, its manifest, or a `.tar` or `.tar.zst` of it.
    ///
    /// Only the segments' footers are read, so [`RowGroup::read`] can still find damage.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::open_part(path, None)
    }

    /// For watching a folder grow: opens the intervals from number `first` on, and of those only
    /// the ones that every table has closed. An archive is opened whole.
    pub fn open_since(path: &Path, first: u64) -> Result<Self, OpenError> {
        Self::open_part(path, Some(first))
    }

    pub fn read_manifest(folder: &Path) -> Result<Manifest, OpenError> {
        Ok(manifest::load(folder)?.0)
    }

    fn open_part(path: &Path, since: Option<u64>) -> Result<Self, OpenError> {
        let metadata = fs::metadata(path).map_err(|cause| OpenError::from_io(path, cause))?;
        if metadata.is_dir() {
            Self::open_folder(path, since)
        } else if !metadata.is_file() {
            Err(OpenError::not_a_recording(path, "it is neither a file nor a folder"))
        } else if path.ends_with(MANIFEST_FILE) {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            Self::open_folder(folder.unwrap_or(Path::new(".")), since)
        } else if metadata.len() == 0 {
            Err(OpenError::Empty { path: path.into() })
        } else {
            Self::open_archive(path, metadata.len())
        }
    }

    fn open_folder(folder: &Path, since: Option<u64>) -> Result<Self, OpenError> {
        let (manifest, json) = manifest::load(folder)?;
        // A watcher that has begun must learn of intervals that --keep deleted before it saw them.
        let first = since.filter(|first| *first > 0).unwrap_or(manifest.first_segment);
        let end = if since.is_some() { manifest.next_segment } else { u64::MAX };
        let tables = table::open_all(folder, &manifest, first..end)?;
        Ok(Self {
            manifest,
            json,
            tables,
            cut_off: false,
            folder: Some(folder.into()),
            _unpacked: None,
        })
    }

    fn open_archive(path: &Path, bytes: u64) -> Result<Self, OpenError> {
        let archive::Unpacked { manifest, json, folder, cut_off, temp } =
            archive::unpack(path, bytes)?;
        let tables = table::open_all(&folder, &manifest, manifest.first_segment..u64::MAX)?;
        Ok(Self { manifest, json, tables, cut_off, folder: None, _unpacked: Some(temp) })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The manifest as it is stored, with any keys that this release does not know.
    pub fn manifest_json(&self) -> &[u8] {
        &self.json
    }

    /// `None` for an archive, which cannot grow.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether the recording came from an archive that ends early or breaks part-way.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off || self.manifest.redacted.as_ref().is_some_and(|original| original.cut_off)
    }

    /// Every table that the manifest names or that has segments, known to this release or not.
    pub fn tables(&self) -> &BTreeMap<String, StoredTable> {
        &self.tables
    }

    /// A table's whole segments in order; none if it was not recorded.
    pub fn segments(&self, table: &str) -> &[Segment] {
        self.tables.get(table).map_or(&[], |table| &table.whole)
    }

    /// Moves a segment from the whole ones to the damaged ones. Anything that was computed from
    /// part of it must be computed again.
    pub fn set_aside(&mut self, damage: Damage) {
        if let Some(table) = self.tables.get_mut(&damage.table) {
            table.set_aside(damage);
        }
    }
}
