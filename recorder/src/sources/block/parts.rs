//! Converts an event's timestamps to a `Life`, which the format crate splits into latency parts.

use iotape_format::{Life, Op, Parts, State};

use super::wire::{Event, FUA, Flag, PREFLUSH};

/// For an unfinished event, `done` is the current time.
#[inline(always)]
pub fn parts_of(event: &Event, op: Op, state: State) -> Parts {
    let seen = |time: u64| (time != 0).then_some(time as i64);
    let queued = seen(event.queued).filter(|_| !event.has(Flag::EVENT_START_UNSEEN));
    let (done, lacks_end) = (event.done as i64, state == State::EndUnseen);
    if event.has(Flag::EVENT_BIO) {
        let has_end = !lacks_end && !event.has(Flag::EVENT_END_UNSEEN);
        return Parts::only_device(queued, has_end.then_some(done));
    }
    let (asks_preflush, asks_fua) = (event.opf & PREFLUSH != 0, event.opf & FUA != 0);
    let allocated = seen(event.allocated).map(|ns| ns.max(event.queued as i64));
    let has_ended = !lacks_end && state != State::Unfinished;
    let life = Life {
        queued,
        // A flush begins at G. Where the kernel did not stamp that, Q stands in for it.
        allocated: allocated.or(queued.filter(|_| asks_preflush && has_ended)),
        inserted: seen(event.inserted),
        issued: seen(event.issued),
        data_done: seen(event.data_done).or((lacks_end && asks_preflush).then_some(done)),
        done,
        asks_preflush,
        asks_fua,
        failed: event.error != 0,
        data_unseen: event.has(Flag::EVENT_SIZE_UNSEEN),
    };
    let mut parts = Parts::from_life(&life, op, state);
    if allocated.is_none() {
        (parts.q2g, parts.g2i) = (None, None);
    }
    if lacks_end && op != Op::Flush && event.data_done == 0 {
        parts.device = None;
    }
    if lacks_end && op != Op::DeviceFlush && (asks_preflush || asks_fua) {
        (parts.flush, parts.postflush) = (None, None);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A synthetic event with times Q, G, I, D, the data's C and the final C.
    fn event([queued, allocated, inserted, issued, data_done, done]: [u64; 6], opf: u32) -> Event {
        Event { queued, allocated, inserted, issued, data_done, done, opf, ..Event::default() }
    }

    fn split(event: Event, op: Op, state: State) -> [Option<i64>; 3] {
        let parts = parts_of(&event, op, state);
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
            ([100, 300, 0, 0, 0, 900], PREFLUSH, Op::Flush, [200, 0, 600]),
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
    fn an_unfinished_flush_without_a_request_is_queued() {
        for op in [Op::Flush, Op::Write] {
            let waiting = event([100, 0, 0, 0, 0, 900], PREFLUSH);
            assert_eq!(split(waiting, op, State::Unfinished), [800, 0, 0].map(Some));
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
    fn a_request_whose_end_was_missed_keeps_the_parts_before_it() {
        let cases = [
            ([100, 101, 0, 110, 0, 110], 0, Op::Read, [Some(10), None, Some(0)]),
            ([100, 101, 121, 125, 0, 125], PREFLUSH, Op::Write, [Some(5), None, None]),
            ([100, 101, 0, 105, 135, 135], FUA, Op::Write, [Some(5), Some(30), None]),
            ([100, 0, 0, 0, 0, 100], PREFLUSH, Op::Flush, [None, Some(0), None]),
            ([0, 0, 0, 110, 0, 110], PREFLUSH, Op::DeviceFlush, [Some(0), None, Some(0)]),
        ];
        for (times, opf, op, expected) in cases {
            assert_eq!(split(event(times, opf), op, State::EndUnseen), expected, "{times:?}");
        }
    }

    #[test]
    fn a_batchs_early_time_of_allocation_counts_as_q() {
        let parts = parts_of(&event([100, 90, 103, 110, 0, 150], 0), Op::Read, State::Done);
        assert_eq!([parts.q2g, parts.g2i, parts.queue], [0, 3, 10].map(Some));
    }

    #[test]
    fn a_request_that_the_driver_refused_spent_its_life_queued() {
        let refused = Event { error: 10, ..event([100, 101, 0, 0, 0, 150], 0) };
        assert_eq!(split(refused, Op::Read, State::Done), [50, 0, 0].map(Some));
    }

    #[test]
    fn a_negative_interval_is_flagged_and_never_wrapped() {
        let mut parts = parts_of(&event([100, 101, 0, 110, 0, 109], 0), Op::Read, State::Done);
        assert!(parts.drop_negative());
        assert_eq!([parts.queue, parts.device], [Some(10), None]);
        assert!(!parts.drop_negative());
    }
}
