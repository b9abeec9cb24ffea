//! What `iotape redact` does with each value. A column's rule is part of its declaration in
//! [`tables`](crate::tables), and a manifest key's is in [`manifest`]. Anything else is dropped.

pub mod manifest;
pub mod words;

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// A number or a boolean, which is kept. Any text in its place is replaced.
    Figure,
    /// An integer that only tells rows apart or joins them. It is scrambled.
    Hash,
    /// An integer of which only the class is kept. The function gives the one value that stands for
    /// the class.
    Class(fn(i64) -> i64),
    /// Text that the hardware chose, which is kept.
    AsIs,
    /// Text that is kept if it passes this test, and is otherwise replaced.
    Only(fn(&str) -> bool),
    /// Text that is kept if it is among these space-separated words, and is otherwise replaced.
    OneOf(&'static str),
    /// Replaced by a stand-in of this kind.
    Name(&'static str),
    /// A path that is replaced a component at a time, so that the tree keeps its shape.
    Path(&'static str),
    /// Free text, which may quote any name. It is kept only if it is one of iotape's fixed messages.
    Prose,
    /// The name of a source, which is kept if this release declares a table of that name.
    Source,
    Comm,
    Disk,
    KernelRelease,
    Binary,
    /// A frame's `binary`. It is kept if the frame is in the kernel or a well-known module.
    FrameBinary,
    /// A frame's `function`. It is kept where the frame's `binary` is.
    FrameFunction,
    /// What `system` counts by: a CPU, a node, a zone, a disk or a network interface.
    CounterDevice,
    /// A list with this separator, whose items each follow the rule.
    List(&'static str, &'static Rule),
}

pub const FILE: Rule = Rule::Path("path");
pub const CGROUP: Rule = Rule::Path("cgroup");
pub const TITLE: Rule = Rule::Name("title");
pub const FUNCTION: Rule = Rule::Name("function");

#[cfg(test)]
mod tests {
    use super::Rule;
    use crate::{Column, Kind, tables};

    #[test]
    fn every_rule_fits_its_columns_type() {
        for (table, columns) in tables::declared() {
            for Column { name, kind, rule, .. } in columns {
                let is_for_numbers = matches!(rule, Rule::Figure | Rule::Hash | Rule::Class(_));
                assert_eq!(is_for_numbers, *kind != Kind::Text, "{table}.{name}");
            }
        }
    }
}
