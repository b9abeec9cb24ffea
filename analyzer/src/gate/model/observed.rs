//! Which fields a recording observed. An imported capture has fewer than the recorder does.

use iotape_format::MissingField;

use super::metric::Metric;
use crate::tables::block::Part;
use crate::tape::Tape;

/// What one recording observed.
#[derive(Clone, Copy)]
pub struct ObservedFields {
    pub queue: QueueTime,
    pub has_device_time: bool,
    pub has_flushes: bool,
    pub has_errors: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum QueueTime {
    Whole,
    LateStart,
    Unseen,
}

impl ObservedFields {
    pub fn from_tape(tape: &Tape) -> Self {
        let queue =
            match (tape.lacks(MissingField::QueueTime), tape.lacks(MissingField::EarlyQueueTime)) {
                (true, _) => QueueTime::Unseen,
                (false, true) => QueueTime::LateStart,
                (false, false) => QueueTime::Whole,
            };
        Self {
            queue,
            has_device_time: !tape.lacks(MissingField::DeviceTime),
            has_flushes: !tape.lacks(MissingField::FlushTime),
            has_errors: !tape.lacks(MissingField::Errors),
        }
    }

    /// The unobserved field, if any, that a budget on this metric needs. The rows hold 0 in its
    /// place, which would pass.
    pub fn lack_for(self, metric: Metric, part: Option<Part>) -> Option<&'static str> {
        match (metric, part) {
            (Metric::Errors, _) if !self.has_errors => Some("errors"),
            (Metric::StallTime, _) if !self.has_device_time => Some("stalls"),
            (Metric::Flushes, _) | (_, Some(Part::Flush)) if !self.has_flushes => Some("flushes"),
            _ => None,
        }
    }
}
