//! Reads events on a second thread while the first one works on them.

use std::sync::mpsc::sync_channel;
use std::{mem, panic, thread};

use anyhow::Result;

use super::event::Event;

/// Enough that waking the other thread costs little, and few enough to stay in the cache.
const BATCH_EVENTS: usize = 1 << 12;
const WAITING_BATCHES: usize = 4;

/// Visits the events that `read` hands over, in their order. An error in either thread stops both.
pub fn each(
    read: impl FnOnce(&mut dyn FnMut(&Event) -> Result<()>) -> Result<()> + Send,
    mut visit: impl FnMut(&Event) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (sender, batches) = sync_channel(WAITING_BATCHES);
        let reading = thread::Builder::new().spawn_scoped(scope, move || {
            let mut batch = Vec::new();
            read(&mut |event| {
                batch.push(*event);
                if batch.len() == BATCH_EVENTS {
                    sender.send(mem::replace(&mut batch, Vec::with_capacity(BATCH_EVENTS)))?;
                }
                Ok(())
            })?;
            Ok(sender.send(batch)?)
        })?;
        for batch in batches {
            batch.iter().try_for_each(&mut visit)?;
        }
        reading.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use anyhow::{bail, ensure};

    use super::*;

    fn at(time_ns: i64) -> Event {
        Event { time_ns, ..Event::default() }
    }

    #[test]
    fn every_event_arrives_once_and_in_order() {
        let batch = BATCH_EVENTS as i64;
        for count in [0, 1, batch, 10 * batch + 1] {
            let mut times = Vec::new();
            let note = |event: &Event| {
                times.push(event.time_ns);
                Ok(())
            };
            each(|hand| (0..count).try_for_each(|ns| hand(&at(ns))), note).unwrap();
            assert_eq!(times, Vec::from_iter(0..count));
        }
    }

    #[test]
    fn an_error_on_either_side_is_the_result() {
        let unread = each(|_| bail!("cannot read"), |_| Ok(()));
        assert_eq!(unread.unwrap_err().to_string(), "cannot read");

        let fill = |event: &Event| {
            ensure!(event.time_ns < 5, "the disk is full");
            Ok(())
        };
        let unwritten = each(|hand| (0..i64::MAX).try_for_each(|ns| hand(&at(ns))), fill);
        assert_eq!(unwritten.unwrap_err().to_string(), "the disk is full");
    }
}
