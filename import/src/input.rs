//! One file of a capture, which can be read any number of times.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;

use crate::files::{STANDARD_INPUT, short_name};

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// The format is detected from this many bytes, which is more than one zstd block.
pub const HEAD_BYTES: u64 = 256 << 10;
const BUFFER_BYTES: usize = 64 << 10;

pub type Bytes = BufReader<Box<dyn Read>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Blktrace,
    Blkparse,
    Tracepoints,
    Biosnoop,
}

pub struct Input {
    /// The file's name, without its folder.
    pub name: String,
    pub format: Format,
    store: Store,
    /// The file's length when it was opened, so that each pass reads the same bytes even if the
    /// file still grows.
    length: u64,
}

enum Store {
    /// Opened when needed, since there can be thousands.
    Path(PathBuf),
    /// A temporary copy of what came through a pipe.
    Copy(File),
}

/// A path, as messages give it.
pub fn name(path: &Path) -> String {
    match path == Path::new(STANDARD_INPUT) {
        true => "standard input".into(),
        false => path.display().to_string(),
    }
}

impl Input {
    /// `None` if the file is empty, as an idle CPU's file is. A pipe is copied into `scratch`.
    pub fn open(
        path: &Path,
        scratch: &Path,
        detect_format: fn(Vec<u8>) -> Result<Option<Format>>,
    ) -> Result<Option<Self>> {
        let is_stdin = path == Path::new(STANDARD_INPUT);
        let mut source: Box<dyn Read> =
            if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut head = Vec::new();
        source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let Some(format) = detect_format(head.clone())? else { return Ok(None) };
        let (store, length) = if !is_stdin && path.is_file() {
            (Store::Path(path.into()), path.metadata()?.len())
        } else {
            let mut copy = tempfile::tempfile_in(scratch)?;
            let length = io::copy(&mut head.chain(source), &mut copy)?;
            (Store::Copy(copy), length)
        };
        let name = if is_stdin { name(path) } else { short_name(path) };
        Ok(Some(Self { name, format, store, length }))
    }

    /// Reads the file from the start, decompressed. A compressed file that is cut off ends with
    /// `UnexpectedEof`.
    pub fn read(&self) -> Result<Bytes> {
        let open = || {
            let mut file = match &self.store {
                Store::Path(path) => File::open(path)?,
                Store::Copy(file) => file.try_clone()?,
            };
            file.rewind()?;
            decompressed(file.take(self.length))
        };
        open().with_context(|| self.cannot_read())
    }

    pub fn cannot_read(&self) -> String {
        format!("cannot import {}", self.name)
    }
}

pub fn decompressed(source: impl Read + 'static) -> io::Result<Bytes> {
    let buffered = |source| BufReader::with_capacity(BUFFER_BYTES, source);
    let mut bytes: Bytes = buffered(Box::new(source) as Box<dyn Read>);
    let start = bytes.fill_buf()?;
    Ok(if start.starts_with(GZIP) {
        buffered(Box::new(MultiGzDecoder::new(bytes)))
    } else if start.starts_with(ZSTD) {
        buffered(Box::new(zstd::Decoder::with_buffer(bytes)?))
    } else {
        bytes
    })
}
