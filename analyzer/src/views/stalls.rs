//! `iotape stalls`: when slow I/O clustered, why, and who suffered.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::args::{Follow, ViewArgs};
use crate::diagnosis::stalls::{Blocked, Stall, StallDetector, Stalls};
use crate::output::{Columns, Section, TextTable, View, duration, or_absent};
use crate::query::{Aggregate, Filters, Scan, run_round};
use crate::tables::BLOCK;
use crate::tape::Answer;
use crate::units::{count, time_of_day};
use crate::{parse, units};

/// Beyond this many stalls, only the worst are described. JSON and CSV have the evidence for all.
const TOLD: usize = 20;
const CITED: usize = 3;
const THREADS: usize = 5;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// Call I/O slow from this long, such as 10ms [default: 5 times normal, and at least 10ms]
    #[arg(long, value_name = "DURATION", value_parser = parse::duration_ns)]
    slower: Option<u64>,
    #[command(flatten)]
    filters: Filters,
}

struct Found {
    stalls: Stalls,
    /// Some requests pass the filters.
    has_ios: bool,
}

pub fn run(Arguments { view, slower, filters }: &Arguments) -> Result<ExitCode> {
    view.each(filters, Follow::default(), |tape, printer| {
        let scan = Scan::new(&BLOCK, tape, filters)?;
        let (detector, mut notes) = (StallDetector::new(&scan, *slower)?, scan.notes.clone());
        let (mut first_pass, mut any) =
            (detector.first_pass(), scan.fold([], |any: &mut bool, _| *any = true));
        run_round([&mut first_pass as &mut dyn Aggregate, &mut any])?;
        let (mut stalls, has_ios) = (detector.find(first_pass)?, any.finish()?);
        stalls.add_context(tape, &mut notes)?;
        notes.extend((!has_ios).then(|| scan.explain_emptiness()).transpose()?);
        printer.draw(&Answer {
            recording: scan.completeness(&[])?,
            view: Found { stalls, has_ios },
            notes,
        })
    })
}

pub fn columns<'a>(stalls: &[Stall]) -> Columns<'a, Stall> {
    let any = |has: fn(&Stall) -> bool| stalls.iter().any(has);
    Columns::<Stall>::new()
        .with("disk", |stall| stall.disk)
        .with("alias", |stall| stall.alias.clone())
        .time("start", |stall| stall.start_ns)
        .time("end", |stall| stall.end_ns)
        .with("length_ns", |stall| stall.length_ns())
        .with("count", |stall| stall.count)
        .with("worst_ns", |stall| stall.worst_ns)
        .with("normal_ns", |stall| stall.normal_ns)
        .with("cause", |stall| stall.cause)
        .with("severity", |stall| stall.severity)
        .with("lost_ns", Stall::lost_ns)
        .with("culprit", |stall| stall.culprit.and_then(|it| it.comm))
        .with("culprit_title", |stall| stall.culprit.and_then(|it| it.title))
        .with("culprit_cgroup", |stall| stall.culprit_cgroup)
        .with("files", |stall| stall.files.clone())
        .with("ceiling", |stall| stall.ceiling)
        .with("evidence", |stall| stall.evidence.clone())
        .with("victims", |stall| stall.victims.clone())
        .with("also_on", |stall| stall.also_on.clone())
        .when(any(|stall| stall.blocked.is_some()), |it| {
            it.with("blocked", |stall| json!(stall.blocked))
        })
        .when(any(|stall| stall.system.is_some()), |it| {
            it.with("system", |stall| json!(stall.system))
        })
}

impl View for Found {
    type Row = Stall;

    fn columns(&self) -> Columns<'_, Stall> {
        columns(&self.stalls.rows)
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.stalls.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        json!({ "slow": self.stalls.slow, "slower_ns": self.stalls.slower_ns })
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let Self { stalls, has_ios } = self;
        if stalls.rows.is_empty() {
            return Vec::from_iter(has_ios.then(|| Section::default().text(stalls.absence())));
        }
        let mut told = stalls.worst_first();
        told.truncate(TOLD);
        told.sort_by_key(|stall| stall.start_ns);
        let mut page = vec![Section::titled("Stalls").table(table(&Vec::from_iter(&stalls.rows)))];
        page.extend(told.into_iter().map(account));
        if stalls.rows.len() > TOLD {
            let more =
                format!("Those are the {TOLD} worst. --format json has the evidence for all.");
            page.push(Section::default().text(more));
        }
        page
    }
}

pub fn table(rows: &[&Stall]) -> TextTable {
    let disks = |row: &&Stall| units::list(row.disk.iter().chain(&row.also_on), 2);
    TextTable::unbounded()
        .words("start", rows, |row| time_of_day(row.start_ns))
        .numbers("length", rows, |row| units::duration(row.length_ns()))
        .words("disk", rows, disks)
        .words("cause", rows, |row| <&str>::from(row.cause).into())
        .words("culprit", rows, |row| row.culprit.map(|comm| comm.to_string()).unwrap_or_default())
        .unless_blank()
        .numbers("slow", rows, |row| count(row.count))
        .numbers("worst", rows, |row| units::duration(row.worst_ns))
        .numbers("lost", rows, |row| units::duration(row.lost_ns()))
        .numbers("normal", rows, |row| duration(row.normal_ns))
        .words("main victim", rows, |row| {
            or_absent(row.victims.first().and_then(|one| one.party.comm))
        })
}

fn account(stall: &Stall) -> Section {
    let title = format!("{}: {}", time_of_day(stall.start_ns), stall.what());
    let section = Section::titled(title).text(&stall.evidence).text(stall.harm());
    let cited = stall.system.iter().flatten().take(CITED).map(|evidence| &evidence.text);
    let section = cited.fold(section, Section::text);
    match stall.blocked.as_deref() {
        None => section,
        Some([]) => section.text("No thread that was followed is seen to have waited for it."),
        Some(all) => section.table(blocked(&all[..all.len().min(THREADS)])).remainder(all, THREADS),
    }
}

fn blocked(rows: &[Blocked]) -> TextTable {
    TextTable::unbounded()
        .words("blocked thread", rows, |row| row.thread.comm.to_string())
        .numbers("tid", rows, |row| row.thread.tid.to_string())
        .numbers("for", rows, |row| units::duration(row.blocked_ns))
        .words("in", rows, |row| row.place.to_string())
}
