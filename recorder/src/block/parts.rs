//! Divides an event's life into queue, device and flush time. docs/block-layer.md has the rules.

use iotape_format::{Op, State};

use super::dialect::{FUA, PREFLUSH};
use super::wire::{Event, Flag};

/// `None` is a part that was not observed.
#[derive(Debug, Default, PartialEq)]
pub struct Parts {
    pub queue: Option<i64>,
    pub device: Option<i64>,
    pub flush: Option<i64>,
    pub q2g: Option<i64>,
    pub g2i: Option<i64>,
    pub postflush: Option<i64>,
}

impl Parts {
    /// For an unfinished event, `done` is the present.
    #[inline(always)]
    pub fn of(event: &Event, op: Op, state: State) -> Self {
        let seen = |time: u64| (time != 0).then_some(time as i64);
        let queued = seen(event.queued).filter(|_| !event.has(Flag::EVENT_START_UNSEEN));
        let (allocated, inserted, issued) =
            (seen(event.allocated), seen(event.inserted), seen(event.issued));
        let done = event.done as i64;
        let only_device = |device| Self {
            queue: Some(0),
            device,
            flush: Some(0),
            postflush: Some(0),
            ..Self::default()
        };
        if event.has(Flag::EVENT_BIO) {
            return only_device(between(
                queued,
                Some(done).filter(|_| !event.has(Flag::EVENT_END_UNSEEN)),
            ));
        }
        if op == Op::DeviceFlush {
            return only_device(between(issued, Some(done)));
        }

        // A request that is still waiting, or was refused, has truly not reached its later stages.
        // Any other that lacks one went through it unseen.
        let cut_short = Some(done)
            .filter(|_| queued.is_some() && (state == State::Unfinished || event.error != 0));
        let stages = Self {
            q2g: between(queued, allocated),
            g2i: between(allocated, inserted),
            ..Self::default()
        };
        let allocated = allocated.or(cut_short.filter(|_| inserted.or(issued).is_none()));
        if op == Op::Flush {
            let flush = between(allocated, Some(done));
            return Self {
                queue: between(queued, allocated),
                device: Some(0),
                flush,
                postflush: Some(0),
                ..stages
            };
        }

        let data_done = seen(event.data_done).unwrap_or(done);
        let issued = issued.or(cut_short.map(|_| data_done));
        let in_sequence = event.data_done != 0 || cut_short.is_some();
        let preflush = match queued {
            Some(_) if in_sequence && event.opf & PREFLUSH != 0 => {
                between(allocated, inserted.or(issued))
            }
            None if in_sequence || event.opf & (PREFLUSH | FUA) != 0 => None,
            _ => Some(0),
        };
        let postflush = Some(done - data_done).filter(|_| !event.has(Flag::EVENT_SIZE_UNSEEN));
        Self {
            queue: between(preflush, between(queued, issued)),
            device: between(issued, Some(data_done)),
            flush: preflush.zip(postflush).map(|(before, after)| before + after),
            postflush,
            ..stages
        }
    }

    /// Makes negative parts null, and returns whether there were any. The kernel's fast clock can
    /// step back a little while it is being adjusted.
    #[inline(always)]
    pub fn drop_negative(&mut self) -> bool {
        let parts = [
            &mut self.queue,
            &mut self.device,
            &mut self.flush,
            &mut self.q2g,
            &mut self.g2i,
            &mut self.postflush,
        ];
        parts
            .into_iter()
            .fold(false, |found, part| part.take_if(|time| *time < 0).is_some() | found)
    }
}

fn between(start: Option<i64>, end: Option<i64>) -> Option<i64> {
    Some(end? - start?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A synthetic event with times Q, G, I, D, the data's C and the final C.
    fn event([queued, allocated, inserted, issued, data_done, done]: [u64; 6], opf: u32) -> Event {
        Event { queued, allocated, inserted, issued, data_done, done, opf, ..Event::default() }
    }

    fn split(event: Event, op: Op, state: State) -> [Option<i64>; 3] {
        let parts = Parts::of(&event, op, state);
        [parts.queue, parts.device, parts.flush]
    }

    #[test]
    fn each_kind_of_row_divides_as_documented() {
        let cases = [
            ([100, 101, 103, 110, 0, 150], 0, Op::Read, [10, 40, 0]),
            ([100, 101, 0, 110, 0, 150], FUA, Op::Write, [10, 40, 0]),
            ([100, 101, 121, 125, 135, 165], PREFLUSH | FUA, Op::Write, [5, 10, 50]),
            ([100, 101, 0, 125, 135, 135], PREFLUSH, Op::Write, [1, 10, 24]),
            ([100, 101, 0, 105, 135, 165], FUA, Op::Write, [5, 30, 30]),
            ([100, 102, 0, 0, 0, 150], PREFLUSH, Op::Flush, [2, 0, 48]),
            ([0, 0, 0, 110, 0, 150], PREFLUSH, Op::DeviceFlush, [0, 40, 0]),
        ];
        for (times, opf, op, expected) in cases {
            assert_eq!(split(event(times, opf), op, State::Done), expected.map(Some), "{times:?}");
        }
    }

    #[test]
    fn an_unfinished_request_is_charged_to_the_stage_that_it_is_in() {
        let cases = [
            ([100, 0, 0, 0, 0, 900], 0, Op::Read, [800, 0, 0]),
            ([100, 101, 0, 110, 0, 900], 0, Op::Read, [10, 790, 0]),
            ([100, 101, 0, 0, 0, 900], PREFLUSH, Op::Write, [1, 0, 799]),
            ([100, 0, 0, 0, 0, 900], PREFLUSH, Op::Flush, [800, 0, 0]),
        ];
        for (times, opf, op, expected) in cases {
            assert_eq!(
                split(event(times, opf), op, State::Unfinished),
                expected.map(Some),
                "{times:?}"
            );
        }
    }

    #[test]
    fn what_was_not_observed_is_null() {
        assert_eq!(
            split(event([0, 0, 0, 110, 0, 150], 0), Op::Read, State::Partial),
            [None, Some(40), Some(0)]
        );
        assert_eq!(
            split(event([0, 0, 0, 110, 120, 150], 0), Op::Write, State::Partial),
            [None, Some(10), None]
        );
        assert_eq!(
            split(event([100, 101, 0, 0, 0, 150], 0), Op::Read, State::Done),
            [None, None, Some(0)]
        );
    }

    #[test]
    fn a_request_that_the_driver_refused_spent_its_life_queued() {
        let refused = Event { error: 10, ..event([100, 101, 0, 0, 0, 150], 0) };
        assert_eq!(split(refused, Op::Read, State::Done), [50, 0, 0].map(Some));
    }

    #[test]
    fn a_negative_interval_is_flagged_and_never_wrapped() {
        let mut parts = Parts::of(&event([100, 101, 0, 110, 0, 109], 0), Op::Read, State::Done);
        assert!(parts.drop_negative());
        assert_eq!([parts.queue, parts.device], [Some(10), None]);
        assert!(!parts.drop_negative());
    }
}
