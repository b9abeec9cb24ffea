//! A verdict as JUnit XML: a test case for each gated row, and one for the comparison as a whole.

use std::io::{self, Write};

use super::page::{opening, summary};
use super::sentence::account;
use crate::gate::{Judgement, Outcome, Row};
use crate::output::{printable, text};
use crate::tape::Answer;

struct Case {
    class: String,
    name: String,
    /// Unless the case passed: its element (`failure`, `error` or `skipped`) and message.
    trouble: Option<(&'static str, String)>,
}

pub fn draw(answer: &Answer<Judgement>, out: &mut impl Write) -> io::Result<()> {
    let Judgement { rows, reasons, base, .. } = &answer.view;
    let suite = if base.is_empty() { "iotape check" } else { "iotape compare" };
    // Inconclusive is an error, since CI systems show a skipped test as no cause for concern.
    let trouble = (!reasons.is_empty()).then(|| ("error", reasons.join("; ")));
    let mut cases = vec![Case { class: "iotape".into(), name: "conclusive".into(), trouble }];
    cases.extend(rows.iter().filter(|row| row.is_gated).map(case));

    let [failures, errors, skipped] = ["failure", "error", "skipped"].map(|element| {
        cases.iter().flat_map(|case| &case.trouble).filter(|(own, _)| *own == element).count()
    });
    let counts = format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, cases.len());
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="iotape" {counts}>"#)?;
    writeln!(out, r#"  <testsuite name="{suite}" {counts} skipped="{skipped}">"#)?;
    for Case { class, name, trouble } in &cases {
        write!(out, r#"    <testcase classname="{}" name="{}""#, escaped(class), escaped(name))?;
        match trouble.as_ref().map(|(element, message)| (element, escaped(message))) {
            None => writeln!(out, "/>")?,
            Some((element, message)) => writeln!(
                out,
                r#"><{element} message="{message}">{message}</{element}></testcase>"#
            )?,
        }
    }
    let mut words = Vec::new();
    text::draw([opening(&answer.view), summary(answer)].concat(), &mut words)?;
    let lines = Vec::from_iter(String::from_utf8_lossy(&words).lines().map(escaped));
    writeln!(out, "    <system-out>{}</system-out>", lines.join("\n"))?;
    writeln!(out, "  </testsuite>\n</testsuites>")
}

fn case(row: &Row) -> Case {
    let trouble = match row.verdict {
        Outcome::Regression => Some(("failure", account(row))),
        verdict if verdict.is_judged() => None,
        verdict => Some(match &row.reason {
            Some(reason) => ("error", reason.clone()),
            None => ("skipped", verdict.as_str().into()),
        }),
    };
    let kind = if row.is_budget { " budget" } else { "" };
    Case { class: row.subject.to_string(), name: format!("{}{kind}", row.measure()), trouble }
}

fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for character in printable(text).chars() {
        match character {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            // XML cannot hold these two characters.
            '\u{fffe}' | '\u{ffff}' => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}
