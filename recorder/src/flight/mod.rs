//! The flight recorder: when to save the recent past, and what follows a save.

mod hooks;
mod incident;

use std::time::Duration;

use anyhow::Result;

use crate::config::Config;
use crate::limits::too_slow;
use crate::output::SaveRequest;
use crate::tape::Tape;
pub use hooks::Hooks;
use incident::Incidents;

/// Looking for requests that hang reads the whole table of states.
const CHECK_NS: i64 = 90_000_000;

/// `--save-on-latency`.
pub struct Trigger {
    latency: Duration,
    incidents: Incidents,
    checked_ns: i64,
    last_saved_ns: Option<i64>,
}

impl Trigger {
    pub fn new(config: &Config) -> Option<Self> {
        let latency = config.saves.on_latency?;
        Some(Self { latency, incidents: Incidents::default(), checked_ns: 0, last_saved_ns: None })
    }

    /// Returns a save, if one is due.
    pub fn check(&mut self, tape: &mut Tape) -> Result<Option<SaveRequest>> {
        let now_ns = tape.clock().now();
        if now_ns - self.checked_ns < CHECK_NS {
            return Ok(None);
        }
        self.checked_ns = now_ns;
        let is_due = self.incidents.advance(now_ns, tape.latest_slow()?);
        if self.incidents.has_unsaved() {
            tape.keep_all();
        }
        Ok(is_due.then(|| self.request(now_ns)))
    }

    /// The same at the stop, which leaves no time for an aftermath.
    pub fn finish(mut self, tape: &mut Tape) -> Result<Option<SaveRequest>> {
        let is_due = self.incidents.advance(tape.clock().now(), tape.latest_slow()?);
        Ok((is_due || self.incidents.has_unsaved()).then(|| self.request(tape.clock().now())))
    }

    fn request(&mut self, now_ns: i64) -> SaveRequest {
        SaveRequest { why: too_slow(self.latency), new_from_ns: self.last_saved_ns.replace(now_ns) }
    }
}
