//! `iotape profile`: where the CPU's time went.

mod focus;
mod label;
mod samples;
mod shares;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::Answer;
use super::flame::caveats;
use crate::load::Name;
use crate::load::stacks::Symbols;
use crate::units::{self, count};
pub use label::{Breakdown, By, Label, Line};
pub use samples::{Samples, WeighedBy};
pub use shares::{Change, Row, Shares};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// What to group by
    #[arg(long, default_value = "function", group = "breakdown")]
    by: By,
    /// Who called this function
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    callers: Option<String>,
    /// What this function called
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    callees: Option<String>,
    /// The source lines at which this function ran
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    lines: Option<String>,
    /// The instructions at which this function ran
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    addresses: Option<String>,
    /// The share to rank by [default: children for callers and callees, otherwise self]
    #[arg(long)]
    sort: Option<Rank>,
    /// Only the first N rows [default: 20 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    symbols: Symbols,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Rank {
    /// The samples in which it was running
    #[value(name = "self")]
    Own,
    /// Those in which it was anywhere on the stack
    Children,
}

#[derive(Serialize)]
pub struct Profile {
    #[serde(skip)]
    pub breakdown: Breakdown,
    #[serde(skip)]
    pub limit: Option<usize>,
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    pub samples: u64,
    pub weighed_by: WeighedBy,
    pub user_share: Option<f64>,
    pub kernel_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_samples: Option<u64>,
    /// The function whose callers, callees, lines or addresses the rows are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<Focus>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Focus {
    pub function: Name,
    #[serde(flatten)]
    pub shares: Shares,
}

impl Options {
    /// The chosen breakdown, with the function as typed if the breakdown is of one function.
    fn breakdown(&self) -> (Breakdown, Option<&str>) {
        let of_one = [
            (Breakdown::Callers, &self.callers),
            (Breakdown::Callees, &self.callees),
            (Breakdown::Lines, &self.lines),
            (Breakdown::Addresses, &self.addresses),
        ];
        let chosen = of_one.into_iter().find(|(_, typed)| typed.is_some());
        chosen.map_or((Breakdown::By(self.by), None), |(it, typed)| (it, typed.as_deref()))
    }
}

pub fn analyse(
    mut read: Answer<Samples>,
    base: Option<&Answer<Samples>>,
    options: &Options,
) -> Result<Answer<Profile>> {
    ensure!(
        base.is_none() || options.by != By::Thread,
        "threads' numbers differ between recordings: use --diff with --by comm"
    );
    if let Some(base) = base {
        caveats::add_those_of_base(&mut read, base);
    }
    let Answer { recording, view: samples, mut notes } = read;
    let base = base.map(|base| &base.view);
    let (breakdown, typed) = options.breakdown();
    let names = [Some(&samples), base].into_iter().flatten().flat_map(Samples::functions);
    let function = typed.and_then(|typed| focus::find(typed, &names.collect(), &mut notes));

    let mut rows = shares::rows(&samples, base, breakdown, function);
    notes.extend(function.and_then(|function| focus::caveat(breakdown, function, &rows)));
    let of_calls = matches!(breakdown, Breakdown::Callers | Breakdown::Callees);
    shares::rank(
        &mut rows,
        options.sort.unwrap_or(if of_calls { Rank::Children } else { Rank::Own }),
    );
    if let Some(limit) = options.limit.filter(|limit| *limit < rows.len()) {
        notes.push(format!("These are the first {limit} of {} rows.", count(rows.len() as u64)));
        rows.truncate(limit);
    }
    let all = shares::of(&samples, |_| Some(true));
    let focus = function.map(|function| Focus {
        function,
        shares: shares::of(&samples, |frames| {
            frames.iter().position(|frame| frame.name() == function).map(|depth| depth == 0)
        }),
    });
    let (start_ns, end_ns) = (samples.window.start, samples.window.end);
    let view = Profile {
        breakdown,
        limit: options.limit,
        start_ns,
        start: units::rfc3339(start_ns),
        end_ns,
        end: units::rfc3339(end_ns),
        samples: samples.total.samples,
        weighed_by: samples.weighed_by,
        user_share: all.user_share,
        kernel_share: all.kernel_share,
        base_samples: base.map(|base| base.total.samples),
        focus,
        rows,
    };
    Ok(Answer { recording, view, notes })
}
