//! Reads the kernel's counts of events that got no row.

use std::collections::HashMap;

use anyhow::Result;
use iotape_format::{Diagnostic, LossCause};
use libbpf_rs::{MapCore, MapFlags};

use super::wire::{Cause, Tally, TallyKey};
use super::{bytes_of, from_bytes};

pub enum DropKind {
    Filtered,
    Lost(LossCause),
    /// The row was written, but without its stack.
    StackLost,
    Diagnostic(Diagnostic),
}

pub fn drop_kind(cause: u16) -> DropKind {
    match Cause(cause.into()) {
        Cause::TALLY_FILTERED => DropKind::Filtered,
        Cause::TALLY_RING_FULL => DropKind::Lost(LossCause::RingFull),
        Cause::TALLY_STATE_FULL => DropKind::Lost(LossCause::StateFull),
        Cause::TALLY_MISSED_COMPLETION => DropKind::Lost(LossCause::MissedCompletion),
        Cause::TALLY_MISSED_SWITCH => DropKind::Lost(LossCause::MissedSwitch),
        Cause::TALLY_TOO_DEEP => DropKind::Lost(LossCause::TooDeep),
        Cause::TALLY_LATE_PROBE => DropKind::Lost(LossCause::LateProbe),
        Cause::TALLY_STATE_NOT_STORED => DropKind::Diagnostic(Diagnostic::StatesNotStored),
        Cause::TALLY_STATE_NOT_DELETED => DropKind::Diagnostic(Diagnostic::StatesNotDeleted),
        Cause::TALLY_NOTE_NOT_STORED => DropKind::Diagnostic(Diagnostic::NamesNotStored),
        Cause::TALLY_CHAIN_TOO_LONG => DropKind::Diagnostic(Diagnostic::BioChainsTooLong),
        Cause::TALLY_NOWAIT_REFUSED => DropKind::Diagnostic(Diagnostic::NowaitBiosRefused),
        Cause::TALLY_BIO_REJECTED => DropKind::Diagnostic(Diagnostic::BiosFailedWithoutRequest),
        Cause::TALLY_STACK_NOT_TAKEN => DropKind::StackLost,
        _ => unreachable!("bpf/wire.h has a cause that is not listed here"),
    }
}

/// Makes the entries that the programs fall back on when the map is full.
pub(super) fn prepare(map: &impl MapCore) -> Result<()> {
    let zeroes = vec![bytes_of(&Tally::default()).to_vec(); libbpf_rs::num_possible_cpus()?];
    for cause in 0..Cause::TALLY_CAUSES.0 as u16 {
        map.update_percpu(
            bytes_of(&TallyKey { cause, ..TallyKey::default() }),
            &zeroes,
            MapFlags::ANY,
        )?;
    }
    Ok(())
}

/// The totals at the last read, by key.
#[derive(Default)]
pub struct Tallies(HashMap<Vec<u8>, Tally>);

impl Tallies {
    /// How much each count has grown since the last call.
    pub fn growth(&mut self, map: &impl MapCore) -> Result<Vec<(TallyKey, Tally)>> {
        let mut grown = Vec::new();
        for key in map.keys() {
            let per_cpu = map.lookup_percpu(&key, MapFlags::ANY)?.unwrap_or_default();
            let now = per_cpu.iter().map(|value| from_bytes::<Tally>(value)).fold(
                Tally::default(),
                |sum, one| Tally {
                    events: sum.events + one.events,
                    sectors: sum.sectors + one.sectors,
                },
            );
            let before = self.0.insert(key.clone(), now).unwrap_or_default();
            let growth =
                Tally { events: now.events - before.events, sectors: now.sectors - before.sectors };
            if growth.events > 0 || growth.sectors > 0 {
                grown.push((from_bytes(&key), growth));
            }
        }
        Ok(grown)
    }
}
