//! Formats numbers, times and lists for people to read.

use std::sync::OnceLock;

use bytesize::ByteSize;
use iotape_format::FIRST_WALL_CLOCK_NS;
use jiff::Timestamp;
use jiff::tz::TimeZone;

static TIME_ZONE: OnceLock<TimeZone> = OnceLock::new();

/// Three significant digits: `41.0 µs`, `1.13 ms`, `290 ms`.
pub fn duration(ns: u64) -> String {
    let (scale, unit) = match ns {
        0 => return "0".into(),
        1..1_000 => return format!("{ns} ns"),
        1_000..999_500 => (1e3, "µs"),
        999_500..999_500_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    format!("{} {unit}", three_digits(ns as f64 / scale))
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

pub fn count(number: impl Into<u128>) -> String {
    let mut digits = number.into().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// `1 request`, `2,000 requests`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn rate(per_second: f64) -> String {
    if per_second < 99.95 { three_digits(per_second) } else { count(per_second.round() as u64) }
}

/// `None` if the whole is 0.
pub fn ratio(part: impl Into<u128>, whole: impl Into<u128>) -> Option<f64> {
    let whole = whole.into();
    (whole > 0).then(|| part.into() as f64 / whole as f64)
}

/// `None` if the time is unknown or 0.
pub fn per_second(amount: u64, ns: Option<u64>) -> Option<f64> {
    Some(amount as f64 * 1e9 / ns.filter(|ns| *ns > 0)? as f64)
}

pub fn bytes(bytes: u64) -> String {
    ByteSize(bytes).to_string().replace(".0 ", " ")
}

/// Only exactly 0 and 1 are shown as 0% and 100%.
pub fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".into(),
        100.0 if share < 1.0 => ">99%".into(),
        percent => format!("{percent}%"),
    }
}

/// The first few of `items`, and how many more there are.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {} more", named.join(", "), count(more as u64)),
    }
}

/// `a, b and c`.
pub fn sentence_list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items);
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// A clause with a capital and a full stop. It must not begin with a recorded name.
pub fn as_sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// `sda`, `dm-0 (vg-lv)`.
pub fn disk(name: &str, alias: Option<&str>) -> String {
    alias.map_or_else(|| name.into(), |alias| format!("{name} ({alias})"))
}

pub fn rfc3339(time_ns: i64) -> Option<String> {
    Some(format!("{:.9}", timestamp(time_ns)?))
}

pub fn date_and_time(time_ns: i64) -> String {
    clock(time_ns, "%Y-%m-%d %H:%M:%S%.3f %Z", 3)
}

pub fn time_of_day(time_ns: i64) -> String {
    clock(time_ns, "%H:%M:%S%.3f", 3)
}

pub fn second_of_day(time_ns: i64) -> String {
    clock(time_ns, "%H:%M:%S %Z", 1)
}

pub fn precise_time_of_day(time_ns: i64) -> String {
    clock(time_ns, "%H:%M:%S%.6f", 6)
}

/// What [`time_of_day`] gives this time in, for a heading: a zone such as `UTC`, or `offset`.
pub fn zone(time_ns: i64) -> String {
    if timestamp(time_ns).is_some() { clock(time_ns, "%Z", 0) } else { "offset".into() }
}

/// Sets the zone of the times that people read and type. JSON and CSV stay in UTC.
pub fn set_time_zone(zone: TimeZone) {
    let _ = TIME_ZONE.set(zone);
}

pub fn time_zone() -> TimeZone {
    TIME_ZONE.get().cloned().unwrap_or(TimeZone::UTC)
}

/// How far the zone's clocks are ahead of UTC at this time.
pub fn zone_offset_ns(time_ns: i64) -> i64 {
    timestamp(time_ns)
        .map_or(0, |time| i64::from(time_zone().to_offset(time).seconds()) * 1_000_000_000)
}

/// Without a wall clock, gives the offset as `--from` takes it: `+12.500s`.
fn clock(time_ns: i64, pattern: &str, decimals: usize) -> String {
    match timestamp(time_ns) {
        Some(time) => time.to_zoned_datetime(time_zone()).strftime(pattern).to_string(),
        None => {
            let fraction = format!("{:09}", time_ns % 1_000_000_000);
            format!("+{}.{}s", time_ns / 1_000_000_000, &fraction[..decimals])
        }
    }
}

fn timestamp(time_ns: i64) -> Option<Timestamp> {
    let time = Timestamp::from_nanosecond(time_ns.into()).expect("64 bits span 585 years");
    (!(0..FIRST_WALL_CLOCK_NS).contains(&time_ns)).then_some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_unit_boundaries() {
        let shown = [0, 999, 9_996, 41_000, 999_499, 999_500, 61_000_000_000].map(duration);
        assert_eq!(shown, ["0", "999 ns", "10.0 µs", "41.0 µs", "999 µs", "1.00 ms", "61.0 s"]);
    }

    #[test]
    fn counts_are_grouped_in_thousands() {
        let shown = [0u64, 999, 1_000, 123_456, 1_234_567].map(count);
        assert_eq!(shown, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn only_none_and_all_are_0_and_100_percent() {
        let shown = [0.0, 0.001, 0.5, 0.999, 1.0].map(percent);
        assert_eq!(shown, ["0%", "<1%", "50%", ">99%", "100%"]);
    }
}
