//! Keeps a finding about threads from standing before the finding that explains it.

use crate::diagnosis::losses::family;
use crate::diagnosis::report::{Finding, Kind};
use crate::diagnosis::stalls::{Cause, Party, Severity};
use crate::spans::{length_ns, within};

/// A lock's holder, or a slow function's thread, that lost this share of the time to something else
/// only passed the wait on.
const PASSED_ON: f64 = 0.25;

pub fn demote_symptoms(findings: &mut Vec<Finding>) {
    // The sources that follow threads tell more of a spent quota than the stall that it caused.
    let quotas = Vec::from_iter(
        findings.iter().filter(|it| it.kind == Kind::Cpu).filter_map(|it| it.culprit_cgroup),
    );
    findings.retain(|it| {
        (it.kind, it.cause) != (Kind::Stalls, Some(Cause::Cpu))
            || it.culprit_cgroup.is_none_or(|it| !quotas.contains(&it))
    });
    for index in 0..findings.len() {
        let Some(cause) = findings.iter().find(|cause| explains(cause, &findings[index])) else {
            continue;
        };
        let sentence = format!(" It follows from this: {}.", cause.clause);
        let symptom = &mut findings[index];
        (symptom.severity, symptom.advice) = (Severity::Note, None);
        symptom.text += &sentence;
    }
}

fn explains(cause: &Finding, symptom: &Finding) -> bool {
    let held_up = match (symptom.kind, symptom.victims.first()) {
        (Kind::Contention, _) => Party::new(symptom.culprit, symptom.culprit_title),
        (kind, Some(victim)) if kind > Kind::Cpu => victim.party,
        _ => return false,
    };
    let Some((own, other)) = symptom.span().zip(cause.span()) else { return false };
    let lost = cause.victims.iter().filter(|it| family(it.party).comm == family(held_up).comm);
    let lost_ns = lost
        .map(|it| it.lost_ns)
        .fold(0, u64::saturating_add)
        .min(length_ns(&within(&own, &other)));
    let needed_ns = length_ns(&own).min(symptom.lost_ns.unwrap_or(0));
    cause.severity != Severity::Note
        && cause.kind < symptom.kind
        && lost_ns as f64 >= PASSED_ON * needed_ns as f64
}
