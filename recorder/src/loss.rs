//! The `loss` table, which all sources share.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use iotape_format::tables::{LOSS, Loss, STACKS};
use iotape_format::{Entry, IntervalMeta, LossCause, SegmentWriter, Span};

pub const STACK_NOT_TAKEN: Reason = Reason::new(STACKS.name, LossCause::StackNotTaken);
pub const STACK_MISSING: Reason = Reason::new(STACKS.name, LossCause::StackMissing);

#[derive(Clone, PartialEq)]
pub struct Reason {
    pub source: &'static str,
    pub disk: Option<String>,
    pub cause: LossCause,
}

impl Reason {
    pub const fn new(source: &'static str, cause: LossCause) -> Self {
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
    by_cause: BTreeMap<LossCause, u64>,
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

    /// Adds to the totals only, without a row in the `loss` table.
    pub fn count(&mut self, cause: LossCause, count: u64) {
        *self.by_cause.entry(cause).or_default() += count;
    }

    /// Takes the losses added since the last call. The totals stay.
    pub fn take_open(&mut self) -> Self {
        Self { open: mem::take(&mut self.open), ..Self::default() }
    }

    pub fn total(&self) -> u64 {
        self.by_cause.values().sum()
    }

    pub fn by_cause(&self) -> &BTreeMap<LossCause, u64> {
        &self.by_cause
    }

    pub fn into_segment(self, interval: IntervalMeta) -> Result<Entry> {
        let mut segment = SegmentWriter::new(&LOSS)?;
        for gap in self.open {
            let row = Loss {
                time_ns: gap.span.start_ns,
                source: segment.text(gap.reason.source),
                disk: gap.reason.disk.map(|disk| segment.text(&disk)),
                cause: segment.text(gap.reason.cause.as_str()),
                count: gap.count as i64,
                end_ns: gap.span.end_ns,
            };
            segment.push(&row)?;
        }
        Ok(segment.finish(interval)?)
    }
}
