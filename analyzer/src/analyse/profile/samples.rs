//! A recording's samples, added up by thread and stack.

use std::ops::{AddAssign, Range};

use anyhow::Result;
use iotape_format::tables::CPU;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{By, Options};
use crate::analyse::Answer;
use crate::analyse::flame::caveats;
use crate::load::stacks::{Frame, Periods, Sample, Stacks};
use crate::load::{Filters, Name, Tape, Thread, ThreadScan};
use crate::units::counted;

/// From this many samples on, chance moves a share by about 3 points at most.
const ENOUGH: u64 = 1_000;

/// The key by which samples are added up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    /// Only the fields that the rows are grouped by are set.
    pub thread: Thread,
    pub kernel: bool,
    stack: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub samples: u64,
    period: u128,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.period += other.period;
    }
}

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
    pub fn read(tape: &Tape, filters: &Filters, options: &Options) -> Result<Answer<Self>> {
        let rows = ThreadScan::<Sample>::new(tape, filters)?;
        let (nobody, has_stacks) =
            (Thread::default(), matches!(options.by, By::Function | By::Binary));
        let start = || (FxHashMap::<Site, Amount>::default(), Periods::NONE);
        let parts = rows.fold(start, |(sites, periods), row| {
            let thread = match options.by {
                By::Thread => row.thread,
                By::Comm => Thread { comm: row.thread.comm, ..nobody },
                By::Function | By::Binary => nobody,
            };
            let site =
                Site { thread, kernel: row.detail.kernel, stack: row.stack.filter(|_| has_stacks) };
            let period = row.detail.period.unwrap_or(0);
            *sites.entry(site).or_default() += Amount { samples: 1, period: period.into() };
            *periods = periods.and(row.detail.into());
        })?;
        let (mut sites, mut periods) = start();
        let mut total = Amount::default();
        for part in parts {
            periods = periods.and(part.1);
            for (site, amount) in part.0 {
                *sites.entry(site).or_default() += amount;
                total += amount;
            }
        }
        let weighed_by = if periods.vary() { WeighedBy::Period } else { WeighedBy::Samples };
        let stacks = match has_stacks {
            true => {
                Stacks::load(tape, sites.keys().filter_map(|site| site.stack), &options.symbols)?
            }
            false => Stacks::default(),
        };
        let mut notes = [&rows.notes[..], &stacks.notes].concat();
        match total.samples {
            0 => notes.push(caveats::no_rows::<Sample>(tape, "sample")?),
            few @ ..ENOUGH if !tape.is_resumed => notes.push(chance(few)),
            _ => {}
        }
        let end = rows.filter.window.end.min(tape.extent().end);
        let window = rows.filter.window.start.max(tape.resumed_ns()).min(end)..end;
        let is_only_user = tape.setting(CPU.name, "only_user").is_some();
        let view = Self { sites, stacks, total, weighed_by, window, is_only_user };
        Ok(Answer { recording: rows.completeness(has_stacks)?, view, notes })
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
