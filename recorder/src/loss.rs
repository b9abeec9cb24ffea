//! The `loss` table, which all sources share.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::tables::{LOSS, Loss};
use iotape_format::{Entry, SegmentWriter, Span};

#[derive(Clone, PartialEq)]
pub struct Reason {
    pub source: &'static str,
    pub disk: Option<String>,
    pub cause: &'static str,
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
        *self.by_cause.entry(reason.cause).or_default() += count;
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

    pub fn total(&self) -> u64 {
        self.by_cause.values().sum()
    }

    pub fn by_cause(&self) -> &BTreeMap<&'static str, u64> {
        &self.by_cause
    }

    pub fn close_segment(&mut self, number: u64, span: Span) -> Result<Entry> {
        let mut segment = SegmentWriter::new(&LOSS)?;
        for gap in self.open.drain(..) {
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
        Ok(segment.finish(number, span)?)
    }
}

pub fn advice(cause: &str) -> &'static str {
    match cause {
        "ring-full" => "record with a larger --buffer",
        "output-backlog" => "use a faster output, or a larger --backlog",
        "no-space" => "allow more with --max-size or --min-free",
        "state-full" => "record with a larger --max-inflight",
        "out-at-start" => "this I/O was hanging before the recording began, and still is",
        _ => "the kernel skipped a probe, which no option prevents",
    }
}
