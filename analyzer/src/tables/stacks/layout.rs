//! Maps offsets in a binary's file, which recordings hold, to the addresses that symbols have.

use std::ops::Range;
use std::path::{Path, PathBuf};

use blazesym::Mmap;
use object::{Object, ObjectSegment};

/// Where in the file each segment of code lies, and the address of its first byte.
pub struct Layout(Vec<(Range<u64>, u64)>);

struct Segment {
    offset: u64,
    file_bytes: u64,
    address: u64,
    bytes: u64,
    alignment: u64,
    is_code: bool,
}

impl Layout {
    /// `files` are of one build. The binary itself, even if stripped, is preferred to a debug file.
    pub fn from_files(files: &[PathBuf]) -> Option<Self> {
        let has_code =
            |all: &[Segment]| all.iter().any(|it| it.is_code && it.file_bytes >= it.bytes);
        let candidates = files.iter().filter_map(|file| segments(file));
        let mut segments = candidates.max_by_key(|segments| has_code(segments))?;
        if !has_code(&segments) {
            lay_out(&mut segments)?;
        }
        let code = segments.iter().filter(|segment| segment.is_code);
        Some(Self(
            code.map(|it| (it.offset..it.offset.saturating_add(it.bytes), it.address)).collect(),
        ))
    }

    pub fn address(&self, offset: u64) -> Option<u64> {
        let (offsets, address) = self.0.iter().find(|(offsets, _)| offsets.contains(&offset))?;
        address.checked_add(offset - offsets.start)
    }
}

/// Reconstructs the binary's file offsets from a debug file, whose segments objcopy has emptied and
/// moved up. Linkers put each segment at the first offset after the one before that agrees with its
/// address, modulo its alignment.
///
/// Code that skips a whole page of addresses may or may not skip one in the file. That gives
/// `None`, since a wrong guess would give wrong names.
fn lay_out(segments: &mut [Segment]) -> Option<()> {
    let (mut end, mut end_address) = (0_u64, segments.first()?.address);
    for segment in segments {
        let page = segment.alignment.max(1);
        let skips_a_page = segment.address.checked_sub(end_address)? >= page;
        if segment.is_code && skips_a_page && segment.address.is_multiple_of(page) {
            return None;
        }
        segment.offset = end.checked_add(segment.address.wrapping_sub(end) % page)?;
        end = segment.offset.checked_add(segment.bytes)?;
        end_address = segment.address.checked_add(segment.bytes)?;
    }
    Some(())
}

fn segments(path: &Path) -> Option<Vec<Segment>> {
    let bytes = Mmap::builder().open(path).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let segments = file.segments().map(|segment| Segment {
        offset: segment.file_range().0,
        file_bytes: segment.file_range().1,
        address: segment.address(),
        bytes: segment.size(),
        alignment: segment.align(),
        is_code: segment.permissions().executable(),
    });
    Some(segments.collect())
}
