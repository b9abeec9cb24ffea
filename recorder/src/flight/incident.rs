//! Groups slow moments into incidents, so that each is saved once.

const SECOND: i64 = 1_000_000_000;
/// An incident is over when nothing has been slow for this long, which is also its aftermath.
const QUIET_NS: i64 = 5 * SECOND;
/// An incident that goes on, such as a hang, is saved after this long.
const LONGEST_NS: i64 = 60 * SECOND;

#[derive(Default)]
pub struct Incidents(Option<Incident>);

struct Incident {
    began_ns: i64,
    last_slow_ns: i64,
    is_saved: bool,
}

impl Incidents {
    /// Returns whether to save now.
    pub fn advance(&mut self, now_ns: i64, is_slow: bool) -> bool {
        if is_slow {
            let new = Incident { began_ns: now_ns, last_slow_ns: now_ns, is_saved: false };
            self.0.get_or_insert(new).last_slow_ns = now_ns;
        }
        if let Some(over) = self.0.take_if(|it| now_ns - it.last_slow_ns >= QUIET_NS) {
            return !over.is_saved;
        }
        let lasting = self.0.as_mut().filter(|it| now_ns - it.began_ns >= LONGEST_NS);
        lasting.is_some_and(|it| !std::mem::replace(&mut it.is_saved, true))
    }

    pub fn has_unsaved(&self) -> bool {
        self.0.as_ref().is_some_and(|it| !it.is_saved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of ten minutes at which it saves.
    fn saves(is_slow: impl Fn(i64) -> bool) -> Vec<i64> {
        let mut incidents = Incidents::default();
        (0..600).filter(|&second| incidents.advance(second * SECOND, is_slow(second))).collect()
    }

    #[test]
    fn each_incident_is_saved_once_with_its_aftermath() {
        assert!(saves(|_| false).is_empty());
        assert_eq!(saves(|it| [10, 13, 17, 40].contains(&it)), [22, 45]);
        assert_eq!(saves(|it| (10..400).contains(&it) || it == 500), [70, 505]);
    }
}
