//! What a binary says of how its frames are unwound.

use std::fs::File;
use std::ops::Range;

use framehop::{
    ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, Unwinder as _, UnwinderNative,
};

use super::elf::Sections;
use super::go;

/// The code at an entry point makes its calls within this many bytes.
const START_BYTES: u64 = 64;

/// An unwinder that works on the file's own virtual addresses.
pub type Unwinder = UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>;

#[derive(Default)]
pub struct Unwinding {
    /// Where the file has no call frame information, it follows frame pointers.
    pub unwinder: Unwinder,
    /// The code that a process starts in. The dynamic loader's has no call frame information.
    pub start: Range<u64>,
    /// Go has none either, and keeps frame pointers all the way to a goroutine's start.
    pub is_go: bool,
}

impl Unwinding {
    pub fn read(file: &File, entry: u64) -> Self {
        let sections = Sections::read(file);
        let start = entry..entry.saturating_add(START_BYTES);
        let mut unwinder = Unwinder::new();
        if go::SECTIONS.iter().any(|name| sections.find(name).is_some()) {
            return Self { unwinder, start, is_go: true };
        }
        let addresses = |name| sections.find(name).map(|section| section.addresses.clone());
        let bytes = |name| addresses(name).map_or(0, |it| it.end - it.start);
        // Code that was built without .eh_frame still has a little of it, from libc's start files.
        let is_for_debuggers = bytes(".debug_frame") > bytes(".eh_frame");
        let info = match is_for_debuggers.then(|| sections.contents(".debug_frame")).flatten() {
            None => ExplicitModuleSectionInfo {
                text_svma: addresses(".text"),
                got_svma: addresses(".got"),
                eh_frame_svma: addresses(".eh_frame"),
                eh_frame: sections.contents(".eh_frame"),
                eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
                eh_frame_hdr: sections.contents(".eh_frame_hdr"),
                ..ExplicitModuleSectionInfo::default()
            },
            debug_frame => ExplicitModuleSectionInfo { debug_frame, ..Default::default() },
        };
        unwinder.add_module(Module::new(String::new(), 0..u64::MAX, 0, info));
        Self { unwinder, start, is_go: false }
    }
}
