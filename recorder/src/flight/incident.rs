//! Groups slow I/O and waits into incidents, so that each is saved once.

const SECOND: i64 = 1_000_000_000;
/// An incident is over when nothing has been slow for this long, which is also its aftermath.
const QUIET_NS: i64 = 5 * SECOND;
/// A hang is saved when nothing new has joined it for this long.
const STUCK_NS: i64 = 30 * SECOND;
/// An incident that goes on is saved this often.
const LONGEST_NS: i64 = 600 * SECOND;

#[derive(Default)]
pub struct Incidents {
    open: Option<Incident>,
    /// The start of the latest slow event so far. Once that is saved, only later ones count, so a
    /// thread that stays stuck hides no new incident.
    latest_start_ns: Option<i64>,
}

struct Incident {
    began_ns: i64,
    last_new_ns: i64,
    last_slow_ns: i64,
    /// Events that began no later than this are those of earlier incidents.
    saved_until_ns: Option<i64>,
}

impl Incidents {
    /// Takes the start of the latest event that is slow now, and returns whether to save.
    pub fn advance(&mut self, now_ns: i64, latest_slow: Option<i64>) -> bool {
        if latest_slow > self.latest_start_ns {
            let saved_until_ns = std::mem::replace(&mut self.latest_start_ns, latest_slow);
            let new = Incident {
                began_ns: now_ns,
                last_new_ns: now_ns,
                last_slow_ns: now_ns,
                saved_until_ns,
            };
            self.open.get_or_insert(new).last_new_ns = now_ns;
        }
        let is_due = |incident: &mut Incident| {
            if latest_slow > incident.saved_until_ns {
                incident.last_slow_ns = now_ns;
            }
            now_ns - incident.last_slow_ns >= QUIET_NS
                || now_ns - incident.last_new_ns >= STUCK_NS
                || now_ns - incident.began_ns >= LONGEST_NS
        };
        self.open.take_if(is_due).is_some()
    }

    pub fn has_unsaved(&self) -> bool {
        self.open.is_some()
    }
}

#[cfg(test)]
mod tests {
    use std::ops::RangeInclusive;

    use super::*;

    /// The seconds at which it saves, given those in which each event is slow.
    fn saves(events: &[RangeInclusive<i64>]) -> Vec<i64> {
        let mut incidents = Incidents::default();
        let latest = |second| {
            events.iter().filter(|it| it.contains(&second)).map(|it| it.start() * SECOND).max()
        };
        (0..2000).filter(|&second| incidents.advance(second * SECOND, latest(second))).collect()
    }

    #[test]
    fn each_incident_is_saved_once_with_its_aftermath() {
        assert!(saves(&[]).is_empty());
        assert_eq!(saves(&[10..=10, 13..=14, 17..=30, 40..=40]), [35, 45]);
    }

    #[test]
    fn a_hang_is_saved_once_and_hides_no_later_incident() {
        assert_eq!(saves(&[10..=1500, 100..=101, 300..=1500, 400..=400]), [40, 106, 330, 405]);
    }

    #[test]
    fn an_incident_that_goes_on_is_saved_every_ten_minutes() {
        assert_eq!(saves(&Vec::from_iter((0..1300).map(|it| it..=it))), [600, 1201, 1304]);
    }
}
