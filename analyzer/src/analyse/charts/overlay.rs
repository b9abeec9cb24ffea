//! Charts the runs of a comparison alike, so that they can be overlaid.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;
use iotape_format::tables::BLOCK;

use super::{Charts, Panel};
use crate::analyse::gate::{Match, Question, renamed};
use crate::analyse::stalls::{self, Stall};
use crate::load::{Filters, Part, Tape};

/// The most runs charted on each side. More lines could not be told apart.
const MAX_RUNS: usize = 3;

#[derive(Default)]
pub struct Overlay {
    /// Empty unless both sides have block I/O.
    pub traces: Vec<Trace>,
    pub notes: Vec<String>,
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
        let reversed = Vec::from_iter(question.matches.iter().map(Match::reversed));
        for (side, paths, matches) in
            [("base", base, &reversed[..]), ("new", new, question.matches)]
        {
            let mut filters = question.filters.clone();
            filters.disk.iter_mut().for_each(|disk| *disk = renamed(disk, matches));
            for (number, path) in (1..).zip(paths).take(MAX_RUNS) {
                let mut tape = Tape::open(path)?;
                if !tape.tables().contains_key(BLOCK.name) {
                    return Ok(Self::default());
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
            .extend((part == Part::Device).then(|| "Latencies are of device time alone.".into()));
        self.notes.extend(charts.notes.iter().map(|note| format!("{name}: {note}")));
        let offset_ns = panel.timeline.grid.span.start.abs_diff(tape.extent().start);
        let path = tape.path.display().to_string();
        self.traces.push(Trace { side, name, path, offset_ns, part, panel, stalls });
    }
}

fn chart(tape: &Tape, filters: &Filters, whole: Part) -> Result<(Charts, Vec<Stall>)> {
    let part = if whole == Part::Device { whole } else { tape.fullest_part() };
    let mut stalls = stalls::analyse(tape, filters, None)?.view.rows;
    stalls.sort_by_key(|stall| Reverse(stall.length_ns));
    Ok((Charts::overall(tape, filters, part)?, stalls))
}
