//! A recording's samples, added up by thread and stack.

use std::hash::Hash;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::STACKS;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::label::{KEYS, Values};
use crate::caveat::Caveats;
use crate::merge::{Merge, merge_fields, merged};
use crate::query::{Filters, Key, KeyValue, Scan};
use crate::tables::cpu::{Periods, Sample};
use crate::tables::stacks::{Frame, Stacks, Symbols};
use crate::tables::{CPU, ThreadRow};
use crate::tape::{Answer, Field, Name, Rows, Tape};
use crate::units::counted;

/// From this many samples on, chance moves a share by about 3 points at most.
const ENOUGH: u64 = 1_000;

/// The key by which samples are added up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub values: Values,
    pub kernel: bool,
    stack: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub samples: u64,
    period: u128,
}

merge_fields!(Amount: samples, period);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WeighedBy {
    Samples,
    Period,
}

pub struct Samples {
    sites: FxHashMap<Site, Amount>,
    stacks: Stacks,
    pub total: Amount,
    pub weighed_by: WeighedBy,
    pub window: Range<i64>,
    /// The kernel could not be sampled, so its share is unknown.
    pub is_only_user: bool,
}

impl Samples {
    /// With `keys`, samples are told apart by those, and otherwise by their stacks.
    pub fn read(
        tape: &Tape,
        filters: &Filters,
        keys: Option<&[Key]>,
        symbols: &Symbols,
    ) -> Result<Answer<Self>> {
        let (rows, has_stacks, keys) =
            (Scan::new(&CPU, tape, filters)?, keys.is_none(), keys.unwrap_or_default());
        let add = |(sites, periods): &mut (FxHashMap<Site, Amount>, Periods), rows: Rows| {
            let read = rows.reader::<ThreadRow<Sample>>();
            for (values, members) in rows.split(keys).parts() {
                let values = KEYS.map(|name| {
                    keys.iter()
                        .position(|key| key.name == name)
                        .map_or(KeyValue::Null, |at| values[at])
                });
                for ThreadRow { stack, detail: sample, .. } in members.iter().map(|row| read(*row))
                {
                    let site =
                        Site { values, kernel: sample.kernel, stack: stack.filter(|_| has_stacks) };
                    sites
                        .entry(site)
                        .or_default()
                        .merge(Amount { samples: 1, period: sample.period.into() });
                    periods.add(&sample);
                }
            }
        };
        let columns = keys.iter().map(|key| key.column).chain(ThreadRow::<Sample>::columns());
        let (sites, periods) = rows.fold(columns, add).finish()?;
        let total = merged(sites.values().copied());
        let weighed_by = if periods.vary() { WeighedBy::Period } else { WeighedBy::Samples };
        let stacks = match has_stacks {
            true => Stacks::load(tape, sites.keys().filter_map(|site| site.stack), symbols)?,
            false => Stacks::default(),
        };
        let mut notes = Caveats::from_iter(rows.notes.iter().chain(&*stacks.notes).cloned());
        match total.samples {
            0 => notes.push(rows.explain_emptiness()?),
            few @ ..ENOUGH if !tape.is_resumed => notes.push(chance(few)),
            _ => {}
        }
        let window = rows.coverage()?.window;
        let is_only_user = tape.setting(CPU.name, "only_user").is_some();
        let view = Self { sites, stacks, total, weighed_by, window, is_only_user };
        Ok(Answer {
            recording: rows.completeness(if has_stacks { &[STACKS.name] } else { &[] })?,
            view,
            notes,
        })
    }

    pub fn sites(&self) -> impl Iterator<Item = (&Site, &[Frame], Amount)> {
        self.sites.iter().map(|(site, amount)| (site, self.stacks.frames(site.stack), *amount))
    }

    pub fn functions(&self) -> impl Iterator<Item = Name> {
        self.sites().flat_map(|(_, frames, _)| frames).map(Frame::name)
    }

    pub fn share(&self, part: Amount) -> Option<f64> {
        (self.total.samples > 0).then(|| match self.weighed_by {
            WeighedBy::Samples => part.samples as f64 / self.total.samples as f64,
            WeighedBy::Period => part.period as f64 / self.total.period as f64,
        })
    }
}

/// A note on sampling error: the 95% margin of a share of one half, which is the widest.
fn chance(samples: u64) -> String {
    format!(
        "With only {}, chance can move a share by {:.0} points. Record for longer, or at a higher \
         --frequency.",
        counted(samples, "sample"),
        100.0 * 1.96 * (0.25 / samples as f64).sqrt()
    )
}
