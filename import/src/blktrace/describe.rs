//! Builds a capture's outline for the manifest, from what the first pass found.

use std::collections::BTreeSet;

use iotape_format::MissingField;
use iotape_format::manifest::{Disk, Import};

use super::event::device_number;
use super::event_counts::Device;
use super::first_pass::FirstPass;
use super::rebuild::ObservedFields;
use crate::files::base_and_cpu;
use crate::input::{Format, Input};
use crate::outline::Outline;

pub fn outline(
    first_pass: &FirstPass,
    observed_fields: &[ObservedFields],
    inputs: &[Input],
) -> Outline {
    let tool = match inputs[0].format {
        Format::Blktrace => "blktrace",
        Format::Tracepoints => "tracepoints",
        _ => "blkparse",
    };
    Outline {
        import: Import {
            tool: tool.into(),
            files: inputs.iter().map(|input| input.name.clone()).collect(),
            flaws: first_pass.flaws.clone(),
            ..Import::default()
        },
        lacks: lacks(first_pass, observed_fields),
        disks: disks(first_pass, observed_fields, inputs),
        span: first_pass.span.clone(),
        first_ns: first_pass.span.start,
        wall_clock_ns: first_pass.wall_clock_ns,
    }
}

fn lacks(first_pass: &FirstPass, observed_fields: &[ObservedFields]) -> BTreeSet<MissingField> {
    let none = |has: fn(&ObservedFields) -> bool| !observed_fields.iter().any(has);
    let [no_queues, no_ends] = [none(|it| it.queues), none(|it| it.completes)];
    let lacks = [
        (MissingField::QueueTime, none(|it| it.queues && (it.issues || it.is_bio_based))),
        (MissingField::DeviceTime, none(ObservedFields::has_device_time)),
        (MissingField::FlushTime, no_queues || no_ends),
        (MissingField::Merges, no_queues || no_ends && none(|it| it.issues)),
        (MissingField::Tasks, no_queues),
        (MissingField::ProcessIds, !no_queues),
        (MissingField::Cgroups, true),
        (MissingField::Errors, no_ends || first_pass.lacks_errors),
        (
            MissingField::Unfinished,
            no_ends || first_pass.is_holed || none(|it| it.queues || it.issues),
        ),
    ];
    lacks.into_iter().filter_map(|(lack, applies)| applies.then_some(lack)).collect()
}

fn disks(
    first_pass: &FirstPass,
    observed_fields: &[ObservedFields],
    inputs: &[Input],
) -> Vec<Disk> {
    let devices = &first_pass.event_counts.devices;
    let wishes = Vec::from_iter(devices.iter().map(|device| name(device, first_pass, inputs)));
    // A name that matches two devices is given to neither.
    let names = Vec::from_iter(devices.iter().zip(&wishes).map(|(device, wish)| {
        let is_unique = wishes.iter().filter(|other| *other == wish).count() == 1;
        wish.filter(|_| is_unique).map_or_else(|| device_number(device.number), Into::into)
    }));
    let any_is_timed = observed_fields.iter().any(ObservedFields::has_device_time);
    let disk = |((device, name), observed): ((&Device, &String), &ObservedFields)| {
        let beneath = devices.iter().zip(&names).filter(|(lower, _)| {
            lower.number != device.number && lower.origins.contains(&device.number)
        });
        Disk {
            name: name.clone(),
            device: Some(device_number(device.number)),
            bio_based: observed.is_bio_based,
            untimed: any_is_timed && !observed.has_device_time(),
            beneath: beneath.map(|(_, name)| name.clone()).collect(),
            ..Disk::default()
        }
    };
    devices.iter().zip(&names).zip(observed_fields).map(disk).collect()
}

/// A device's name. A trace holds only device numbers, so the name comes from the file names or
/// from blkparse's trailer.
fn name<'a>(device: &Device, first_pass: &'a FirstPass, inputs: &'a [Input]) -> Option<&'a str> {
    let name = match (&first_pass.totals[..], &first_pass.event_counts.devices[..]) {
        ([], _) => base_and_cpu(&inputs[device.input].name)?.0,
        ([(name, _)], [_]) => name,
        (totals, _) => &totals.iter().find(|(_, events)| *events == device.events)?.0,
    };
    Some(name).filter(|name| !name.is_empty())
}
