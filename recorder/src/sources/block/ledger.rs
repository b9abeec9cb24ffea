//! Accounts for the events that got no row.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::Span;

use super::NAME;
use super::context::Context;
use crate::bpf::tallies::Meaning;
use crate::bpf::wire::Tally;
use crate::loss::{self, Losses, Reason};

#[derive(Default)]
pub struct Ledger {
    pub filtered: u64,
    pub diagnostics: BTreeMap<String, u64>,
}

/// Events of one kind that met the same fate.
pub struct Posting {
    pub meaning: Meaning,
    /// 0 if it is not known.
    pub disk: u32,
    pub op: u32,
    pub tally: Tally,
}

impl Ledger {
    pub fn post(
        &mut self,
        posting: Posting,
        span: Span,
        context: &mut Context,
        losses: &mut Losses,
    ) -> Result<()> {
        let Posting { meaning, disk, op, tally } = posting;
        let op = context.dialect.op(op, true);
        let member = (disk != 0).then(|| context.member(disk)).transpose()?;
        let mut member = member.map(|index| &mut context.roster.members[index]);
        match meaning {
            Meaning::Diagnostic(name) => {
                *self.diagnostics.entry(name.into()).or_default() += tally.events;
                member
                    .iter_mut()
                    .for_each(|member| member.uncertain.add(op, tally.events, tally.sectors));
            }
            Meaning::StackLost => losses.add(loss::STACK_NOT_TAKEN, span, tally.events),
            Meaning::Filtered => {
                self.filtered += tally.events;
                member
                    .iter_mut()
                    .for_each(|member| member.filtered.add(op, tally.events, tally.sectors));
            }
            Meaning::Lost(cause) => {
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
