//! What a segment's Parquet metadata says: which recording it is from, and the time that it covers.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::num::ParseIntError;
use std::time::SystemTime;

use parquet::file::metadata::KeyValue;
use serde::{Deserialize, Serialize};

const RECORDING_KEY: &str = "iotape.recording";
const START_KEY: &str = "iotape.start_ns";
const END_KEY: &str = "iotape.end_ns";
pub(crate) const KEYS: [&str; 3] = [RECORDING_KEY, START_KEY, END_KEY];

/// Tells a recording's segments from those of any other. It is stored as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RecordingId(pub u64);

impl RecordingId {
    pub fn random() -> Self {
        Self(RandomState::new().hash_one(SystemTime::now()))
    }
}

impl fmt::Display for RecordingId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl From<RecordingId> for String {
    fn from(id: RecordingId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RecordingId {
    type Error = ParseIntError;

    fn try_from(digits: String) -> Result<Self, ParseIntError> {
        u64::from_str_radix(&digits, 16).map(Self)
    }
}

/// The stretch of time in which a segment's rows finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start_ns: i64,
    pub end_ns: i64,
}

/// What the segments of one interval have in common, whatever their table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalMeta {
    /// `None` in a recording whose manifest has no `id`.
    pub recording: Option<RecordingId>,
    pub number: u64,
    pub span: Span,
}

impl IntervalMeta {
    /// The interval as Parquet key-value metadata. The number is left out, since it is the file's
    /// name.
    pub(crate) fn to_pairs(self) -> impl Iterator<Item = KeyValue> {
        let Span { start_ns, end_ns } = self.span;
        let times = [(START_KEY, start_ns.to_string()), (END_KEY, end_ns.to_string())];
        let id = self.recording.map(|id| (RECORDING_KEY, id.to_string()));
        times.into_iter().chain(id).map(|(key, value)| KeyValue::new(key.into(), value))
    }

    pub(crate) fn from_pairs(pairs: &[KeyValue], number: u64) -> Option<Self> {
        let value = |key| pairs.iter().find(|pair| pair.key == key)?.value.clone();
        let time = |key| value(key)?.parse().ok();
        let span = Span { start_ns: time(START_KEY)?, end_ns: time(END_KEY)? };
        let recording = value(RECORDING_KEY).and_then(|digits| digits.try_into().ok());
        (span.start_ns <= span.end_ns).then_some(Self { recording, number, span })
    }
}
