//! `iotape stages`: where in the block layer requests spend their time, and how they queue.

mod depth;
mod stage;
mod sweep;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use iotape_format::MissingField;
use serde_json::{Value, json};
use stage::Stage;
use sweep::Flow;
use traffic::Traffic;

use super::grouped::histogram;
use crate::caveat::{Caveat, Caveats};
use crate::merge::{Merge, merge_fields};
use crate::output::{Columns, Kind, Section, View, joined, or_absent};
use crate::query::{Distribution, Filters, Group, Key, Outcome, Outcomes, Tally, Unit};
use crate::tables::BLOCK;
use crate::tables::block::{Io, Part};
use crate::tape::{Answer, Name};
use crate::units;
use crate::units::counted;
use crate::views::args;
use crate::views::args::{Follow, Hist, ViewArgs};
use crate::views::grouped::Grouping;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// What to group by within each disk, such as comm
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "disk")]
    #[arg(value_parser = args::by([&BLOCK]))]
    by: Vec<String>,
    #[command(flatten)]
    hist: Hist,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    filters: Filters,
}

/// The sums behind each stage's share and the merge ratio.
#[derive(Default)]
struct Sums {
    outcomes: Outcomes,
    /// For each of [`Stage::OF_A_REQUEST`], the time of the requests whose total was not observed.
    untotalled_ns: [u128; Stage::OF_A_REQUEST.len()],
    bios: u64,
    /// The requests that carried those.
    carriers: u64,
}
merge_fields!(Sums: outcomes, untotalled_ns, bios, carriers);

impl Tally for Sums {
    type Row = Io;

    fn columns() -> Vec<&'static str> {
        [Stage::COLUMNS, &["bios"]].concat()
    }

    #[inline(always)]
    fn add(&mut self, io: &Io) {
        self.outcomes.add(&Outcome { state: io.state, error: io.error });
        if let Some(bios @ 1..) = io.bios.filter(|_| io.is_finished()) {
            self.bios.merge(bios);
            self.carriers += 1;
        }
        if io.total_ns().is_none() {
            self.untotalled_ns
                .merge(Stage::OF_A_REQUEST.map(|stage| stage.of(io).unwrap_or(0).into()));
        }
    }
}

/// One group's figures.
struct Queue {
    group: Group<Sums>,
    flow: Flow,
    traffic: Traffic,
}

/// One stage of one group.
struct Line<'a> {
    group: &'a Group<Sums>,
    stage: Stage,
    times: &'a Distribution,
    /// Of the time in Q2C.
    share: Option<f64>,
}

struct Stages<'a> {
    grouping: &'a Grouping<'a>,
    has_histograms: bool,
    queues: &'a [Queue],
}

pub fn run(Arguments { view, by, hist, follow, filters }: &Arguments) -> Result<ExitCode> {
    let keys = BLOCK.keys_named(&[&["disk".into()], &by[..]].concat())?;
    view.each(filters, *follow, |tape, printer| {
        let mut notes = Caveats::default();
        let grouping = &Grouping::new(&BLOCK, tape.into(), filters, keys.clone(), &mut notes)?;
        let queues = &queues(grouping, &mut notes)?;
        let view = Stages { grouping, has_histograms: hist.hist, queues };
        printer.draw(&Answer { recording: grouping.completeness(&[])?, view, notes })
    })
}

fn queues(grouping: &Grouping, notes: &mut Caveats) -> Result<Vec<Queue>> {
    let (scan, measures) = (&grouping.scans[0], Stage::measures());
    let rows = grouping.rows::<Sums>(grouping.group_by(&measures, notes)?, notes)?;
    let groups = Vec::from_iter(rows.into_iter().map(|row| row.group));
    let outcomes =
        || groups.iter().map(|group| (group.tally.outcomes, group.distributions[0].count));
    notes.extend(Outcomes::left_out(outcomes(), &BLOCK, &Part::Total.measure()));
    if scan.tape.was_filtered() {
        notes.push(Caveat::Filtered("there is no Q2Q, depth or seek"));
        let unknown = |group| Queue { group, flow: Flow::default(), traffic: Traffic::default() };
        return Ok(groups.into_iter().map(unknown).collect());
    }
    let is_partition = |name: &Name| scan.tape.disk(name.as_str()).is_none();
    notes.push_if(
        scan.filter.names_a_submitter()
            || !scan.filter.typed.get("op").is_empty()
            || scan.filter.disks.iter().any(is_partition),
        "Q2Q, depth, busy time and seeks count only the I/O that passes the filters.",
    );
    notes.push_if(
        outcomes().any(|(outcomes, measured)| outcomes.finished > measured),
        "Depth and busy time count only the observed part of each request.",
    );
    let (coverage, disk_of) = (scan.coverage()?, |group| grouping.name(group, Key::DISK));
    let disks = BTreeSet::from_iter(groups.iter().map(disk_of));
    let disks = BTreeMap::from_iter(disks.into_iter().map(|disk| (disk, coverage.observed(disk))));
    for (disk, observed) in &disks {
        let figures = format!("On {}, Q2Q, depth, busy time and seeks", disk.unwrap_or_default());
        notes.extend(Caveat::gaps(&figures, &observed.gaps(&coverage.window)));
    }
    let swept =
        Vec::from_iter(groups.iter().map(|group| (&group.values[..], &disks[&disk_of(group)])));
    let flows = sweep::run(scan, &grouping.keys, &swept)?;
    let queue = |(group, flow): (Group<Sums>, Flow)| {
        let disk = grouping.name(&group, Key::DISK);
        let has_times = disk.is_none_or(|disk| scan.tape.has_times(disk));
        let observed_ns = if has_times { disks[&disk].ns_within(&coverage.window) } else { 0 };
        Queue { traffic: Traffic::new(&flow, observed_ns, scan.tape), group, flow }
    };
    Ok(groups.into_iter().zip(flows).map(queue).collect())
}

impl Queue {
    fn lines(&self) -> Vec<Line<'_>> {
        let Self { group, flow, .. } = self;
        let stages = Stage::OF_A_REQUEST
            .into_iter()
            .zip(&group.distributions)
            .zip(group.tally.untotalled_ns);
        let mut lines = Vec::from_iter(stages.map(|((stage, times), untotalled_ns)| {
            let share = units::ratio(times.sum - untotalled_ns, group.distributions[0].sum);
            Line { group, stage, times, share: share.filter(|_| times.count > 0) }
        }));
        lines.push(Line { group, stage: Stage::Q2Q, times: &flow.q2q, share: None });
        lines.retain(|line| line.stage.is_btts() || line.times.count > 0);
        lines.sort_by_key(|line| line.stage as u8);
        lines
    }
}

impl Stages<'_> {
    /// Bios, and bios per request.
    fn merges(&self, Queue { group, .. }: &Queue) -> (Option<u64>, Option<f64>) {
        let Sums { bios, carriers, .. } = group.tally;
        (self.grouping.observed(group, MissingField::Merges, bios), units::ratio(bios, carriers))
    }

    fn add_figures<'c, 'l>(&self, columns: Columns<'c, Line<'l>>) -> Columns<'c, Line<'l>> {
        columns
            .with("stage", |line| line.stage.as_str())
            .shown("stage", Kind::Text)
            .distribution(|line| line.times)
            .with("share", |line| line.share)
            .shown("share", Kind::Share)
            .when(self.has_histograms, |it| it.histogram(Unit::Nanoseconds, |line| line.times))
    }
}

impl<'a> View for Stages<'a> {
    type Row = Line<'a>;

    fn columns(&self) -> Columns<'_, Line<'a>> {
        self.add_figures(self.grouping.key_columns(
            Columns::new(),
            &self.grouping.keys,
            |line: &Line| line.group,
        ))
    }

    fn each_row(&self, mut visit: impl FnMut(&Line<'a>) -> Result<()>) -> Result<()> {
        self.queues.iter().flat_map(Queue::lines).try_for_each(|line| visit(&line))
    }

    fn facts(&self) -> Value {
        let columns =
            (self
                .grouping
                .key_columns(Columns::new(), &self.grouping.keys, |it: &Queue| &it.group))
            .with("requests", |queue| queue.group.tally.outcomes.finished)
            .with("bios", |queue| self.merges(queue).0)
            .with("merge_ratio", |queue| self.merges(queue).1);
        let queues =
            self.queues.iter().map(|queue| joined(columns.object(queue), json!(queue.traffic)));
        json!({ "queues": Value::from_iter(queues) })
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        self.queues.iter().flat_map(|queue| {
            let (title, lines, (bios, ratio)) =
                (self.grouping.title(&queue.group), queue.lines(), self.merges(queue));
            let merges = ratio.zip(bios).map(|(ratio, bios)| {
                format!("{ratio:.2} bios a request, {}", counted(bios, "bio"))
            });
            let facts = [("Merges", merges)].into_iter().chain(queue.traffic.facts());
            let summary = Section::titled(&title)
                .table(self.add_figures(Columns::new()).table(&lines))
                .facts(facts.map(|(name, fact)| (name, or_absent(fact))));
            let histograms = lines.iter().filter(|_| self.has_histograms).filter_map(|line| {
                histogram(
                    format!("{title}: {}", line.stage.as_str()),
                    line.times,
                    Unit::Nanoseconds,
                )
            });
            Vec::from_iter([summary].into_iter().chain(histograms))
        })
    }
}
