//! Writes a recording as a tar on standard output.

use std::fs::File;
use std::io::{IsTerminal, Write, stdout};
use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use iotape_format::{Entry, Manifest};

use super::free_space::{FreeSpace, MinFreeSpace};
use super::{Interval, Sink};
use crate::host::disks;

pub struct Stream {
    archive: tar::Builder<File>,
    /// The free-space limit, which applies only if standard output is a file.
    floor: Option<MinFreeSpace>,
    has_begun: bool,
}

impl Stream {
    pub fn to_stdout(min_free: Option<u64>) -> Result<Self> {
        ensure!(
            !stdout().is_terminal(),
            "-o - writes a tar, which a terminal cannot show: add `> NAME.tar`"
        );
        let file = File::from(stdout().as_fd().try_clone_to_owned()?);
        let floor = file.metadata()?.is_file().then(|| MinFreeSpace::under(&file, min_free));
        let floor = floor.transpose()?;
        let checked = floor.as_ref().map_or(Ok(()), |floor| floor.check(&file));
        checked.context("cannot record to standard output")?;
        Ok(Self { archive: tar::Builder::new(file), floor, has_begun: false })
    }

    fn append(&mut self, entry: &Entry, time_ns: i64) -> Result<()> {
        let mut header = tar::Header::new_ustar();
        header.set_size(entry.bytes.len() as u64);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime((time_ns / 1_000_000_000) as u64);
        let appended = self.archive.append_data(&mut header, &entry.path, entry.bytes.as_slice());
        appended.with_context(|| format!("cannot write {} to standard output", entry.path))
    }
}

impl Sink for Stream {
    fn write(&mut self, interval: &Interval) -> Result<()> {
        let manifest = Entry::manifest(&interval.manifest);
        // The manifest also comes first of all, so that a stream cut anywhere says what it is.
        let opening = (!self.has_begun).then_some(&manifest);
        self.has_begun = true;
        for entry in opening.into_iter().chain(&interval.segments).chain([&manifest]) {
            self.append(entry, interval.manifest.end_ns)?;
        }
        if interval.manifest.ended.is_some() {
            self.archive.finish().context("cannot write to standard output")?;
        }
        Ok(self.archive.get_mut().flush()?)
    }

    fn save(&mut self, _: &Manifest) -> Result<PathBuf> {
        bail!("a stream keeps no past")
    }

    /// Does nothing: no entry can follow one that was cut short, and the reader detects the cut.
    fn amend(&mut self, _: &Manifest) {}

    fn free_space(&self) -> Option<FreeSpace> {
        self.floor.as_ref()?.free_space(self.archive.get_ref())
    }

    fn disks(&self) -> Vec<String> {
        self.floor.as_ref().map(|_| disks::holding(self.archive.get_ref())).unwrap_or_default()
    }
}
