//! The values of `--from` and `--to`.

use std::ops::Range;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;

use crate::units;

const DAY_NS: i128 = 86_400_000_000_000;

/// Nanoseconds since the start of the recording, since the Unix epoch, or since midnight.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Offset(i128),
    Epoch(i128, Zone),
    TimeOfDay(i128, Zone),
}

/// Whether a time named its own zone. If not, it is in that of `--tz`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    Named,
    Readers,
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let offset = humantime::parse_duration(text.strip_prefix('+').unwrap_or(text));
        (offset.ok().map(|offset| Self::Offset(offset.as_nanos() as i128)))
            .or_else(|| Some(Self::Epoch(since_epoch(text)?, zone_of(text))))
            .or_else(|| {
                // Without a colon, a bare 12 would pass for noon.
                let time = text.contains(':').then(|| format!("1970-01-01T{text}"))?;
                Some(Self::TimeOfDay(since_epoch(&time)?, zone_of(&time)))
            })
            .ok_or("expected an offset such as 12.5s, or a time such as 14:03:07.5 or 2025-06-01T14:03:07+02:00")
    }
}

fn zone_of(text: &str) -> Zone {
    if text.parse::<Timestamp>().is_ok() { Zone::Named } else { Zone::Readers }
}

pub fn since_epoch(text: &str) -> Option<i128> {
    let time = text.parse().or_else(|_| format!("{text}Z").parse::<Timestamp>());
    time.ok().map(Timestamp::as_nanosecond)
}

impl Moment {
    /// A time of day means its first occurrence in the recording, or else the nearest outside it.
    pub fn resolve(self, extent: &Range<i64>) -> i64 {
        let (start, end) = (i128::from(extent.start), i128::from(extent.end));
        let ahead = |zone| {
            if zone == Zone::Named { 0 } else { i128::from(units::zone_offset_ns(extent.start)) }
        };
        let time = match self {
            Self::Offset(offset) => start + offset,
            Self::Epoch(time, zone) => time - ahead(zone),
            Self::TimeOfDay(time, zone) => {
                let after = start + (time - ahead(zone) - start).rem_euclid(DAY_NS);
                let before = after - DAY_NS;
                if after - end <= start - before { after } else { before }
            }
        };
        time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_resolve_against_a_recording_that_crosses_midnight() {
        let start = since_epoch("2025-06-01T23:59:50").unwrap() as i64;
        let extent = start..start + 60_000_000_000;
        let offset_ms =
            |text: &str| (text.parse::<Moment>().unwrap().resolve(&extent) - start) / 1_000_000;
        assert_eq!(offset_ms("12.5s"), 12_500);
        assert_eq!(offset_ms("23:59:55.25"), 5_250);
        assert_eq!(offset_ms("00:00:05"), 15_000);
        assert_eq!(offset_ms("23:59"), -50_000);
        assert_eq!(offset_ms("02:00:05+02:00"), 15_000);
        assert_eq!(offset_ms("2025-06-02 00:00:00"), 10_000);
        assert_eq!(offset_ms("2025-06-01T20:00:00-04:00"), 10_000);
    }

    #[test]
    fn a_number_needs_a_unit() {
        assert!("12".parse::<Moment>().is_err());
    }
}
