//! The `loss` table, which all sources share.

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
    total: u64,
}

impl Losses {
    /// Notes that `count` rows went missing at some time within `span`.
    pub fn add(&mut self, reason: Reason, span: Span, count: u64) {
        self.total += count;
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
        self.total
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
