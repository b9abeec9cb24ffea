//! Arithmetic on stretches of time.

use std::ops::Range;

#[inline]
pub fn length_ns(span: &Range<i64>) -> u64 {
    if span.is_empty() { 0 } else { span.end.abs_diff(span.start) }
}

#[inline]
pub fn hull(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[inline]
pub fn within(span: &Range<i64>, window: &Range<i64>) -> Range<i64> {
    span.start.max(window.start)..span.end.min(window.end)
}

/// Finds which of many spans overlap a time.
#[derive(Default)]
pub struct SpanIndex {
    /// In order of start: each span, its index, and the latest end so far.
    sorted: Vec<(Range<i64>, usize, i64)>,
}

impl SpanIndex {
    pub fn new(spans: impl Iterator<Item = Range<i64>>) -> Self {
        let mut sorted = Vec::from_iter(spans.zip(0..).map(|(span, index)| (span, index, 0)));
        sorted.sort_by_key(|(span, index, _)| (span.start, *index));
        sorted.iter_mut().fold(i64::MIN, |latest, (span, _, own)| {
            *own = latest.max(span.end);
            *own
        });
        Self { sorted }
    }

    pub fn overlapping(&self, time: Range<i64>) -> impl Iterator<Item = usize> {
        let first = self.sorted.partition_point(|(.., latest)| *latest <= time.start);
        let begun = self.sorted[first..].iter().take_while(move |(span, ..)| span.start < time.end);
        begun.filter(move |(span, ..)| span.end > time.start).map(|(_, index, _)| *index)
    }
}
