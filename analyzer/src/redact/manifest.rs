//! Copies the manifest, keeping only the keys that are listed.

use anyhow::Result;
use iotape_format::manifest::Redaction;
use iotape_format::{Diagnostic, Entry, Manifest, RecordingId};
use serde_json::Value;

use super::keys::{MANIFEST, Shape};
use super::rule::Rule;
use super::{Dropped, Names, columns, lists, words};
use crate::tape::Tape;

pub fn copy(
    tape: &Tape,
    id: RecordingId,
    names: &mut Names,
    dropped: &mut Dropped,
) -> Result<Entry> {
    // The copy is made from the parsed manifest. The stored JSON is walked only to report what else
    // it has.
    let stored = serde_json::from_slice(tape.manifest_json())?;
    Walk { names: &mut Names::new(), dropped }.copy(&stored, MANIFEST, "");
    let copy = Walk { names, dropped }.copy(&serde_json::to_value(tape.manifest())?, MANIFEST, "");
    let redacted = Some(Redaction { cut_off: tape.is_cut_off() });
    Ok(Entry::manifest(&Manifest {
        id: Some(id),
        redacted,
        ..serde_json::from_value(copy.into())?
    }))
}

struct Walk<'a> {
    names: &'a mut Names,
    dropped: &'a mut Dropped,
}

impl Walk<'_> {
    fn copy(&mut self, value: &Value, shape: Shape, path: &str) -> Option<Value> {
        Some(match (value, shape) {
            (Value::Null, _) => Value::Null,
            (Value::Array(all), _) => {
                all.iter().filter_map(|it| self.copy(it, shape, path)).collect()
            }
            (Value::Bool(_) | Value::Number(_), Shape::Value(Rule::Figure)) => value.clone(),
            (Value::String(text), Shape::Value(rule)) => rule.apply(text, self.names).into(),
            (Value::String(name), Shape::Table) if columns::rules_for(name).is_empty() => {
                return None;
            }
            (Value::String(_), Shape::Table) => value.clone(),
            (Value::Object(fields), _) => Value::Object(
                fields.iter().filter_map(|(key, it)| self.field(key, it, shape, path)).collect(),
            ),
            _ => return self.drop(path),
        })
    }

    fn field(
        &mut self,
        key: &str,
        value: &Value,
        of: Shape,
        path: &str,
    ) -> Option<(String, Value)> {
        let path = format!("{path}.{key}");
        let (key, shape) = match of {
            Shape::Labels => (self.names.replace("label", key), Shape::Value(Rule::Name("value"))),
            Shape::Diagnostics if Diagnostic::parse(key).is_some() => {
                (key.into(), Shape::Value(Rule::Figure))
            }
            Shape::Sources(shape) if words::is_source(key) => (key.into(), *shape),
            Shape::Object(listed) => match listed.iter().find(|it| lists::is_among(it.1, key)) {
                Some((shape, _)) => (key.into(), *shape),
                None => return self.drop(&path),
            },
            _ => return self.drop(&path),
        };
        Some((key, self.copy(value, shape, &path)?))
    }

    fn drop<T>(&mut self, path: &str) -> Option<T> {
        self.dropped.insert(format!("the manifest's {}", path.trim_start_matches('.')));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts that each key of `struct NAME` in the format's source, and of the structs that it
    /// holds, has a rule. Returns how many keys were checked.
    fn assert_decided(name: &str, shape: Shape) -> usize {
        let source = include_str!("../../../format/src/manifest.rs");
        let Some((_, body)) = source.split_once(&format!("pub struct {name} {{")) else { return 0 };
        let listed = match shape {
            Shape::Object(listed) | Shape::Sources(&Shape::Object(listed)) => listed,
            _ => panic!("decide on the keys of {name}"),
        };
        let lines = body.lines().take_while(|line| *line != "}");
        let fields = lines.filter_map(|line| line.trim().strip_prefix("pub ")?.split_once(": "));
        let check = |(key, kind): (&str, &str)| {
            let decision = listed.iter().find(|(_, keys)| lists::is_among(keys, key));
            let (shape, _) = decision.unwrap_or_else(|| panic!("decide on {name}.{key}"));
            let types = kind.split(|c: char| !c.is_alphanumeric());
            1 + types.map(|inner| assert_decided(inner, *shape)).sum::<usize>()
        };
        fields.map(check).sum()
    }

    #[test]
    fn every_declared_key_has_a_decision() {
        assert!(assert_decided("Manifest", MANIFEST) >= 77);
    }
}
