//! Tells which tool wrote a file, from how it begins.

use std::io::{self, ErrorKind, Read};

use anyhow::{Result, bail, ensure};
use iotape_format::read::Packing;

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
    match Packing::of_head(&head) {
        Some(Packing::Tar) => bail!("it is a tar archive: unpack it first"),
        Some(_) => {
            bail!("it is an archive, or compressed by neither gzip nor zstd: unpack it first")
        }
        None => {}
    }
    let mut lines = Lines::new(Box::new(io::Cursor::new(head)));
    let mut first = None;
    while let Some(line) = lines.next()? {
        if biosnoop::is_header_or_row(line) {
            return Ok(Some(Format::Biosnoop));
        } else if let Some(format) = blktrace::format_of_line(line) {
            return Ok(Some(format));
        }
        ensure!(
            !biosnoop::is_untimed_header(line),
            "it is iosnoop's text without times: run iosnoop with -ts"
        );
        first.get_or_insert(lines.number);
    }
    let cause = first.map_or("it holds only comments and blank lines".into(), |number| {
        format!("line {number} is not understood, nor is any that follows")
    });
    bail!(
        "{cause}. The formats are blktrace's binary output; blkparse's text in its default format; \
         the block tracepoints as perf script, ftrace or trace-cmd report prints them; and the text \
         of biosnoop and iosnoop"
    )
}
