//! Copies the manifest, keeping only the keys that are listed.

use anyhow::Result;
use iotape_format::manifest::Redaction;
use iotape_format::redaction::manifest::{MANIFEST, Shape};
use iotape_format::redaction::{Rule, words};
use iotape_format::{Diagnostic, Entry, Manifest, RecordingId};
use serde_json::Value;

use super::{Dropped, Names, columns_to_keep, rule};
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
    Walk { tape, names: &mut Names::new(), dropped }.copy(&stored, MANIFEST, "");
    let copy =
        Walk { tape, names, dropped }.copy(&serde_json::to_value(tape.manifest())?, MANIFEST, "");
    let redacted = Some(Redaction { cut_off: tape.is_cut_off() });
    Ok(Entry::manifest(&Manifest {
        id: Some(id),
        redacted,
        ..serde_json::from_value(copy.into())?
    }))
}

struct Walk<'a> {
    tape: &'a Tape,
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
            (Value::String(text), Shape::Value(rule)) => {
                rule::apply(rule, false, text, self.names).into()
            }
            (Value::String(name), Shape::Table) if columns_to_keep(self.tape, name).is_empty() => {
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
            Shape::Sources(shape) if !columns_to_keep(self.tape, key).is_empty() => {
                (key.into(), *shape)
            }
            Shape::Object(listed) => match listed.iter().find(|it| words::is_among(it.1, key)) {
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
