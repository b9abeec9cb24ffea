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
use crate::host::untrusted::{open_regular, open_regular_if};

const DEBUG_FOLDER: &str = "usr/lib/debug";
/// These bound what another user's binary can make the recorder read and unpack.
const MAX_CHECKED: u64 = 1 << 30;
const MAX_UNPACKED: u64 = 32 << 20;
/// Enough for `xz -9`.
const MAX_DICTIONARY_KIB: u32 = 66 << 10;

/// An ELF file with the symbols of `binary`, which has that `path` beneath one of `roots`.
pub fn debug_file(binary: &File, path: &Path, roots: &[PathBuf]) -> Option<File> {
    let build_id = Layout::read(binary)?.build_id;
    let (build_id, sections) = (build_id.as_deref(), Sections::read(binary));
    (build_id.and_then(|id| by_build_id(id, roots)))
        .or_else(|| by_link(&sections, build_id, path, roots))
        .or_else(|| sections.find(".symtab").is_none().then(|| embedded(&sections))?)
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
    // Reading a file of /proc, which has no size, can block or take its contents away.
    let mut files = paths.filter_map(|path| open_regular_if(&path, 0, |about| about.len() > 0));
    files.find(|file| match build_id {
        // The link may have the binary's own name, and the binary has the same build ID.
        Some(id) => has_build_id(file, id) && Sections::read(file).find(".gnu_debuglink").is_none(),
        None => {
            let mut reader = CrcReader::new(file.take(MAX_CHECKED));
            Layout::read(file).is_some()
                && io::copy(&mut reader, &mut io::sink()).is_ok()
                && reader.crc().sum() == crc
        }
    })
}

/// Fedora and its kin keep the names of functions in the binary, as a small compressed ELF file.
fn embedded(sections: &Sections) -> Option<File> {
    let packed = sections.contents(".gnu_debugdata")?;
    let mut file = File::from(memfd_create("debugdata", MFdFlags::MFD_CLOEXEC).ok()?);
    let reader = XzReader::new_mem_limit(&packed[..], false, MAX_DICTIONARY_KIB);
    io::copy(&mut reader.take(MAX_UNPACKED), &mut file).ok()?;
    Some(file)
}
