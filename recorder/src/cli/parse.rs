//! Parses the values of options: durations, labels, functions and budgets.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use iotape_format::tables::{BLOCK, CPU, WAITS};

use crate::config::{EventSpec, FunctionSpec, LiveView, Unwind};

/// Keeps every sum of times far from overflow.
const MAX_DURATION: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A share of CPU time. `None` is `off`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget(pub Option<f64>);

pub fn label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write it as KEY=VALUE".into()),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration.is_zero() => Err("it must be longer than 0".into()),
        Ok(duration) if duration > MAX_DURATION => Err("it must be under 10 years".into()),
        Ok(duration) => Ok(duration),
        Err(error) => Err(format!("{error}; write it like 500ms, 60s or 10m")),
    }
}

pub fn unwind() -> impl TypedValueParser<Value = Unwind> {
    let method = |word: String| if word == "fp" { Unwind::Fp } else { Unwind::Dwarf };
    PossibleValuesParser::new(["fp", "dwarf"]).map(method)
}

pub fn live_view() -> impl TypedValueParser<Value = LiveView> {
    let views = [
        ("top", BLOCK.name),
        ("latency", BLOCK.name),
        ("waits", WAITS.name),
        ("profile", CPU.name),
    ];
    PossibleValuesParser::new(views.map(|(name, _)| name)).map(move |word| {
        let (name, source) = *views.iter().find(|it| it.0 == word).expect("clap has checked it");
        LiveView { name, source }
    })
}

pub fn event(text: &str) -> Result<EventSpec, String> {
    let (glob, filter) = match Vec::from_iter(text.trim().splitn(2, char::is_whitespace))[..] {
        [glob, rest] => {
            let filter = rest.trim().strip_prefix("if ");
            (glob, Some(filter.ok_or("write a filter as 'GROUP:NAME if FILTER'")?.trim().into()))
        }
        _ => (text.trim(), None),
    };
    match glob.contains(',') {
        true => Err("give each tracepoint an --event of its own".into()),
        false => Ok(EventSpec { glob: glob.into(), filter }),
    }
}

/// A symbol may hold colons, and so may a path, but only the path holds a slash after one.
pub fn function(text: &str) -> Result<FunctionSpec, &'static str> {
    let before_operator = text.split("operator/").next().unwrap_or(text);
    let name = before_operator.rfind('/').unwrap_or(0);
    match text[name..].find(':').map(|colon| (&text[..name + colon], &text[name + colon + 1..])) {
        Some((binary, symbol))
            if !binary.is_empty() && !symbol.is_empty() && !symbol.starts_with(':') =>
        {
            Ok(FunctionSpec { binary: binary.into(), symbol: symbol.into() })
        }
        _ => Err("write it as BINARY:SYMBOL, such as ./server:handle or libc:fsync"),
    }
}

/// The % sign is required, since a bare number could be a fraction or a percentage.
pub fn budget(text: &str) -> Result<Budget, &'static str> {
    match text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok()) {
        Some(percent) if percent > 0.0 && percent <= 100.0 => Ok(Budget(Some(percent / 100.0))),
        None if text == "off" => Ok(Budget(None)),
        _ => Err("write it as a percentage above 0% and up to 100%, such as 25%, or as off"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binary_ends_at_the_first_colon_of_its_name() {
        for (binary, symbol) in [
            ("libc", "fsync"),
            ("./db", "store::Log::append(char const*)"),
            ("/run/a:b/db", "<a::B as c::D>::e"),
            ("./db", "Path::operator/(std::string)"),
        ] {
            let expected = FunctionSpec { binary: binary.into(), symbol: symbol.into() };
            assert_eq!(function(&format!("{binary}:{symbol}")), Ok(expected));
        }
        for bad in ["fsync", ":fsync", "libc:", "store::append"] {
            assert!(function(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_budget_needs_its_sign() {
        assert_eq!((budget("25%"), budget("off")), (Ok(Budget(Some(0.25))), Ok(Budget(None))));
        assert!(["10", "0.1", "0%", "101%", "NaN%", "-5%"].iter().all(|bad| budget(bad).is_err()));
    }
}
