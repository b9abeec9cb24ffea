//! Reads an ELF file's segments and sections. The file is read, not mapped.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use object::elf::{ELF_NOTE_GNU, FileHeader32, FileHeader64, NT_GNU_BUILD_ID, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, ReadCache, ReadCacheOps};

const MAX_SECTION: u64 = 256 << 20;

/// What the program headers say.
#[derive(Default)]
pub struct Layout {
    pub build_id: Option<String>,
    pub entry: u64,
    pub is_64_bit: bool,
    /// Each loadable segment's range in the file, and its virtual address.
    segments: Vec<(Range<u64>, u64)>,
}

impl Layout {
    pub fn read(file: &File) -> Option<Self> {
        Self::read_as::<FileHeader64<_>>(file).or_else(|| Self::read_as::<FileHeader32<_>>(file))
    }

    fn read_as<H: FileHeader<Endian = Endianness>>(file: &File) -> Option<Self> {
        let data = &ReadCache::new(Cursor { file, at: 0 });
        let header = H::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let mut layout = Self {
            entry: header.e_entry(endian).into(),
            is_64_bit: header.is_type_64(),
            ..Self::default()
        };
        for segment in header.program_headers(endian, data).ok()? {
            if segment.p_type(endian) == PT_LOAD {
                let (start, bytes) = segment.file_range(endian);
                layout
                    .segments
                    .push((start..start.checked_add(bytes)?, segment.p_vaddr(endian).into()));
            }
            let Ok(Some(mut notes)) = segment.notes(endian, data) else { continue };
            while let Ok(Some(note)) = notes.next() {
                if note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID {
                    layout.build_id = Some(hexadecimal(note.desc()));
                }
            }
        }
        Some(layout)
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let (place, address) = self.segments.iter().find(|(place, _)| place.contains(&offset))?;
        address.checked_add(offset - place.start)
    }

    pub fn offset_of(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|(place, start)| {
            place.start.checked_add(address.checked_sub(*start)?).filter(|it| place.contains(it))
        })
    }
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub struct Section {
    pub name: Vec<u8>,
    pub addresses: Range<u64>,
    offset: u64,
}

pub struct Sections<'a> {
    file: &'a File,
    /// Without those that are compressed, or that take no room in the file.
    pub all: Vec<Section>,
}

impl<'a> Sections<'a> {
    pub fn read(file: &'a File) -> Self {
        let all =
            sections_as::<FileHeader64<_>>(file).or_else(|| sections_as::<FileHeader32<_>>(file));
        Self { file, all: all.unwrap_or_default() }
    }

    pub fn find(&self, name: &str) -> Option<&Section> {
        self.all.iter().find(|section| section.name == name.as_bytes())
    }

    pub fn contents(&self, name: &str) -> Option<Vec<u8>> {
        let section = self.find(name)?;
        let bytes = section.addresses.end - section.addresses.start;
        let mut contents = (bytes <= MAX_SECTION).then(|| vec![0; bytes as usize])?;
        self.file.read_exact_at(&mut contents, section.offset).ok().map(|()| contents)
    }
}

fn sections_as<H: FileHeader<Endian = Endianness>>(file: &File) -> Option<Vec<Section>> {
    let data = &ReadCache::new(Cursor { file, at: 0 });
    let header = H::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let table = header.sections(endian, data).ok()?;
    let describe = |section: &H::SectionHeader| {
        let (start, (offset, bytes)): (u64, _) =
            (section.sh_addr(endian).into(), section.file_range(endian)?);
        let name = table.section_name(endian, section).ok()?.to_vec();
        Some(Section { name, addresses: start..start.checked_add(bytes)?, offset })
    };
    let is_plain =
        |section: &&H::SectionHeader| matches!(section.compression(endian, data), Ok(None));
    Some(table.iter().filter(is_plain).filter_map(describe).collect())
}

/// Workers share a file, so each needs a position of its own.
struct Cursor<'a> {
    file: &'a File,
    at: u64,
}

impl ReadCacheOps for Cursor<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        self.file.metadata().map(|file| file.len()).map_err(drop)
    }

    fn seek(&mut self, at: u64) -> Result<u64, ()> {
        self.at = at;
        Ok(at)
    }

    fn read(&mut self, into: &mut [u8]) -> Result<usize, ()> {
        self.read_exact(into).map(|()| into.len())
    }

    fn read_exact(&mut self, into: &mut [u8]) -> Result<(), ()> {
        self.file.read_exact_at(into, self.at).map_err(drop)?;
        self.at += into.len() as u64;
        Ok(())
    }
}
