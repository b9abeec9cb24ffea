//! The limits that end a recording: time, size, free space, the latency trigger and a step of the clock.

use std::time::Duration;

use anyhow::Result;
use iotape_format::EndCause;
use iotape_format::manifest::Ending;

use crate::clock::nanos;
use crate::config::Config;
use crate::tape::Tape;

/// How long recording goes on after the latency trigger, to show how the stall played out.
const AFTER_TRIGGER: Duration = Duration::from_secs(3);

/// Times that are further off than this would no longer match those of logs.
const MAX_CLOCK_STEP: Duration = Duration::from_secs(1);

pub struct Limits {
    goes_on: bool,
    duration: Option<Duration>,
    latency: Option<Duration>,
    triggered_at_ns: Option<i64>,
}

pub fn too_slow(latency: Duration) -> String {
    format!("an I/O or a wait took {latency:?} or more")
}

impl Limits {
    pub fn new(config: &Config) -> Self {
        Self {
            goes_on: config.goes_on(),
            duration: config.duration,
            latency: config.stop_on_latency,
            triggered_at_ns: None,
        }
    }

    /// How long the recording may go on, unless something else ends it.
    pub fn time_left(&self, elapsed_ns: i64) -> Duration {
        let left =
            |duration: Duration| duration.saturating_sub(Duration::from_nanos(elapsed_ns as u64));
        self.duration.map_or(Duration::MAX, left)
    }

    pub fn reached(&mut self, tape: &mut Tape) -> Result<Option<Ending>> {
        let elapsed_ns = tape.totals().elapsed_ns;
        let is_time_up = self.time_left(elapsed_ns).is_zero();
        if let Some(latency) = self.latency {
            if self.triggered_at_ns.is_none() && tape.latest_slow()?.is_some() {
                self.triggered_at_ns = Some(elapsed_ns);
            }
            if self.triggered_at_ns.is_some() {
                tape.keep_all();
            }
            let has_played_out = |at_ns| is_time_up || elapsed_ns - at_ns >= nanos(AFTER_TRIGGER);
            if self.triggered_at_ns.is_some_and(has_played_out) {
                return Ok(Some(Ending::clean(EndCause::Latency, too_slow(latency))));
            }
        }
        if is_time_up {
            return Ok(Some(Ending::clean(EndCause::Duration, "the time was up".into())));
        }
        if self.goes_on {
            let has_stepped = self.duration.is_none() && tape.clock().stepped() > MAX_CLOCK_STEP;
            return Ok(
                has_stepped.then(|| Ending::clean(EndCause::ClockStep, "the clock was set".into()))
            );
        }
        Ok(tape.space_running_out().map(|space| Ending::clean(space.cause, space.detail.into())))
    }
}
