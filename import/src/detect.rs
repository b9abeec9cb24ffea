//! Tells which tool wrote a file, from how it begins.

use std::io::{self, ErrorKind, Read};

use anyhow::{Result, bail};

use crate::input::{Format, HEAD_BYTES, decompressed};
use crate::lines::Lines;
use crate::{biosnoop, blktrace};

/// `stored` is the file's first bytes, compressed or not. `None` if it is empty.
pub fn detect_format(stored: Vec<u8>) -> Result<Option<Format>> {
    let mut head = Vec::new();
    match decompressed(io::Cursor::new(stored))?.take(HEAD_BYTES).read_to_end(&mut head) {
        Ok(0) => return Ok(None),
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error.into()),
        Err(_) if head.is_empty() => bail!("it is cut off before any of it can be decompressed"),
        _ => {}
    }
    if blktrace::is_binary(&head) {
        return Ok(Some(Format::Blktrace));
    }
    // A tar's first member would pass for text with a few bad lines.
    if head.get(257..262) == Some(b"ustar") {
        bail!("it is a tar archive: unpack it first");
    }
    let mut lines = Lines::new(Box::new(io::Cursor::new(head)));
    while let Some(line) = lines.next()? {
        if biosnoop::is_header(line) {
            return Ok(Some(Format::Biosnoop));
        } else if blktrace::is_event_line(line) {
            return Ok(Some(Format::Blkparse));
        }
    }
    bail!(
        "it is not blktrace's binary output, blkparse's text in its default format, or biosnoop's \
         text with its header line"
    )
}
