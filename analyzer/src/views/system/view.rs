//! The result of `iotape system`.

use iotape_format::tables::SYSTEM;

use super::Options;
use super::gather::Gatherer;
use super::row::Row;
use crate::caveat::Caveats;
use crate::tables::system::{DISK, Each, Section};
use crate::tape::Tape;

pub struct System {
    /// From the first reading that was used to the last.
    pub start_ns: Option<i64>,

    pub end_ns: Option<i64>,

    pub interval_ns: Option<u64>,
    /// The files that these sections need and the kernel lacked.
    pub unavailable: Vec<String>,
    pub sections: Vec<Shown>,
}

pub struct Shown {
    pub section: &'static Section,
    pub rows: Vec<Row>,
    /// What to say in place of rows, if anything.
    pub absence: Option<&'static str>,
}

impl System {
    pub(super) fn new(
        tape: &Tape,
        gatherers: Vec<Gatherer>,
        options: &Options,
        notes: &mut Caveats,
    ) -> Self {
        let is_needed = |file: &&str| gatherers.iter().any(|it| it.section.files.contains(file));
        let missing = tape.setting(SYSTEM.name, "missing").unwrap_or_default().split(", ");
        let missing = Vec::from_iter(missing.filter(is_needed));
        notes.extend(unavailability(&missing));
        let spans = gatherers.iter().flat_map(|it| &it.rows).map(|row| &row.span);
        let (start_ns, end_ns) =
            (spans.clone().map(|span| span.start).min(), spans.map(|span| span.end).max());
        if start_ns.is_none() {
            notes.push(
                "There are no rows: a rate needs two readings in a row, within --from and --to, \
                 of something that passes the filters.",
            );
        }
        let shown = |Gatherer { section, rows, .. }| {
            let absence = match section.each {
                _ if section.files.iter().all(|file| missing.contains(file)) => {
                    Some("not available")
                }
                _ if start_ns.is_none() => None,
                DISK => Some("none was active"),
                _ if !options.names_sections() => None,
                Each::Device("interface") | Each::CgroupDisk => Some("none was active"),
                Each::Cgroup | Each::Process => Some("none was followed"),
                _ => Some("no readings"),
            };
            Shown { section, rows, absence }
        };
        Self {
            start_ns,

            end_ns,

            interval_ns: options.interval_ns,
            unavailable: missing.iter().map(ToString::to_string).collect(),
            sections: gatherers.into_iter().map(shown).collect(),
        }
    }
}

fn unavailability(files: &[&str]) -> Option<String> {
    let remedy = match files.iter().any(|file| file.starts_with("pressure/")) {
        true => " Pressure needs a kernel with CONFIG_PSI, and some need psi=1 at boot.",
        false => "",
    };
    let files = files.join(", ");
    (!files.is_empty()).then(|| format!("The recorded kernel did not offer {files}.{remedy}"))
}
