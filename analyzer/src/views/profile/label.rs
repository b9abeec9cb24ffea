//! Decides which rows of a profile a sample counts toward.

use std::hash::Hash;

use serde::Serialize;

use crate::query::KeyValue;
use crate::tables::stacks::{Frame, NO_STACK};
use crate::tape::Name;

/// The keys of threads that a profile can be by, in the order of their columns.
pub const KEYS: [&str; 6] = ["host", "pid", "tid", "comm", "cgroup", "cpu"];

/// A value for each of [`KEYS`], which is null unless the profile is by that key.
pub type Values = [KeyValue; KEYS.len()];

#[derive(Clone, Copy, PartialEq)]
pub enum Breakdown {
    Functions,
    Binaries,
    Keys,
    Callers,
    Callees,
    Lines,
    Addresses,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Label {
    Function {
        function: Name,
        binary: Option<Name>,
        kernel: Option<bool>,
    },
    Binary {
        binary: Name,
    },
    Keys(Values),
    Line(Line),
    Address {
        binary: Option<Name>,
        offset: Option<u64>,
        function_offset: Option<u64>,
        #[serde(flatten)]
        line: Line,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Line {
    pub file: Option<Name>,
    pub line: Option<u64>,
}

impl Breakdown {
    /// The labels that a sample counts toward, each with whether it counts as self time there. A
    /// label may appear more than once.
    pub fn labels(
        self,
        values: Values,
        frames: &[Frame],
        focus: Option<Name>,
    ) -> Vec<(Label, bool)> {
        let is_focus = |frame: &&Frame| Some(frame.name()) == focus;
        let of = |frame: &Frame| self.label(frame);
        match self {
            Self::Keys => vec![(Label::Keys(values), true)],
            Self::Binaries if frames.is_empty() => {
                vec![(Label::Binary { binary: Name::new(NO_STACK) }, true)]
            }
            Self::Functions if frames.is_empty() => vec![(Label::stand_in(NO_STACK), true)],
            Self::Functions | Self::Binaries => {
                (0..).zip(frames).map(|(depth, it)| (of(it), depth == 0)).collect()
            }
            Self::Lines | Self::Addresses => {
                Vec::from_iter(self.running(frames).iter().find(is_focus).map(|it| (of(it), true)))
            }
            Self::Callers | Self::Callees => {
                // A function that calls itself is neither its own caller nor its own callee.
                let runs = frames.chunk_by(|inner, outer| of(inner) == of(outer));
                let calls = Vec::from_iter(runs.map(|run| &run[0]));
                let neighbour = |depth: usize| match (self, depth) {
                    (Self::Callees, 0) => (Label::stand_in("[self]"), true),
                    (Self::Callees, _) => (of(calls[depth - 1]), depth == 1),
                    _ if depth + 1 == calls.len() => (Label::stand_in("[no caller]"), depth == 0),
                    _ => (of(calls[depth + 1]), depth == 0),
                };
                (0..calls.len()).filter(|depth| is_focus(&calls[*depth])).map(neighbour).collect()
            }
        }
    }

    /// The frames that a sample is the self time of. An inlined call runs at a line of each function
    /// that holds it.
    pub fn running(self, frames: &[Frame]) -> &[Frame] {
        let is_by_place = matches!(self, Self::Lines | Self::Addresses);
        frames.split_inclusive(|it| !(is_by_place && it.is_inlined())).next().unwrap_or_default()
    }

    fn label(self, frame: &Frame) -> Label {
        let Frame { kernel, binary, offset, function_offset, file, line, .. } = *frame;
        match self {
            Self::Functions | Self::Keys | Self::Callers | Self::Callees => {
                Label::Function { function: frame.name(), binary, kernel: Some(kernel) }
            }
            Self::Binaries => {
                Label::Binary { binary: binary.unwrap_or_else(|| Name::new("[unknown]")) }
            }

            Self::Lines => Label::Line(Line { file, line }),
            Self::Addresses => {
                Label::Address { binary, offset, function_offset, line: Line { file, line } }
            }
        }
    }
}

impl Label {
    fn stand_in(name: &str) -> Self {
        Self::Function { function: Name::new(name), binary: None, kernel: None }
    }

    /// The label without what differs between two builds of one program.
    pub fn comparable(self) -> Self {
        let file_name = |path: Name| path.as_str().rsplit('/').next().map_or(path, Name::new);
        match self {
            Self::Function { function, kernel, .. } => {
                Self::Function { function, binary: None, kernel }
            }
            Self::Binary { binary } => Self::Binary { binary: file_name(binary) },
            Self::Line(Line { file, line }) => Self::Line(Line { file: file.map(file_name), line }),
            other => other,
        }
    }
}
