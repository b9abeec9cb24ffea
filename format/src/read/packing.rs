//! Tells how an archive is packed, from its first bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;

/// Four times what `xz -9` needs.
const MAX_XZ_KIB: u32 = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Tar,
    Gzip,
    Xz,
    Zstd,
    Zip,
}

impl Packing {
    /// A tar's first header.
    pub const HEAD_BYTES: u64 = 512;

    pub fn of_head(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => (head.get(257..262) == Some(b"ustar")).then_some(Self::Tar),
        }
    }

    /// Leaves the file at its start. The oldest tars have no mark to know them by.
    pub(super) fn of_file(file: &mut File) -> io::Result<Self> {
        let mut head = Vec::new();
        file.rewind()?;
        file.take(Self::HEAD_BYTES).read_to_end(&mut head)?;
        file.rewind()?;
        Ok(Self::of_head(&head).unwrap_or(Self::Tar))
    }

    pub(super) fn decompress(self, file: File) -> io::Result<Box<dyn Read>> {
        let file = BufReader::new(file);
        Ok(match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(file)),
            Self::Xz => Box::new(XzReader::new_mem_limit(file, true, MAX_XZ_KIB)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
            Self::Tar | Self::Zip => Box::new(file),
        })
    }
}
