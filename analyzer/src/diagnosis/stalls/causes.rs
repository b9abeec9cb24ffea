//! Tries each cause in turn against an episode's evidence.
//!
//! The cause is whatever was at the head of the line for enough of the worst wait: flushes, another
//! task's discards or large writes at their usual speed, or one request during which nothing
//! completed.

use super::clusters::Heads;
use super::diagnosis::{Diagnosis, ENOUGH};
use super::episodes::{LONG_NS, Shape, is_outlying};
use super::head_of_line::{LONG_TURN_NS, peak_depth};
use super::requests::{is_flush, on_device};
use super::verdict::{Cause, Verdict};
use crate::spans::{length_ns, within};
use crate::tables::block::Io;
use crate::units::{self, count, counted, duration, percent};

/// Heads that lie within this many sectors of each other, on average, are one sequential run.
const ADJACENT_SECTORS: u64 = 4096;
/// A disk that reorders requests may let a few pass one that it then serves at its usual speed.
const MIN_OVERTAKERS: u64 = 8;

impl Diagnosis<'_> {
    /// `None` if it is only the rhythm of a steady load.
    pub fn verdict(&self) -> Option<Verdict> {
        let may_be_rhythm =
            matches!(self.episode.shape, Shape::Cluster { may_be_rhythm: true, .. });
        if may_be_rhythm && self.long_silence(|_| true).is_none() {
            return None;
        }
        let causes = [
            Self::hung,
            Self::flush,
            Self::heavy_writer,
            Self::slow_region,
            Self::device_pause,
            Self::overtaken,
        ];
        Some(causes.iter().find_map(|cause| cause(self)).unwrap_or_else(|| self.unexplained()))
    }

    fn hung(&self) -> Option<Verdict> {
        let Shape::Hung { last_completion_ns } = self.episode.shape else { return None };
        let slow = &self.episode.slow;
        let (requests, age) = (counted(slow.count, "request"), duration(slow.worst.ns));
        let mut evidence = match slow.last_seen {
            true => format!(
                "{requests} last seen hanging, the oldest for {age}, where the recording breaks off"
            ),
            false => {
                format!(
                    "{requests} never completed, the oldest hanging for {age} when the recorder gave up"
                )
            }
        };
        let silence = last_completion_ns.unwrap_or(i64::MIN).max(slow.span.start)..slow.span.end;
        let is_silent = !self.is_blind && length_ns(&silence) >= slow.worst.ns / 2;
        if is_silent {
            evidence +=
                &format!("; nothing completed in the last {}", duration(length_ns(&silence)));
        }
        let verdict = self.found(Cause::Hung, evidence + ".");
        Some(if is_silent { self.since(&silence, verdict) } else { verdict })
    }

    fn flush(&self) -> Option<Verdict> {
        let flushes: Vec<_> = self.turns.iter().filter(|turn| is_flush(turn.head)).collect();
        let flushing_ns = flushes.iter().map(|turn| turn.ns()).sum();
        if self.share(flushing_ns) >= ENOUGH {
            let evidence =
                format!("The disk was flushing its cache {}.", self.of_wait(flushing_ns));
            return Some(self.since(&flushes[0].span, self.found(Cause::Flush, evidence)));
        }
        // A disk that goes on serving others holds up only those who asked for the flush.
        let [_, _, share] = self.episode.slow.shares();
        let waited_in_line = self.share(self.busy_ns(|turn| turn.ns() >= LONG_TURN_NS)) >= ENOUGH;
        (share >= 0.5 && !waited_in_line).then(|| {
            let evidence = format!(
                "The slow requests spent {} of their time waiting for cache flushes.",
                percent(share)
            );
            self.found(Cause::Flush, evidence)
        })
    }

    fn slow_region(&self) -> Option<Verdict> {
        let Shape::Region { sectors, times } = &self.episode.shape else { return None };
        let evidence = format!(
            "At {} separate times a request to sectors {} to {} was slow, with waits of about {}, \
             while other sectors were quick in between.",
            count(*times),
            sectors.start(),
            sectors.end(),
            duration(length_ns(&self.episode.wait)),
        );
        let sectors = Some([*sectors.start(), *sectors.end()]);
        Some(Verdict { sectors, ..self.found(Cause::SlowRegion, evidence) })
    }

    fn device_pause(&self) -> Option<Verdict> {
        let silence = self.long_silence(|turn| !is_flush(turn.head))?;
        // One short silence among many is a disk that crawls rather than one that stops.
        let is_the_episode = silence.ns() >= LONG_NS.min(self.episode.slow.length_ns() / 4);
        if !is_the_episode || self.sequential_run().is_some() {
            return None;
        }
        let is_held = |io: &&Io| !within(&on_device(io), &silence.span).is_empty();
        let held = self.overlapping.ios.iter().filter(is_held).count();
        let evidence = format!(
            "Nothing completed for {}, with {} on the device and no flush or large write to \
             account for it.",
            duration(silence.ns()),
            counted(held as u64, "request"),
        );
        Some(self.since(&silence.span, self.found(Cause::DevicePause, evidence)))
    }

    /// The device sat on some requests, and meanwhile served later ones of the same kind at once.
    fn overtaken(&self) -> Option<Verdict> {
        let (slow, window) = (&self.episode.slow, &self.overlapping.window);
        let held = self.overlapping.ios.iter().find(|io| io.time_ns == slow.worst.time_ns)?;
        let is_overtaking = |io: &&Io| {
            (io.op, io.bytes, io.cgroup) == (held.op, held.bytes, held.cgroup)
                && io.time_ns > window.start
                && io.end_ns() < window.end
                && !self.baseline.is_slow(io)
        };
        let overtakers = self.overlapping.ios.iter().filter(is_overtaking).count() as u64;
        (is_outlying(slow) && overtakers >= MIN_OVERTAKERS && self.sequential_run().is_none()).then(|| {
            let evidence = format!(
                "The device took up to {} over {}, while it served others like them at its usual speed.",
                duration(slow.worst.ns),
                counted(slow.count, "request"),
            );
            self.found(Cause::SlowDevice, evidence)
        })
    }

    fn unexplained(&self) -> Verdict {
        let shares = self.episode.slow.shares().into_iter();
        let parts = shares.zip(["before issue", "on the device", "waiting for flushes"]);
        let parts = parts.filter(|(share, _)| *share >= 0.05);
        let time =
            units::list(parts.map(|(share, place)| format!("{} {place}", percent(share))), 3);
        let rest = if self.is_blind {
            "rows are missing here, so what the disk was doing is unknown".into()
        } else if let Some((low, high)) = self.sequential_run() {
            format!(
                "the device was working on sectors {low} to {high}, so either that region or the whole \
                 disk was slow"
            )
        } else {
            format!(
                "during the worst wait the device held up to {} and completed {}",
                counted(peak_depth(self.overlapping, on_device), "request"),
                count(self.turns.iter().filter(|turn| turn.ns() == turn.whole_ns).count() as u64),
            )
        };
        self.found(Cause::Unexplained, format!("The slow requests' time was {time}; {rest}."))
    }

    /// One pass over some sectors cannot tell a slow place from a slow time.
    fn sequential_run(&self) -> Option<(u64, u64)> {
        let Shape::Cluster { heads: Heads { count: count @ 3.., sectors }, .. } =
            &self.episode.shape
        else {
            return None;
        };
        let (low, high) = sectors.clone()?.into_inner();
        ((high - low) / count <= ADJACENT_SECTORS).then_some((low, high))
    }
}
