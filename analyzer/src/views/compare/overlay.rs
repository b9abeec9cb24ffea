//! Charts the runs of a comparison alike, so that they can be overlaid.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;

use super::work::{self, Waits};
use crate::caveat::Caveats;
use crate::diagnosis::stalls::{Stall, StallDetector};
use crate::gate::{Match, Question, renamed};
use crate::query::{Filters, Scan, Slices};
use crate::tables::block::Part;
use crate::tables::{BLOCK, WAITS};
use crate::tape::Tape;
use crate::views::charts::{Charts, Panel};
use crate::views::flame::Flames;
use crate::views::section::unless_refused;

/// The most runs charted on each side. More lines could not be told apart.
const MAX_RUNS: usize = 3;

#[derive(Default)]
pub struct Overlay {
    /// Empty unless both sides have block I/O.
    pub traces: Vec<Trace>,
    pub notes: Vec<String>,
    /// Of the first run of each side.
    pub waits: [Option<Waits>; 2],
    pub flames: [Flames; 2],
}

pub struct Trace {
    pub side: &'static str,
    /// The run's side, with a number if the side has several runs.
    pub name: String,
    pub path: String,
    /// From the recording's start to the time window's.
    pub offset_ns: u64,
    /// The part that the run's latencies measure.
    pub part: Part,
    pub panel: Panel,
    pub stalls: Vec<Stall>,
}

impl Overlay {
    /// `whole` is the part that the gate took for the whole latency.
    pub fn read(
        base: &[PathBuf],
        new: &[PathBuf],
        question: &Question,
        whole: Part,
    ) -> Result<Self> {
        let mut overlay = Self::default();
        let mut has_block = true;
        let reversed = Vec::from_iter(question.matches.iter().map(Match::reversed));
        let sides = [("base", base, &reversed[..]), ("new", new, question.matches)];
        for (index, (side, paths, matches)) in sides.into_iter().enumerate() {
            let disks = question.filters.get("disk").iter().map(|disk| renamed(disk, matches));
            let filters = question.filters.clone().with("disk", disks);
            for (number, path) in (1..).zip(paths).take(MAX_RUNS) {
                let mut tape = Tape::open(path, iotape_format::read::Intervals::All)?;
                if number == 1 {
                    (overlay.waits[index], overlay.flames[index]) =
                        tape.retry_without_damaged(|tape| threads(tape, &filters))?;
                }
                has_block &= BLOCK.is_in(&tape);
                if !has_block {
                    overlay.traces.clear();
                    continue;
                }
                let (charts, stalls) =
                    tape.retry_without_damaged(|tape| chart(tape, &filters, whole))?;
                let name = if paths.len() > 1 { format!("{side} {number}") } else { side.into() };
                overlay.add(side, name, &tape, charts, stalls);
            }
            if paths.len() > MAX_RUNS {
                let runs = paths.len();
                overlay.notes.push(format!("Charts show {MAX_RUNS} of the {runs} {side} runs."));
            }
        }
        Ok(overlay)
    }

    fn add(
        &mut self,
        side: &'static str,
        name: String,
        tape: &Tape,
        mut charts: Charts,
        stalls: Vec<Stall>,
    ) {
        let (panel, part) = (charts.panels.remove(0), charts.part);
        charts
            .notes
            .extend((part == Part::Device).then_some("Latencies are of device time alone."));
        self.notes.extend(charts.notes.iter().map(|note| format!("{name}: {note}")));
        let offset_ns = panel.timeline.grid.start_ns.abs_diff(tape.extent().start);
        let path = tape.path.display().to_string();
        self.traces.push(Trace { side, name, path, offset_ns, part, panel, stalls });
    }
}

fn threads(tape: &Tape, filters: &Filters) -> Result<(Option<Waits>, Flames)> {
    let (slices, notes) = (Slices::new(&filters.window(tape)?, []), &mut Caveats::default());
    let waits = WAITS.is_in(tape).then(|| unless_refused("", work::waits(tape, filters), notes));
    Ok((waits.transpose()?.flatten(), Flames::read(tape, filters, &slices, notes)?))
}

fn chart(tape: &Tape, filters: &Filters, whole: Part) -> Result<(Charts, Vec<Stall>)> {
    let part = if whole == Part::Device { whole } else { Part::fullest([tape]) };
    let scan = Scan::new(&BLOCK, tape, filters)?;
    let mut stalls = StallDetector::run(&scan)?.rows;
    stalls.sort_by_key(|stall| Reverse(stall.length_ns()));
    Ok((Charts::overall(&scan, part)?, stalls))
}
