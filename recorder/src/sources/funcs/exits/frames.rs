//! Reads function extents and frame rules from .eh_frame, which even a stripped binary has.

use std::ops::Range;

use gimli::{BaseAddresses, CfaRule, CieOrFde, EhFrame, EndianSlice, FrameDescriptionEntry};
use gimli::{LittleEndian, UnwindContext, UnwindSection};

use crate::sources::funcs::binary::Binary;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Where the caller's frame begins, at a function's first instruction.
const AT_ENTRY: CfaRule<usize> = match cfg!(target_arch = "aarch64") {
    true => CfaRule::RegisterAndOffset { register: gimli::AArch64::SP, offset: 0 },
    false => CfaRule::RegisterAndOffset { register: gimli::X86_64::RSP, offset: 8 },
};

pub struct Frames<'a> {
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
    /// Sorted by address.
    entries: Vec<FrameDescriptionEntry<Bytes<'a>>>,
}

impl<'a> Frames<'a> {
    pub fn read(binary: &Binary<'a>) -> Self {
        let (address, bytes) = binary.section(".eh_frame").unwrap_or_default();
        let section = EhFrame::new(bytes, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(address);
        let (mut all, mut entries) = (section.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = all.next() {
            if let CieOrFde::Fde(partial) = entry {
                entries.extend(partial.parse(EhFrame::cie_from_offset));
            }
        }
        entries.sort_by_key(FrameDescriptionEntry::initial_address);
        Self { section, bases, entries }
    }

    pub fn extent(&self, address: u64) -> Option<Range<u64>> {
        self.entry(address).map(|entry| entry.initial_address()..entry.end_address())
    }

    /// Whether the function has exception handlers: code that only the unwinder jumps to.
    pub fn has_handlers(&self, address: u64) -> bool {
        self.entry(address).is_some_and(|entry| entry.lsda().is_some())
    }

    /// Whether the function's frame is known to be on the stack here, so that a jump is not a tail
    /// call.
    pub fn is_inside_frame(&self, address: u64) -> bool {
        self.entry(address).is_some_and(|entry| {
            let mut context = UnwindContext::new();
            let row =
                entry.unwind_info_for_address(&self.section, &self.bases, &mut context, address);
            row.is_ok_and(|row| *row.cfa() != AT_ENTRY)
        })
    }

    fn entry(&self, address: u64) -> Option<&FrameDescriptionEntry<Bytes<'a>>> {
        let after = self.entries.partition_point(|entry| entry.initial_address() <= address);
        self.entries[..after].last().filter(|entry| entry.contains(address))
    }
}
