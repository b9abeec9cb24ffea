//! A thread that takes readings. A file of /proc can block behind a hung disk, and the drain must not.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use iotape_format::tables::SYSTEM_PERIOD_NS;

use super::reading::Reading;
use crate::clock::Clock;

const PERIOD: Duration = Duration::from_nanos(SYSTEM_PERIOD_NS as u64);
/// A reading that takes longer belongs to no one time, and would give wrong rates.
const MAX_READING_NS: i64 = SYSTEM_PERIOD_NS / 2;
const OVERDUE_NS: i64 = SYSTEM_PERIOD_NS * 3 / 2;
const MAX_WAITING: usize = 8;

pub struct Poller {
    /// Dropping this sender makes the thread take a last reading and end.
    running: Option<Sender<()>>,
    readings: Receiver<Reading>,
    received: VecDeque<Reading>,
    latest_ns: i64,
    has_missed: bool,
}

impl Poller {
    /// Reads now, and then once a period.
    pub fn start(clock: Clock, mut read: impl FnMut() -> Reading + Send + 'static) -> Result<Self> {
        let (running, stop) = channel();
        let (sender, readings) = sync_channel(MAX_WAITING);
        let mut read_in_time = move || {
            let time_ns = clock.now();
            let reading = Reading { time_ns, ..read() };
            (clock.now() - time_ns <= MAX_READING_NS).then_some(reading)
        };
        thread::Builder::new().name("iotape-system".into()).spawn(move || {
            let (mut due, mut is_last) = (Instant::now(), false);
            loop {
                let reading = read_in_time().or_else(&mut read_in_time);
                if reading.is_some_and(|reading| sender.send(reading).is_err()) || is_last {
                    return;
                }
                let now = Instant::now();
                while due <= now {
                    due += PERIOD;
                }
                is_last = stop.recv_timeout(due - now) != Err(RecvTimeoutError::Timeout);
            }
        })?;
        let (running, received) = (Some(running), VecDeque::new());
        Ok(Self { running, readings, received, latest_ns: clock.now(), has_missed: false })
    }

    pub fn wait_for_first(&mut self, longest: Duration) {
        self.received.extend(self.readings.recv_timeout(longest));
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    pub fn wait_for_last(&mut self, deadline: Instant) {
        loop {
            match self.readings.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(reading) => self.received.push_back(reading),
                Err(error) => return self.has_missed |= error == RecvTimeoutError::Timeout,
            }
        }
    }

    pub fn take(&mut self) -> Option<Reading> {
        let reading = self.received.pop_front().or_else(|| self.readings.try_recv().ok())?;
        self.has_missed |= reading.time_ns - self.latest_ns > OVERDUE_NS;
        self.latest_ns = reading.time_ns;
        Some(reading)
    }

    pub fn has_missed(&self, now_ns: i64) -> bool {
        self.has_missed || now_ns - self.latest_ns > 2 * OVERDUE_NS
    }
}
