//! The time for which a recording holds every row of a table, so that a gap is never taken for idle
//! time.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use iotape_format::Span;
use iotape_format::tables::{LOSS, source_of};

use super::{Name, Tape, collect, row};
use crate::spans;

/// What the segments cover of the time window, and where rows went missing within it.
pub struct Coverage {
    /// The recording's extent, narrowed to the time window and, while following, to what is new.
    pub window: Range<i64>,
    recorded: Observed,
    losses: Vec<LostSpan>,
    disks: Vec<Name>,
}

struct LostSpan {
    /// `None` if the loss may be on any disk.
    disk: Option<Name>,
    span: Range<i64>,
}

/// Stretches of time in rising order, with a gap between each and the next.
#[derive(Clone)]
pub struct Observed(Arc<[Range<i64>]>);

impl Coverage {
    pub fn new(tape: &Tape, table: &str, chosen: &Range<i64>) -> Result<Self> {
        let Range { start, end } = tape.clamp(chosen);
        let start = start.max(tape.resumed_ns()).min(end);
        let losses = tape.segments(LOSS.name);
        // Without its `loss` segment, an interval is not known to be complete.
        let vouched = tape.segments(table).iter().filter(|segment| {
            !tape.tables().contains_key(LOSS.name)
                || losses.binary_search_by_key(&segment.number, |loss| loss.number).is_ok()
        });
        let spans = vouched.filter_map(|segment| segment.span());
        let spans = spans.map(|span| span.start_ns.max(start)..span.end_ns.min(end));
        let mut losses = lost_spans(tape, table)?;
        let cut_short = tape.manifest().sources.get(table).and_then(|source| source.cut_short_ns);
        losses.extend(cut_short.map(|ns| LostSpan { disk: None, span: ns..i64::MAX }));
        let disks = tape.manifest().disks.iter().map(|disk| Name::new(&disk.name)).collect();
        Ok(Self { window: start..end, recorded: Observed::union(spans), losses, disks })
    }

    /// From the first start to the last end of the windows that are not empty.
    pub fn span<'a>(all: impl Iterator<Item = &'a Self>) -> Range<i64> {
        let join = |a: Range<i64>, b: Range<i64>| match (a.is_empty(), b.is_empty()) {
            (_, true) => a,
            (true, _) => b,
            _ => a.start.min(b.start)..a.end.max(b.end),
        };
        all.map(|one| one.window.clone()).reduce(join).unwrap_or_default()
    }

    /// When every row of `disk` was kept; with `None`, of every disk.
    pub fn observed(&self, disk: Option<Name>) -> Observed {
        let losses = (self.losses.iter())
            .filter(|lost| lost.disk.zip(disk).is_none_or(|(theirs, ours)| theirs == ours));
        let unrecorded = self.recorded.gaps(&self.window);
        let gaps = losses.map(|lost| lost.span.clone()).chain(unrecorded);
        Observed(Observed::union(gaps).gaps(&self.window).into())
    }

    /// Like [`Self::observed`], over one host's recordings. A recording that did not watch `disk`
    /// does not count.
    pub fn observed_by(all: &[Self], disk: Option<Name>) -> Observed {
        let watching = filter_or_all(all, |one| disk.is_none_or(|disk| one.disks.contains(&disk)));
        let window = Self::span(all.iter());
        let between = Observed::union(watching.iter().map(|one| one.window.clone())).gaps(&window);
        let within = watching.iter().flat_map(|one| one.observed(disk).gaps(&one.window));
        Observed(Observed::union(within.chain(between)).gaps(&window).into())
    }
}

/// The items for which `watched` holds, or all items if it holds for none, since a manifest need
/// not list every disk that has rows.
pub fn filter_or_all<T>(all: &[T], watched: impl Fn(&T) -> bool) -> Vec<&T> {
    let some = Vec::from_iter(all.iter().filter(|one| watched(one)));
    if some.is_empty() { all.iter().collect() } else { some }
}

fn lost_spans(tape: &Tape, table: &str) -> Result<Vec<LostSpan>> {
    row! {
        struct Loss {
            source: Option<Name>,
            disk: Option<Name>,
            time_ns: Option<i64>,
            end_ns: Option<i64>,
        }
    }
    Ok(collect(tape.segments(LOSS.name), |spans: &mut Vec<_>, loss: &Loss| {
        if loss.source.is_none_or(|source| source.as_str() == source_of(table)) {
            let start = loss.time_ns.unwrap_or(i64::MIN);
            let end = loss.end_ns.unwrap_or(i64::MAX).max(start.saturating_add(1));
            spans.push(LostSpan { disk: loss.disk, span: start..end });
        }
    })?)
}

impl Tape {
    /// What a table's readable segments cover of `window`. `None` if one of them has no span.
    pub fn covered(&self, table: &str, window: &Range<i64>) -> Option<Observed> {
        let spans: Option<Vec<_>> = self.segments(table).iter().map(|whole| whole.span()).collect();
        let clipped = |span: Span| span.start_ns.max(window.start)..span.end_ns.min(window.end);
        Some(Observed::union(spans?.into_iter().map(clipped)))
    }
}

impl Observed {
    /// The time that any of `all` observed.
    pub fn any(all: impl Iterator<Item = Self>) -> Self {
        Self::union(all.flat_map(|one| one.0.to_vec()))
    }

    pub fn union(spans: impl Iterator<Item = Range<i64>>) -> Self {
        let mut spans = Vec::from_iter(spans.filter(|span| !span.is_empty()));
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Self(spans.into())
    }

    /// The parts of `span` that were not observed.
    pub fn gaps(&self, span: &Range<i64>) -> Vec<Range<i64>> {
        let starts = [span.start].into_iter().chain(self.within(span).map(|part| part.end));
        let ends = self.within(span).map(|part| part.start).chain([span.end]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
    }

    pub fn stretches(&self) -> &[Range<i64>] {
        &self.0
    }

    pub fn ns(&self) -> u64 {
        self.ns_within(&(i64::MIN..i64::MAX))
    }

    /// How much of `span` was observed.
    pub fn ns_within(&self, span: &Range<i64>) -> u64 {
        self.within(span).map(|part| part.end.abs_diff(part.start)).sum()
    }

    pub fn cursor(&self) -> ObservedCursor {
        ObservedCursor { all: self.clone(), stretch: 0..0 }
    }

    fn within(&self, span: &Range<i64>) -> impl Iterator<Item = Range<i64>> {
        let first = self.0.partition_point(|stretch| stretch.end <= span.start);
        (self.0[first..].iter())
            .map(|stretch| stretch.start.max(span.start)..stretch.end.min(span.end))
            .take_while(|part| !part.is_empty())
    }
}

/// For a pass in order of time. It remembers the last stretch, and so seldom has to search.
pub struct ObservedCursor {
    all: Observed,
    stretch: Range<i64>,
}

impl ObservedCursor {
    /// Whether all the time from `from_ns` to `to_ns` was observed, so that no row is missing.
    #[inline(always)]
    pub fn is_unbroken(&mut self, from_ns: i64, to_ns: i64) -> bool {
        (self.stretch.contains(&from_ns) || self.seek(from_ns)) && to_ns <= self.stretch.end
    }

    /// How much of `span` was observed.
    #[inline(always)]
    pub fn ns_within(&mut self, span: &Range<i64>) -> u64 {
        match self.is_unbroken(span.start, span.end) {
            true => spans::length_ns(span),
            false => self.all.ns_within(span),
        }
    }

    /// Returns whether `time_ns` was observed.
    #[cold]
    fn seek(&mut self, time_ns: i64) -> bool {
        let stretches = &self.all.0;
        let next = stretches.get(stretches.partition_point(|stretch| stretch.end <= time_ns));
        self.stretch = next.cloned().unwrap_or_default();
        self.stretch.contains(&time_ns)
    }
}
