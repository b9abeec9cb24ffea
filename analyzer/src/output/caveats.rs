//! The words for caveats, and for how complete a recording is.

use std::fmt;

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::Section;
use crate::caveat::{Caveat, Held};
use crate::tape::Answer;
use crate::units;
use crate::units::counted;

const MAX_VALUES: usize = 10;

impl fmt::Display for Caveat {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoRows(title) => write!(to, "The recording holds no {title}."),
            Self::NoMatch(held) => {
                let held = Vec::from_iter(held.iter().map(describe)).join("; ");
                write!(to, "Nothing matches the filters. The recording holds {held}.")
            }
            Self::NoMatchInWindow(held) => {
                let held = Vec::from_iter(held.iter().map(describe)).join("; ");
                write!(
                    to,
                    "Nothing matches the filters. Near that time, the recording holds {held}."
                )
            }
            Self::NoMatchInInterval => write!(to, "Nothing matched in an interval."),
            Self::NoneCounted => {
                write!(to, "No row counts towards totals: add disk and op to --by to see them all.")
            }
            Self::LeftOut { figures, rows, noun, why } => {
                write!(to, "{figures} leave out {} {why}.", counted(*rows, noun))
            }
            Self::Gaps { figures, ns } => {
                write!(
                    to,
                    "{figures} leave out {} in which rows are missing.",
                    units::duration(*ns)
                )
            }
            Self::GapIntervals => {
                write!(to, "Intervals marked as gaps lack rows, so they hold more than is shown.")
            }
            Self::Filtered(effect) => write!(to, "Recording filters dropped rows, so {effect}."),
            Self::FirstRows { shown, all } => {
                let [shown, all] = [*shown, *all].map(units::count);
                write!(to, "These are the first {shown} of {all} rows.")
            }
            Self::Sampled(one_in) => write!(
                to,
                "One call in {} was recorded, so the figures are estimates. Record without --sample \
                 for exact ones.",
                units::count(*one_in)
            ),
            Self::About(title, caveat) => write!(to, "{title}: {caveat}"),
            Self::OfBase(caveat) => write!(to, "Base: {caveat}"),
            Self::Text(text) => to.write_str(text),
        }
    }
}

impl Serialize for Caveat {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

fn describe(held: &Held) -> String {
    match held {
        Held::Time { start_ns, length_ns } => {
            format!("{} from {}", units::duration(*length_ns), units::date_and_time(*start_ns))
        }
        Held::Values(key, values) => {
            let key = if key.ends_with("id") { key.to_uppercase() } else { key.to_string() };
            match units::list(values, MAX_VALUES).as_str() {
                "" => format!("no {key}s"),
                values => format!("the {key}s {values}"),
            }
        }
    }
}

/// The section that ends a page: its notes, and whether anything was lost.
pub fn closing<V>(Answer { recording, notes, .. }: &Answer<V>) -> Section {
    let section = notes.iter().fold(Section::default(), Section::text);
    if recording.is_nearly_complete() {
        return section
            .text(format!("The recording is nearly complete: {}.", recording.reasons[0]));
    } else if !recording.complete {
        return section.text("Warning: the recording is incomplete.").list(&recording.reasons);
    }
    section.text(match units::list(&recording.lacking_elsewhere, 8).as_str() {
        "" if recording.is_import => {
            "The capture shows no loss, though its tool can lose events without a sign.".into()
        }
        "" if recording.is_of_window => "Nothing was lost in or near this time.".into(),
        "" => "The recording is complete: nothing was lost.".into(),
        sources => {
            format!("Only rows of other sources are missing ({sources}): iotape info counts them.")
        }
    })
}

/// For a part of a page that has caveats of its own: a line for each, the most serious first.
pub fn lines<V>(Answer { recording, notes, .. }: &Answer<V>) -> Vec<String> {
    let reasons = recording.reasons.iter().map(|reason| format!("Incomplete: {reason}."));
    reasons.chain(notes.iter().map(Caveat::to_string)).collect()
}
