//! One frame of a stack, and the name that views show for it.

use std::hash::Hash;

use iotape_format::tables::TRUNCATED;
use serde::Serialize;

use crate::tape::{Name, row};

row! {
    /// A row of the `stacks` table.
    #[derive(Debug, PartialEq, Eq, Hash, Serialize)]
    pub struct Frame {
        function: Option<Name>,
        kernel: bool,
        binary: Option<Name>,
        build_id: Option<Name>,
        /// The offset in the binary's file.
        offset: Option<u64>,
        function_offset: Option<u64>,
        file: Option<Name>,
        line: Option<u64>,
    }
}

impl Frame {
    /// The frame's function, or else what is known of the frame: `db+0x1a2b`, `[jit]`, `[unknown]`.
    pub fn name(&self) -> Name {
        self.function.unwrap_or_else(|| match (self.binary_name(), self.offset) {
            (Some(binary), Some(offset)) => Name::new(&format!("{binary}+{offset:#x}")),
            (Some(binary), None) => Name::new(binary),
            (None, _) => Name::new("[unknown]"),
        })
    }

    /// Whether its function was inlined into that of the next frame.
    pub fn is_inlined(&self) -> bool {
        self.function.is_some() && self.function_offset.is_none()
    }

    /// Whether it only marks that the callers are missing.
    pub fn is_truncation(&self) -> bool {
        self.binary.is_some_and(|binary| binary.as_str() == TRUNCATED)
    }

    /// Whether the file name of its binary has one of these beginnings.
    pub fn is_in(&self, binaries: &[&str]) -> bool {
        self.binary_name().is_some_and(|name| binaries.iter().any(|it| name.starts_with(it)))
    }

    /// The binary's file name, without its folder.
    pub fn binary_name(&self) -> Option<&'static str> {
        self.binary?.as_str().rsplit('/').next()
    }
}
