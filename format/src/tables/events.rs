//! The tables of the `events` source. Each tracepoint has one, whose columns depend on the kernel.

use std::ops::Range;

use crate::layout::is_table_name;
use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, Rule};
use crate::schema::{Pattern, row};
use crate::{Column, Kind, Manifest, Row, Table, Text};

/// The source, and the columns that each of its tables begins with. No table has this name.
pub const EVENTS: Table<Hit> = Table::new("events");

/// The source's setting that lists its tracepoints, each as `GROUP:NAME`.
pub const TRACEPOINTS: &str = "tracepoints";

/// The numbers that cannot be an address, as a signed number, of the kernel or of a program's heap or
/// stack. Error codes are among them.
const NO_ADDRESSES: Range<i64> = -4095..1 << 40;

row! {
    Hit {
        time_ns: i64 = Varying => Figure,
        /// 0 on an idle CPU.
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        cpu: i64 = Repeating => Figure,
        stack: Option<i64> = Repeating => Hash,
    }
}

/// `GROUP_NAME` for `GROUP:NAME`, if a table can have that name.
pub fn table_of_tracepoint(tracepoint: &str) -> Option<String> {
    Some(tracepoint.replacen(':', "_", 1)).filter(|it| it != tracepoint && is_table_name(it))
}

/// The tracepoints that a recording has. In a redacted copy, one that was dropped is a mere word.
pub fn tracepoints(manifest: &Manifest) -> impl Iterator<Item = &str> {
    let listed = manifest.sources.get(EVENTS.name).and_then(|it| it.settings.get(TRACEPOINTS));
    listed.into_iter().flat_map(|list| list.split(',')).filter(|it| it.contains(':'))
}

/// The source that a table's rows are from, and under which their loss is counted.
pub fn source_of(table: &str) -> &str {
    let is_of_tracepoint = table.contains('_') && super::declared_columns(table).is_empty();
    if is_of_tracepoint { EVENTS.name } else { table }
}

/// A field's column has the field's name, unless a thread's column or a fleet's `host` has that.
pub fn name_of_field(field: &str) -> String {
    let is_taken = field == "host" || Hit::COLUMNS.iter().any(|column| column.name == field);
    if is_taken { format!("field_{field}") } else { field.into() }
}

impl Column {
    /// The column of a tracepoint's field. Any 64 bits are a value, so it has no nulls.
    pub fn of_field(name: &'static str, kind: Kind) -> Self {
        let (pattern, rule): (_, Rule) = match kind {
            Kind::Text => (Pattern::Repeating, Name("text")),
            _ => (
                Pattern::Varying,
                Class(|number| number * i64::from(NO_ADDRESSES.contains(&number))),
            ),
        };
        Self { name, kind, rule, nullable: false, pattern }
    }
}
