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
