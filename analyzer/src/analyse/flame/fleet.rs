//! One flame graph for several recordings. Paths hold only names, so no PID or stack ID can be
//! mixed up.

use anyhow::{Result, ensure};

use super::{Flame, FlameKind, Options, Paths, Step};
use crate::analyse::Answer;
use crate::load::{Completeness, Filters, Fleet};

/// With several recordings, each path begins with its host.
pub fn together(
    fleet: Fleet,
    filters: &Filters,
    subject: FlameKind,
    options: &Options,
) -> Result<Answer<Flame>> {
    if matches!(subject, FlameKind::Io(_)) {
        fleet.require_no_overlap()?;
    }
    let mut answers = fleet.each(|tape| super::analyse(tape, filters, subject, options))?;
    if !fleet.is_several() {
        return Ok(answers.remove(0));
    }
    let sampling = answers[0].view.sampling;
    let mut all = Answer {
        recording: Completeness::of_nothing(),
        view: Flame { subject, paths: Paths::default(), base: None, sampling },
        notes: Vec::from_iter(fleet.overlap().map(|it| format!("{it}, so it may be drawn twice."))),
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
