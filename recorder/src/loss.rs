//! The `loss` table, which all sources share.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use iotape_format::tables::{LOSS, Loss, STACKS};
use iotape_format::{Entry, IntervalMeta, SegmentWriter, Span};

pub const STACK_NOT_TAKEN: Reason = Reason::of(STACKS.name, "stack-not-taken");
pub const STACK_MISSING: Reason = Reason::of(STACKS.name, "stack-missing");
pub const NAMING_BACKLOG: &str = "naming-backlog";

#[derive(Clone, PartialEq)]
pub struct Reason {
    pub source: &'static str,
    pub disk: Option<String>,
    pub cause: &'static str,
}

impl Reason {
    pub const fn of(source: &'static str, cause: &'static str) -> Self {
        Self { source, disk: None, cause }
    }
}

struct Gap {
    reason: Reason,
    span: Span,
    count: u64,
}

#[derive(Default)]
pub struct Losses {
    open: Vec<Gap>,
    by_cause: BTreeMap<&'static str, u64>,
}

impl Losses {
    /// Notes that `count` rows went missing at some time within `span`.
    pub fn add(&mut self, reason: Reason, span: Span, count: u64) {
        if count == 0 {
            return;
        }
        self.count(reason.cause, count);
        let latest = self.open.iter_mut().rfind(|gap| gap.reason == reason);
        match latest.filter(|gap| gap.span.end_ns >= span.start_ns) {
            Some(gap) => {
                gap.span.start_ns = gap.span.start_ns.min(span.start_ns);
                gap.span.end_ns = span.end_ns;
                gap.count += count;
            }
            None => self.open.push(Gap { reason, span, count }),
        }
    }

    /// Adds to the totals alone.
    pub fn count(&mut self, cause: &'static str, count: u64) {
        *self.by_cause.entry(cause).or_default() += count;
    }

    /// Those noted since the last call. The totals stay.
    pub fn take_open(&mut self) -> Self {
        Self { open: mem::take(&mut self.open), ..Self::default() }
    }

    pub fn total(&self) -> u64 {
        self.by_cause.values().sum()
    }

    pub fn by_cause(&self) -> &BTreeMap<&'static str, u64> {
        &self.by_cause
    }

    pub fn into_segment(self, interval: IntervalMeta) -> Result<Entry> {
        let mut segment = SegmentWriter::new(&LOSS)?;
        for gap in self.open {
            let row = Loss {
                time_ns: gap.span.start_ns,
                source: segment.text(gap.reason.source),
                disk: gap.reason.disk.map(|disk| segment.text(&disk)),
                cause: segment.text(gap.reason.cause),
                count: gap.count as i64,
                end_ns: gap.span.end_ns,
            };
            segment.push(&row)?;
        }
        Ok(segment.finish(interval)?)
    }
}

pub fn advice(cause: &str) -> &'static str {
    match cause {
        "ring-full" => "record with a larger --buffer",
        "output-backlog" => "use a faster output, or a larger --backlog",
        "no-space" => "allow more with --max-size or --min-free",
        "state-full" => "record with a larger --max-inflight",
        "out-at-start" => "this I/O was hanging before the recording began, and still is",
        "stack-not-taken" => "the kernel could not walk these stacks; their rows are there",
        "stack-missing" => "their rows are there; record with a larger --buffer",
        "naming-backlog" => "naming frames fell behind: lower --frequency, or raise --backlog",
        "throttled" => "the kernel limited the rate of samples: lower --frequency",
        "too-deep" => "calls nest at most 1,024 deep, or 64 with --uretprobes: probe a caller",
        "late-probe" => "that many processes ran for a moment before they got their probes",
        _ => "the kernel skipped a probe, which no option prevents",
    }
}
