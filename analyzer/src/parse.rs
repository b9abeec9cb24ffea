//! Parses durations as people type them, and suggests a word for one that was mistyped.

use anyhow::Result;

pub fn duration_ns(text: &str) -> Result<u64, &'static str> {
    let duration =
        humantime::parse_duration(text).map_err(|_| "write it like 500us, 10ms or 1.5s")?;
    Ok(duration.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// The width of an `--interval`.
pub fn interval_ns(text: &str) -> Result<u64, &'static str> {
    Some(duration_ns(text)?).filter(|ns| *ns > 0).ok_or("it must be longer than 0")
}

/// `; did you mean write?` for a word that is near one of `known`, and otherwise nothing.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    /// The least Jaro similarity for a suggestion, the same as clap uses for options.
    const NEAR: f64 = 0.7;
    let scored = known.into_iter().map(|word| (strsim::jaro(&typed.to_lowercase(), word), word));
    let nearest =
        scored.filter(|(similarity, _)| *similarity > NEAR).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, word)| format!("; did you mean {word}?")).unwrap_or_default()
}

pub fn time_zone(text: &str) -> Result<jiff::tz::TimeZone, String> {
    let zone = match text {
        "local" => jiff::tz::TimeZone::try_system(),
        _ => jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text),
    };
    zone.map_err(|_| "expected a zone such as Europe/Paris, UTC, +02:00 or local".into())
}
