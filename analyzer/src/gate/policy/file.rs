//! Parses and validates the policy file.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::values::{Bytes, Count, Nanos, OpName, PartName, ReasonName, Share};
use super::{Budget, Limit, Policy, Rule, Selector, Threshold};
use crate::gate::model::{BLOCK, COMMAND, FUNCS, FUTEX, Metric, WAITS};
use crate::parse;
use crate::tables::block::Part;

const MAX_BYTES: u64 = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    threshold: Option<Threshold>,
    min_delta: Option<Nanos>,
    max_loss: Option<Share>,
    #[serde(default)]
    row: Vec<Spanned<RowEntry>>,
    #[serde(default)]
    budget: Vec<Spanned<BudgetEntry>>,
}

// Both entry types repeat the selector's keys, since serde cannot flatten and also refuse unknown
// keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[row]]")]
struct RowEntry {
    disk: Option<String>,
    op: Option<OpName>,
    function: Option<String>,
    lock: Option<String>,
    reason: Option<ReasonName>,
    comm: Option<String>,
    cgroup: Option<String>,
    metric: Option<Metric>,
    part: Option<PartName>,
    threshold: Option<Threshold>,
    min_delta: Option<Nanos>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[budget]]")]
struct BudgetEntry {
    disk: Option<String>,
    op: Option<OpName>,
    function: Option<String>,
    lock: Option<String>,
    reason: Option<ReasonName>,
    comm: Option<String>,
    cgroup: Option<String>,
    part: Option<PartName>,
    p50: Option<Nanos>,
    p90: Option<Nanos>,
    p95: Option<Nanos>,
    p99: Option<Nanos>,
    p999: Option<Nanos>,
    max: Option<Nanos>,
    stall_time: Option<Nanos>,
    errors: Option<Count>,
    ios: Option<Count>,
    bytes: Option<Bytes>,
    flushes: Option<Count>,
    calls: Option<Count>,
    waits: Option<Count>,
    wait_time: Option<Nanos>,
}

pub fn read(path: &Path) -> Result<Policy> {
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than the limit of 64 KiB");
    let Ok(text) = String::from_utf8(bytes) else { bail!("it is not UTF-8, as TOML must be") };
    // An empty file is more likely a failed copy than a wish for the defaults, and it would let
    // everything pass.
    ensure!(!text.trim_start_matches('\u{feff}').trim().is_empty(), "it is empty");
    let at = |offset: usize, message: &str| {
        let number = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        let line = text.lines().nth(number).unwrap_or_default().trim();
        let line = String::from_iter(line.trim_start_matches('\u{feff}').chars().take(60));
        let line = line.replace('\u{a0}', "<no-break space>");
        anyhow!("line {} (`{line}`): {message}", number + 1)
    };
    let file: File = toml::from_str(&text).map_err(|error| {
        at(error.span().map_or(0, |span| span.start), &with_hint(error.message()))
    })?;

    let mut policy = Policy::default();
    policy.set_defaults(file.threshold, file.min_delta.map(|ns| ns.0));
    policy.max_loss = file.max_loss.map_or(policy.max_loss, |share| share.0);
    for entry in file.row {
        let start = entry.span().start;
        policy.rules.push(entry.into_inner().rule().map_err(|why| at(start, why))?);
    }
    for entry in file.budget {
        let start = entry.span().start;
        policy.budgets.extend(entry.into_inner().budgets().map_err(|why| at(start, why))?);
    }
    Ok(policy)
}

fn with_hint(message: &str) -> String {
    let hints = [
        ("expected a sequence", "; write [[row]] and [[budget]] with two brackets"),
        ("map, expected a duration", "; p99.9 is spelled p999"),
    ];
    let hint = hints.iter().find(|(symptom, _)| message.contains(symptom));
    // serde quotes the word that it does not know, and then each that it expected.
    let mut quoted = message.split('`').skip(1).step_by(2);
    let hint = match quoted.next().filter(|_| message.starts_with("unknown ")) {
        Some(unknown) => parse::suggestion(unknown, quoted),
        None => hint.map_or("", |hint| hint.1).into(),
    };
    message.replace("unknown field", "unknown key") + &hint
}

/// Checks that an entry's keys go together: it is about block I/O, functions, locks or waits, and each has
/// keys of its own.
fn agree(
    selector: &Selector,
    part: Option<&PartName>,
    metrics: impl IntoIterator<Item = Metric>,
) -> Result<(), &'static str> {
    let (table, Selector { disk, op, name, comm, cgroup, .. }) = (selector.table(), selector);

    if name.iter().any(|(_, name)| name.is_empty() || name.trim() != name) {
        return Err("its function or lock is empty, or begins or ends with a space");
    }
    let has_part = part.is_some_and(|part| part.0 != Part::Total);
    if table == COMMAND {
        let is_narrowed = [disk, comm, cgroup].iter().any(|it| it.is_some())
            || (op.is_some() && metrics.into_iter().any(|metric| metric != Metric::Bytes));
        return match is_narrowed {
            true => Err("its metric is of the whole command; to narrow it, use a [[budget]]"),
            false => Ok(()),
        };
    }
    if table != BLOCK && (disk.is_some() || op.is_some() || has_part) {
        return Err("disk, op and part do not go with a function, a lock or a reason");
    }
    match metrics.into_iter().filter_map(Metric::tables).find(|own| !own.contains(&table)) {
        None => Ok(()),
        Some([FUNCS]) => Err("calls needs a function; function = \"*\" is all of them"),
        Some([COMMAND]) => {
            Err("its metric is the command's, and goes with no function, lock or reason")
        }
        Some([FUTEX, ..]) => {
            Err("waits and wait_time need a lock or a reason; \"*\" is all of them")
        }
        Some(_) => Err(
            "errors, stall_time, ios, bytes and flushes do not go with a function, a lock or a reason",
        ),
    }
}

/// The one key, if any, by which an entry names the series of a table besides `block`.
fn only_name(
    names: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Result<Option<(&'static str, String)>, &'static str> {
    let mut given = names.into_iter().filter_map(|(key, name)| Some((key, name?)));
    let first = given.next();
    given
        .next()
        .map_or(Ok(first), |_| Err("it names two of function, lock and reason; give each an entry"))
}

impl RowEntry {
    fn rule(self) -> Result<Rule, &'static str> {
        let Self {
            disk,
            op,
            function,
            lock,
            reason,
            comm,
            cgroup,
            metric,
            part,
            threshold,
            min_delta,
        } = self;
        let op = op.map(|op| op.0.as_str().into());
        let name = only_name([
            ("function", function),
            ("lock", lock),
            ("reason", reason.map(|it| it.0.into())),
        ])?;
        let tables = metric.and_then(Metric::tables).unwrap_or_default();
        let is_of_command = name.is_none() && tables.contains(&COMMAND);
        let selector = Selector { disk, op, name, comm, cgroup, is_of_command };
        agree(&selector, part.as_ref(), metric)?;

        if threshold.is_none() && min_delta.is_none() {
            return Err("it sets neither threshold nor min_delta");
        }
        if part.is_some() && metric.is_some_and(|metric| !metric.is_latency()) {
            return Err("part goes only with a percentile");
        }
        if selector.table() == WAITS && metric.is_some_and(|metric| !metric.is_latency()) {
            return Err(
                "with a reason, only a percentile is compared; give the others a [[budget]]",
            );
        }
        if min_delta.is_some() && metric.is_some_and(|metric| !metric.is_duration()) {
            return Err("min_delta goes only with a time");
        }
        let part = part.map(|part| part.0).unwrap_or_default();
        Ok(Rule {
            selector,
            metric,
            part,
            is_for_whole: part == Part::Total,
            threshold,
            min_delta_ns: min_delta.map(|ns| ns.0),
        })
    }
}

impl BudgetEntry {
    fn budgets(self) -> Result<Vec<Budget>, &'static str> {
        let Self { disk, op, function, lock, reason, comm, cgroup, part, .. } = self;
        let op = op.map(|op| op.0.as_str().into());
        let name = only_name([
            ("function", function),
            ("lock", lock),
            ("reason", reason.map(|it| it.0.into())),
        ])?;
        let selector = Selector { disk, op, name, comm, cgroup, is_of_command: false };
        let time = |ns: Option<Nanos>| ns.map(|ns| Limit::AtMost(ns.0));
        let limits = [
            (Metric::P50, time(self.p50)),
            (Metric::P90, time(self.p90)),
            (Metric::P95, time(self.p95)),
            (Metric::P99, time(self.p99)),
            (Metric::P999, time(self.p999)),
            (Metric::Max, time(self.max)),
            (Metric::StallTime, time(self.stall_time)),
            (Metric::Errors, self.errors.map(|count| count.0)),
            (Metric::Ios, self.ios.map(|count| count.0)),
            (Metric::Bytes, self.bytes.map(|bytes| bytes.0)),
            (Metric::Flushes, self.flushes.map(|count| count.0)),
            (Metric::Calls, self.calls.map(|count| count.0)),
            (Metric::Waits, self.waits.map(|count| count.0)),
            (Metric::WaitTime, time(self.wait_time)),
        ];
        let metrics = limits.iter().filter_map(|(metric, limit)| limit.map(|_| *metric));
        agree(&selector, part.as_ref(), metrics)?;
        let part = part.map(|part| part.0);
        let budgets = Vec::from_iter(limits.into_iter().filter_map(|(metric, limit)| {
            let part = metric.is_latency().then(|| part.unwrap_or_default());
            Some(Budget { selector: selector.clone(), metric, part, limit: limit? })
        }));
        if budgets.is_empty() {
            return Err("it sets no limit, such as p99 or errors");
        }
        if part.is_some() && budgets.iter().all(|budget| budget.part.is_none()) {
            return Err("part goes only with a latency");
        }
        Ok(budgets)
    }
}
