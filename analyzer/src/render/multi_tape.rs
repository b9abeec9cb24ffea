//! One answer for each of several recordings, gathered into one JSON object or one CSV table.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::csv::{self, Csv};
use super::{Format, View, json};
use crate::analyse::Answer;
use crate::load::{Completeness, Tape};

pub struct MultiTapeOutput {
    /// The title of the current recording.
    pub title: String,
    label: Map<String, Value>,
    recording: Completeness,
    answers: Vec<Value>,
    rows: Vec<Value>,
    notes: Vec<String>,
    /// For CSV: the columns of every answer, since one recording may have more than another.
    columns: Vec<String>,
}

impl MultiTapeOutput {
    pub fn new() -> Self {
        let (title, label, answers, rows, notes, columns) = Default::default();
        Self { title, label, recording: Completeness::of_nothing(), answers, rows, notes, columns }
    }

    pub fn begin_tape(&mut self, tape: &Tape) {
        self.title = tape.title();
        self.label.insert("host".into(), tape.host().as_str().into());
        self.label.insert("tape".into(), tape.path.to_string_lossy().into());
    }

    pub fn add(&mut self, answer: &Answer<impl View>, format: Format) -> io::Result<()> {
        self.recording.add(&answer.recording, Some(&self.title));
        self.notes.extend(answer.notes.iter().map(|note| format!("{}: {note}", self.title)));
        let rows = if let Format::Csv = format {
            for name in csv::columns(&self.labelled(json!(answer.view.blank_row())))? {
                if !self.columns.contains(&name) {
                    self.columns.push(name);
                }
            }
            let mut lines = Vec::new();
            csv::each_line(&answer.view, |line| {
                lines.push(line.clone());
                Ok(())
            })?;
            lines
        } else {
            let answer = self.labelled(serde_json::to_value(answer)?);
            let rows = answer["rows"].as_array().cloned().unwrap_or_default();
            self.answers.push(answer);
            rows
        };
        let rows = Vec::from_iter(rows.into_iter().map(|row| self.labelled(row)));
        self.rows.extend(rows);
        Ok(())
    }

    pub fn add_failure(&mut self, why: &str) {
        self.recording.complete = false;
        self.recording.reasons.push(format!("{}: {why}", self.title));
    }

    /// The caveats of all the recordings.
    pub fn summary(&self) -> Answer<()> {
        Answer { recording: self.recording.clone(), view: (), notes: self.notes.clone() }
    }

    pub fn draw_json(self, out: &mut impl Write) -> io::Result<()> {
        let Self { recording, rows, answers, notes, .. } = self;
        let all = json!({"recording": recording, "rows": rows, "answers": answers, "notes": notes});
        json::draw(&all, false, out)
    }

    pub fn draw_csv(self, out: &mut impl Write) -> io::Result<()> {
        let mut csv = Csv::new(out);
        csv.table(&self.columns, &self.rows)?;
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
