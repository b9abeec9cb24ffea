//! A view's `rows`, with the same keys as in JSON. Nested keys are joined: `queue_p99_ns`.

use std::io::{self, Write};

use serde_json::Value;

use super::View;
use super::escape::inert;

pub fn draw(view: &impl View, out: &mut impl Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let blank = fields(&serde_json::to_value(view.blank_row())?);
    writer.write_record(blank.iter().map(|(name, _)| inert(name)))?;
    for row in serde_json::to_value(view)?["rows"].as_array().into_iter().flatten() {
        writer.write_record(fields(row).into_iter().map(|(_, cell)| cell))?;
    }
    // The csv crate's errors would hide a closed pipe, so it never writes to one.
    out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
}

fn fields(object: &Value) -> Vec<(String, String)> {
    let mut flat = Vec::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) => flat.extend(
                fields(value).into_iter().map(|(inner, cell)| (format!("{name}_{inner}"), cell)),
            ),
            Value::Null => flat.push((name.clone(), String::new())),
            Value::Number(number) => flat.push((name.clone(), number.to_string())),
            Value::String(text) => flat.push((name.clone(), inert(text))),
            other => flat.push((name.clone(), inert(&other.to_string()))),
        }
    }
    flat
}
