//! What the manifest says of a surveyed capture.

use std::collections::BTreeSet;

use iotape_format::Lack;
use iotape_format::manifest::{Disk, Import};

use super::census::Device;
use super::event::device_number;
use super::rebuild::Sight;
use super::survey::Survey;
use crate::files::base_and_cpu;
use crate::input::{Format, Input};
use crate::outline::Outline;

pub fn outline(survey: &Survey, sights: &[Sight], inputs: &[Input]) -> Outline {
    let tool = if inputs[0].format == Format::Blktrace { "blktrace" } else { "blkparse" };
    Outline {
        import: Import {
            tool: tool.into(),
            files: inputs.iter().map(|input| input.name.clone()).collect(),
            flaws: survey.flaws.clone(),
            ..Import::default()
        },
        lacks: lacks(survey, sights),
        disks: disks(survey, sights, inputs),
        span: survey.span.clone(),
        first_ns: survey.span.start,
        wall_clock_ns: survey.wall_clock_ns,
    }
}

fn lacks(survey: &Survey, sights: &[Sight]) -> BTreeSet<Lack> {
    let none = |has: fn(&Sight) -> bool| !sights.iter().any(has);
    let [no_queues, no_ends] = [none(|it| it.queues), none(|it| it.completes)];
    let lacks = [
        (Lack::QueueTime, none(|it| it.queues && (it.issues || it.is_bio_based))),
        (Lack::DeviceTime, none(Sight::has_device_time)),
        (Lack::FlushTime, no_queues || no_ends),
        (Lack::Merges, no_queues || no_ends && none(|it| it.issues)),
        (Lack::Tasks, no_queues),
        (Lack::ProcessIds, !no_queues),
        (Lack::Cgroups, true),
        (Lack::Errors, no_ends),
        (Lack::Unfinished, no_ends || survey.is_holed || none(|it| it.queues || it.issues)),
    ];
    lacks.into_iter().filter_map(|(lack, applies)| applies.then_some(lack)).collect()
}

fn disks(survey: &Survey, sights: &[Sight], inputs: &[Input]) -> Vec<Disk> {
    let devices = &survey.census.devices;
    let wishes = Vec::from_iter(devices.iter().map(|device| name(device, survey, inputs)));
    // A name that would fit two devices fits neither.
    let names = Vec::from_iter(devices.iter().zip(&wishes).map(|(device, wish)| {
        let is_unique = wishes.iter().filter(|other| *other == wish).count() == 1;
        wish.filter(|_| is_unique).map_or_else(|| device_number(device.number), Into::into)
    }));
    let any_is_timed = sights.iter().any(Sight::has_device_time);
    let disk = |((device, name), sight): ((&Device, &String), &Sight)| {
        let beneath = devices.iter().zip(&names).filter(|(lower, _)| {
            lower.number != device.number && lower.origins.contains(&device.number)
        });
        Disk {
            name: name.clone(),
            device: Some(device_number(device.number)),
            bio_based: sight.is_bio_based,
            untimed: any_is_timed && !sight.has_device_time(),
            beneath: beneath.map(|(_, name)| name.clone()).collect(),
            ..Disk::default()
        }
    };
    devices.iter().zip(&names).zip(sights).map(disk).collect()
}

/// A trace holds only numbers. Its files and blkparse's trailer bear the name.
fn name<'a>(device: &Device, survey: &'a Survey, inputs: &'a [Input]) -> Option<&'a str> {
    let name = match (&survey.totals[..], &survey.census.devices[..]) {
        ([], _) => base_and_cpu(&inputs[device.input].name)?.0,
        ([(name, _)], [_]) => name,
        (totals, _) => &totals.iter().find(|(_, events)| *events == device.events)?.0,
    };
    Some(name).filter(|name| !name.is_empty())
}
