//! Reads function names from the table that Go's runtime needs, which stripping leaves in place.

use std::ops::Range;

use super::elf::Sections;

/// A position-independent program has the second.
const SECTIONS: [&str; 2] = [".gopclntab", ".data.rel.ro.gopclntab"];
/// Those of Go 1.18 and 1.20. Later versions have kept the layout.
const MAGIC: [u32; 2] = [0xffff_fff0, 0xffff_fff1];
/// The linker pads the end of the code by less than this.
const PADDING: u64 = 64;
/// The word of `moduledata` that has the start of the code. The next has its end.
const MODULE_TEXT: usize = 22;
const MAX_NAME: usize = 4096;
/// The functions in which a goroutine or a thread starts, or its scheduler's stack does.
const ROOTS: [&str; 7] =
    ["goexit", "mcall", "morestack", "mstart", "mstart0", "rt0_go", "systemstack"];

pub fn is_go(sections: &Sections) -> bool {
    SECTIONS.iter().any(|name| sections.find(name).is_some())
}

pub struct GoFunctions {
    table: Vec<u8>,
    /// The address from which functions are counted.
    text: u64,
    /// Where the names and the index begin in `table`.
    names: usize,
    index: usize,
    count: usize,
}

impl GoFunctions {
    pub fn read(sections: &Sections) -> Option<Self> {
        let table = SECTIONS.iter().find_map(|name| sections.contents(name))?;
        let header = table.first_chunk::<72>()?;
        let is_known =
            MAGIC.contains(&u32::from_le_bytes(*header.first_chunk()?)) && header[7] == 8;
        let [_, count, _, text, names, _, _, _, index] = header.as_chunks().0 else { return None };
        let [count, text, names, index] =
            [count, text, names, index].map(|it| u64::from_le_bytes(*it));
        let (names, index, count) = (names as usize, index as usize, count as usize);
        let mut functions = is_known.then_some(Self { table, text, names, index, count })?;
        if text == 0 {
            let length = field(functions.entries()?.last()?, 0)?.into();
            functions.text = start_of_code(sections, length)?;
        }
        Some(functions)
    }

    /// Each is a function's offset in the code, and that of its record. One more marks the end.
    fn entries(&self) -> Option<&[[u8; 8]]> {
        self.table.get(self.index..)?.as_chunks().0.get(..=self.count)
    }

    /// The function's name, and the offset from its start.
    pub fn find(&self, address: u64) -> Option<(Box<str>, u64)> {
        let (offset, entries) =
            (u32::try_from(address.checked_sub(self.text)?).ok()?, self.entries()?);
        let next = entries.partition_point(|entry| field(entry, 0) <= Some(offset));
        let entry = entries.get(next.checked_sub(1)?).filter(|_| next <= self.count)?;
        let name = String::from_utf8_lossy(self.name(entry)?);
        Some((name.into(), offset.checked_sub(field(entry, 0)?)?.into()))
    }

    /// Each function's name and addresses.
    pub fn all(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.entries().unwrap_or_default().windows(2).filter_map(|pair| {
            let address = |entry: &[u8]| self.text.checked_add(field(entry, 0)?.into());
            Some((
                str::from_utf8(self.name(&pair[0])?).ok()?,
                address(&pair[0])?..address(&pair[1])?,
            ))
        })
    }

    /// The addresses at which a chain of frame pointers rightly ends.
    pub fn roots(&self) -> impl Iterator<Item = Range<u64>> {
        let is_root =
            |name: &str| name.strip_prefix("runtime.").is_some_and(|it| ROOTS.contains(&it));
        self.all().filter(move |(name, _)| is_root(name)).map(|(_, addresses)| addresses)
    }

    fn name(&self, entry: &[u8]) -> Option<&[u8]> {
        let record = self.table.get(self.index..)?.get(field(entry, 1)? as usize..)?;
        let rest = self.table.get(self.names..)?.get(field(record, 1)? as usize..)?;
        Some(&rest[..rest.iter().take(MAX_NAME).position(|byte| *byte == 0)?])
    }
}

/// For a table that does not say where Go's `length` bytes of code begin. From Go 1.26 the module's
/// record does. Otherwise it is the start of .text, unless C code was linked in as well.
fn start_of_code(sections: &Sections, length: u64) -> Option<u64> {
    let module = sections.contents(".go.module").unwrap_or_default();
    let words = module.as_chunks().0.get(MODULE_TEXT..).and_then(|it| it.first_chunk());
    let code = match words.map(|it: &[_; 2]| it.map(u64::from_le_bytes)) {
        Some([start, end]) if start != 0 => start..end,
        _ => sections.find(".text")?.addresses.clone(),
    };
    (code.start.checked_add(length)?.abs_diff(code.end) < PADDING).then_some(code.start)
}

fn field(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}
