//! The errors of opening a recording, and of reading its segments.

use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;
use crate::layout::segment_name;

/// Why a recording cannot be used at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    #[error("{path} does not exist")]
    Missing { path: PathBuf },
    #[error("{path} is empty")]
    Empty { path: PathBuf },
    #[error("{path} is not an iotape recording: {why}")]
    NotARecording { path: PathBuf, why: &'static str },
    #[error(
        "cannot read {path}: permission denied. Recordings are private to their owner: \
         run as that user, or change the owner with chown -R"
    )]
    Forbidden { path: PathBuf },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{path} is damaged: {why}")]
    Damaged { path: PathBuf, why: String },
    #[error(
        "{path} has format version {version}, newer than the version {FORMAT_VERSION} that this \
         iotape reads: upgrade iotape"
    )]
    NewerFormat { path: PathBuf, version: u64 },
    #[error(
        "{path} unpacks to more than {limit} bytes, too large for a recording of its size: \
         if you trust it, unpack it yourself and open the folder"
    )]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("cannot unpack {path} into a temporary folder: {cause}")]
    Unpacking { path: PathBuf, cause: io::Error },
}

impl OpenError {
    pub(super) fn from_io(path: &Path, cause: io::Error) -> Self {
        let path = path.into();
        match cause.kind() {
            io::ErrorKind::NotFound => Self::Missing { path },
            io::ErrorKind::PermissionDenied => Self::Forbidden { path },
            _ => Self::Unreadable { path, cause },
        }
    }

    pub(super) fn not_a_recording(path: &Path, why: &'static str) -> Self {
        Self::NotARecording { path: path.into(), why }
    }

    pub(super) fn damaged(path: &Path, why: impl ToString) -> Self {
        Self::Damaged { path: path.into(), why: why.to_string() }
    }
}

/// A segment that cannot be read. The rest of the recording still can.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{table}/{} is damaged: {cause}", segment_name(*number))]
pub struct Damage {
    pub table: String,
    pub number: u64,
    pub cause: String,
}
