//! One flame graph for several recordings. Paths hold only names, so no PID or stack ID can be
//! mixed up.

use anyhow::{Result, ensure};

use super::paths::{Flame, Paths, Step, analyse};
use super::subject::FlameKind;
use crate::caveat::Caveats;
use crate::query::Filters;
use crate::tables::stacks::Symbols;
use crate::tape::{Answer, Completeness, Fleet};

/// With several recordings, each path begins with its host.
pub fn together(
    fleet: Fleet,
    filters: &Filters,
    subject: FlameKind,
    symbols: &Symbols,
) -> Result<Answer<Flame>> {
    if matches!(subject, FlameKind::Io(_)) {
        fleet.require_no_overlap()?;
    }
    let mut answers = fleet.each(|tape| analyse(tape, filters, subject, symbols))?;
    if !fleet.is_several() {
        return Ok(answers.remove(0));
    }
    let sampling = answers[0].view.sampling;
    let mut all = Answer {
        recording: Completeness::of_nothing(),
        view: Flame { subject, paths: Paths::default(), base: None, sampling },
        notes: Caveats::from_iter(
            fleet.overlap().map(|it| format!("{it}, so it may be drawn twice.")),
        ),
    };
    for (tape, Answer { recording, view, notes }) in fleet.tapes.iter().zip(answers) {
        ensure!(
            all.view.share_unit_with(&view),
            "{} was sampled on another event than the first: draw it by itself",
            tape.title()
        );
        all.recording.add(&recording, Some(&tape.title()));
        all.notes.extend(fleet.about(tape, notes));
        let root = Step { name: tape.host(), kernel: false };
        for (path, weight) in view.paths {
            *all.view.paths.entry([root].into_iter().chain(path).collect()).or_default() += weight;
        }
    }
    all.view.check_total()?;
    Ok(all)
}
