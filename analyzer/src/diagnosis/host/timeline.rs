//! The host's signals over time, from which views cite evidence for any span of a recording.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::SYSTEM_PERIOD_NS;

use super::evidence::{HostEvidence, HostSignal};
use super::signals::{self, Seen};
use crate::caveat::Caveats;
use crate::merge::joined;
use crate::query::Filters;
use crate::spans::SpanIndex;
use crate::tables::system::{Object, Readings, Scale, Sums};
use crate::tape::Tape;
use crate::units;

/// Shorter steps are skipped, since one clock tick would be a large share of them.
const MIN_STEP_NS: u64 = SYSTEM_PERIOD_NS as u64 / 5;
/// A burst is this many times the rate of a quiet second of the recording.
const BURST_FACTOR: f64 = 3.0;
const BURSTS: [HostSignal; 2] = [HostSignal::DirtyBurst, HostSignal::Writeback];

/// The steps in which a signal was seen. Empty if `system` was not recorded.
#[derive(Default)]
pub struct HostTimeline(Vec<SignalSample>, SpanIndex);

struct SignalSample {
    span: Range<i64>,
    object: Object,
    seen: Seen,
}

impl HostTimeline {
    pub fn read(tape: &Tape) -> Result<Self> {
        let (mut samples, scale) = (Vec::new(), Scale::from_tape(tape));
        let mut page_rates = BURSTS.map(|signal| (signal, Vec::new()));
        let readings = Readings::new(tape, &Filters::default(), &mut Caveats::default())?;
        readings.counters(signals::wants, |step| {
            if step.length_ns() < MIN_STEP_NS {
                return Ok(());
            }
            let mut objects = BTreeMap::new();
            for (subject, values) in &step.after.values {
                // The host's CPUs are added up.
                let object = subject.object.cgroup.map_or(Object::default(), |_| subject.object);
                objects
                    .entry(object)
                    .or_insert_with(|| Sums::new(step, scale))
                    .add(step, subject, values);
            }
            for (object, sums) in objects {
                let sample = |seen| SignalSample { span: step.span.clone(), object, seen };
                match object.cgroup {
                    Some(cgroup) => samples.extend(
                        signals::of_cgroup(&sums, cgroup, object.device).into_iter().map(sample),
                    ),
                    None => samples.extend(signals::of_host(&sums).map(sample)),
                }
                for (signal, rates) in &mut page_rates {
                    rates.extend(signals::page_rate(&sums, *signal));
                }
            }
            Ok(())
        })?;
        for (signal, rates) in page_rates {
            let least = BURST_FACTOR * quiet(rates);
            samples.retain(|it| it.seen.signal != signal || it.seen.size >= least);
        }
        let index = SpanIndex::new(samples.iter().map(|it| it.span.clone()));
        Ok(Self(samples, index))
    }

    /// Each run of steps in which one cgroup showed `signal` at `least_size`, with its worst step's evidence.
    pub fn spells(
        &self,
        signal: HostSignal,
        least_size: f64,
    ) -> impl Iterator<Item = (Range<i64>, HostEvidence)> {
        let mut samples = Vec::from_iter(
            self.0.iter().filter(|it| it.seen.signal == signal && it.seen.size >= least_size),
        );
        samples.sort_by_key(|it| (it.object, it.span.start));
        // A rate that is measured each second may dip under its limit for one.
        let follows = |last: &(Range<i64>, &SignalSample, u64),
                       next: &(Range<i64>, &SignalSample, u64)| {
            last.1.object == next.1.object
                && next.0.start.saturating_sub(last.0.end) < 3 * SYSTEM_PERIOD_NS
        };
        let steps = samples
            .into_iter()
            .map(|it| (it.span.clone(), it, it.span.end.abs_diff(it.span.start)));
        let spells = joined(steps, follows, |last, next| {
            let worst = if next.1.seen.size > last.1.seen.size { next.1 } else { last.1 };
            *last = (last.0.start..next.0.end, worst, last.2.saturating_add(next.2));
        });
        spells.into_iter().map(|(span, worst, seen_ns)| (span, worst.cite(seen_ns)))
    }

    /// The evidence for each signal, cgroup and disk, from its worst step that overlaps `span`.
    pub fn during(&self, span: &Range<i64>) -> Vec<HostEvidence> {
        let mut alike = BTreeMap::<_, (&SignalSample, u64)>::new();
        for one in self.1.overlapping(span.clone()).map(|at| &self.0[at]) {
            let (worst, seen_ns) = alike.entry((one.seen.signal, one.object)).or_insert((one, 0));
            *seen_ns = seen_ns.saturating_add(one.span.end.abs_diff(one.span.start));
            if one.seen.size > worst.seen.size {
                *worst = one;
            }
        }
        alike.into_values().map(|(worst, seen_ns)| worst.cite(seen_ns)).collect()
    }
}

/// The lower quartile of the rates, or 0 if there are too few steps to show what is usual.
fn quiet(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    (rates.len() / 4).checked_sub(1).map_or(0.0, |place| rates[place])
}

impl SignalSample {
    fn cite(&self, seen_ns: u64) -> HostEvidence {
        let Range { start, end } = self.span;
        let (length_ns, from) = (end.abs_diff(start), units::time_of_day(start));
        let in_all = match seen_ns > length_ns {
            true => format!(", the worst of {}", units::duration(seen_ns)),
            false => String::new(),
        };
        let length = units::duration(length_ns);
        HostEvidence {
            kind: self.seen.signal,
            cgroup: self.object.cgroup,
            disk: self.object.device,
            start_ns: start,
            start: units::rfc3339(start),
            end_ns: end,
            end: units::rfc3339(end),
            seen_ns,
            text: format!("{} (in the {length} from {from}{in_all}).", self.seen.clause),
            limit: self.seen.limit.clone(),
        }
    }
}
