//! Draws a finding as a chain: who lost time, what they waited for, what held that up, and whose doing it was.

use maud::{Markup, html};

use crate::diagnosis::report::{Finding, Kind};
use crate::diagnosis::stalls::{Cause, Party, Victim};
use crate::frequencies::Frequencies;
use crate::merge::Merge;
use crate::output::elapsed;
use crate::output::html::text::name;
use crate::spans::length_ns;
use crate::units::duration;

/// The most lines of a link. The last of them stands for all the rest.
const LINES: usize = 4;

pub fn chain(finding: &Finding) -> Markup {
    let victims = Vec::from_iter(finding.victims.iter().filter(|it| it.lost_ns > 0));
    let (Some(main), Some(cause), Some(span)) = (victims.first(), finding.cause, finding.span())
    else {
        return html! {};
    };
    let mut waits = Frequencies::default();
    for victim in &victims {
        waits.merge(victim.reasons.clone());
        waits.add(stand_in(cause), victim.lost_ns.saturating_sub(victim.reasons.total()));
    }
    let waits = waits.ranked().into_iter().filter(|(_, ns)| *ns > 0);
    let lost_ns = victims.iter().map(|it| it.lost_ns).fold(0, u64::saturating_add);
    let culprit =
        finding.culprit.map(|comm| Party::new(Some(comm), finding.culprit_title).to_string());
    let cgroup = finding.culprit_cgroup.map(|cgroup| format!("cgroup {cgroup}"));
    let files = finding.files.iter().map(ToString::to_string);
    let mut blamed = culprit.iter().chain(&cgroup).cloned();
    let (first, at) = (blamed.next(), main.function.map(|function| format!("in {function}")));
    let mut about = Vec::from_iter(finding.disk.map(|disk| format!("on {disk}")));
    about.push(format!("lasted {}", duration(length_ns(&span))));
    about.extend(files.clone().filter(|_| first.is_none()));
    let role = match cause {
        Cause::Contention | Cause::Deadlock | Cause::FileLock => "Holder",
        Cause::CgroupLimit | Cause::Memory | Cause::Cpu if culprit.is_none() => "The limit of",
        _ => "Culprit",
    };
    html! {
        ol.chain aria-label="From victims to culprit" {
            (link("Who lost time", "", victims.iter().map(|it| (it.party.to_string(), it.lost_ns)), worst(main, victims.len() == 1, cause)))
            (link("Waiting for", "", waits.map(|(reason, ns)| (reason.into(), ns)), at))
            (link("Because of", "cost ", [(fault(finding, cause), lost_ns)], about))
            @if let Some(first) = first {
                (link(role, "cost ", [(first, lost_ns)], blamed.chain(files)))
            }
        }
    }
}

fn link(
    role: &str,
    verb: &str,
    losses: impl IntoIterator<Item = (String, u64)>,
    details: impl IntoIterator<Item = String>,
) -> Markup {
    let mut losses = Vec::from_iter(losses);
    if losses.len() > LINES {
        let rest = losses.split_off(LINES - 1);
        let ns = rest.iter().map(|(_, ns)| *ns).fold(0, u64::saturating_add);
        losses.push((format!("{} others", rest.len()), ns));
    }
    html! {
        li {
            small { (role) }
            @for (what, ns) in losses { div { b { (name(&what)) } " " span { (verb) (duration(ns)) } } }
            @for detail in details.into_iter().take(LINES) { small { (name(&detail)) } }
        }
    }
}

fn worst(victim: &Victim, is_alone: bool, cause: Cause) -> Option<String> {
    let what = victim.call.map_or("longest wait".into(), |call| format!("slowest {call}"));
    let whose = if is_alone { String::new() } else { format!(" of {}", victim.party) };
    let took = elapsed(
        victim.shown_worst_ns(),
        victim.is_stuck || matches!(cause, Cause::Hung | Cause::Deadlock),
    );
    let normal = victim.normal_ns.map(|ns| format!(", normally {}", duration(ns)));
    (victim.worst_ns > 0).then(|| format!("{what}{whose}: {took}{}", normal.unwrap_or_default()))
}

/// What was waited for, where no recorded sleep gives a reason.
fn stand_in(cause: Cause) -> &'static str {
    match cause {
        Cause::Contention | Cause::Deadlock => "a lock",
        Cause::Cpu => "a CPU",
        Cause::Function => "slow calls",
        _ => "block I/O",
    }
}

fn fault(finding: &Finding, cause: Cause) -> String {
    let words = match (cause, finding.ceiling) {
        (Cause::Journal, _) => "slow journal commits",
        (Cause::DirtyThrottling, _) => "too many dirty pages",
        (_, Some(ceiling)) => return format!("a disk at its cap of about {ceiling}"),
        (Cause::Hung, _) => "hung requests",
        (Cause::Flush, _) => "slow cache flushes",
        (Cause::HeavyWriter, _) => "large writes",
        (Cause::SlowRegion, _) => "a slow part of the disk",
        (Cause::DevicePause, _) => "a disk that paused",
        (Cause::Queue | Cause::Saturated, _) => "a long queue",
        (Cause::SlowDevice, _) => "a slow disk",
        (Cause::CgroupLimit, _) => "a cgroup's I/O limit",
        (Cause::Frozen, _) => "a frozen filesystem",
        (Cause::FileLock, _) => "a file's lock",
        (Cause::Memory, _) => "a shortage of memory",
        (Cause::Remote, _) => "a slow network or FUSE filesystem",
        (Cause::Cpu, _) if finding.culprit.is_none() && finding.culprit_cgroup.is_some() => {
            "a spent CPU quota"
        }
        (Cause::Cpu, _) => "busy CPUs",
        (Cause::Contention, _) if finding.kind == Kind::KernelLock => "a contended kernel lock",
        (Cause::Contention, _) => "a contended lock",
        (Cause::Deadlock, _) => "a deadlock",
        (Cause::Function, _) => "a function's slow tail",
        (Cause::Unexplained, _) => "something not recorded",
    };
    words.into()
}
