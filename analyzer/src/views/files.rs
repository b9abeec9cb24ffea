//! Checks and writes the files that commands make. No output may overwrite an input.

use std::io::{self, Read};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, ensure};
use iotape_format::MANIFEST_FILE;
use iotape_format::replace::is_archive_of_recording;
use iotape_format::temporary::uninterrupted;

pub const FOR_ALL: u32 = 0o666;
pub const FOR_OWNER: u32 = 0o600;

const RECORDINGS_ENDINGS: [&str; 5] = [".tape", ".tar", ".zst", ".parquet", MANIFEST_FILE];

/// Validates the output paths. Call it before the work, which a bad path would waste.
pub fn check<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let inputs = Vec::from_iter(inputs.into_iter().filter_map(|path| path.canonicalize().ok()));
    let mut places = Vec::new();
    for path in outputs {
        let (name, place) = (path.display(), place_of(path).with_context(cannot_write(path))?);
        ensure!(path != Path::new("-"), "- is not a file: give a name");
        let is_folder = place.is_dir() || path.to_string_lossy().ends_with(is_separator);
        ensure!(!is_folder, "{name} is a folder: give a file's name");
        ensure!(
            !inputs.contains(&place),
            "{name} would change what is being read: write it elsewhere"
        );
        ensure!(!places.contains(&place), "{name} is given for two outputs: choose another name");
        // Any number of outputs may go to /dev/null.
        places.extend((place.is_file() || !place.exists()).then_some(place));
    }
    Ok(())
}

/// Like [`check`], for pages. A page must not overwrite a recording, as it would if the user left
/// out the page's name.
pub fn check_pages<'a>(
    pages: impl IntoIterator<Item = &'a PathBuf> + Clone,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    check(pages.clone(), inputs)?;
    for path in pages {
        let (name, place) = (path.display(), place_of(path)?);
        let is_taken = RECORDINGS_ENDINGS.iter().any(|it| place.to_string_lossy().ends_with(it));
        ensure!(!is_taken, "{name} is named as a recording: give another name");
        ensure!(!is_archive_of_recording(path), "{name} is a recording: give another name");
    }
    Ok(())
}

pub fn write_page(path: &Path, page: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, page).with_context(cannot_write(path))
}

/// Replaces a file atomically: whatever goes wrong, it is the old file or the new one.
pub fn replace(path: &Path, mut content: impl Read, mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        #[cfg(not(unix))]
        let _ = mode;
        let place = place_of(path)?;
        let mut file = builder.prefix(".iotape-").tempfile_in(folder_of(&place))?;
        io::copy(&mut content, file.as_file_mut())?;
        file.as_file().sync_all()?;
        Ok(file.persist(place).map(drop)?)
    };
    uninterrupted(write).with_context(cannot_write(path))
}

/// The absolute path with links followed, whether or not the file exists yet.
pub fn place_of(path: &Path) -> io::Result<PathBuf> {
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Ok(folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()))
        }
        found => found,
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn cannot_write(path: &Path) -> impl FnOnce() -> String {
    move || format!("cannot write {}", path.display())
}
