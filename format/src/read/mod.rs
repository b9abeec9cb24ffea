//! Opens a recording and reads its undamaged segments.

mod archive;
mod batch;
mod error;
mod foreign;
mod guard;
mod manifest;
mod packing;
mod rewritten;
mod rotation;
mod segment;
mod table;
mod window;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::temporary::TempDir;
use crate::{MANIFEST_FILE, Manifest};
pub(crate) use archive::members as archive_members;
pub use batch::{Batch, Cells, Dictionary};
pub use error::{Damage, OpenError};
pub use guard::silence_decoder_panics;
pub(crate) use manifest::MAX_BYTES as MAX_MANIFEST_BYTES;
pub use packing::Packing;
pub use rotation::Rotation;
pub use segment::{BATCH_ROWS, RowGroup, Segment};
pub use table::{Miscount, StoredTable};

/// A recording as it stood when it was opened. Segments that appear later are not seen.
#[derive(Debug)]
pub struct Recording {
    manifest: Manifest,
    json: Vec<u8>,
    tables: BTreeMap<String, StoredTable>,
    cut_off: bool,
    /// The numbers of the intervals that were opened.
    opened: Range<u64>,
    folder: Option<PathBuf>,
    /// Holds an archive's segments, and deletes them when dropped. A rotation takes it over.
    temp: Option<TempDir>,
}

/// Which of a recording's intervals to open.
#[derive(Clone, Copy)]
pub enum Intervals<'a> {
    All,
    /// For watching a folder grow: those from this number on that every table has closed.
    Since(u64),
    /// Those that may hold a row which overlaps the times that the function gives.
    During(&'a dyn Fn(&Manifest) -> Range<i64>),
}

impl Intervals<'_> {
    fn numbers(self, folder: &Path, manifest: &Manifest) -> Range<u64> {
        match self {
            Self::All => manifest.first_segment..u64::MAX,
            Self::Since(0) => manifest.first_segment..manifest.next_segment,
            // A watcher that has begun must learn of intervals that --keep deleted before it saw them.
            Self::Since(first) => first..manifest.next_segment,
            Self::During(times) => window::intervals(folder, manifest, &times(manifest)),
        }
    }
}

impl Recording {
    /// Opens a recording's folder, its manifest, or an archive of it.
    ///
    /// Only the segments' footers are read, so [`RowGroup::read`] can still find damage.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::open_part(path, Intervals::All)
    }

    pub fn read_manifest(folder: &Path) -> Result<Manifest, OpenError> {
        Ok(manifest::load(folder)?.0)
    }

    /// Like [`Self::open`]. No segment of another interval is read, or checked.
    pub fn open_part(path: &Path, intervals: Intervals) -> Result<Self, OpenError> {
        let metadata = fs::metadata(path).map_err(|cause| OpenError::from_io(path, cause))?;
        if metadata.is_dir() {
            Self::open_folder(path, intervals)
        } else if !metadata.is_file() {
            Err(OpenError::not_a_recording(
                path,
                "it is neither a file nor a folder: for a pipe, give - and use standard input",
            ))
        } else if path.ends_with(MANIFEST_FILE) {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            Self::open_folder(folder.unwrap_or(Path::new(".")), intervals)
        } else if metadata.len() == 0 {
            Err(OpenError::Empty { path: path.into() })
        } else {
            let file = File::open(path).map_err(|cause| OpenError::from_io(path, cause))?;
            Self::open_archive(file, path, intervals)
        }
    }

    fn open_folder(folder: &Path, intervals: Intervals) -> Result<Self, OpenError> {
        let (manifest, json) = manifest::load(folder)?;
        let opened = intervals.numbers(folder, &manifest);
        let tables = table::open_all(folder, &manifest, opened.clone())?;
        Ok(Self {
            manifest,
            json,
            tables,
            cut_off: false,
            opened,
            folder: Some(folder.into()),
            temp: None,
        })
    }

    /// Opens a zip, or a tar that may be compressed. `path` is its name in messages.
    pub fn open_archive(file: File, path: &Path, intervals: Intervals) -> Result<Self, OpenError> {
        let temp =
            TempDir::new().map_err(|cause| OpenError::Unpacking { path: path.into(), cause })?;
        let archive::Unpacked { manifest, json, folder, cut_off } =
            archive::unpack(file, path, temp.path())?;
        // An archive cannot grow, so there is nothing to wait for.
        let intervals =
            if let Intervals::Since(_) = intervals { Intervals::All } else { intervals };
        let opened = intervals.numbers(&folder, &manifest);
        let tables = table::open_all(&folder, &manifest, opened.clone())?;
        Ok(Self { manifest, json, tables, cut_off, opened, folder: None, temp: Some(temp) })
    }

    /// If this came from an archive, which is the file `path`, lets it be deleted to make room for
    /// others and unpacked again when it is read.
    pub fn join(&mut self, rotation: &Rotation, path: &Path) {
        let member = self.temp.take().map(|temp| rotation.join(path, self.json.clone(), temp));
        for segment in self.tables.values_mut().flat_map(|table| &mut table.whole) {
            segment.member.clone_from(&member);
        }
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

    /// Whether some of its intervals were not opened.
    pub fn is_partly_open(&self) -> bool {
        !table::covers_all(&self.opened, &self.manifest)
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
