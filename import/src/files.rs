//! Finds the files that paths stand for.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub const STANDARD_INPUT: &str = "-";

pub struct Found {
    pub files: Vec<PathBuf>,
    /// A message, if some CPU's file is missing from `files`.
    pub left_out: Option<String>,
}

/// With `has_all_cpus`, a file that is not there is taken for that of an idle or offline CPU.
pub fn find(paths: &[PathBuf], has_all_cpus: bool) -> Result<Found> {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    for path in paths {
        let found = expand(path).with_context(|| format!("cannot import {}", path.display()))?;
        files.extend(found.into_iter().filter(|file| seen.insert(identity(file))));
    }
    // A file counts as given if its compressed copy was.
    let given = BTreeSet::from_iter(files.iter().filter_map(|file| place(file)));
    let captures = BTreeSet::from_iter(given.iter().map(|(folder, base, _)| (folder, base)));
    let beside = captures.iter().flat_map(|(folder, base)| per_cpu_files(folder, Some(base)));
    let left_out = beside.flatten().find(|file| {
        place(file).is_some_and(|place| !given.contains(&place))
            && fs::metadata(file).is_ok_and(|metadata| metadata.len() > 0)
    });
    let left_out = left_out.map(|file| {
        format!("{} was not imported, though it belongs to the capture", short_name(&file))
    });
    Ok(Found { left_out: left_out.or_else(|| absent(&given).filter(|_| !has_all_cpus)), files })
}

/// A message that names the first file that blktrace must have written and that is not there. It
/// writes one for each device and each CPU that is online, even if that CPU has no events.
fn absent(given: &BTreeSet<(PathBuf, String, u32)>) -> Option<String> {
    let captures = BTreeSet::from_iter(given.iter().map(|(folder, base, _)| (folder, base)));
    let last_cpu = given.iter().map(|(_, _, cpu)| *cpu).max()?;
    captures.into_iter().find_map(|(folder, base)| {
        let all = per_cpu_files(folder, Some(base)).unwrap_or_default();
        let cpus = BTreeSet::from_iter(all.iter().filter_map(|file| Some(place(file)?.2)));
        let first = (0..=last_cpu).find(|cpu| !cpus.contains(cpu))?;
        let others = last_cpu as usize - cpus.range(..=last_cpu).count();
        Some(match others {
            0 => format!("{base}.blktrace.{first} is missing"),
            _ => format!("{base}.blktrace.{first} is missing, as are {others} more of its files"),
        })
    })
}

fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    if path == Path::new(STANDARD_INPUT) {
        return Ok(vec![path.into()]);
    }
    if path.is_dir() {
        let files = per_cpu_files(path, None)?;
        ensure!(!files.is_empty(), "it holds no NAME.blktrace.N: name the file to import");
        return Ok(files);
    }
    if path.try_exists()? {
        return Ok(vec![path.into()]);
    }
    let name = short_name(path);
    let base = name.trim_end_matches('.').trim_end_matches(".blktrace");
    let files = per_cpu_files(folder_of(path), Some(base)).unwrap_or_default();
    ensure!(!files.is_empty(), "there is no such file, and no {base}.blktrace.N");
    Ok(files)
}

fn per_cpu_files(folder: &Path, base: Option<&str>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // macOS adds a `._` twin to each file that it copies.
        let is_wanted = |(found, _)| base.map_or(!str::starts_with(found, "._"), |it| it == found);
        if base_and_cpu(&short_name(&path)).is_some_and(is_wanted) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// `sda.blktrace.3.gz` gives `sda` and 3.
pub fn base_and_cpu(name: &str) -> Option<(&str, u32)> {
    let (base, rest) = name.rsplit_once(".blktrace.")?;
    Some((base, rest.trim_end_matches(".gz").trim_end_matches(".zst").parse().ok()?))
}

fn place(file: &Path) -> Option<(PathBuf, String, u32)> {
    let name = short_name(file);
    let (base, cpu) = base_and_cpu(&name)?;
    Some((identity(folder_of(file)), base.into(), cpu))
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn short_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
