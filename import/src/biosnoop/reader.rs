//! Reads a whole biosnoop file: its header, rows and messages.

use anyhow::{Result, ensure};

use super::layout::Layout;
use super::line::{Line, lost};
use super::{bpftrace, iosnoop};
use crate::lines::{Lines, first_word};

const DAY_NS: i64 = 86_400_000_000_000;

/// Lines from different CPUs are printed a little out of order, but never by this much.
const MAX_DISORDER_NS: i64 = 1_800_000_000_000;

/// After a second header, a step back of this much is a new run.
const MAX_DISORDER_AT_HEADER_NS: i64 = 10_000_000;

pub enum Item<'a> {
    Row(Line<'a>),
    Lost(u64),
}

pub struct Reader {
    pub lines: Lines,
    pub layout: Option<Layout>,
    /// The first row's time, as it was printed.
    pub first_time: Option<String>,
    previous_ns: Option<i64>,
    follows_header: bool,
    /// How many decimals the last row's latency had.
    decimals: usize,
}

impl Reader {
    pub fn new(lines: Lines) -> Self {
        let (layout, first_time, previous_ns) = (None, None, None);
        Self { lines, layout, first_time, previous_ns, follows_header: false, decimals: 0 }
    }

    pub fn each(&mut self, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
        // Standard error is not buffered, so its messages can land in the middle of a row.
        let mut text = String::new();
        while let Some(line) = self.lines.next()? {
            if let Some(layout) = Layout::from_header(line) {
                ensure!(
                    self.previous_ns.is_none() || self.layout == Some(layout),
                    "the columns change at line {}, as when one run follows another: import each \
                     by itself",
                    self.lines.number
                );
                (self.layout, self.follows_header) = (Some(layout), true);
                continue;
            }
            if let Some((start, count)) = lost(line) {
                if text.is_empty() {
                    text.push_str(start);
                }
                visit(Item::Lost(count))?;
                continue;
            }
            let remarks = [bpftrace::SUBHEADER, iosnoop::TRAILER];
            if remarks.iter().any(|remark| line.split_whitespace().eq(*remark)) {
                continue;
            }
            self.layout = self.layout.or_else(|| Layout::from_row(line));
            // Above the header or first row are the prompt and compiler warnings.
            let Some(layout) = self.layout else { continue };
            ensure!(
                !(matches!(layout, Layout::Iosnoop(_)) && iosnoop::is_garbled(line)),
                "line {} has + for its BLOCK: iosnoop misreads this kernel's events, and its \
                 latencies are wrong. Record with perf record -a -e 'block:*' instead",
                self.lines.number
            );
            text.push_str(line);
            match layout.read(&text).filter(|_| self.is_whole(&text, layout)) {
                Some(row) => {
                    self.first_time.get_or_insert_with(|| first_word(&text).0.into());
                    visit(Item::Row(Line { time_ns: self.place(row.time_ns, layout)?, ..row }))?;
                }
                None => self.lines.reject_current(),
            }
            text.clear();
        }
        if !text.trim().is_empty() {
            self.lines.reject_current();
        }
        Ok(())
    }

    /// Whether a row is complete. A file that ends in the middle of a latency would give a wrong
    /// value.
    fn is_whole(&mut self, row: &str, layout: Layout) -> bool {
        let decimals = row.trim_end().bytes().rev().take_while(u8::is_ascii_digit).count();
        let before = std::mem::replace(&mut self.decimals, decimals);
        match layout {
            _ if self.lines.is_terminated() => true,
            Layout::Bpftrace(_) => bpftrace::fills_its_columns(row),
            _ => decimals >= before,
        }
    }

    /// Carries the time of day past midnight, and fails if time goes back too far.
    fn place(&mut self, mut time_ns: i64, layout: Layout) -> Result<i64> {
        let previous_ns = self.previous_ns.unwrap_or(time_ns);
        if layout.has_time_of_day() {
            time_ns += (previous_ns - time_ns + DAY_NS / 2).div_euclid(DAY_NS) * DAY_NS;
        }
        let most_disorder_ns = match std::mem::take(&mut self.follows_header) {
            true if time_ns == 0 => 0,
            true => MAX_DISORDER_AT_HEADER_NS,
            false => MAX_DISORDER_NS,
        };
        ensure!(
            previous_ns - time_ns <= most_disorder_ns,
            "time goes back at line {}, as when one run follows another: import each by itself",
            self.lines.number
        );
        self.previous_ns = Some(time_ns);
        Ok(time_ns)
    }
}
