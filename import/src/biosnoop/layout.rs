//! The columns of each tool that prints a line for each request.

use super::line::{Columns, Line};
use super::{bpftrace, iosnoop};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// biosnoop from BCC or libbpf-tools.
    Bcc(Columns),
    Bpftrace(bpftrace::DiskColumns),
    Iosnoop(iosnoop::Times),
}

impl Layout {
    pub fn from_header(line: &str) -> Option<Self> {
        let words = Vec::from_iter(line.split_whitespace());
        (Columns::from_header(&words).map(Self::Bcc))
            .or_else(|| bpftrace::DiskColumns::from_header(&words).map(Self::Bpftrace))
            .or_else(|| iosnoop::Times::from_header(&words).map(Self::Iosnoop))
    }

    /// The layout of text without a header. bpftrace's bare numbers could be anything, and
    /// iosnoop's one time either end of a request, so those need theirs.
    pub fn from_row(line: &str) -> Option<Self> {
        let all = [Self::Iosnoop(iosnoop::Times::Both)].into_iter();
        all.chain(Columns::all().map(Self::Bcc)).find(|layout| layout.read(line).is_some())
    }

    pub fn read(self, line: &str) -> Option<Line<'_>> {
        match self {
            Self::Bcc(columns) => columns.read(line),
            Self::Bpftrace(columns) => columns.read(line),
            Self::Iosnoop(times) => times.read(line),
        }
    }

    pub fn tool(self) -> &'static str {
        if matches!(self, Self::Iosnoop(_)) { "iosnoop" } else { "biosnoop" }
    }

    pub fn has_time_of_day(self) -> bool {
        matches!(self, Self::Bcc(columns) if columns.has_time_of_day)
    }

    pub fn has_queue(self) -> bool {
        matches!(self, Self::Bcc(columns) if columns.has_queue)
    }
}
