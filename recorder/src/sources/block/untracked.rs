//! Finds I/O that hangs without a state, because it began before the recording or found the table
//! full. Only /proc/diskstats shows such I/O, and its in-flight count can be checked against the
//! table only while the disk's counters do not change.

use anyhow::Result;
use iotape_format::{LossCause, Op, Span};

use super::NAME;
use super::context::Context;
use super::recorded_disks::counted_as;
use super::wire::{Event, Flag};
use crate::host::disks::Snapshot;
use crate::loss::{Losses, Reason};

#[derive(Default)]
pub struct Untracked {
    previous: Snapshot,
}

impl Untracked {
    /// Sets each disk's `in_flight_unseen`, which is 0 if the disk's counters have changed since
    /// the last call.
    pub fn count(
        &mut self,
        context: &mut Context,
        table_overflowed: bool,
        states: impl FnOnce() -> Result<Vec<Event>>,
    ) -> Result<()> {
        let earlier = std::mem::replace(&mut self.previous, Snapshot::take()?);
        let mut stuck = Vec::new();
        for (index, member) in context.recorded_disks.members.iter_mut().enumerate() {
            member.disk.in_flight_unseen = 0;
            let most = if table_overflowed { u64::MAX } else { member.disk.in_flight_at_start };
            let stats = self.previous.of(&counted_as(&member.disk));
            if most.min(stats.in_flight) > 0 && stats == earlier.of(&counted_as(&member.disk)) {
                stuck.push((index, stats, most));
            }
        }
        if stuck.is_empty() {
            return Ok(());
        }

        let mut tracked = Vec::new();
        for state in states()? {
            // A merged bio has no request of its own, and diskstats never counts a device flush as
            // in flight.
            let has_request = state.has_request() || state.has(Flag::EVENT_BIO);
            if has_request && context.constants.op(state.opf, true) != Op::DeviceFlush {
                tracked.push(context.member(state.disk)?);
            }
        }
        let later = Snapshot::take()?;
        for (index, stats, most) in stuck {
            let disk = &mut context.recorded_disks.members[index].disk;
            if stats == later.of(&counted_as(disk)) {
                let tracked = tracked.iter().filter(|member| **member == index).count() as u64;
                disk.in_flight_unseen = stats.in_flight.saturating_sub(tracked).min(most);
            }
        }
        Ok(())
    }
}

/// Counts the untracked I/O as lost. Called at the stop, when each would have been an `unfinished`
/// row.
pub fn count_as_lost(table_overflowed: bool, context: &Context, span: Span, losses: &mut Losses) {
    let cause = if table_overflowed { LossCause::StateFull } else { LossCause::OutAtStart };
    let disks = context.recorded_disks.members.iter().map(|member| &member.disk);
    for disk in disks.filter(|disk| disk.in_flight_unseen > 0) {
        let reason = Reason { source: NAME, disk: Some(disk.name.clone()), cause };
        losses.add(reason, span, disk.in_flight_unseen);
    }
}
