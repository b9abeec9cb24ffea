//! The `events` source: one row for each hit of the tracepoints that --event chose.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use iotape_format::manifest;
use iotape_format::tables::{EVENTS, STACKS, TRACEPOINTS};
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;

use crate::config::{Config, EventSpec};
use crate::perf::{self, Event, OpenError, Stream, Targets};
use crate::source::Source;
use crate::sources::sampled::{Layout, Sampled};
use crate::sources::shared::Shared;
use crate::tracepoints::{Catalogue, Field, Tracepoint};

/// Hits come in bursts, so the rings are sized for this many.
const RING_RECORDS: usize = 1 << 15;

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let (catalogue, targets) = (Catalogue::open()?, Targets::from_config(config)?);
    let namer = shared.namer(config)?.clone();
    let layout = Layout::of_tracepoint(config.records(STACKS.name).then_some(config.cpu.unwind));
    let (mut entry, mut events) = (manifest::Source::recorded(), Vec::new());
    let mut chosen = BTreeMap::<String, (Tracepoint, &EventSpec)>::new();
    // A tracepoint that has a filter keeps it, though a glob matches it too.
    let (filtered, plain) = config.events.iter().partition::<Vec<_>, _>(|it| it.filter.is_some());
    for spec in filtered.into_iter().chain(plain) {
        let names = catalogue.matching(&spec.glob)?;
        let mut refusals = Vec::new();
        for name in &names {
            let opened = catalogue.describe(name).and_then(|tracepoint| {
                if let Some((earlier, by)) = chosen.get(&tracepoint.table) {
                    ensure!(earlier.name == *name, "{} has its table's name", earlier.name);
                    let is_same = spec.filter.is_none() || by.filter == spec.filter;
                    ensure!(is_same, "it has two filters: join them with ||");
                    return Ok(());
                }
                events.push(open(&tracepoint, spec, layout, &targets)?);
                chosen.insert(tracepoint.table.clone(), (tracepoint, spec));
                Ok(())
            });
            match opened {
                Err(error) if error.is::<OpenError>() => return Err(error),
                Err(why) => refusals.push(format!("{name} cannot be recorded: {why:#}")),
                Ok(()) => {}
            }
        }
        // A glob passes over what cannot be recorded, as long as something is left.
        if refusals.len() == names.len() {
            bail!("{}", refusals[0]);
        }
        entry.warnings.append(&mut refusals);
    }
    let filtered = |(it, by): &(Tracepoint, &EventSpec)| {
        Some(format!("{} if {}", it.name, by.filter.as_ref()?))
    };
    let filters = Vec::from_iter(chosen.values().filter_map(filtered)).join("; ");
    let names = Vec::from_iter(chosen.values().map(|(it, _)| &*it.name)).join(",");
    entry.settings.insert(TRACEPOINTS.into(), names);
    entry.settings.extend((!filters.is_empty()).then(|| ("filters".into(), filters)));
    namer.expect(chosen.into_values().map(|(tracepoint, _)| tracepoint).collect());
    let stream = Stream::of(events, layout.ring_bytes(config, RING_RECORDS)?)?;
    Ok(Sampled::source(EVENTS.name, stream, layout, entry, config, shared.clock, namer))
}

/// An [`OpenError`] is one that any other tracepoint would meet too.
fn open(
    tracepoint: &Tracepoint,
    spec: &EventSpec,
    layout: Layout,
    targets: &Targets,
) -> Result<Event> {
    let counting = perf::attributes(PERF_TYPE_TRACEPOINT, tracepoint.id.into());
    let mut attributes = counting;
    attributes.__bindgen_anon_1.sample_period = 1;
    layout.ask(&mut attributes);
    let event = Event::sampling(attributes, targets).map_err(|error| match error {
        OpenError::Other(_) => error.into(),
        OpenError::Refused if Event::counting(counting, targets).is_ok() => {
            anyhow!("the kernel does not let it be sampled, since each sample would fire it again")
        }
        OpenError::Refused | OpenError::Unsupported(_) => anyhow!("{error}"),
    })?;
    if let Some(filter) = &spec.filter {
        if let Some(name) = compared_as_signed(filter, &tracepoint.fields) {
            bail!(
                "filters take {name} as unsigned: write '{name} & 0x80000000' for a negative one"
            );
        }
        let fields = Vec::from_iter(tracepoint.fields.iter().map(|it| &*it.name)).join(", ");
        event.set_filter(filter).with_context(|| {
            format!(
                "the kernel refuses the filter {filter:?}. Its fields are {fields}. Compare numbers \
                 with == != < > &, and text with == != ~, joined by && and ||"
            )
        })?;
    }
    Ok(event)
}

/// A system call's signed argument that the filter expects to be negative, which it would never be.
fn compared_as_signed<'a>(filter: &str, fields: &'a [Field]) -> Option<&'a str> {
    let filter = filter.replace(char::is_whitespace, "");
    let is_signed = |name: &&str| {
        let mut rests =
            filter.split(['(', ')', '&', '|', '!']).filter_map(|it| it.strip_prefix(*name));
        rests.any(|rest| rest == "<0" || rest == "<=0" || rest.contains('-'))
    };
    fields.iter().filter(|field| field.is_widened).map(|field| &*field.name).find(is_signed)
}
