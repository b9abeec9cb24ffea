//! The findings and the stalls, each of which a reader can choose.

use maud::{Markup, html};

use super::chain::chain;
use super::episodes::{MAX_FINDINGS, MAX_STALLS, identity, tells};
use crate::diagnosis::host::HostEvidence;
use crate::diagnosis::report::{Finding, Report};
use crate::diagnosis::stalls::{Severity, Stall};
use crate::output::html::blocks::{self, remainder};
use crate::output::html::text::{name, prose, sentence};
use crate::output::{TextTable, manual};
use crate::units::{count, duration, time_of_day};
use crate::views::stalls;

const OPEN_FINDINGS: usize = 3;

pub fn findings(report: &Report, episodes: &[Stall]) -> Markup {
    let all = &report.findings;
    let shown = &all[..all.len().min(MAX_FINDINGS)];
    let is_news = |it: &&HostEvidence| !all.iter().any(|finding| finding.text.contains(&it.text));
    let news = Vec::from_iter(report.system.iter().filter(is_news));
    let (open, folded) = shown.split_at(shown.len().min(OPEN_FINDINGS));
    html! {
        @for one in open { (finding(one, episodes)) }
        @if !folded.is_empty() {
            details {
                summary { (folded.len()) " more" }
                @for one in folded { (finding(one, episodes)) }
                (remainder(all.len(), MAX_FINDINGS))
            }
        }
        @for evidence in news.iter().take(OPEN_FINDINGS) {
            article.finding { span.badge.plain { "Host" } div { p { (sentence(&evidence.text)) } } }
        }
        (remainder(news.len(), OPEN_FINDINGS))
    }
}

fn finding(finding: &Finding, episodes: &[Stall]) -> Markup {
    let gravity = match finding.severity {
        Severity::Critical => "bad",
        Severity::Warning => "doubt",
        Severity::Note => "plain",
    };
    let cited = Vec::from_iter(finding.system.iter().map(|evidence| evidence.text.as_str()));
    html! {
        article.finding {
            span.badge.(gravity) { (finding.severity.label()) }
            div {
                p { (prose(&finding.text)) }
                @if !cited.is_empty() { p.note { (sentence(&cited.join(" "))) } }
                (chain(finding))
                @if let Some(advice) = &finding.advice { p.next { b { "Next step: " } (prose(advice)) } }
                pre { (sentence(&finding.command)) }
                // The page is read on other machines, so it names no installed path.
                @if let Some(cause) = finding.cause {
                    p.note { "iotape's manual explains this cause: " code { (manual::CAUSES) "#" (<&str>::from(cause)) } }
                }
            }
            @if let Some(index) = episodes.iter().position(|it| tells(finding, it)) {
                button data-episode=(index) { "Show" }
            }
        }
    }
}

/// Each episode's account, which is hidden until it is chosen.
pub fn accounts(report: &Report, episodes: &[Stall]) -> Markup {
    let account = |stall: &Stall| match report.findings.iter().find(|it| tells(it, stall)) {
        Some(finding) => finding.text.clone(),
        None => format!("{} {}", stall.evidence, stall.harm()),
    };
    html! {
        #evidence aria-live="polite" {
            @for stall in episodes {
                article hidden {
                    h3 {
                        (<&str>::from(stall.cause))
                        @if stall.disk.is_some() { " on " (name(&stall.label())) }
                        " from " (time_of_day(stall.start_ns)) " to " (time_of_day(stall.end_ns))
                        ", for " (duration(stall.length_ns()))
                    }
                    p { (prose(&account(stall))) }
                }
            }
        }
    }
}

pub fn stall_table(report: &Report, episodes: &[Stall]) -> Markup {
    let worst = Vec::from_iter(report.stalls.iter().take(MAX_STALLS));
    let mut table = stalls::table(&worst);
    let ends = TextTable::default().words("end", &worst, |it| time_of_day(it.end_ns));
    table.columns.splice(1..1, ends.columns);
    let link = |row: usize, start: &str| {
        let index = episodes.iter().position(|it| identity(it) == identity(worst[row]));
        html! { button.link data-episode=[index] { (start) } }
    };
    html! {
        (blocks::table(&table, link))
        @if report.stalls.len() > MAX_STALLS {
            p.note {
                "Only the " (MAX_STALLS) " worst of " (count(report.stalls.len() as u64))
                " stalls are listed and marked. " code { "iotape stalls" } " lists them all."
            }
        }
    }
}
