//! Follows each wait down to what it waited for, so that one episode is one stall.

use super::stall::{LONG_WAIT_NS, Stall};
use super::verdict::Cause;
use crate::diagnosis::host::{HostEvidence, HostSignal, HostTimeline};
use crate::spans::{SpanIndex, hull, within};

fn index_of(stalls: &[Stall]) -> SpanIndex {
    SpanIndex::new(stalls.iter().map(Stall::span))
}

/// Joins the stalls that stand out among the requests with the congestions, which come with their
/// requests' median latency. A congestion sees the whole of an episode, and so wins.
pub fn on_disks(standing_out: Vec<Stall>, congestions: Vec<(Stall, u64)>) -> Vec<Stall> {
    let (mut stalls, index) = (Vec::new(), index_of(&standing_out));
    let mut standing_out = Vec::from_iter(standing_out.into_iter().map(Some));
    for (mut congestion, typical_ns) in congestions {
        // A disk can stop in the middle of being busy.
        let is_apart = |stall: &Stall| {
            matches!(stall.cause, Cause::Hung | Cause::DevicePause)
                && stall.worst_ns >= typical_ns.saturating_mul(4).max(2 * LONG_WAIT_NS)
        };
        let is_part = |stall: &mut Stall| stall.lies_within(&congestion) && !is_apart(stall);
        let parts = Vec::from_iter(
            index.overlapping(congestion.span()).filter_map(|at| standing_out[at].take_if(is_part)),
        );
        // The culprit's own kind of request may occur only now, and then nothing is normal for it.
        let normals = parts.iter().chain([&congestion]).filter_map(|stall| stall.normal_ns);
        congestion.normal_ns = normals.min().filter(|ns| *ns < typical_ns / 2);
        let also_on = Vec::from_iter(
            parts.into_iter().flat_map(|part| part.also_on.into_iter().chain(part.disk)),
        );
        congestion.stands_out = !also_on.is_empty();
        congestion
            .also_on
            .extend(also_on.into_iter().filter(|disk| Some(*disk) != congestion.disk));
        stalls.push(congestion);
    }
    stalls.extend(
        standing_out.into_iter().flatten().map(|stall| Stall { stands_out: true, ..stall }),
    );
    stalls
}

/// Adds the times in which threads were `held`, but for those that a disk explains.
pub fn add_held(stalls: &mut Vec<Stall>, mut held: Vec<Stall>) {
    let index = index_of(stalls);
    let is_explained = |upper: &Stall| {
        index.overlapping(upper.span()).map(|at| &stalls[at]).any(|lower| {
            let is_faulty = !lower.cause.is_load() && lower.cause != Cause::Unexplained;
            match upper.cause {
                Cause::Journal => {
                    upper.lies_within(lower)
                        || (lower.lies_within(upper) && lower.cause != Cause::Unexplained)
                }
                Cause::Unexplained => upper.lies_within(lower),
                Cause::FileLock | Cause::DirtyThrottling => is_faulty && upper.lies_within(lower),
                _ => false,
            }
        })
    };
    held.retain(|upper| !is_explained(upper));
    stalls.extend(held);
}

/// Adds the `limits` that `system` saw, but for those that the sleeps have shown more exactly.
pub fn add_limits(stalls: &mut Vec<Stall>, limits: Vec<Stall>) {
    let index = index_of(stalls);
    let mut seen = Vec::from_iter(stalls.drain(..).map(Some));
    for limit in limits {
        let alike = index
            .overlapping(limit.span())
            .filter(|at| seen[*at].as_ref().is_some_and(|it| it.cause == limit.cause));
        let alike = Vec::from_iter(alike);
        if limit.cause == Cause::CgroupLimit
            && let Some(first) = alike.first().and_then(|at| seen[*at].as_mut())
        {
            first.evidence = format!("{} {}", first.evidence, limit.evidence);
            (first.culprit_cgroup, first.limit) = (limit.culprit_cgroup, limit.limit);
            continue;
        }
        let sleeps = alike.iter().filter_map(|at| seen[*at].take()).map(|it| it.span());
        // The waits for a CPU show a quota's start and end to less than a second.
        let span = sleeps.reduce(|a, b| hull(&a, &b));
        let span = span.map_or(limit.span(), |sleeps| within(&sleeps, &limit.span()));
        stalls.push(Stall { start_ns: span.start, end_ns: span.end, ..limit });
    }
    stalls.extend(seen.into_iter().flatten());
}

/// For each stall, whether it is a wait for a lock whose holder was itself held up by another's load
/// on the disk. Its threads are then that load's victims.
pub fn passed_on(stalls: &[Stall]) -> Vec<bool> {
    let index = index_of(stalls);
    let is_passed_on = |lock: &Stall| {
        let holder = lock.culprit.and_then(|holder| holder.comm);
        let is_holding_up =
            |load: &Stall| load.cause.is_load() && load.culprit.and_then(|it| it.comm) != holder;
        lock.cause == Cause::FileLock
            && index
                .overlapping(lock.span())
                .map(|at| &stalls[at])
                .any(|load| is_holding_up(load) && lock.lies_within(load))
    };
    stalls.iter().map(is_passed_on).collect()
}

/// A writer that is throttled for its dirty pages also uses up the disk, and that is one episode.
/// The side on which others lost more speaks for it.
pub fn join_throttling(stalls: &mut Vec<Stall>) {
    let throttlings =
        Vec::from_iter(stalls.extract_if(.., |it| it.cause == Cause::DirtyThrottling));
    let index = index_of(stalls);
    for mut throttling in throttlings {
        let is_same = |load: &Stall| {
            load.cause.is_load()
                && load.culprit == throttling.culprit
                && (throttling.lies_within(load) || load.lies_within(&throttling))
        };
        let same = index.overlapping(throttling.span()).find(|at| is_same(&stalls[*at]));
        match same.map(|at| &mut stalls[at]) {
            Some(load) => {
                if throttling.lost_ns() > load.lost_ns() {
                    std::mem::swap(load, &mut throttling);
                }
                load.absorb(throttling);
            }
            None => stalls.push(throttling),
        }
    }
}

/// Each of two disks shows the cap that they share. The one on which nobody waited adds nothing.
pub fn drop_harmless_twins(stalls: &mut Vec<Stall>) {
    let harmful = stalls.iter().filter(|it| it.shared_with.is_some() && it.lost_ns() > 0);
    let harmful = Vec::from_iter(harmful.map(|it| (it.disk, it.span())));
    stalls.retain(|stall| {
        let is_twin = |(disk, span): &(_, _)| {
            *disk == stall.shared_with && !within(span, &stall.span()).is_empty()
        };
        stall.lost_ns() > 0 || !harmful.iter().any(is_twin)
    });
}

/// A cgroup's share of dirty pages shrinks with its memory. So a writer that is throttled alone, while
/// its cgroup is at its memory limit, is short of memory.
pub fn trace_to_memory(stalls: &mut Vec<Stall>, host: &HostTimeline) {
    let is_short = |stall: &mut Stall| {
        let is_its_limit = |seen: &HostEvidence| {
            seen.kind == HostSignal::MemoryThrottling && seen.cgroup == stall.culprit_cgroup
        };
        stall.cause == Cause::DirtyThrottling
            && stall.victims.iter().all(|victim| Some(victim.party) == stall.culprit)
            && host.during(&stall.span()).iter().any(is_its_limit)
    };
    for throttling in Vec::from_iter(stalls.extract_if(.., is_short)) {
        let mut short = Stall { cause: Cause::Memory, culprit: None, ..throttling };
        let (span, cgroup) = (short.span(), short.culprit_cgroup);
        let is_same = |other: &mut Stall| {
            (other.cause, other.culprit_cgroup) == (Cause::Memory, cgroup)
                && !within(&other.span(), &span).is_empty()
        };
        stalls.extract_if(.., is_same).for_each(|reclaim| short.absorb(reclaim));
        stalls.push(short);
    }
}
