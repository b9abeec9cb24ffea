//! Parsers for the formats of /proc and cgroup files. Values that are not numbers are skipped, and
//! counters that a newer kernel adds are kept.

use super::reading::{Values, intern};

/// Each device's values, and under `None` those of no device.
pub type Parsed = Vec<(Option<String>, Values)>;
pub type Parser = fn(&str) -> Parsed;

const CPU: &[&str] =
    &["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"];
#[rustfmt::skip]
const DISK: &[&str] = &[
    "reads", "reads_merged", "read_sectors", "read_ms",
    "writes", "writes_merged", "write_sectors", "write_ms",
    "in_flight", "busy_ms", "weighted_ms",
    "discards", "discards_merged", "discard_sectors", "discard_ms",
    "flushes", "flush_ms",
];
#[rustfmt::skip]
const INTERFACE: &[&str] = &[
    "rx_bytes", "rx_packets", "rx_errs", "rx_drop", "rx_fifo", "rx_frame", "rx_compressed", "rx_multicast",
    "tx_bytes", "tx_packets", "tx_errs", "tx_drop", "tx_fifo", "tx_colls", "tx_carrier", "tx_compressed",
];

/// cgroup v1 spells "no limit" as -1, or as the largest multiple of the page size.
const UNLIMITED_FROM: i64 = 1 << 62;

fn number(name: &'static str, word: &str) -> Option<(&'static str, Option<i64>)> {
    Some((name, if word == "max" { None } else { Some(word.parse().ok()?) }))
}

fn in_order<'a>(names: &[&'static str], words: impl Iterator<Item = &'a str>) -> Values {
    names.iter().zip(words).filter_map(|(name, word)| number(name, word)).collect()
}

/// Each line's first word, and the others.
fn lines(text: &str) -> impl Iterator<Item = (&str, std::str::SplitAsciiWhitespace<'_>)> {
    let words = text.lines().map(str::split_ascii_whitespace);
    words.filter_map(|mut words| Some((words.next()?, words)))
}

/// `name 1` or `Name: 1 kB`.
pub fn pairs(text: &str) -> Parsed {
    let values = lines(text)
        .filter_map(|(name, mut rest)| number(intern(name.trim_end_matches(':')), rest.next()?));
    vec![(None, values.collect())]
}

/// The line for all CPUs is left out: it jumps when one goes offline.
pub fn stat(text: &str) -> Parsed {
    let (mut parsed, mut others) = (Parsed::new(), Values::new());
    for (name, mut rest) in lines(text) {
        match name.strip_prefix("cpu") {
            Some("") => {}
            Some(_) => parsed.push((Some(name.into()), in_order(CPU, rest))),
            None => others.extend(rest.next().and_then(|total| number(intern(name), total))),
        }
    }
    parsed.push((None, others));
    parsed
}

/// The averages are in hundredths.
pub fn loadavg(text: &str) -> Parsed {
    let names = ["load1", "load5", "load15", "runnable", "threads"];
    vec![(None, in_order(&names, text.replace('.', "").split([' ', '/'])))]
}

/// The running averages are left out, since the totals give any average.
pub fn pressure(text: &str) -> Parsed {
    let totals = lines(text).filter_map(|(kind, mut rest)| {
        number(intern(kind), rest.find_map(|word| word.strip_prefix("total="))?)
    });
    vec![(None, totals.collect())]
}

pub fn buddyinfo(text: &str) -> Parsed {
    let zones = lines(text).filter_map(|(_, mut rest)| {
        let zone = format!("node{}/{}", rest.next()?.trim_end_matches(','), rest.nth(1)?);
        let free = |(order, word)| number(intern(&format!("order{order}")), word);
        Some((Some(zone), rest.enumerate().filter_map(free).collect()))
    });
    zones.collect()
}

/// The one name with a slash in it, cciss/c0d0, has a `!` in sysfs and in `block`.
pub fn diskstats(text: &str) -> Parsed {
    let disks = lines(text).filter_map(|(_, mut rest)| {
        Some((Some(rest.nth(1)?.replace('/', "!")), in_order(DISK, rest)))
    });
    disks.collect()
}

pub fn interfaces(text: &str) -> Parsed {
    let interface = |(name, rest): (&str, &str)| {
        (Some(name.trim().into()), in_order(INTERFACE, rest.split_ascii_whitespace()))
    };
    text.lines().filter_map(|line| line.rsplit_once(':')).map(interface).collect()
}

/// A line of names and then one of values, for each protocol. A counter's name is prefixed with its
/// protocol, as in nstat.
pub fn snmp(text: &str) -> Parsed {
    let (mut lines, mut values) = (lines(text), Values::new());
    while let (Some((protocol, names)), Some((_, words))) = (lines.next(), lines.next()) {
        let full = |name| intern(&[protocol.trim_end_matches(':'), name].concat());
        values.extend(names.zip(words).filter_map(|(name, word)| number(full(name), word)));
    }
    vec![(None, values)]
}

/// One number.
pub fn single(text: &str) -> Parsed {
    vec![(None, in_order(&["value"], text.split_ascii_whitespace()))]
}

pub fn limit(text: &str) -> Parsed {
    let is_set = |limit: &i64| (0..UNLIMITED_FROM).contains(limit);
    let limit = number("limit", text.trim()).map(|(name, limit)| (name, limit.filter(is_set)));
    vec![(None, Vec::from_iter(limit))]
}

pub fn cpu_max(text: &str) -> Parsed {
    vec![(None, in_order(&["limit", "period"], text.split_ascii_whitespace()))]
}

/// `8:0 rbps=1 wbps=max`. Linux 5.15 and 5.16 do not end the line of a device without figures, as in
/// `8:16 8:0 rbytes=1`, so each figure belongs to the last device before it.
pub fn keyed_by_device(text: &str) -> Parsed {
    let mut parsed = Parsed::new();
    for word in text.split_ascii_whitespace() {
        match (word.split_once('='), parsed.last_mut()) {
            (Some((key, value)), Some((_, values))) => values.extend(number(intern(key), value)),
            (None, _) if word.contains(':') => parsed.push((Some(word.into()), Values::new())),
            _ => {}
        }
    }
    parsed
}

/// `8:0 1`.
pub fn limit_by_device(text: &str) -> Parsed {
    lines(text).map(|(device, rest)| (Some(device.into()), in_order(&["limit"], rest))).collect()
}

/// `8:0 Read 1`, a line for each kind of I/O.
pub fn kinds_by_device(text: &str) -> Parsed {
    let mut parsed = Parsed::new();
    for (device, mut rest) in lines(text) {
        let (Some(kind @ ("Read" | "Write")), Some(word)) = (rest.next(), rest.next()) else {
            continue;
        };
        let value = number(intern(kind), word);
        match parsed.last_mut().filter(|(last, _)| last.as_deref() == Some(device)) {
            Some((_, values)) => values.extend(value),
            None => parsed.push((Some(device.into()), Vec::from_iter(value))),
        }
    }
    parsed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_that_share_a_line_of_io_stat_keep_their_own_figures() {
        let parsed = keyed_by_device("253:10 253:5 rbytes=7 wios=2\n8:0 rbytes=9\n7:1 7:0 ");
        let expected = [
            ("253:10", vec![]),
            ("253:5", vec![("rbytes", Some(7)), ("wios", Some(2))]),
            ("8:0", vec![("rbytes", Some(9))]),
            ("7:1", vec![]),
            ("7:0", vec![]),
        ];
        assert_eq!(parsed, expected.map(|(device, values)| (Some(device.into()), values)));
    }
}
