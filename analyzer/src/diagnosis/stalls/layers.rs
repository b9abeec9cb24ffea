//! A stall on a volume and on its disks is one stall.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use super::episodes::Episode;
use super::stall::Stall;
use super::verdict::{Cause, Verdict};
use crate::merge::Merge;
use crate::tables::block::disks_beneath;
use crate::tape::{Name, Tape};

/// A stall as one disk saw it.
pub type DiskStall = (Episode, Verdict);

/// What lies beneath each disk.
struct Layers(BTreeMap<Name, BTreeSet<Name>>);

/// Stalls with no victim that passes the filters are left out.
pub fn join(mut episodes: Vec<DiskStall>, tape: &Tape) -> Vec<Stall> {
    let disks: BTreeSet<_> = episodes.iter().map(|(episode, _)| episode.disk).collect();
    let layers = Layers(disks.into_iter().map(|disk| (disk, disks_beneath(tape, disk))).collect());
    episodes.sort_by_key(|(episode, _)| (episode.slow.span.start, episode.disk));

    let (mut open, mut closed) = (Vec::<Vec<DiskStall>>::new(), Vec::new());
    for judged in episodes {
        let new = &judged.0;
        let is_out = |old: &Episode| old.slow.span.end >= new.slow.span.start;
        let is_same = |(old, _): &DiskStall| {
            is_out(old)
                && discriminant(&old.shape) == discriminant(&new.shape)
                && (layers.covers(old.disk, new.disk) || layers.covers(new.disk, old.disk))
        };
        closed.extend(open.extract_if(.., |group| !group.iter().rev().any(|(old, _)| is_out(old))));
        let related = open.extract_if(.., |group| group.iter().rev().any(is_same));
        let joined = related.reduce(|mut joined, group| {
            joined.extend(group);
            joined
        });
        let mut group = joined.unwrap_or_default();
        group.push(judged);
        open.push(group);
    }
    closed.iter().chain(&open).filter_map(|group| layers.stall(group, tape)).collect()
}

impl Layers {
    fn covers(&self, upper: Name, lower: Name) -> bool {
        self.0[&upper].contains(&lower)
    }

    /// The top layer names the real victims, and the bottom one shows the cause.
    fn stall(&self, group: &[DiskStall], tape: &Tape) -> Option<Stall> {
        let chosen = || group.iter().filter(|(episode, _)| episode.slow.worst_victim.is_some());
        let with_victims: BTreeSet<_> = chosen().map(|(episode, _)| episode.disk).collect();
        let is_top = |disk| !with_victims.iter().any(|upper| self.covers(*upper, disk));
        let tops: Vec<_> = chosen().filter(|(episode, _)| is_top(episode.disk)).collect();
        let (main, seen_on_top) =
            tops.iter().max_by_key(|(episode, _)| episode.slow.worst_victim)?;
        let mut slow = main.slow.clone();
        let others = tops.iter().filter(|(episode, _)| !std::ptr::eq(episode, main));
        others.for_each(|(episode, _)| slow.merge(episode.slow.clone()));

        let (source, verdict) = group.iter().min_by_key(|(episode, _)| {
            (self.0[&episode.disk].len(), Reverse(episode.slow.worst))
        })?;
        // Beneath dm-crypt or RAID, kernel threads submit on the writer's behalf.
        let (disk, verdict) = match [seen_on_top.cause, verdict.cause] {
            [Cause::HeavyWriter, Cause::HeavyWriter] => (main.disk, seen_on_top),
            _ => (source.disk, verdict),
        };
        let start_ns = tops.iter().map(|(_, verdict)| verdict.start_ns).min()?;
        let evidence = match disk == main.disk {
            true => verdict.evidence.clone(),
            false => format!("On {disk}: {}", verdict.evidence),
        };
        let verdict = Verdict { evidence, ..verdict.clone() };
        let stall = Stall::new(Some(main.disk), start_ns..slow.span.end, verdict, tape);
        let disks = group.iter().map(|(episode, _)| episode.disk);
        Some(
            slow.harm(Stall {
                also_on: disks.filter(|disk| *disk != main.disk).collect(),
                ..stall
            }),
        )
    }
}
