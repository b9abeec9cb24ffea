//! Lays out the result of `iotape stages` as a page.

use serde::Serialize;

use super::{ABSENT, or_absent, parts};
use crate::analyse::Label;
use crate::analyse::stages::{Queue, Row, Stages, Traffic};
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units::{self, counted};

impl View for Stages {
    fn page(&self) -> Page {
        let section = |(rows, queue): (&[Row], &Queue)| {
            let table = Table::unbounded()
                .words("stage", rows, |row| row.stage.as_str().into())
                .distributions(rows, |row| row.distribution)
                .numbers("share", rows, |row| or_absent(row.share.map(units::percent)));
            Section::titled(parts::title(&queue.label)).table(table).facts(facts(queue))
        };
        self.rows.chunk_by(|a, b| a.label == b.label).zip(&self.queues).map(section).collect()
    }

    fn blank_row(&self) -> impl Serialize {
        Row { label: Label::blank(&self.by), ..Row::default() }
    }
}

fn facts(queue: &Queue) -> impl Iterator<Item = (&'static str, String)> {
    let traffic = &queue.traffic;
    let merges = |(ratio, bios)| format!("{ratio:.2} bios a request, {}", counted(bios, "bio"));
    let depth = |mean: Option<f64>, max: Option<u64>| {
        Some(format!("{:.2} on average, {} at most", mean?, units::count(max?)))
    };
    [
        ("Merges", queue.merge_ratio.zip(queue.bios).map(merges)),
        ("Depth in the kernel", depth(traffic.kernel_depth_mean, traffic.kernel_depth_max)),
        ("Depth on the device", depth(traffic.device_depth_mean, traffic.device_depth_max)),
        ("Busy", busy(traffic)),
        ("Seeks", seeks(traffic)),
    ]
    .into_iter()
    .map(|(name, fact)| (name, fact.unwrap_or_else(|| ABSENT.into())))
}

fn busy(traffic: &Traffic) -> Option<String> {
    let [busy, observed] = [traffic.busy_ns?, traffic.observed_ns].map(units::duration);
    Some(format!("{}, {busy} of {observed}", units::percent(traffic.busy_share?)))
}

fn seeks(traffic: &Traffic) -> Option<String> {
    let [median, mean] = [traffic.seek_p50_sectors?, traffic.seek_mean_sectors?]
        .map(|sectors| units::bytes(sectors.saturating_mul(512)));
    let sequential = units::percent(traffic.sequential_share?);
    Some(format!("median {median}, mean {mean}; {sequential} sequential"))
}
