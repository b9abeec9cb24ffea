//! A capture's disks and time span, and the manifest that describes them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use iotape_format::manifest::{Disk, Ending, Import};
use iotape_format::{EndCause, FIRST_WALL_CLOCK_NS, FORMAT_VERSION, Manifest, MissingField};

/// The plausible wall-clock times. A host whose clock was never set gives an earlier time.
const WALL_CLOCKS: Range<i64> = 2 * FIRST_WALL_CLOCK_NS..i64::MAX - FIRST_WALL_CLOCK_NS;

/// What the first pass learnt. Times are on the capture's own clock.
pub struct Outline {
    pub import: Import,
    pub lacks: BTreeSet<MissingField>,
    pub disks: Vec<Disk>,
    pub span: Range<i64>,
    /// The time of the first event or line, and the wall clock then if the capture tells it.
    pub first_ns: i64,
    pub wall_clock_ns: Option<i64>,
}

impl Outline {
    pub fn rename(&mut self, renames: &[(String, String)]) -> Result<()> {
        for (old, new) in renames {
            let names = Vec::from_iter(self.disks.iter().map(|disk| disk.name.clone()));
            let number = Some(old.replace(',', ":"));
            let found =
                self.disks.iter().position(|disk| disk.name == *old || disk.device == number);
            let old = &names[found.with_context(|| {
                format!("there is no disk {old} to rename: the capture has {}", names.join(", "))
            })?];
            ensure!(old == new || !names.contains(new), "two disks cannot both be called {new}");
            for Disk { name, beneath, .. } in &mut self.disks {
                let mentions = beneath.iter_mut().chain([name]).filter(|name| *name == old);
                mentions.for_each(|name| name.clone_from(new));
            }
        }
        Ok(())
    }

    /// Returns what to add to the capture's times. `start_ns` overrides the capture's own wall
    /// clock.
    pub fn set_clock(&mut self, start_ns: Option<i64>) -> Result<i64> {
        ensure!(
            self.span.end.abs_diff(self.span.start) < FIRST_WALL_CLOCK_NS.unsigned_abs(),
            "the capture's times span more than a year, so some of them are damaged"
        );
        ensure!(
            start_ns.is_none_or(|ns| WALL_CLOCKS.contains(&ns)),
            "--start must lie between the years 1972 and 2260"
        );
        if let Some(ns) = start_ns.or(self.wall_clock_ns).filter(|ns| WALL_CLOCKS.contains(ns)) {
            return Ok(ns.wrapping_sub(self.first_ns));
        }
        self.lacks.insert(MissingField::WallClock);
        Ok(-self.span.start)
    }

    pub fn into_manifest(self, offset_ns: i64) -> Manifest {
        let [start_ns, end_ns] =
            [self.span.start, self.span.end].map(|ns| ns.wrapping_add(offset_ns));
        let rfc3339 = |ns: i64| {
            let time = UNIX_EPOCH + Duration::from_nanos(ns.unsigned_abs());
            humantime::format_rfc3339_nanos(time).to_string()
        };
        let has_clock = !self.lacks.contains(&MissingField::WallClock);
        let [start, end] =
            if has_clock { [start_ns, end_ns].map(rfc3339) } else { Default::default() };
        let lacks = self.lacks.iter().map(|lack| lack.as_str().into()).collect();
        Manifest {
            format_version: FORMAT_VERSION,
            writer: concat!("iotape import ", env!("CARGO_PKG_VERSION")).into(),
            start_ns,
            end_ns,
            start,
            end,
            ended: Some(Ending {
                cause: EndCause::Import.into(),
                clean: true,
                ..Ending::default()
            }),
            disks: self.disks,
            import: Some(Import { lacks, ..self.import }),
            ..Manifest::default()
        }
    }
}
