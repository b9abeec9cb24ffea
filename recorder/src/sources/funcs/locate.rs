//! Finds the file that BINARY names, as a process sees it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use procfs::process::{MMPermissions, MMapPath, MemoryMaps};

use crate::host::proc::{living_thread, parsed, path_of};
use crate::host::untrusted::open_regular;

const PROGRAM_FOLDERS: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const LIBRARY_FOLDERS: [&str; 5] = ["/usr/local/lib", "/usr/lib64", "/lib64", "/usr/lib", "/lib"];

pub struct Located {
    /// Kept open, so that the probes go into the same file that was decoded.
    pub file: File,
    /// The path as the process sees it.
    pub path: String,
    /// The root folder that `path` lies beneath.
    pub root: PathBuf,
    /// The file's device and inode.
    pub identity: (u64, u64),
}

impl Located {
    fn new(file: File, root: &str, path: &Path) -> Result<Self> {
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "{} is not a regular file", path.display());
        let path = path.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
        Ok(Self { file, path, root: root.into(), identity: (metadata.dev(), metadata.ino()) })
    }
}

/// A file that the process has mapped is preferred, even if it has since been replaced.
pub fn locate(binary: &str, pid: Option<u32>, command: Option<&Path>) -> Result<Located> {
    let is_wanted = |code: &Code| code.path == Path::new(binary) || is_named(&code.path, binary);
    if let Some(code) = pid.into_iter().flat_map(code_of).find(is_wanted) {
        return code.open();
    }
    let root = pid.map_or("/".into(), |pid| format!("/proc/{}/root", living_thread(pid)));
    if binary.contains('/') {
        // A relative path, or one under /proc, is resolved in the recorder's view, not the
        // process's.
        let is_ours = pid.is_none() || !binary.starts_with('/') || binary.starts_with("/proc/");
        return match is_ours {
            true => open(Path::new(binary)),
            false => open_in(&root, Path::new(binary)),
        }
        .with_context(|| format!("cannot open {binary}"));
    }
    let command = command.filter(|path| path.is_file() && is_named(path, binary));
    let found = match pid {
        Some(_) => candidates(binary, &root).find_map(|path| open_in(&root, &path).ok()),
        None => (command.map(Path::to_owned).into_iter())
            .chain(candidates(binary, &root))
            .chain([binary.into()])
            .find_map(|path| open(&path).ok()),
    };
    found.with_context(|| {
        format!(
            "found no program or library called {binary}: give its path, or a --pid that uses it"
        )
    })
}

fn open(path: &Path) -> Result<Located> {
    // Without O_NONBLOCK, opening a named pipe would block.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let path = fs::read_link(path_of(&file))?;
    Located::new(file, "/", &path)
}

/// Opens `path` under `root`, so that a container's links, even absolute ones, resolve inside it.
fn open_in(root: &str, path: &Path) -> Result<Located> {
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
    let place = openat2(File::open(root)?, path, how.resolve(ResolveFlag::RESOLVE_IN_ROOT))?;
    // A container's device files must not be opened, so the kind of file is checked first.
    let place = Located::new(place.into(), root, path)?;
    Located::new(File::open(path_of(&place.file))?, root, path)
}

/// The programs and libraries that these processes have mapped, each once.
pub fn mapped_by(pids: &[u32]) -> Vec<Located> {
    let mut seen = HashSet::new();
    let code = pids.iter().flat_map(|pid| code_of(*pid)).filter(|code| seen.insert(code.file));
    code.filter_map(|code| code.open().ok()).collect()
}

/// Whether the thread may have any of these files mapped. Compares inodes alone: on btrfs and
/// overlayfs, a mapping shows another device than its file does.
pub fn maps_any(tid: u32, inodes: &[u64]) -> bool {
    let mapped = Vec::from_iter(code_of(tid).map(|code| code.file.1));
    // A process that has ended shows no mappings, whatever it had.
    mapped.is_empty() || mapped.iter().any(|inode| inodes.contains(inode))
}

/// An executable mapping of a file.
struct Code {
    path: PathBuf,
    /// A link in /proc that opens the file, even if it has been deleted.
    link: String,
    root: String,
    /// The file's device and inode, as the mapping shows them.
    file: ((i32, i32), u64),
}

impl Code {
    fn open(&self) -> Result<Located> {
        let file = open_regular(Path::new(&self.link), 0);
        Located::new(
            file.with_context(|| format!("cannot open {}", self.link))?,
            &self.root,
            &self.path,
        )
    }
}

fn code_of(pid: u32) -> impl Iterator<Item = Code> {
    let pid = living_thread(pid);
    let maps = parsed::<MemoryMaps>(format!("/proc/{pid}/maps")).into_iter().flatten();
    maps.filter(|map| map.perms.contains(MMPermissions::EXECUTE)).filter_map(move |map| {
        let MMapPath::Path(path) = map.pathname else { return None };
        let (start, end) = map.address;
        Some(Code {
            path: path.to_string_lossy().trim_end_matches(" (deleted)").into(),
            link: format!("/proc/{pid}/map_files/{start:x}-{end:x}"),
            root: format!("/proc/{pid}/root"),
            file: (map.dev, map.inode),
        })
    })
}

fn candidates(name: &str, root: &str) -> impl Iterator<Item = PathBuf> {
    let folders =
        |variable| Vec::from_iter(env::split_paths(&env::var_os(variable).unwrap_or_default()));
    let programs = folders("PATH").into_iter().chain(env::split_paths(PROGRAM_FOLDERS));
    let multiarch =
        ["/usr/lib", "/lib"].map(|top| format!("{top}/{}-linux-gnu", env::consts::ARCH));
    let libraries = (folders("LD_LIBRARY_PATH").into_iter())
        .chain(multiarch.map(PathBuf::from))
        .chain(LIBRARY_FOLDERS.map(PathBuf::from))
        .filter(|folder| folder.is_absolute());
    let libraries = libraries.flat_map(move |folder| {
        let files = fs::read_dir(format!("{root}{}", folder.display())).into_iter().flatten();
        let paths = files.flatten().map(|file| folder.join(file.file_name()));
        let mut paths = Vec::from_iter(paths.filter(|path| is_named(path, name)));
        // Versioned names come first, since libc.so is a linker script.
        paths.sort_by(|a, b| b.cmp(a));
        paths
    });
    programs.filter(|folder| folder.is_absolute()).map(move |it| it.join(name)).chain(libraries)
}

/// `c`, `libc`, `libc.so` and `libc.so.6` all name libc.so.6, and the first two libc-2.31.so.
fn is_named(path: &Path, name: &str) -> bool {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let is_version = |rest: &str| {
        let rest = rest.replacen(".so", "", 1);
        rest.is_empty()
            || (rest.starts_with(['.', '-'])
                && rest[1..].chars().all(|c| c.is_ascii_digit() || c == '.'))
    };
    let stems = iter::once(&*file).chain(file.strip_prefix("lib"));
    file == name
        || (file.contains(".so") && stems.filter_map(|it| it.strip_prefix(name)).any(is_version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_goes_by_its_short_names_alone() {
        for name in ["c", "libc", "libc.so", "libc.so.6"] {
            assert!(is_named(Path::new("/lib/libc.so.6"), name), "{name}");
        }
        assert!(is_named(Path::new("/lib/libc-2.31.so"), "libc"));
        for other in ["libcrypt.so.1", "libc-client.so", "libc.a", "libc++.so.1"] {
            assert!(!is_named(Path::new(other), "libc"), "{other}");
        }
    }
}
