//! One answer for each of several recordings, gathered into one JSON object or one CSV table.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::csv::{self, Csv};
use super::{Format, View, joined, json, to_json};
use crate::caveat::Caveat;
use crate::tape::{Answer, Completeness, Tape};

pub struct MultiTapeOutput {
    /// The title of the current recording.
    pub title: String,
    label: Map<String, Value>,
    /// The caveats of all the recordings.
    pub summary: Answer<()>,
    answers: Vec<Value>,
    rows: Vec<Value>,
    /// For CSV: the headers of every answer, since one recording may have more than another.
    headers: Vec<String>,
    lines: Vec<BTreeMap<String, String>>,
}

impl MultiTapeOutput {
    pub fn new() -> Self {
        let (title, label, notes, answers, rows, headers, lines) = Default::default();
        let summary = Answer { recording: Completeness::of_nothing(), view: (), notes };
        Self { title, label, summary, answers, rows, headers, lines }
    }

    pub fn begin_tape(&mut self, tape: &Tape) {
        self.title = tape.title();
        self.label.insert("host".into(), tape.host().as_str().into());
        self.label.insert("tape".into(), tape.path.to_string_lossy().into());
    }

    pub fn add(&mut self, answer: &Answer<impl View>, format: Format) -> Result<()> {
        self.summary.recording.add(&answer.recording, Some(&self.title));
        let titled = |note: &Caveat| Caveat::About(self.title.clone(), Box::new(note.clone()));
        self.summary.notes.extend(answer.notes.iter().map(titled));
        if format == Format::Csv {
            return self.add_lines(&answer.view);
        }
        let object = joined(json!({ "recording": answer.recording }), to_json(&answer.view)?);
        let object = self.labelled(joined(object, json!({ "notes": *answer.notes })));
        let rows = object["rows"].as_array().into_iter().flatten();
        self.rows.extend(Vec::from_iter(rows.map(|row| self.labelled(row.clone()))));
        self.answers.push(object);
        Ok(())
    }

    fn add_lines(&mut self, view: &impl View) -> Result<()> {
        let columns = view.columns();
        let own = csv::headers(&columns);
        for header in self.label.keys().chain(&own) {
            if !self.headers.contains(header) {
                self.headers.push(header.clone());
            }
        }
        view.each_row(|row| {
            for line in csv::lines(&columns, row) {
                let label = self.label.iter().map(|(key, value)| (key.clone(), csv::cell(value)));
                self.lines.push(own.iter().cloned().zip(line).chain(label).collect());
            }
            Ok(())
        })
    }

    pub fn add_failure(&mut self, why: &str) {
        self.summary.recording.complete = false;
        self.summary.recording.reasons.push(format!("{}: {why}", self.title));
    }

    pub fn draw_json(self, out: &mut dyn Write) -> io::Result<()> {
        let Self { summary: Answer { recording, notes, .. }, rows, answers, .. } = self;
        let all =
            json!({"recording": recording, "rows": rows, "answers": answers, "notes": *notes});
        json::write_safely(&format!("{all:#}\n"), out)
    }

    pub fn draw_csv(self, out: &mut dyn Write) -> io::Result<()> {
        let mut csv = Csv::new(out);
        csv.line(&self.headers)?;
        for line in &self.lines {
            csv.line(
                self.headers.iter().map(|header| line.get(header).map_or("", String::as_str)),
            )?;
        }
        csv.close()
    }

    /// The label comes first, and no key of the view's replaces it.
    fn labelled(&self, value: Value) -> Value {
        let mut labelled = self.label.clone();
        if let Value::Object(fields) = value {
            labelled.extend(fields.into_iter().filter(|(key, _)| !self.label.contains_key(key)));
        }
        labelled.into()
    }
}
