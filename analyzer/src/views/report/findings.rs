//! The HTML report's findings and stalls, which link to each other.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::diagnosis::report::{Finding, Report};
use crate::diagnosis::stalls::{Severity, Stall};
use crate::output::html::blocks::{self, remainder};
use crate::output::html::text::{name, sentence};
use crate::units::{count, duration, time_of_day};
use crate::views::charts::Panel;
use crate::views::stalls;

const MAX_FINDINGS: usize = 40;
const OPEN_FINDINGS: usize = 5;
const MAX_STALLS: usize = 150;

pub fn findings(report: &Report) -> Markup {
    let all = &report.findings;
    let shown = &all[..all.len().min(MAX_FINDINGS)];
    let (open, folded) = shown.split_at(shown.len().min(OPEN_FINDINGS));
    html! {
        @for one in open { (finding(one, report)) }
        @if !folded.is_empty() {
            details {
                summary { (folded.len()) " more" }
                @for one in folded { (finding(one, report)) }
                (remainder(all.len(), MAX_FINDINGS))
            }
        }
        @for evidence in report.system.iter().take(OPEN_FINDINGS) {
            article.finding { span.badge.plain { "Host" } p { (sentence(&evidence.text)) } }
        }
        (remainder(report.system.len(), OPEN_FINDINGS))
    }
}

fn finding(finding: &Finding, report: &Report) -> Markup {
    let gravity = match finding.severity {
        Severity::Critical => "bad",
        Severity::Warning => "doubt",
        Severity::Note => "plain",
    };
    let word = finding.severity.label();
    let is_told = |stall: &Stall| {
        (stall.disk, Some(stall.cause), Some(stall.start_ns))
            == (finding.disk, finding.cause, finding.start_ns)
    };
    html! {
        article.finding {
            span.badge.(gravity) { (word) }
            div {
                @let cited = finding.system.iter().map(|evidence| evidence.text.as_str());
                p { (sentence(&finding.text)) }
                @if !finding.system.is_empty() { p.note { (sentence(&Vec::from_iter(cited).join(" "))) } }
                @if let Some(advice) = &finding.advice { p { (sentence(advice)) } }
                pre { (sentence(&finding.command)) }
            }
            @if let Some(index) = worst(report).iter().position(is_told) {
                button data-stall=(index) { "Show" }
            }
        }
    }
}

fn worst(report: &Report) -> &[Stall] {
    &report.stalls[..report.stalls.len().min(MAX_STALLS)]
}

/// Each stall's evidence, which is hidden until the stall is chosen.
pub fn evidence(report: &Report) -> Markup {
    html! {
        #evidence aria-live="polite" {
            @for stall in worst(report) {
                article hidden {
                    button { "Close" }
                    h3 {
                        (<&str>::from(stall.cause)) " on " (name(&stall.label())) " at "
                        (time_of_day(stall.start_ns)) ", for " (duration(stall.length_ns()))
                    }
                    p { (sentence(&format!("{} {}", stall.evidence, stall.harm()))) }
                }
            }
        }
    }
}

pub fn stall_table(report: &Report) -> Markup {
    let table = stalls::table(&Vec::from_iter(worst(report)));
    html! {
        (blocks::table(&table, |row, start| html! { button.link data-stall=(row) { (start) } }))
        @if report.stalls.len() > MAX_STALLS {
            p.note {
                "Only the " (MAX_STALLS) " worst of " (count(report.stalls.len() as u64))
                " stalls are listed and marked. iotape stalls lists them all."
            }
        }
    }
}

/// The chart marks for the first `MAX_STALLS` stalls. A mark's first panel is the one that shows
/// the stall best.
pub fn marks(stalls: &[Stall], origin_ns: i64, panels: &[&Panel]) -> Value {
    let mark = |stall: &Stall| {
        let shows = |index: &usize| {
            panels[*index].disk.is_none_or(|disk| stall.disk.is_none() || stall.is_on(disk))
        };
        let mut shown = Vec::from_iter((0..panels.len()).filter(shows));
        shown.sort_by_key(|index| panels[*index].disk != stall.disk);
        json!({
            "start": stall.start_ns.saturating_sub(origin_ns),
            "end": stall.end_ns.saturating_sub(origin_ns),
            "cause": stall.cause,
            "disk": name(stall.disk.map_or("", |disk| disk.as_str())),
            "panels": shown,
        })
    };
    stalls.iter().take(MAX_STALLS).map(mark).collect()
}
