//! Finds the symbols that were stripped from a binary, in the places where gdb looks.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flate2::CrcReader;
use lzma_rust2::XzReader;
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::elf::{Layout, Sections};
use crate::host::untrusted::open_regular;

const DEBUG_FOLDER: &str = "usr/lib/debug";
const MAX_UNPACKED: u64 = 256 << 20;

/// An ELF file with the symbols of `binary`, which has that `path` beneath one of `roots`.
pub fn debug_file(binary: &File, path: &Path, roots: &[PathBuf]) -> Option<File> {
    let build_id = Layout::read(binary)?.build_id;
    let (build_id, sections) = (build_id.as_deref(), Sections::read(binary));
    (build_id.and_then(|id| by_build_id(id, roots)))
        .or_else(|| by_link(&sections, build_id, path, roots))
        .or_else(|| embedded(&sections))
}

pub fn by_build_id(build_id: &str, roots: &[PathBuf]) -> Option<File> {
    let (folder, name) = build_id.split_at_checked(2)?;
    let path = format!("{DEBUG_FOLDER}/.build-id/{folder}/{name}.debug");
    let mut files = roots.iter().filter_map(|root| open_regular(&root.join(&path), 0));
    files.find(|file| has_build_id(file, build_id))
}

fn has_build_id(file: &File, build_id: &str) -> bool {
    Layout::read(file).and_then(|layout| layout.build_id).is_some_and(|id| id == build_id)
}

/// A .gnu_debuglink holds a file's name, and ends with its CRC.
fn by_link(
    sections: &Sections,
    build_id: Option<&str>,
    path: &Path,
    roots: &[PathBuf],
) -> Option<File> {
    let link = sections.contents(".gnu_debuglink")?;
    let name = Path::new(OsStr::from_bytes(link.split(|byte| *byte == 0).next()?)).file_name()?;
    let crc = u32::from_le_bytes(*link.last_chunk()?);
    let own = path.parent()?.strip_prefix("/").ok()?;
    let folders = [own.to_owned(), own.join(".debug"), Path::new(DEBUG_FOLDER).join(own)];
    let paths =
        roots.iter().flat_map(|root| folders.iter().map(|folder| root.join(folder).join(name)));
    // The link may have the binary's own name, and the binary has the same build ID.
    let mut files = paths.filter_map(|path| open_regular(&path, 0));
    files.find(|file| match build_id {
        Some(id) => has_build_id(file, id) && Sections::read(file).find(".gnu_debuglink").is_none(),
        None => {
            let mut reader = CrcReader::new(file);
            io::copy(&mut reader, &mut io::sink()).is_ok() && reader.crc().sum() == crc
        }
    })
}

/// Fedora and its kin keep the names of functions in the binary, as a small compressed ELF file.
fn embedded(sections: &Sections) -> Option<File> {
    let packed = sections.contents(".gnu_debugdata")?;
    let mut file = File::from(memfd_create("debugdata", MFdFlags::MFD_CLOEXEC).ok()?);
    io::copy(&mut XzReader::new(&packed[..], false).take(MAX_UNPACKED), &mut file).ok()?;
    Some(file)
}
