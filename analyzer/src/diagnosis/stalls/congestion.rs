//! Finds the times in which a disk always had a slow request in flight, and what shows why.
//!
//! Slow is absolute here too, so an incident that fills the whole recording is found.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;

use super::baseline::{LatencyBaseline, SLOW_FLOOR_NS};
use super::ceiling::Load;
use super::episodes::is_outlying;
use super::overlaps::{self, OverlappingIos, Window};
use super::slow::Slow;
use super::stall::Stall;
use super::timeline::Track;
use super::verdict::{Cause, Verdict};
use crate::merge::{Merge, joined};
use crate::query::{Grid, Scan};
use crate::spans::SpanIndex;
use crate::tables::block::disks_beneath;
use crate::tables::tasks::Tasks;
use crate::tape::{Name, Tape};
use crate::units::percent;

const MS: i64 = 1_000_000;
/// Slow requests that are closer together than this are judged together.
const GAP_NS: i64 = 400 * MS;
/// Bursts of one cause and culprit are one episode if this many come at most this far apart.
const RECURRING: (usize, i64) = (3, 3000 * MS);
/// Small requests wait this long behind a few large ones on any disk, so it is no congestion.
const BRIEF_NS: u64 = 45 * MS as u64;
/// The time before a congestion that shows what the disk could do. Burst credit goes in less than the second.
const BEFORE_NS: [i64; 2] = [2500 * MS, 500 * MS];
const LASTING_NS: u64 = 1000 * MS as u64;
/// A longer congestion is judged in slices of this many slow requests, since its culprit may change.
const SLICE_IOS: u64 = 8192;

/// One disk's slow requests that are judged together.
pub struct Congestion {
    disk: Name,
    slow: Slow,
    /// The unbroken stretches of it, and their time.
    stretches: u64,
    congested_ns: u64,
    iops_before: Option<f64>,
    /// The disk that did the most meanwhile, with its requests. It may share this one's cap.
    companion: Option<(u64, Name)>,
}

/// A congestion with its cause, and its requests' median latency.
struct Judged(Congestion, Verdict, u64);

pub fn find(
    disk: Name,
    tracks: &BTreeMap<Name, Track>,
    grid: &Grid,
    baseline: &LatencyBaseline,
    tape: &Tape,
) -> Vec<Congestion> {
    let track = &tracks[&disk];
    if track.congested.is_empty() {
        return Vec::new();
    }
    let beneath = disks_beneath(tape, disk);
    let others = Vec::from_iter(tracks.iter().filter(|(other, _)| {
        **other != disk && !beneath.contains(other) && !disks_beneath(tape, **other).contains(&disk)
    }));
    let bins = track.congested.values().flatten().cloned();
    let continues =
        |last: &Slow, next: &Slow| next.span.start <= last.span.end && last.count < SLICE_IOS;
    let stretches = joined(bins, continues, Slow::merge);
    // On a disk that is always slow, a lull means only that nobody used it.
    let gap_ns = if baseline.is_always_slow(disk) { RECURRING.1 } else { GAP_NS };
    let groups =
        stretches.chunk_by(|last, next| next.span.start.saturating_sub(last.span.end) <= gap_ns);
    let congestion = |group: &[Slow], iops_before: Option<f64>| {
        // A stray slow request nearby must not move the start or the end.
        let least_ns = (group.iter().map(Slow::length_ns).max()? / 4).min(BRIEF_NS / 2);
        let is_large = |slow: &Slow| slow.length_ns() >= least_ns;
        let group = &group[group.iter().position(is_large)?..=group.iter().rposition(is_large)?];
        let congested_ns = group.iter().map(Slow::length_ns).fold(0, u64::saturating_add);
        let slow = joined(group.iter().cloned(), |_, _| true, Slow::merge).pop()?;
        let stretches = group.len() as u64;
        let busy = others.iter().map(|(other, track)| (track.began(&slow.span, grid), **other));
        let companion = busy.filter(|(ios, _)| *ios > 0).max();
        let congestion = Congestion { disk, slow, stretches, congested_ns, iops_before, companion };
        (congested_ns >= BRIEF_NS).then_some(congestion)
    };
    let sliced = groups.flat_map(|group| {
        let [from, to] = BEFORE_NS.map(|ns| group[0].span.start.saturating_sub(ns));
        let (iops_before, mut ios) = (track.rate(from..to, grid), 0);
        let slices = group.split_inclusive(move |stretch| {
            ios = if ios < SLICE_IOS { ios } else { 0 } + stretch.count;
            ios >= SLICE_IOS
        });
        slices.filter_map(move |slice| congestion(slice, iops_before))
    });
    sliced.collect()
}

impl Congestion {
    pub fn span(&self) -> &Range<i64> {
        &self.slow.span
    }

    fn window(&self) -> Window {
        let (its_ios, companion) = self.companion.unzip();
        Window {
            disks: [self.disk].into_iter().chain(companion).collect(),
            span: self.slow.span.clone(),
            ios: self.slow.count.saturating_mul(4).saturating_add(its_ios.unwrap_or(0)),
        }
    }
}

/// The congestions whose cause can be shown, each with its requests' median latency.
pub fn explain(
    all: Vec<Congestion>,
    everything: &Scan,
    baseline: &LatencyBaseline,
) -> Result<Vec<(Stall, u64)>> {
    let (tape, tasks) = (everything.tape, Tasks::read(everything.tape)?);
    let disks = BTreeSet::from_iter(all.iter().map(|it| it.disk));
    let beneath = BTreeMap::from_iter(disks.into_iter().map(|it| (it, disks_beneath(tape, it))));
    let windows = Vec::from_iter(all.iter().map(Congestion::window));
    let verdicts = overlaps::judge_each(everything, &windows, |index, overlapping| {
        judge(&all[index], &windows[index], overlapping, baseline, &tasks)
    })?;
    let judged = all
        .into_iter()
        .zip(verdicts)
        .filter_map(|(one, found)| found.map(|(verdict, ns)| Judged(one, verdict, ns)));
    let mut stalls = Vec::from_iter(join_bursts(judged.collect()).into_iter().map(
        |(Judged(one, verdict, typical_ns), bursts)| {
            let stall = Stall::new(Some(one.disk), one.slow.span.clone(), verdict, tape);
            (Stall { bursts, ..one.slow.harm(stall) }, typical_ns)
        },
    ));
    // A volume names the real submitters, so it stands for the disks beneath it.
    stalls.sort_by_key(|(stall, _)| std::cmp::Reverse(stall.disk.map(|disk| beneath[&disk].len())));
    let index = SpanIndex::new(stalls.iter().map(|(stall, _)| stall.span()));
    let mut tops: Vec<Option<(Stall, u64)>> = Vec::new();
    for (stall, typical_ns) in stalls {
        let covers = |(top, _): &(Stall, u64)| {
            top.disk.zip(stall.disk).is_some_and(|(top, disk)| beneath[&top].contains(&disk))
        };
        let above = index
            .overlapping(stall.span())
            .find(|at| tops.get(*at).is_some_and(|top| top.iter().any(covers)));
        if let Some((top, _)) = above.and_then(|at| tops[at].as_mut()) {
            top.also_on.extend(stall.disk);
            // A volume has no queue of its own to show.
            if (top.cause, stall.cause) == (Cause::Saturated, Cause::Queue) {
                top.cause = Cause::Queue;
            }
        }
        tops.push(above.is_none().then_some((stall, typical_ns)));
    }
    Ok(tops.into_iter().flatten().collect())
}

fn judge(
    one: &Congestion,
    window: &Window,
    overlapping: &OverlappingIos,
    baseline: &LatencyBaseline,
    tasks: &Tasks,
) -> Option<(Verdict, u64)> {
    let slow_ns = baseline.congested_ns(one.disk);
    let load_of = |disk| {
        Load::new(overlapping.ios.iter().filter(|io| io.disk == disk), &overlapping.window, slow_ns)
    };
    let own = load_of(one.disk);
    let shape = own.shape();
    let typical_ns = shape.as_ref().map_or(one.slow.worst.ns, |shape| shape.typical_ns());
    if let [_, other] = window.disks[..]
        && load_of(other).is_mostly_slow()
    {
        let both = Load::new(overlapping.ios.iter(), &overlapping.window, slow_ns);
        if both.shape().is_some_and(|both| both.explains(shape.as_ref()))
            && let Some(verdict) = both.verdict(tasks, None).filter(|it| it.ceiling.is_some())
        {
            let evidence = format!(
                "{} and {other} share a cap, and are one disk in what follows. {}",
                one.disk, verdict.evidence
            );
            return Some((Verdict { evidence, shared_with: Some(other), ..verdict }, typical_ns));
        }
    }
    // Behind a queue everything waits. Requests that the others overtake are found among those that stand out.
    if is_outlying(&one.slow) && own.typical().0 < SLOW_FLOOR_NS {
        return None;
    }
    let mut verdict = own.verdict(tasks, one.iops_before)?;
    let is_brief =
        one.congested_ns / one.stretches < BRIEF_NS || own.largest_share(one.stretches) > 0.4;
    let is_usual = !baseline.is_slow_for(one.disk, typical_ns);
    if verdict.ceiling.map_or(is_usual, |_| is_brief) {
        return None;
    }
    let [queued, ..] = one.slow.shares();
    if verdict.cause == Cause::Saturated && one.slow.length_ns() < LASTING_NS && queued >= 0.25 {
        verdict.cause = Cause::Queue;
        verdict.evidence +=
            &format!(" They spent {} of their time queued for the device.", percent(queued));
    }
    Some((verdict, typical_ns))
}

/// Gives each episode with its number of bursts. The longest burst speaks for it.
fn join_bursts(mut judged: Vec<Judged>) -> Vec<(Judged, u64)> {
    let likeness = |Judged(one, verdict, _): &Judged| {
        let cause = if verdict.cause == Cause::Queue { Cause::Saturated } else { verdict.cause };
        (one.disk, cause, verdict.culprit.party)
    };
    judged.sort_by_key(|it| (likeness(it), it.0.slow.span.start));
    let is_next_slice = |last: &Judged, next: &Judged| {
        likeness(last) == likeness(next)
            && next.0.slow.span.start.saturating_sub(last.0.slow.span.end) <= GAP_NS
    };
    let judged = joined(judged, is_next_slice, |first, next| {
        first.0.congested_ns = first.0.congested_ns.saturating_add(next.0.congested_ns);
        first.0.slow.merge(next.0.slow);
    });
    let follows = |last: &Vec<Judged>, next: &Vec<Judged>| {
        let (last, next) = (&last[last.len() - 1], &next[0]);
        likeness(last) == likeness(next)
            && next.0.slow.span.start.saturating_sub(last.0.slow.span.end) <= RECURRING.1
    };
    let mut episodes = Vec::new();
    for mut run in joined(judged.into_iter().map(|it| vec![it]), follows, Vec::extend) {
        let bursts = run.len();
        run.sort_by_key(|it| it.0.congested_ns);
        let Some(mut main) = run.pop_if(|_| bursts >= RECURRING.0) else {
            episodes.extend(run.into_iter().map(|it| (it, 1)));
            continue;
        };
        run.into_iter().for_each(|other| main.0.slow.merge(other.0.slow));
        main.1.cause = likeness(&main).1;
        episodes.push((main, bursts as u64));
    }
    episodes
}
