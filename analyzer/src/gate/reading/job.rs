//! Reduces a recording's COMMAND to the figures that the gate compares.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::work::{Site, Work, base_name};
use crate::gate::model::{Facet, Figure, FigureKey, Job, Metric};
use crate::merge::{Merge, merged};
use crate::query::{Filters, Scan};
use crate::spans::length_ns;
use crate::tables::cpu::Sample;
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::{BLOCK, CPU, ThreadRow, WAITS};
use crate::tape::{Name, Tape, lost_rows};

/// How many functions name a code path.
const PATH_DEPTH: usize = 3;

/// The kernel's accounts are of the whole command, so they are left out if it `is_narrowed` by a filter.
pub fn read(tape: &Tape, work: Work, is_narrowed: bool) -> Result<Job> {
    let usage = tape.manifest().ended.as_ref().and_then(|ending| ending.usage);
    let run_ns = usage.map_or(length_ns(&tape.extent()), |usage| usage.run_ns);
    let mut job = Job {
        account: usage
            .filter(|_| !is_narrowed)
            .map(|it| (it.written_bytes.max(work.requests.awaited_bytes), it.dirtied_bytes)),
        has_all_writes: tape.manifest().options.sync,
        run_ns,
        ..Job::default()
    };
    let flushes = work.flushes();
    let Work { requests, sleeps, .. } = work;
    if BLOCK.is_in(tape) {
        let [ios, flushes_key] = [Metric::Ios, Metric::Flushes].map(|it| FigureKey::new(it, &[]));
        for key in [FigureKey::bytes("read"), FigureKey::bytes("write"), ios, flushes_key.clone()] {
            let own = requests.sites.iter().filter(|((metric, op, _), _)| {
                (*metric, *op) == (key.metric, key.subject.get("op"))
            });
            let figure = placed(tape, own.map(|((.., site), amount)| (*site, *amount)))?;
            job.figures.insert(key, figure);
        }
        let figure = job.figures.entry(flushes_key).or_default();
        figure.merge(sleeps.syncs);
        // Those gave it its places, but are no count of flushes.
        (figure.value, figure.unsure, figure.at_most) =
            (flushes.0, flushes.1, flushes.0 + flushes.1);
    }
    let asleep_ns = sleeps.times.values().map(|it| it.value).fold(0, u64::saturating_add);
    job.storage_ns = requests.awaited_ns.max(asleep_ns).min(run_ns);
    if tape.tables().get(WAITS.name).is_some_and(|table| table.is_intact()) {
        let unsure = unseen_sleeps_ns(tape, asleep_ns / sleeps.count.max(1))?;
        let places = merged(sleeps.times.values().map(|it| it.places.clone()));
        job.figures.insert(
            FigureKey::new(Metric::WaitTime, &[]),
            Figure { value: asleep_ns, unsure, at_most: 0, places },
        );
        for ((call, reason), figure) in sleeps.times {
            let keys = call.map(|call| ("call", call.as_str())).into_iter();
            let keys = Vec::from_iter(keys.chain([("reason", reason.as_str())]));
            job.figures.insert(FigureKey::new(Metric::WaitTime, &keys), figure);
        }
    }
    if !is_narrowed {
        job.figures.insert(FigureKey::new(Metric::RunTime, &[]), Figure::of(run_ns));
        let cpu = cpu_time(tape, usage.map(|usage| usage.cpu_ns))?;
        job.figures.extend(cpu.map(|figure| (FigureKey::new(Metric::CpuTime, &[]), figure)));
    }
    Ok(job)
}

fn placed(tape: &Tape, sites: impl Iterator<Item = (Site, u64)> + Clone) -> Result<Figure> {
    let ids = sites.clone().filter_map(|((.., stack), _)| stack);
    let (stacks, mut figure) = (Stacks::load(tape, ids, &Symbols::default())?, Figure::default());
    for ((comm, file, stack), amount) in sites {
        let path = stacks.path(stack, PATH_DEPTH);
        figure.add(
            amount,
            [(Facet::Comm, comm), (Facet::File, file.map(base_name)), (Facet::Path, path)],
        );
    }
    Ok(figure)
}

/// The time of the sleeps that have no row. They were too short for one, or were lost.
fn unseen_sleeps_ns(tape: &Tape, mean_ns: u64) -> Result<u64> {
    let source = tape.manifest().sources.get(WAITS.name);
    let short_ns = source.and_then(|it| it.diagnostics.get("short_sleeps_ns")).copied();
    let lost = lost_rows(tape)?.into_iter().filter(|lost| lost.source == Name::new(WAITS.name));
    Ok(lost
        .map(|lost| lost.count.saturating_mul(mean_ns))
        .fold(short_ns.unwrap_or(0), u64::saturating_add))
}

/// Samples show where the time went. They stand in for its amount where there is no `account_ns`.
fn cpu_time(tape: &Tape, account_ns: Option<u64>) -> Result<Option<Figure>> {
    if !CPU.is_in(tape) || !tape.manifest().options.follows_command() {
        return Ok(account_ns.map(Figure::of));
    }
    let add = |sites: &mut FxHashMap<Site, u64>, row: &ThreadRow<Sample>| {
        sites.entry((Some(row.thread.comm), None, row.stack)).or_default().merge(1);
    };
    let sites = Scan::new(&CPU, tape, &Filters::default())?.fold_rows(add).finish()?;
    let samples = placed(tape, sites.iter().map(|(site, count)| (*site, *count)))?;
    let frequency = tape.setting(CPU.name, "frequency").and_then(|it| it.parse().ok());
    let sampled_ns =
        samples.value.saturating_mul(1_000_000_000).checked_div(frequency.unwrap_or(0));
    Ok(account_ns.or(sampled_ns).map(|value| Figure { value, ..samples }))
}
