//! What a binary says of how its frames are unwound.

use std::fs::File;
use std::ops::Range;

use framehop::{
    ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, Unwinder as _, UnwinderNative,
};
use gimli::{
    BaseAddresses, CallFrameInstruction, CieOrFde, DebugFrame, EhFrame, EndianSlice, LittleEndian,
    Operation, UnwindSection,
};

use super::elf::{Layout, Sections};
use super::go::GoFunctions;

/// The code at an entry point makes its calls within this many bytes.
const START_BYTES: u64 = 64;

/// An unwinder that works on the file's own virtual addresses.
pub type Unwinder = UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>;

#[derive(Default)]
pub struct Unwinding {
    /// Where the file has no call frame information, it follows frame pointers.
    pub unwinder: Unwinder,
    /// The code in which a stack begins though no table says so, as in the dynamic loader and in Go.
    pub roots: Vec<Range<u64>>,
}

impl Unwinding {
    pub fn read(file: &File, layout: &Layout) -> Self {
        let (sections, mut unwinding) = (Sections::read(file), Self::default());
        unwinding.roots.push(layout.entry..layout.entry.saturating_add(START_BYTES));
        if let Some(functions) = GoFunctions::read(&sections) {
            unwinding.roots.extend(functions.roots());
        } else if let Some(info) = layout.is_64_bit.then(|| tables(&sections)).flatten() {
            unwinding.unwinder.add_module(Module::new(String::new(), 0..u64::MAX, 0, info));
        }
        unwinding
    }
}

/// .eh_frame_hdr is left out, since it could point to entries that `always_ends` has not seen.
fn tables(sections: &Sections) -> Option<ExplicitModuleSectionInfo<Vec<u8>>> {
    let addresses = |name| sections.find(name).map(|section| section.addresses.clone());
    let bytes = |name| addresses(name).map_or(0, |it| it.end - it.start);
    // Code that was built without .eh_frame still has a little of it, from libc's start files.
    if bytes(".debug_frame") > bytes(".eh_frame") {
        let debug_frame = sections.contents(".debug_frame");
        let debug_frame =
            debug_frame.filter(|it| always_ends(&DebugFrame::new(it, LittleEndian)))?;
        return Some(ExplicitModuleSectionInfo {
            debug_frame: Some(debug_frame),
            ..Default::default()
        });
    }
    let eh_frame = sections.contents(".eh_frame");
    Some(ExplicitModuleSectionInfo {
        eh_frame: Some(eh_frame.filter(|it| always_ends(&EhFrame::new(it, LittleEndian)))?),
        eh_frame_svma: addresses(".eh_frame"),
        text_svma: addresses(".text"),
        got_svma: addresses(".got"),
        ..ExplicitModuleSectionInfo::default()
    })
}

/// Whether no expression in the tables jumps backwards. framehop sets no limit on their steps, so
/// any user's program could otherwise stop the naming of all stacks.
fn always_ends<'a, S: UnwindSection<EndianSlice<'a, LittleEndian>>>(section: &S) -> bool {
    let bases = BaseAddresses::default().set_eh_frame(0).set_text(0).set_got(0);
    let has_loop = || -> gimli::Result<bool> {
        let mut entries = section.entries(&bases);
        while let Some(entry) = entries.next()? {
            let (encoding, mut instructions) = match entry {
                CieOrFde::Cie(cie) => (cie.encoding(), cie.instructions(section, &bases)),
                CieOrFde::Fde(partial) => {
                    let fde = partial.parse(S::cie_from_offset)?;
                    (fde.cie().encoding(), fde.instructions(section, &bases))
                }
            };
            while let Ok(Some(instruction)) = instructions.next() {
                let (CallFrameInstruction::DefCfaExpression { expression }
                | CallFrameInstruction::Expression { expression, .. }
                | CallFrameInstruction::ValExpression { expression, .. }) = instruction
                else {
                    continue;
                };
                // A jump may land inside another operation, so one is looked for at every byte.
                let bytes = expression.get(section)?.0;
                let at = |start| Operation::parse(&mut bytes.range_from(start..), encoding);
                let goes_back = |start: usize| match at(start) {
                    Ok(Operation::Skip { target } | Operation::Bra { target }) => {
                        target < 0 && usize::from(target.unsigned_abs()) <= start + 3
                    }
                    _ => false,
                };
                if (0..bytes.len()).any(goes_back) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    };
    has_loop() == Ok(false)
}
