//! Lays out the result of `iotape report` as a page.

use std::cmp::Reverse;

use iotape_format::errno;
use serde::Serialize;

use super::{duration, elapsed, or_absent, stalls, system};
use crate::analyse::Distribution;
use crate::analyse::report::{DiskOp, Finding, Load, OtherView, Report, Request, Submitter};
use crate::analyse::stalls::Stall;
use crate::analyse::system::HostEvidence;
use crate::load::{Name, RowState};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units::{self, bytes, count, counted, percent, time_of_day};

/// How much of each list fits a screen or two. JSON has all of them.
const FINDINGS: usize = 8;
const DISKS: usize = 6;
const OTHERS: usize = 5;

impl View for Report {
    fn page(&self) -> Page {
        let mut page = vec![heading(self)];
        page.extend((!self.findings.is_empty()).then(|| findings(&self.findings)));
        page.extend((!self.system.is_empty()).then(|| host(&self.system)));
        page.extend(self.rates.iter().flat_map(system::sections));
        page.extend(disks(&self.rows));
        page.extend((self.stalls.len() > 1).then(|| worst_stalls(&self.stalls)));
        page.extend((!self.comms.is_empty()).then(|| submitters(&self.comms)));
        page.extend((!self.slowest.is_empty()).then(|| slowest(first_few(&self.slowest))));
        page.extend((!self.other_views.is_empty()).then(|| other_views(&self.other_views)));
        page
    }

    fn blank_row(&self) -> impl Serialize {
        DiskOp::default()
    }
}

fn first_few<T>(items: &[T]) -> &[T] {
    &items[..items.len().min(OTHERS)]
}

fn load(&Load { ios, iops, bytes: moved, bytes_per_s, .. }: &Load) -> String {
    let mut load = format!("{} moved {}", counted(ios, "I/O"), bytes(moved));
    if let Some((iops, bytes_per_s)) = iops.zip(bytes_per_s) {
        load += &format!(": {} IOPS, {}/s", units::rate(iops), bytes(bytes_per_s as u64));
    }
    load
}

fn heading(report: &Report) -> Section {
    let length = units::duration(report.end_ns.abs_diff(report.start_ns));
    let kernel = match report.kernel.as_str() {
        "" => String::new(),
        release => format!(", Linux {release}"),
    };
    let when = units::date_and_time(report.start_ns);
    let host = host_name(report);
    let heading = Section::default().text(format!("{host}{kernel}: {length} from {when}"));
    report.totals.iter().map(load).fold(heading, Section::text)
}

pub fn host_name(report: &Report) -> &str {
    if report.host.is_empty() { "Unknown host" } else { &report.host }
}

/// The rows of each disk. The disks on which requests spent the most time come first.
pub fn busiest_first(rows: &[DiskOp]) -> Vec<&[DiskOp]> {
    let time_ns =
        |row: &DiskOp| row.time_ns() + u128::from(row.load.oldest_unfinished_ns.unwrap_or(0));
    let mut disks: Vec<_> = rows.chunk_by(|a, b| a.disk == b.disk).collect();
    disks.sort_by_key(|rows| Reverse(rows.iter().map(time_ns).sum::<u128>()));
    disks
}

fn disks(rows: &[DiskOp]) -> Vec<Section> {
    let disks = busiest_first(rows);
    let mut sections: Vec<_> = disks.iter().take(DISKS).map(|rows| disk(rows)).collect();
    if disks.len() > DISKS {
        let others = units::list(disks[DISKS..].iter().map(|rows| rows[0].disk), 10);
        sections
            .push(Section::default().text(format!("Choose other disks with --disk: {others}.")));
    }
    sections
}

/// One line of a disk's table. Only an op's first line shows its load.
struct Line<'a> {
    op: Option<&'a DiskOp>,
    part: &'static str,
    share: Option<f64>,
    times: &'a Distribution,
}

/// Parts that are always zero are left out. If only one part remains, it stands for the total.
fn lines(row: &DiskOp) -> Vec<Line<'_>> {
    let parts = row.parts().into_iter().filter(|(_, time)| time.distribution.max_ns > Some(0));
    let mut lines = Vec::from_iter(parts.map(|(part, time)| Line {
        op: None,
        part: part.as_str(),
        share: time.share,
        times: &time.distribution,
    }));
    if lines.len() != 1 {
        lines.insert(0, Line { op: None, part: "total", share: None, times: &row.total });
    }
    lines[0].op = Some(row);
    lines
}

pub fn disk(rows: &[DiskOp]) -> Section {
    let lines: Vec<_> = rows.iter().flat_map(lines).collect();
    let load =
        |cell: fn(&DiskOp) -> String| move |line: &Line| line.op.map(cell).unwrap_or_default();
    let throughput = |row: &DiskOp| match row.load.bytes_per_s {
        _ if row.load.bytes == 0 => String::new(),
        rate => or_absent(rate.map(|rate| format!("{}/s", bytes(rate as u64)))),
    };
    let table = Table::default()
        .words("op", &lines, load(|row| row.op.to_string()))
        .numbers("I/Os", &lines, load(|row| count(row.load.ios)))
        .numbers("IOPS", &lines, load(|row| or_absent(row.load.iops.map(units::rate))))
        .numbers("throughput", &lines, load(throughput))
        .words("time", &lines, |line| line.part.into())
        .numbers("share", &lines, |line| line.share.map(percent).unwrap_or_default())
        .numbers("p50", &lines, |line| duration(line.times.p50_ns))
        .numbers("p99", &lines, |line| duration(line.times.p99_ns))
        .numbers("p99.9", &lines, |line| duration(line.times.p999_ns))
        .numbers("max", &lines, |line| duration(line.times.max_ns));
    let title = match &rows[0].beneath[..] {
        [] => rows[0].label(),
        beneath => format!("{}, on {}", rows[0].label(), units::list(beneath, 4)),
    };
    Section::titled(title).table(table)
}

fn findings(all: &[Finding]) -> Section {
    let tell = |section: Section, finding: &Finding| {
        let cited = first_few(&finding.system).iter().map(|evidence| evidence.text.as_str());
        let sentences = Vec::from_iter([finding.text.as_str()].into_iter().chain(cited));
        section.list([sentences.join(" ")]).command(&finding.command)
    };
    all.iter().take(FINDINGS).fold(Section::titled("Findings"), tell).remainder(all, FINDINGS)
}

fn host(all: &[HostEvidence]) -> Section {
    let texts = all.iter().take(FINDINGS).map(|evidence| &evidence.text);
    Section::titled("On the host").list(texts).remainder(all, FINDINGS)
}

pub fn other_views(all: &[OtherView]) -> Section {
    let tell =
        |section: Section, view: &OtherView| section.list([view.text]).command(&view.command);
    all.iter().fold(Section::titled("Also recorded"), tell)
}

fn worst_stalls(all: &[Stall]) -> Section {
    let table = stalls::table(&Vec::from_iter(first_few(all)));
    Section::titled("Worst stalls").table(table).remainder(all, OTHERS)
}

fn submitters(all: &[Submitter]) -> Section {
    let rows = first_few(all);
    let table = Table::default()
        .words("comm", rows, |row| comm(row.comm, row.recorder))
        .numbers("I/Os", rows, |row| count(row.ios))
        .numbers("share", rows, |row| percent(row.share))
        .numbers("moved", rows, |row| bytes(row.bytes))
        .numbers("mean", rows, |row| duration(row.mean_ns))
        .numbers("max", rows, |row| duration(row.max_ns));
    Section::titled("Top comms").table(table).remainder(all, OTHERS)
}

fn comm(comm: Option<Name>, is_recorder: bool) -> String {
    or_absent(comm) + if is_recorder { " (recorder)" } else { "" }
}

pub fn slowest(rows: &[Request]) -> Section {
    let table = Table::default()
        .words("start", rows, |row| time_of_day(row.time_ns))
        .words("disk", rows, |row| row.disk.to_string())
        .words("op", rows, |row| row.op.to_string())
        .numbers("size", rows, |row| or_absent(row.bytes.map(bytes)))
        .words("comm", rows, |row| comm(row.comm, row.recorder))
        .numbers("total", rows, |row| elapsed(row.elapsed_ns, row.lower_bound))
        .words("mostly", rows, longest_part)
        .words("outcome", rows, outcome)
        .unless_blank();
    Section::titled("Slowest requests").table(table)
}

fn longest_part(row: &Request) -> String {
    let parts = [(row.queue_ns, "queue"), (row.device_ns, "device"), (row.flush_ns, "flush")];
    // A request that is still in flight has yet to reach the parts that it lacks.
    let is_known =
        !row.lower_bound || matches!(row.state, RowState::Unfinished | RowState::LastSeen);
    or_absent(parts.into_iter().max().and_then(|(ns, part)| {
        let ns = ns.filter(|ns| *ns > 0 && is_known)?;
        Some(format!("{part} {}", percent(ns as f64 / row.elapsed_ns as f64)))
    }))
}

fn outcome(row: &Request) -> String {
    match (row.state, row.error) {
        (RowState::Unfinished, _) => "unfinished".into(),
        (RowState::LastSeen, _) => "last seen".into(),
        (RowState::Partial, 0) => "partial".into(),
        (_, 0) => String::new(),
        (_, error) => errno::describe(error),
    }
}
