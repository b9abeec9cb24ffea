//! A recording's samples or sleeps, added up by thread and stack.

use std::hash::Hash;
use std::ops::Range;

use anyhow::Result;
use clap::ValueEnum;
use iotape_format::tables::STACKS;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Options;
use super::label::{KEYS, Values};
use crate::caveat::Caveats;
use crate::diagnosis::idle::idle_stacks;
use crate::merge::{Merge, merge_fields, merged};
use crate::query::{Filters, Key, KeyValue, Scan, Table};
use crate::tables::cpu::{Periods, Sample};
use crate::tables::offcpu::Sleep;
use crate::tables::stacks::{Frame, Stacks, in_program};
use crate::tables::{CPU, OFFCPU, ThreadRow, ThreadTable, short_sleeps};
use crate::tape::{Answer, Field, Name, Rows, Tape};
use crate::units::{self, counted};
use crate::views::args::Idle;

/// From this many samples on, chance moves a share by about 3 points at most.
const ENOUGH: u64 = 1_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Of {
    /// Samples of running threads
    Cpu,
    /// The time that threads were blocked
    Offcpu,
}

impl Of {
    pub fn table(self) -> &'static Table {
        if self == Self::Cpu { &CPU } else { &OFFCPU }
    }
}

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
    pub period: u128,
}

merge_fields!(Amount: samples, period);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WeighedBy {
    Samples,
    Period,
    Time,
}

#[derive(Default)]
struct Sums {
    sites: FxHashMap<Site, Amount>,
    periods: Periods,
    idle_ns: u64,
}
merge_fields!(Sums: sites, periods, idle_ns);

pub struct Samples {
    sites: FxHashMap<Site, Amount>,
    stacks: Stacks,
    pub total: Amount,
    pub weighed_by: WeighedBy,
    pub window: Range<i64>,
    /// The kernel's share is unknown: it could not be sampled, or the rows are sleeps.
    pub is_only_user: bool,
}

impl Samples {
    /// With `keys`, samples are told apart by those, and otherwise by their stacks.
    pub fn read(
        tape: &Tape,
        filters: &Filters,
        keys: Option<&[Key]>,
        options: &Options,
    ) -> Result<Answer<Self>> {
        let (rows, has_stacks) = (Scan::new(options.of.table(), tape, filters)?, keys.is_none());
        let Sums { sites, periods, idle_ns } = match options.of {
            Of::Cpu => sum(&rows, keys, |row: &ThreadRow<Sample>| (row.detail, false))?,
            Of::Offcpu => {
                let idle =
                    if options.idle.is_kept { Default::default() } else { idle_stacks(tape)? };
                sum(&rows, keys, |row: &ThreadRow<Sleep>| {
                    let sample =
                        Sample { kernel: false, period: row.within_ns(&rows.filter.window) };
                    (sample, idle.contains(&(row.thread.comm, row.stack)))
                })?
            }
        };
        let (total, symbols) = (merged(sites.values().copied()), &options.symbols.get());
        let weighed_by = match options.of {
            Of::Offcpu => WeighedBy::Time,
            Of::Cpu if periods.vary() => WeighedBy::Period,
            Of::Cpu => WeighedBy::Samples,
        };
        let stacks = match has_stacks {
            true => Stacks::load(tape, sites.keys().filter_map(|site| site.stack), symbols)?,
            false => Stacks::default(),
        };
        let mut notes = Caveats::from_iter(rows.notes.iter().chain(&*stacks.notes).cloned());
        match total.samples {
            0 if idle_ns == 0 => notes.push(rows.explain_emptiness()?),
            _ if options.of == Of::Offcpu => {
                notes.extend(Idle::note(idle_ns).into_iter().chain(short_sleeps(
                    tape,
                    OFFCPU.name,
                    "--min-offcpu",
                )))
            }
            few @ ..ENOUGH if !tape.is_resumed => notes.push(chance(few)),
            _ => {}
        }
        let window = rows.coverage()?.window;
        let is_only_user =
            options.of == Of::Offcpu || tape.setting(CPU.name, "only_user").is_some();
        let view = Self { sites, stacks, total, weighed_by, window, is_only_user };
        Ok(Answer {
            recording: rows.completeness(if has_stacks { &[STACKS.name] } else { &[] })?,
            view,
            notes,
        })
    }

    pub fn sites(&self) -> impl Iterator<Item = (&Site, &[Frame], Amount)> {
        self.sites.iter().map(|(site, amount)| {
            // Every sleep ends in the scheduler, so its self time goes to the program's function.
            let frames = self.stacks.frames(site.stack);
            (
                site,
                if self.weighed_by == WeighedBy::Time { in_program(frames) } else { frames },
                *amount,
            )
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = Name> {
        self.sites().flat_map(|(_, frames, _)| frames).map(Frame::name)
    }

    pub fn share(&self, part: Amount) -> Option<f64> {
        self.share_of(part, self.total)
    }

    pub fn share_of(&self, part: Amount, whole: Amount) -> Option<f64> {
        match self.weighed_by {
            WeighedBy::Samples => units::ratio(part.samples, whole.samples),
            WeighedBy::Period | WeighedBy::Time => units::ratio(part.period, whole.period),
        }
    }
}

/// `weigh` gives the sample that a row counts as, and whether it is left out as idle.
fn sum<D: ThreadTable>(
    scan: &Scan,
    keys: Option<&[Key]>,
    weigh: impl Fn(&ThreadRow<D>) -> (Sample, bool) + Sync,
) -> Result<Sums> {
    let (has_stacks, keys) = (keys.is_none(), keys.unwrap_or_default());
    let add = |sums: &mut Sums, rows: Rows| {
        let read = rows.reader::<ThreadRow<D>>();
        for (values, members) in rows.split(keys).parts() {
            let values = KEYS.map(|name| {
                keys.iter().position(|key| key.name == name).map_or(KeyValue::Null, |at| values[at])
            });
            for row in members.iter().map(|row| read(*row)) {
                let (sample, is_idle) = weigh(&row);
                if is_idle {
                    sums.idle_ns.merge(sample.period);
                    continue;
                }
                let site =
                    Site { values, kernel: sample.kernel, stack: row.stack.filter(|_| has_stacks) };
                sums.sites
                    .entry(site)
                    .or_default()
                    .merge(Amount { samples: 1, period: sample.period.into() });
                sums.periods.add(&sample);
            }
        }
    };
    scan.fold(keys.iter().map(|key| key.column).chain(ThreadRow::<D>::columns()), add).finish()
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
