//! Unpacks a zip, or a tar that may be compressed, into a temporary folder.
//!
//! No path from the archive is ever written to. Only regular files named like segments are kept,
//! under names that are built here.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::packing::Packing;
use super::{OpenError, manifest};
use crate::layout::{is_spark_part, is_table_name, segment_number};
use crate::temporary::uninterrupted;
use crate::{MANIFEST_FILE, Manifest};

/// Segments are compressed already, so only an idle host's repeated footers and manifests shrink
/// by much. An archive may unpack to this allowance plus this multiple of its size.
const ALLOWANCE_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 200;

/// What even an empty file takes from a filesystem.
const BYTES_PER_ENTRY: u64 = 4096;

/// The least that ends a zip, which cannot be opened without its end.
const ZIP_TRAILER_BYTES: u64 = 22;

pub struct Unpacked {
    pub manifest: Manifest,
    pub json: Vec<u8>,
    pub folder: PathBuf,
    pub cut_off: bool,
}

/// `path` is the file's name in messages.
pub fn unpack(mut file: File, path: &Path, temp: &Path) -> Result<Unpacked, OpenError> {
    let unpacking = |cause| OpenError::Unpacking { path: path.into(), cause };
    let unreadable = |cause| OpenError::from_io(path, cause);
    let bytes = file.metadata().map_err(unreadable)?.len();
    let limit = bytes.saturating_mul(MAX_RATIO).saturating_add(ALLOWANCE_BYTES);
    let mut contents = Contents::new(temp, limit);
    let trailer_bytes = match Packing::of_file(&mut file).map_err(unreadable)? {
        Packing::Zip => contents.extract_zip(file).map(|()| ZIP_TRAILER_BYTES),
        packing => contents.extract_tar(packing.decompress(file).map_err(unreadable)?),
    };
    let trailer_bytes = match trailer_bytes {
        Err(Stop::TooLarge) => return Err(OpenError::TooLarge { path: path.into(), limit }),
        Err(Stop::HugeManifest) => return Err(manifest::oversized(&path.join(MANIFEST_FILE))),
        Err(Stop::Writing(cause)) => return Err(unpacking(cause)),
        Err(Stop::Broken) => None,
        Ok(bytes) => Some(bytes),
    };

    let Some((top, json)) = contents.manifest.take() else {
        return Err(match trailer_bytes {
            None if contents.room < limit => {
                OpenError::damaged(path, "it is cut off before the end of its manifest.json")
            }
            None => OpenError::not_a_recording(
                path,
                "it is not a whole tar or zip archive, plain or compressed by gzip, xz or zstd. For another tool's capture, use `iotape import`",
            ),
            Some(_) => OpenError::not_a_recording(path, "it has no manifest.json"),
        });
    };
    if contents.has_rival_manifest {
        return Err(OpenError::not_a_recording(
            path,
            "it has manifests in several folders: unpack it, and give the folder",
        ));
    }
    let manifest = manifest::parse(&json, &path.join(MANIFEST_FILE))?;
    let folder = contents.folder_for(&top);
    uninterrupted(|| fs::create_dir_all(&folder)).map_err(unpacking)?;
    // A stream that was cut between two files lacks only the blocks that end an archive.
    let cut_off = trailer_bytes.is_none_or(|bytes| bytes == 0 && manifest.ended.is_none());
    Ok(Unpacked { manifest, json, folder, cut_off })
}

/// The paths of an archive's members, without folders, as far as the archive can be read.
pub fn members(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut file = File::open(path)?;
    let packing = Packing::of_file(&mut file)?;
    if packing == Packing::Zip {
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        let mut paths = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index)?;
            paths.extend((!entry.is_dir()).then(|| entry.mangled_name()));
        }
        return Ok(paths);
    }
    let mut archive = tar::Archive::new(packing.decompress(file)?);
    let entries = archive.entries()?.map_while(Result::ok);
    entries
        .filter(|it| !it.header().entry_type().is_dir())
        .map(|it| Ok(it.path()?.into()))
        .collect()
}

enum Stop {
    /// The archive ends early or is corrupt from here on.
    Broken,
    TooLarge,
    HugeManifest,
    Writing(io::Error),
}

impl From<io::Error> for Stop {
    fn from(_: io::Error) -> Self {
        Self::Broken
    }
}

struct Contents<'a> {
    temp: &'a Path,
    room: u64,
    /// A number for each folder of the archive that may turn out to be the recording's top.
    tops: BTreeMap<String, usize>,
    /// The last complete manifest: the folder that it lies in, and its bytes.
    manifest: Option<(String, Vec<u8>)>,
    has_rival_manifest: bool,
    spark_parts: u64,
}

impl<'a> Contents<'a> {
    fn new(temp: &'a Path, room: u64) -> Self {
        Self {
            temp,
            room,
            tops: BTreeMap::new(),
            manifest: None,
            has_rival_manifest: false,
            spark_parts: 0,
        }
    }

    /// Returns how many bytes follow the last member.
    fn extract_tar(&mut self, stream: impl Read) -> Result<u64, Stop> {
        // The limit is on the stream too, because tar reads long names whole before it yields them.
        let mut archive = tar::Archive::new(stream.take(self.room));
        let outcome = archive.entries()?.try_for_each(|entry| {
            let entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let (size, is_file) = (entry.size(), entry.header().entry_type().is_file());
            self.add(is_file.then_some(&path), size, entry)
        });
        let mut rest = archive.into_inner();
        // Reading to the end is what verifies the compression's checksum.
        let trailer_bytes = outcome.and_then(|()| Ok(io::copy(&mut rest, &mut io::sink())?));
        if rest.limit() == 0 { Err(Stop::TooLarge) } else { trailer_bytes }
    }

    fn extract_zip(&mut self, file: File) -> Result<(), Stop> {
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(io::Error::from)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(io::Error::from)?;
            // Some of Windows' tools separate names with backslashes.
            let path = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let (size, is_file) = (entry.size(), entry.is_file());
            self.add(is_file.then_some(&path), size, entry)?;
        }
        Ok(())
    }

    /// `path` is `None` for anything but a regular file.
    fn add(&mut self, path: Option<&String>, size: u64, entry: impl Read) -> Result<(), Stop> {
        let cost = size.saturating_add(BYTES_PER_ENTRY);
        self.room = self.room.checked_sub(cost).ok_or(Stop::TooLarge)?;
        let Some(path) = path else { return Ok(()) };
        let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let is_segment = |table, name| is_table_name(table) && segment_number(name).is_some();
        match names[..] {
            [ref top @ .., MANIFEST_FILE] => self.keep_manifest(top.join("/"), entry, size),
            [ref top @ .., table, name] if is_segment(table, name) => {
                let folder = self.folder_for(&top.join("/")).join(table);
                keep_segment(entry, size, &folder, name)
            }
            [ref top @ .., table, name, part] if is_segment(table, name) && is_spark_part(part) => {
                let folder = self.folder_for(&top.join("/")).join(table).join(name);
                self.spark_parts += 1;
                keep_segment(entry, size, &folder, &format!("part-{}.parquet", self.spark_parts))
            }
            _ => Ok(()),
        }
    }

    fn keep_manifest(&mut self, top: String, mut entry: impl Read, size: u64) -> Result<(), Stop> {
        if size > manifest::MAX_BYTES {
            return Err(Stop::HugeManifest);
        }
        let mut bytes = vec![0; size as usize];
        entry.read_exact(&mut bytes)?;
        expect_end(entry)?;
        self.has_rival_manifest |= self.manifest.as_ref().is_some_and(|(other, _)| *other != top);
        self.manifest = Some((top, bytes));
        Ok(())
    }

    fn folder_for(&mut self, top: &str) -> PathBuf {
        let next = self.tops.len();
        self.temp.join(self.tops.entry(top.into()).or_insert(next).to_string())
    }
}

/// A zip verifies a member's checksum once it is read to its end.
fn expect_end(mut entry: impl Read) -> Result<(), Stop> {
    if entry.read(&mut [0])? == 0 { Ok(()) } else { Err(Stop::Broken) }
}

/// Copies by hand, since a failed read ends the archive while a failed write is an error.
fn keep_segment(mut entry: impl Read, size: u64, folder: &Path, name: &str) -> Result<(), Stop> {
    let unfinished = folder.join("unfinished");
    let create = || fs::create_dir_all(folder).and_then(|()| File::create(&unfinished));
    let mut file = uninterrupted(create).map_err(Stop::Writing)?;
    let mut buffer = [0; 1 << 16];
    let mut left = size;
    while left > 0 {
        let chunk = &mut buffer[..left.min(1 << 16) as usize];
        entry.read_exact(chunk)?;
        file.write_all(chunk).map_err(Stop::Writing)?;
        left -= chunk.len() as u64;
    }
    drop(file);
    expect_end(entry)?;
    uninterrupted(|| fs::rename(unfinished, folder.join(name))).map_err(Stop::Writing)
}
