//! Accounts for the events that got no row.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::Span;

use super::NAME;
use super::context::Context;
use crate::bpf::tallies::DropKind;
use crate::bpf::wire::Tally;
use crate::loss::{self, Losses, Reason};

#[derive(Default)]
pub struct DropCounts {
    pub filtered: u64,
    pub diagnostics: BTreeMap<String, u64>,
}

/// Events of one disk and op that got no row for the same reason.
pub struct DropBatch {
    pub drop_kind: DropKind,
    /// The disk's key, or 0 if it is not known.
    pub disk: u32,
    pub op: u32,
    pub tally: Tally,
}

impl DropCounts {
    pub fn add(
        &mut self,
        batch: DropBatch,
        span: Span,
        context: &mut Context,
        losses: &mut Losses,
    ) -> Result<()> {
        let DropBatch { drop_kind, disk, op, tally } = batch;
        let op = context.constants.op(op, true);
        let member = (disk != 0).then(|| context.member(disk)).transpose()?;
        let mut member = member.map(|index| &mut context.recorded_disks.members[index]);
        match drop_kind {
            DropKind::Diagnostic(name) => {
                *self.diagnostics.entry(name.into()).or_default() += tally.events;
                member
                    .iter_mut()
                    .for_each(|member| member.uncertain.add(op, tally.events, tally.sectors));
            }
            DropKind::StackLost => losses.add(loss::STACK_NOT_TAKEN, span, tally.events),
            DropKind::Filtered => {
                self.filtered += tally.events;
                member
                    .iter_mut()
                    .for_each(|member| member.filtered.add(op, tally.events, tally.sectors));
            }
            DropKind::Lost(cause) => {
                member
                    .iter_mut()
                    .for_each(|member| member.lost.add(op, tally.events, tally.sectors));
                let disk = member.map(|member| member.disk.name.clone());
                losses.add(Reason { source: NAME, disk, cause }, span, tally.events);
            }
        }
        Ok(())
    }
}
