//! Judges the long waits within a gap. Each is a request that was given up, and a later completion
//! at its sector: either one request that stalled, or two whose other events are missing.
//!
//! A wait keeps its latency if its gap left many requests whole and broke no other, or if the disk
//! fell silent for over a second and then completed several requests that it was working on.
//! Otherwise its end is a `partial` row, and a warning counts it.

use std::ops::Range;

use super::OVERTAKEN_NS;

/// A gap that left this many requests whole, and broke none, is unlikely to have broken just those
/// that fit together.
const MANY_WHOLE: u64 = 100;

/// Chance seldom pairs this many requests across one pause.
const MANY_WITNESSES: u32 = 4;

#[derive(Default)]
pub struct LongWaits {
    pub count: u64,
    pub longest: Range<i64>,
    /// How many requests within gaps were seen from start to end.
    pub whole: u64,
    /// Some request was given up, and no completion ever fitted it.
    pub has_lost_an_end: bool,
    answered_ns: Option<i64>,
    pause: Option<Pause>,
    /// From the first start to the last end of the waits across each pause that had its witnesses.
    pauses: Vec<Range<i64>>,
}

/// The latest time in which the disk completed nothing for long.
struct Pause {
    silence: Range<i64>,
    /// Requests that began before this had been given up already.
    horizon_ns: i64,
    waits: Range<i64>,
    /// The waits that began while the disk still answered. An idle disk has none.
    witnesses: u32,
}

impl LongWaits {
    /// Notes any completion. `horizon_ns` gives the earliest start that is believed at a time.
    pub fn note_answer(&mut self, now_ns: i64, horizon_ns: impl Fn(i64) -> i64) {
        let since_ns = self.answered_ns.replace(now_ns).unwrap_or(now_ns);
        if now_ns.saturating_sub(since_ns) > OVERTAKEN_NS {
            self.close_pause();
            let (silence, horizon_ns) = (since_ns..now_ns, horizon_ns(since_ns));
            self.pause = Some(Pause { waits: silence.clone(), silence, horizon_ns, witnesses: 0 });
        }
    }

    pub fn add(&mut self, wait: Range<i64>) {
        self.count += 1;
        if let Some(Pause { silence, horizon_ns, waits, witnesses }) = &mut self.pause
            && (*horizon_ns..silence.end).contains(&wait.start)
            && wait.end.saturating_sub(silence.end) < OVERTAKEN_NS
        {
            *waits = waits.start.min(wait.start)..wait.end;
            *witnesses += u32::from(wait.start <= silence.start);
        }
        if wait.end.abs_diff(wait.start) > self.longest.end.abs_diff(self.longest.start) {
            self.longest = wait;
        }
    }

    /// The times in which the long waits were real, earliest first.
    pub fn take_stalls(&mut self, has_lost_a_start: bool) -> Vec<Range<i64>> {
        self.close_pause();
        if self.count > 0 && self.whole >= MANY_WHOLE && !has_lost_a_start && !self.has_lost_an_end
        {
            return vec![Range { start: i64::MIN, end: i64::MAX }];
        }
        std::mem::take(&mut self.pauses)
    }

    fn close_pause(&mut self) {
        let pause = self.pause.take().filter(|pause| pause.witnesses >= MANY_WITNESSES);
        self.pauses.extend(pause.map(|pause| pause.waits));
    }
}
