//! Parses a policy's values: percentages, durations, counts, sizes, ops and parts.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use anyhow::Result;
use iotape_format::Op;
use iotape_format::tables::WaitReason;
use serde::de::{self, Deserialize, Deserializer, Visitor};

use crate::parse;
use crate::tables::block::Part;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Share(f64),
    Off,
}

#[derive(Clone, Copy)]
pub enum Limit {
    AtMost(u64),
    /// The allowed rise over the baseline, as a share of the baseline.
    Rise(f64),
}

pub struct Share(pub f64);
pub struct Nanos(pub u64);
pub struct Count(pub Limit);
pub struct Bytes(pub Limit);
pub struct OpName(pub Op);
pub struct PartName(pub Part);
pub struct ReasonName(pub &'static str);

/// Declares how each value type is parsed, from a TOML string or number alike.
macro_rules! read_as {
    ($($name:ident, $example:literal $(among $words:expr)?, $read:expr;)+) => {$(
        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let read: fn(&str) -> Option<Self> = $read;
                let words = std::iter::empty()$(.chain($words))?;
                read(text.trim()).ok_or_else(|| {
                    format!("{text:?} is not {}{}", $example, parse::suggestion(text, words))
                })
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any(Typed($example, PhantomData))
            }
        }
    )+};
}

read_as! {
    Threshold, "a percentage such as \"10%\", or \"off\"" among ["off"],
        |text| if text == "off" { Some(Self::Off) } else { share(text).map(Self::Share) };
    Share, "a percentage such as \"1%\"", |text| share(text).map(Self);
    Nanos, "a duration such as \"500us\" or \"5ms\"", |text| parse::duration_ns(text).ok().map(Self);
    Count, "a count such as 1000, or a rise such as \"+5%\"",
        |text| limit(text, text.parse().ok()).map(Self);
    Bytes, "a size such as \"64MiB\", or a rise such as \"+5%\"",
        |text| limit(text, iotape_format::parse_size(text).ok()).map(Self);
    OpName, "one of read, write, flush, device-flush, discard, zeroes, passthrough and other"
        among Op::ALL.iter().map(|op| op.as_str()), |text| Op::parse(text).map(Self);
    ReasonName, "a reason of `iotape waits`, such as journal, or \"*\""
        among WaitReason::ALL.iter().map(|reason| reason.as_str()),
        |text| WaitReason::parse(text).map(WaitReason::as_str).or((text == "*").then_some("*")).map(Self);
    PartName, "one of total, queue, device and flush"
        among Part::ALL.iter().map(|part| part.as_str()),
        |text| Part::ALL.into_iter().find(|part| part.as_str() == text).map(Self);
}

/// A bare 1 or 0.5 could be either a share or a percentage, so only 0 may go without the sign.
fn share(text: &str) -> Option<f64> {
    let percent = text.strip_suffix('%').or((text == "0").then_some(text))?;
    let percent: f64 = percent.trim_end().parse().ok()?;
    (percent.is_finite() && percent >= 0.0).then_some(percent / 100.0)
}

fn limit(text: &str, absolute: Option<u64>) -> Option<Limit> {
    // Without its plus, "105%" could as well mean a share of the baseline.
    let rise = || text.strip_prefix('+').filter(|rise| rise.ends_with('%')).and_then(share);
    if text.starts_with('+') { rise().map(Limit::Rise) } else { absolute.map(Limit::AtMost) }
}

struct Typed<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for Typed<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}
