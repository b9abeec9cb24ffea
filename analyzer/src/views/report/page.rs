//! Lays out the result of `iotape report` as a page.

use std::cmp::Reverse;

use iotape_format::errno;

use super::{OtherView, Overview};
use crate::diagnosis::host::HostEvidence;
use crate::diagnosis::report::{DiskOp, Finding, Kind, Submitter, host_name};
use crate::diagnosis::stalls::Stall;
use crate::output::{Page, Section, TextTable, duration, elapsed, manual, or_absent};
use crate::query::{Distribution, Statistic};
use crate::spans;
use crate::tables::block::{Io, Part, Totals};
use crate::tape::{Name, RowState, Tape};
use crate::units::{self, bytes, count, counted, percent, time_of_day};
use crate::views::stalls;

/// How much of each list fits a screen or two. JSON has all of them.
const FINDINGS: usize = 8;
const DISKS: usize = 6;
const OTHERS: usize = 5;

impl Overview<'_> {
    pub(super) fn sections(&self) -> Page {
        let (report, mut page) = (&self.report, vec![opening(self), heading(self)]);
        // The first sentence has said that already.
        let told = Vec::from_iter(report.findings.iter().filter(|it| it.kind != Kind::NoStalls));
        page.extend((!told.is_empty()).then(|| findings(&told)));
        let is_news =
            |it: &&HostEvidence| !told.iter().any(|finding| finding.text.contains(&it.text));
        let news = Vec::from_iter(report.system.iter().filter(is_news));
        page.extend((!news.is_empty()).then(|| host(&news)));
        page.extend(self.rates.iter().flat_map(|rates| rates.tables()));
        page.extend(disks(self));
        page.extend((report.stalls.len() > 1).then(|| worst_stalls(&report.stalls)));
        page.extend((!report.comms.is_empty()).then(|| submitters(&report.comms)));
        page.extend((!report.slowest.is_empty()).then(|| {
            Section::titled("Slowest requests")
                .table(slowest(first_few(&report.slowest), self.tape))
        }));
        page.extend((!self.other_views.is_empty()).then(|| other_views(&self.other_views)));
        page
    }
}

fn first_few<T>(items: &[T]) -> &[T] {
    &items[..items.len().min(OTHERS)]
}

fn load(view: &Overview, totals: &Totals) -> String {
    let mut load = format!("{} moved {}", counted(totals.ios, "I/O"), bytes(totals.moved_bytes));
    if let Some((iops, bytes_per_s)) = view.rate(totals, false).zip(view.rate(totals, true)) {
        load += &format!(": {} IOPS, {}/s", units::rate(iops), bytes(bytes_per_s as u64));
    }
    load
}

fn opening(view: &Overview) -> Section {
    let advice = view.report.findings.first().and_then(|first| first.advice.as_ref());
    advice.into_iter().fold(Section::default().text(&view.summary), Section::text)
}

fn heading(view @ Overview { tape, report, .. }: &Overview) -> Section {
    let length = units::duration(spans::length_ns(&report.span));
    let kernel = match tape.manifest().kernel.as_str() {
        "" => String::new(),
        release => format!(", Linux {release}"),
    };
    let when = units::date_and_time(report.span.start);
    let host = host_name(tape);
    let heading = Section::default().text(format!("{host}{kernel}: {length} from {when}"));
    report.totals.iter().map(|totals| load(view, totals)).fold(heading, Section::text)
}

/// The rows of each disk. The disks on which requests spent the most time come first.
pub fn busiest_first(rows: &[DiskOp]) -> Vec<&[DiskOp]> {
    let time_ns = |row: &DiskOp| {
        row.times(Part::Total).sum + u128::from(row.totals.oldest_unfinished_ns.0.unwrap_or(0))
    };
    let mut disks: Vec<_> = rows.chunk_by(|a, b| a.disk == b.disk).collect();
    disks.sort_by_key(|rows| Reverse(rows.iter().map(time_ns).sum::<u128>()));
    disks
}

fn disks(view: &Overview) -> Vec<Section> {
    let disks = busiest_first(&view.report.rows);
    let mut sections: Vec<_> = disks.iter().take(DISKS).map(|rows| disk(view, rows)).collect();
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
    let line = |part: Part| Line {
        op: None,
        part: part.as_str(),
        share: row.share(part),
        times: row.times(part),
    };
    let parts = [Part::Queue, Part::Device, Part::Flush].into_iter();
    let mut lines = Vec::from_iter(parts.filter(|part| row.times(*part).sum > 0).map(line));
    if lines.len() != 1 {
        lines.insert(0, line(Part::Total));
    }
    lines[0].op = Some(row);
    lines
}

pub(super) fn disk(view: &Overview, rows: &[DiskOp]) -> Section {
    let lines: Vec<_> = rows.iter().flat_map(lines).collect();
    let load = |cell: fn(&Overview, &DiskOp) -> String| {
        move |line: &Line| line.op.map(|row| cell(view, row)).unwrap_or_default()
    };
    let throughput = |view: &Overview, row: &DiskOp| match view.rate(&row.totals, true) {
        _ if row.totals.moved_bytes == 0 => String::new(),
        rate => or_absent(rate.map(|rate| format!("{}/s", bytes(rate as u64)))),
    };
    let table = TextTable::default()
        .words("op", &lines, load(|_, row| row.op.to_string()))
        .numbers("I/Os", &lines, load(|_, row| count(row.totals.ios)))
        .numbers(
            "IOPS",
            &lines,
            load(|view, row| or_absent(view.rate(&row.totals, false).map(units::rate))),
        )
        .numbers("throughput", &lines, load(throughput))
        .words("time", &lines, |line| line.part.into())
        .numbers("share", &lines, |line| line.share.map(percent).unwrap_or_default())
        .numbers("p50", &lines, |line| duration(line.times.get(Statistic::P50)))
        .numbers("p99", &lines, |line| duration(line.times.get(Statistic::P99)))
        .numbers("p99.9", &lines, |line| duration(line.times.get(Statistic::P999)))
        .numbers("max", &lines, |line| duration(line.times.get(Statistic::Max)));
    let title = match view.tape.disk(rows[0].disk.as_str()).map_or(&[][..], |disk| &disk.beneath) {
        [] => rows[0].label.clone(),
        beneath => format!("{}, on {}", rows[0].label, units::list(beneath, 4)),
    };
    let load = view.report.loads.iter().find(|load| load.disk == rows[0].disk);
    let load = load.and_then(|load| load.busy_share.zip(load.mean_depth));
    let load =
        load.map(|(share, depth)| format!(": busy {}, mean depth {depth:.2}", percent(share)));
    Section::titled(title + &load.unwrap_or_default()).table(table)
}

fn findings(all: &[&Finding]) -> Section {
    let tell = |section: Section, (place, finding): (usize, &&Finding)| {
        let cited = first_few(&finding.system).iter().map(|evidence| &evidence.text);
        // The first finding's advice follows the first sentence.
        let advice = finding.advice.iter().filter(|_| place > 0);
        let label = format!("{}:", finding.severity.label());
        let pointer = finding.cause.map(|cause| format!("See {}.", manual::section_on(cause)));
        let sentences = [&label, &finding.text].into_iter().chain(cited).chain(advice);
        let sentences = Vec::from_iter(sentences.cloned().chain(pointer));
        section.list([sentences.join(" ")]).command(&finding.command)
    };
    all.iter()
        .take(FINDINGS)
        .enumerate()
        .fold(Section::titled("Findings"), tell)
        .remainder(all, FINDINGS)
}

fn host(all: &[&HostEvidence]) -> Section {
    let texts = all.iter().take(FINDINGS).map(|evidence| &evidence.text);
    Section::titled("On the host").list(texts).remainder(all, FINDINGS)
}

pub(super) fn other_views(all: &[OtherView]) -> Section {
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
    let table = TextTable::default()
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

pub fn slowest(rows: &[Io], tape: &Tape) -> TextTable {
    TextTable::default()
        .words("start", rows, |row| time_of_day(row.time_ns))
        .words("disk", rows, |row| row.disk.to_string())
        .words("op", rows, |row| row.op.to_string())
        .numbers("size", rows, |row| or_absent(row.bytes.map(bytes)))
        .words("comm", rows, |row| comm(row.comm, tape.is_recorder(row.pid)))
        .numbers("total", rows, |row| elapsed(row.elapsed_ns(), row.is_lower_bound()))
        .words("mostly", rows, longest_part)
        .words("outcome", rows, outcome)
        .unless_blank()
}

fn longest_part(row: &Io) -> String {
    let parts = [(row.queue_ns, "queue"), (row.device_ns, "device"), (row.flush_ns, "flush")];
    // A request that is still in flight has yet to reach the parts that it lacks.
    let is_known = !row.is_lower_bound() || row.is_unfinished();
    or_absent(parts.into_iter().max().and_then(|(ns, part)| {
        let ns = ns.filter(|ns| *ns > 0 && is_known)?;
        Some(format!("{part} {}", percent(ns as f64 / row.elapsed_ns() as f64)))
    }))
}

fn outcome(row: &Io) -> String {
    match (row.state, row.error) {
        (RowState::Unfinished, _) => "unfinished".into(),
        (RowState::LastSeen, _) => "last seen".into(),
        (RowState::EndUnseen, _) => "end not seen".into(),
        (RowState::Partial, 0) => "partial".into(),
        (_, 0) => String::new(),
        (_, error) => errno::describe(error),
    }
}
