//! The time that threads lost to one thing, second by second, and the part of it that matters.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::report::{Finding, Kind};
use super::stalls::{Cause, Party, Severity, Victim};
use crate::merge::{Max, Merge, Min, merge_fields, merged};
use crate::query::Scan;
use crate::spans::{length_ns, within};
use crate::tape::Name;
use crate::units::{duration, percent, time_of_day};

const BIN_NS: u64 = 1_000_000_000;
const MAX_BINS: u64 = 256;

/// A loss of the first size is a note, and one of the second a warning.
const NOTABLE_NS: u64 = 100_000_000;
const GRAVE_NS: u64 = 500_000_000;

/// The time that is looked at, in bins.
pub struct Timeline {
    window: Range<i64>,
    bin_ns: u64,
}

impl Timeline {
    pub fn new(scan: &Scan) -> Self {
        let window = scan.tape.clamp(&scan.filter.window);
        Self { bin_ns: BIN_NS.max(length_ns(&window).div_ceil(MAX_BINS)), window }
    }

    fn bin(&self, number: u64) -> Range<i64> {
        let edge = |number: u64| {
            self.window.start.saturating_add_unsigned(number.saturating_mul(self.bin_ns))
        };
        edge(number)..edge(number + 1).min(self.window.end)
    }
}

#[derive(Clone, Copy, Default)]
struct Loss {
    count: u64,
    ns: u64,
    worst_ns: Max<u64>,
    start_ns: Min<i64>,
    end_ns: Max<i64>,
}
merge_fields!(Loss: count, ns, worst_ns, start_ns, end_ns);

/// By bin, and by the thread's ID and party.
#[derive(Clone, Default)]
pub struct Losses {
    bins: BTreeMap<u64, FxHashMap<(u64, Party), Loss>>,
}
merge_fields!(Losses: bins);

/// The bins in which threads lost a large share of their time.
pub struct Episode {
    pub span: Range<i64>,
    pub lost_ns: u64,
    /// Of the time of the threads that lost any.
    share: f64,
    pub threads: usize,
    /// Greatest loss first.
    pub victims: Vec<Victim>,
}

impl Losses {
    /// `weight` is how many waits this one stands for.
    pub fn add(&mut self, timeline: &Timeline, who: (u64, Party), wait: &Range<i64>, weight: u64) {
        let (seen, mut count) = (within(wait, &timeline.window), weight);
        let first = length_ns(&(timeline.window.start..seen.start)) / timeline.bin_ns;
        let parts = (first..).map(|number| (number, within(&seen, &timeline.bin(number))));
        for (number, part) in parts.take_while(|(_, part)| !part.is_empty()) {
            self.bins.entry(number).or_default().entry(who).or_default().merge(Loss {
                count: std::mem::take(&mut count),
                ns: length_ns(&part).saturating_mul(weight),
                worst_ns: Max(Some(length_ns(wait))),
                start_ns: Min(Some(part.start)),
                end_ns: Max(Some(part.end)),
            });
        }
    }

    /// `None` unless enough was lost in the bins where some thread lost `least_share` of its time.
    pub fn episode(&self, timeline: &Timeline, least_share: f64) -> Option<Episode> {
        self.episode_in_pool(timeline, least_share, 1.0)
    }

    /// A large pool hands its work round, so that no one thread loses much. So in the bins that lost a
    /// whole thread's time, only `busy_share` of each thread's time counts.
    pub fn episode_in_pool(
        &self,
        timeline: &Timeline,
        least_share: f64,
        busy_share: f64,
    ) -> Option<Episode> {
        let (mut by_party, mut threads) = (BTreeMap::<Party, Loss>::new(), FxHashSet::default());
        let mut thread_ns = 0.0;
        for (number, losses) in &self.bins {
            let most_ns = losses.values().map(|it| it.ns).max().unwrap_or(0);
            let bin_ns = length_ns(&timeline.bin(*number)) as f64;
            let all_ns: f64 = losses.values().map(|it| it.ns as f64).sum();
            let counted_ns = if all_ns >= bin_ns { busy_share * bin_ns } else { bin_ns };
            // A mean would hide a pool's busy threads among its idle ones.
            if most_ns as f64 >= least_share * counted_ns {
                thread_ns +=
                    bin_ns * losses.values().filter(|it| it.ns >= most_ns / 10).count() as f64;
                for ((tid, party), loss) in losses {
                    threads.insert(*tid);
                    by_party.entry(*party).or_default().merge(*loss);
                }
            }
        }
        let all = merged(by_party.values().copied());
        let mut victims = Vec::from_iter(by_party.into_iter().map(|(party, loss)| Victim {
            party,
            count: loss.count,
            lost_ns: loss.ns,
            worst_ns: loss.worst_ns.0.unwrap_or(0),
            ..Victim::default()
        }));
        victims.sort_by_key(|victim| Reverse(victim.lost_ns));
        let (span, share) = (all.start_ns.0?..all.end_ns.0?, (all.ns as f64 / thread_ns).min(1.0));
        (all.ns >= NOTABLE_NS).then_some(Episode {
            span,
            lost_ns: all.ns,
            share,
            threads: threads.len(),
            victims,
        })
    }
}

impl Episode {
    /// Who lost how much, such as `worker-* threads lost 5.2 s`.
    pub fn who_lost(&self) -> String {
        let main = self.victims[0].party;
        let is_kin = |victim: &&Victim| family(victim.party) == family(main);
        let who = match self.victims.iter().filter(is_kin).count() {
            kin if kin < self.victims.len() => format!("{} and other threads", named(main, kin)),
            kin if self.threads > 1 => format!("{} threads", named(main, kin)),
            _ => main.to_string(),
        };
        format!("{who} lost {}", duration(self.lost_ns))
    }

    /// A finding whose text is `clause`, with the episode's figures.
    pub fn finding(self, kind: Kind, cause: Cause, clause: String, command: String) -> Finding {
        let worst_ns = self.victims.iter().map(|victim| victim.worst_ns).max().unwrap_or(0);
        let text = format!(
            "For {} from {}, {clause}. That was {} of {} time, and the longest wait took {}.",
            duration(length_ns(&self.span)),
            time_of_day(self.span.start),
            percent(self.share),
            if self.threads > 1 { "their" } else { "its" },
            duration(worst_ns)
        );
        Finding {
            kind,
            severity: if self.lost_ns >= GRAVE_NS { Severity::Warning } else { Severity::Note },
            cause: Some(cause),
            start_ns: Some(self.span.start),
            end_ns: Some(self.span.end),
            lost_ns: Some(self.lost_ns),
            victims: self.victims,
            text,
            command,
            clause,
            ..Finding::default()
        }
    }
}

/// The party of all the threads of a pool.
pub fn family(party: Party) -> Party {
    Party { comm: party.comm.map(Name::without_digits), ..party }
}

fn named(party: Party, namesakes: usize) -> Party {
    if namesakes > 1 { family(party) } else { party }
}
