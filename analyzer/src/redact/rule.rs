//! The redaction rules: how a value is kept, scrambled or replaced.

use super::kernel;
use super::names::{Names, WORD};
use crate::tables::stacks::LIBC;

#[derive(Clone, Copy)]
pub enum Rule {
    /// A number or a boolean, which is kept. Any text in its place is replaced.
    Figure,
    /// An integer that only tells rows apart or joins them. It is scrambled.
    Hash,
    /// An integer of which only the class is kept. The function gives the one value that stands for
    /// the class.
    Class(fn(i64) -> i64),
    /// Text that the hardware chose, which stays.
    AsIs,
    /// Text that is kept if it passes this test, and is otherwise replaced.
    Only(fn(&str) -> bool),
    /// Replaced by a stand-in of this kind.
    Name(&'static str),
    /// A path that is replaced a component at a time, so that the tree keeps its shape.
    Path(&'static str),
    /// Free text, which may quote any name. It is kept only if it is one of iotape's fixed
    /// messages.
    Prose,
    Comm,
    Disk,
    KernelRelease,
    KernelModule,
    KernelFunction,
    Binary,
    /// What `system` counts by: a CPU, a node, a zone or a disk.
    Device,
    Interface,
    /// A list with this separator, whose items each follow the rule.
    List(&'static str, &'static Rule),
    /// In a table, the first rule where the row meets the condition, and otherwise the second.
    Either(Condition, &'static Rule, &'static Rule),
}

/// A condition on another column of the row. If that column cannot be read, the condition is not
/// met, so the second rule of [`Rule::Either`] must be the stricter.
#[derive(Clone, Copy)]
pub enum Condition {
    IsTrue(&'static str),
    Passes(&'static str, fn(&str) -> bool),
}

pub const FILE: Rule = Rule::Path("path");
pub const CGROUP: Rule = Rule::Path("cgroup");
pub const FUNCTION: Rule = Rule::Name("function");

impl Rule {
    pub fn apply(self, text: &str, names: &mut Names) -> String {
        match self {
            Self::AsIs => text.into(),
            Self::Only(may_stay) if may_stay(text) => text.into(),
            Self::Only(_) | Self::Figure | Self::Hash | Self::Class(_) => names.replace(WORD, text),
            Self::Name(kind) => names.replace(kind, text),
            Self::Path(kind) => Self::Name(kind).apply_to_each(text, "/", names),
            Self::Prose if super::lists::is_stock_phrase(text) => text.into(),
            Self::Prose => names.replace("text", text),
            Self::Comm => kernel::comm(text, names),
            Self::Disk if kernel::is_disk(text) => text.into(),
            Self::Disk => names.replace("volume", text),
            Self::KernelRelease => kernel::release(text, names),
            Self::KernelModule if kernel::is_public_module(text) => text.into(),
            Self::KernelModule => format!("[{}]", names.replace("module", text)),
            // A BPF program's name is chosen by whoever loads it.
            Self::KernelFunction if text.starts_with("bpf_prog_") => {
                format!("bpf_prog_{}", FUNCTION.apply(text, names))
            }
            Self::KernelFunction => text.into(),
            Self::Binary => binary(text, names),
            Self::Device if kernel::is_device(text) => text.into(),
            Self::Device => Self::Disk.apply(text, names),
            Self::Interface if text == "lo" => text.into(),
            Self::Interface => names.replace("interface", text),
            Self::List(separator, rule) => rule.apply_to_each(text, separator, names),
            Self::Either(_, _, stricter) => stricter.apply(text, names),
        }
    }

    fn apply_to_each(self, text: &str, separator: &str, names: &mut Names) -> String {
        Vec::from_iter(text.split(separator).map(|part| self.apply(part, names))).join(separator)
    }
}

fn binary(path: &str, names: &mut Names) -> String {
    if matches!(path, "[kernel]" | "[vdso]" | "[jit]") {
        return path.into();
    }
    let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    // Views skip the frames of the C library, so its prefix is kept.
    let library = LIBC.iter().find(|start| file.starts_with(**start)).unwrap_or(&"");
    format!("{}{library}{}", FILE.apply(folder, names), FILE.apply(file, names))
}
