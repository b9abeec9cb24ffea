//! The faults in force, shared by the test and the thread that serves the disk.

use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Cap;
use crate::MIB;

/// Counts of answered requests. One that failed counts under its kind and under `errors`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Served {
    pub reads: u64,
    pub writes: u64,
    /// Includes write-zeroes, which the loop driver passes on in the same way.
    pub discards: u64,
    pub flushes: u64,
    pub errors: u64,
}

pub enum Request {
    Read(Range<u64>),
    Write(Range<u64>),
    Discard(Range<u64>),
    Flush,
}

impl Request {
    fn bytes(&self) -> Option<&Range<u64>> {
        match self {
            Self::Read(bytes) | Self::Write(bytes) | Self::Discard(bytes) => Some(bytes),
            Self::Flush => None,
        }
    }

    fn touches(&self, region: &Range<u64>) -> bool {
        self.bytes().is_some_and(|bytes| bytes.start < region.end && region.start < bytes.end)
    }
}

pub struct Periodic {
    pub nth: u64,
    pub delay: Duration,
    pub seen: u64,
}

#[derive(Default)]
pub struct Faults {
    pub service_time: Duration,
    pub time_per_mib: Duration,
    pub flush_time: Duration,
    pub slow_regions: Vec<(Range<u64>, Duration)>,
    pub error_regions: Vec<Range<u64>>,
    pub periodic: Option<Periodic>,
    pub paused_until: Option<Instant>,
    pub holds: u32,
    pub cap: Option<Cap>,
}

impl Faults {
    /// How long to wait before asking again, if no request may start now.
    fn stopped_for(&self) -> Option<Duration> {
        if self.holds > 0 {
            return Some(Duration::MAX);
        }
        self.paused_until?.checked_duration_since(Instant::now())
    }

    fn delay_for(&mut self, request: &Request) -> Duration {
        if matches!(request, Request::Flush) {
            return self.flush_time;
        }
        let bytes = request.bytes().map_or(0, |bytes| bytes.end - bytes.start);
        let mut delay = self.service_time + self.time_per_mib.mul_f64(bytes as f64 / MIB as f64);
        for (region, extra) in &self.slow_regions {
            if request.touches(region) {
                delay += *extra;
            }
        }
        if let Some(periodic) = &mut self.periodic {
            periodic.seen += 1;
            if periodic.seen.is_multiple_of(periodic.nth) {
                delay += periodic.delay;
            }
        }
        delay
    }
}

#[derive(Default)]
struct State {
    faults: Faults,
    served: Served,
    healings: u64,
}

impl State {
    /// Returns whether the request may succeed.
    fn count(&mut self, request: &Request) -> bool {
        let fails = self.faults.error_regions.iter().any(|region| request.touches(region));
        let served = &mut self.served;
        served.errors += u64::from(fails);
        match request {
            Request::Read(_) => served.reads += 1,
            Request::Write(_) => served.writes += 1,
            Request::Discard(_) => served.discards += 1,
            Request::Flush => served.flushes += 1,
        }
        !fails
    }
}

#[derive(Default)]
pub struct Script {
    state: Mutex<State>,
    changed: Condvar,
}

impl Script {
    pub fn edit(&self, change: impl FnOnce(&mut Faults)) {
        change(&mut self.lock().faults);
        self.changed.notify_all();
    }

    pub fn heal(&self) {
        let mut state = self.lock();
        state.faults = Faults::default();
        state.healings += 1;
        self.changed.notify_all();
    }

    pub fn served(&self) -> Served {
        self.lock().served
    }

    pub fn reset_counts(&self) {
        self.lock().served = Served::default();
    }

    pub fn wait_while_stopped(&self) {
        let mut state = self.lock();
        while let Some(time) = state.faults.stopped_for() {
            state = self.changed.wait_timeout(state, time).unwrap().0;
        }
    }

    /// Counts the request, and tells when it is to be answered and whether it may succeed.
    pub fn schedule(&self, request: &Request) -> (Instant, bool) {
        let mut state = self.lock();
        let cap = state.faults.cap.as_ref().zip(request.bytes());
        let start =
            cap.map_or_else(Instant::now, |(cap, bytes)| cap.admit(bytes.end - bytes.start));
        (start + state.faults.delay_for(request), state.count(request))
    }

    /// Takes as long as the script says, counts the request, and tells whether it may succeed.
    pub fn admit(&self, request: &Request) -> bool {
        self.wait_while_stopped();
        let mut state = self.lock();
        let (delay, healings) = (state.faults.delay_for(request), state.healings);
        if !delay.is_zero() {
            let not_healed = |state: &mut State| state.healings == healings;
            state = self.changed.wait_timeout_while(state, delay, not_healed).unwrap().0;
        }
        state.count(request)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
