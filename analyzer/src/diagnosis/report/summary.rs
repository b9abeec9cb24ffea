//! The verdict, and the one sentence that the report opens with.

use iotape_format::{Diagnostic, Manifest};
use serde::Serialize;

use super::Report;
use super::findings::{Finding, Kind};
use crate::diagnosis::stalls::Severity;
use crate::query::{Filters, Statistic};
use crate::spans::length_ns;
use crate::tables::block::Part;
use crate::tables::{BLOCK, TABLES, WAITS};
use crate::tape::{Completeness, Tape};
use crate::units::{self, duration, percent};

/// With more of its rows lost than this, a recording that shows no fault may have missed one.
const MAX_LOSS: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Healthy,
    Degraded,
    Unknown,
}

pub fn host_name(tape: &Tape) -> &str {
    own_name(tape).unwrap_or("Unknown host")
}

/// A kernel that was given no name calls itself "(none)".
fn own_name(tape: &Tape) -> Option<&str> {
    Some(tape.manifest().host.as_str()).filter(|host| !matches!(*host, "" | "(none)"))
}

impl Report {
    pub fn conclude(
        &self,
        tape: &Tape,
        filters: &Filters,
        recording: &Completeness,
    ) -> (Verdict, String) {
        let host = own_name(tape).unwrap_or("The host");
        let grave = Vec::from_iter(self.findings.iter().filter(|it| it.severity != Severity::Note));
        if let [first, others @ ..] = &grave[..] {
            return (Verdict::Degraded, degraded(host, first, others));
        }
        let unknowns = [
            (Kind::Stuck, "whether a program was stuck or idle"),
            (Kind::Unmeasured, "how much time goroutines lost"),
        ];
        for (kind, what) in unknowns {
            if let Some(Finding { clause, .. }) = self.findings.iter().find(|it| it.kind == kind) {
                return (Verdict::Unknown, format!("The recording cannot tell {what}: {clause}."));
            }
        }
        if !BLOCK.is_in(tape) {
            return self.conclude_without_block(host, tape, recording);
        }
        if let Some(why) = blindness(tape, recording) {
            return (
                Verdict::Unknown,
                format!("The recording cannot tell whether storage was healthy: {why}."),
            );
        }
        let (length, filters) = (duration(length_ns(&self.span)), filters.words());
        if self.rows.is_empty() && (!filters.is_empty() || self.span.is_empty()) {
            return (
                Verdict::Unknown,
                "No I/O passes the filters, so there is nothing to judge.".into(),
            );
        }
        let scope = if filters.is_empty() {
            String::new()
        } else {
            format!(", as far as {filters} shows,")
        };
        let seen = if WAITS.is_in(tape) {
            ""
        } else {
            "; only the disks were seen, and not what threads waited for"
        };
        let also = also_judged(tape).map(|judged| format!("; its {judged} show no fault"));
        // Means over the whole recording hide a spell at the ceiling.
        let capped = self.findings.iter().find(|it| it.ceiling.is_some());
        let capped = capped.and_then(|it| {
            Some(format!("; for {}, {}", duration(length_ns(&it.span()?)), it.clause))
        });
        let also = capped.unwrap_or_default() + &also.unwrap_or_default();
        (
            Verdict::Healthy,
            format!("{host}{scope} was healthy for {length}: {}{also}{seen}.", self.health(tape)),
        )
    }

    fn conclude_without_block(
        &self,
        host: &str,
        tape: &Tape,
        recording: &Completeness,
    ) -> (Verdict, String) {
        let news = self
            .findings
            .iter()
            .find(|it| it.kind != Kind::Incomplete)
            .map(|it| format!("; {}", it.clause));
        let (news, length) = (news.unwrap_or_default(), duration(length_ns(&self.span)));
        let why = match also_judged(tape) {
            None => "it has no block I/O, locks or run queues, so record with --with all",
            Some(_) if recording.lost_share > MAX_LOSS || tape.is_cut_off() => {
                "too much of it was lost, as the end of this report says"
            }
            Some(judged) => {
                let scope = format!("as far as its {judged} show (storage was not recorded)");
                return (
                    Verdict::Healthy,
                    format!("{host} was healthy for {length}, {scope}{news}."),
                );
            }
        };
        (
            Verdict::Unknown,
            format!("The recording cannot tell whether threads lost time: {why}{news}."),
        )
    }

    /// The figures of the disk that worked hardest.
    fn health(&self, tape: &Tape) -> String {
        let idle = || match &tape.manifest().options.disks[..] {
            [] => "there was no block I/O".into(),
            disks => format!("there was no block I/O on {}", units::list(disks, 3)),
        };
        let depth = |depth: Option<f64>| (depth.unwrap_or(0.0) * 1e6) as u64;
        let Some(load) = self.loads.iter().max_by_key(|load| depth(load.mean_depth)) else {
            return idle();
        };
        let rows = self.rows.iter().filter(|row| row.disk == load.disk && !row.is_device_flush());
        let Some(main) = rows.max_by_key(|row| (row.times(Part::Total).sum, row.totals.ios)) else {
            return idle();
        };
        let p99 = [Part::Total, Part::Device]
            .into_iter()
            .find_map(|part| main.times(part).get(Statistic::P99));
        let figures = [
            load.iops.map(|iops| format!("did {} IOPS", units::rate(iops))),
            load.busy_share.map(|share| format!("was busy {} of the time", percent(share))),
            p99.map(|ns| format!("had a {} p99 of {}", main.op, duration(ns))),
        ];
        let which = if self.loads.len() > 1 { ", the busiest disk," } else { "" };

        format!("{}{which} {}", main.label, units::sentence_list(figures.into_iter().flatten()))
    }
}

/// What the recording shows besides storage, such as `locks and run queues`.
fn also_judged(tape: &Tape) -> Option<String> {
    let recorded = TABLES.iter().filter(|table| table.is_in(tape));
    let judged = Vec::from_iter(recorded.filter_map(|table| Some(table.shows?.to_owned())));
    (!judged.is_empty()).then(|| units::sentence_list(judged))
}

fn degraded(host: &str, first: &Finding, others: &[&Finding]) -> String {
    let when = first.span().map(|span| {
        format!(" for {} from {}", duration(length_ns(&span)), units::second_of_day(span.start))
    });
    // Findings are ranked by the time lost, so a later one may hold a far longer wait.
    let graver = others.iter().find(|other| other.severity < first.severity);
    let more = match (graver, others.len() as u64) {
        (Some(graver), _) => {
            let when = graver.start_ns.map(|ns| format!(" at {}", units::second_of_day(ns)));
            format!("; and{} {}", when.unwrap_or_default(), graver.clause)
        }
        (None, 0) => String::new(),
        (None, others) => format!(" ({} below)", units::counted(others, "more finding")),
    };
    format!("{host} was degraded{}: {}{more}.", when.unwrap_or_default(), first.clause)
}

/// Why the absence of a finding means little, and what to record instead.
fn blindness(tape: &Tape, recording: &Completeness) -> Option<String> {
    let manifest = tape.manifest();
    let is_damaged = [BLOCK.name, WAITS.name]
        .iter()
        .any(|it| tape.tables().get(*it).is_some_and(|it| !it.is_intact()));
    Some(if tape.lacks(iotape_format::MissingField::DeviceTime) {
        "it does not show how long I/O took, so capture issues and completions too".into()
    } else if diagnostic(manifest, Diagnostic::NeverCompleted) > 0 {
        "some requests either hung or were cut out of the capture, so import it with --all-cpus if it is whole".into()
    } else if recording.lost_share > MAX_LOSS {
        format!(
            "{} of its rows were lost, so record again as the end of this report says",
            percent(recording.lost_share)
        )
    } else if ends_unseen(manifest) > MAX_LOSS {
        format!("the kernel hid the end of {} of its requests", percent(ends_unseen(manifest)))
    } else if is_damaged || tape.is_cut_off() {
        "parts of it are missing or damaged, so copy it again".into()
    } else if manifest.options.only_slower_ns.is_some()
        && !tape.segments(BLOCK.name).iter().all(|it| it.row_groups().all(|it| it.rows() == 0))
    {
        "it has slow requests and not the others, so record without --only-slower".into()
    } else {
        return None;
    })
}

/// The share of the requests whose completion probe the kernel skipped. With --keep the count covers
/// rows that have been deleted, so it gives no share.
fn ends_unseen(manifest: &Manifest) -> f64 {
    let rows = manifest.rows.get(BLOCK.name).filter(|_| manifest.first_segment == 0);
    rows.map_or(0.0, |rows| {
        diagnostic(manifest, Diagnostic::EndsUnseen) as f64 / *rows.max(&1) as f64
    })
}

fn diagnostic(manifest: &Manifest, name: Diagnostic) -> u64 {
    let source = manifest.sources.get(BLOCK.name);
    source.and_then(|it| it.diagnostics.get(name.as_str())).copied().unwrap_or(0)
}
