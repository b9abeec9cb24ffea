//! A layout for people, free of any one medium. Its strings are raw: renderers escape them.

use crate::units;

pub type Page = Vec<Section>;

#[derive(Clone, Default)]
pub struct Section {
    pub title: Option<String>,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub enum Block {
    Text(String),
    /// Text that is never wrapped, so that `head -1` and a CI log give all of it.
    Line(String),
    List(Vec<String>),
    /// A shell command, which is never wrapped.
    Command(String),
    /// Labels with their values.
    Facts(Vec<(String, String)>),
    Table(TextTable),
}

impl Section {
    pub fn titled(title: impl ToString) -> Self {
        Self { title: Some(title.to_string()), blocks: Vec::new() }
    }

    pub fn text(self, text: impl ToString) -> Self {
        self.with(Block::Text(text.to_string()))
    }

    pub fn line(self, text: impl ToString) -> Self {
        self.with(Block::Line(text.to_string()))
    }

    pub fn list(self, items: impl IntoIterator<Item: ToString>) -> Self {
        self.with(Block::List(items.into_iter().map(|item| item.to_string()).collect()))
    }

    pub fn command(self, command: impl ToString) -> Self {
        self.with(Block::Command(command.to_string()))
    }

    pub fn facts(self, facts: impl IntoIterator<Item = (impl ToString, String)>) -> Self {
        let facts = facts.into_iter().map(|(label, value)| (label.to_string(), value));
        self.with(Block::Facts(facts.collect()))
    }

    pub fn table(self, table: TextTable) -> Self {
        self.with(Block::Table(table))
    }

    /// Says how many of `items` a table of the first `shown` leaves out.
    pub fn remainder<T>(self, items: &[T], shown: usize) -> Self {
        match items.len().saturating_sub(shown) {
            0 => self,
            more => self.text(format!("and {more} more, which --format json lists")),
        }
    }

    fn with(mut self, block: Block) -> Self {
        self.blocks.push(block);
        self
    }
}

/// Built a column at a time, so that each heading stands beside what fills it.
#[derive(Clone, Default)]
pub struct TextTable {
    pub columns: Vec<Column>,
    /// Each row stays on one line, however wide that makes the table.
    pub unbounded: bool,
}

#[derive(Clone)]
pub struct Column {
    pub heading: String,
    pub is_numeric: bool,
    /// The cells, end to end, since a series can have millions.
    text: String,
    ends: Vec<usize>,
}

impl TextTable {
    pub fn unbounded() -> Self {
        Self { columns: Vec::new(), unbounded: true }
    }

    pub fn words<R>(self, heading: &str, rows: &[R], cell: impl Fn(&R) -> String) -> Self {
        self.column(heading, false, rows.iter().map(cell))
    }

    pub fn numbers<R>(self, heading: &str, rows: &[R], cell: impl Fn(&R) -> String) -> Self {
        self.column(heading, true, rows.iter().map(cell))
    }

    /// A count that is usually 0, and is shown only if some row has one.
    pub fn rare_counts<R>(self, heading: &str, rows: &[R], count: impl Fn(&R) -> u64) -> Self {
        let cell = |row: &R| Some(count(row)).filter(|count| *count > 0).map(units::count);
        self.numbers(heading, rows, |row| cell(row).unwrap_or_default()).unless_blank()
    }

    /// Drops the last column if it has nothing to show.
    pub fn unless_blank(mut self) -> Self {
        self.columns.pop_if(|column| column.text.is_empty());
        self
    }

    pub fn column(
        mut self,
        heading: &str,
        is_numeric: bool,
        cells: impl Iterator<Item = String>,
    ) -> Self {
        let (mut text, mut ends) = (String::new(), Vec::new());
        for cell in cells {
            text += &cell;
            ends.push(text.len());
        }
        self.columns.push(Column { heading: heading.into(), is_numeric, text, ends });
        self
    }

    pub fn height(&self) -> usize {
        self.columns.first().map_or(0, |column| column.ends.len())
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = &str> {
        self.columns.iter().map(move |column| column.cell(row))
    }
}

impl Column {
    pub fn cell(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

/// What is shown for a value that is not known.
pub const ABSENT: &str = "-";

pub fn or_absent(value: Option<impl ToString>) -> String {
    value.map_or_else(|| ABSENT.into(), |value| value.to_string())
}

pub fn duration(ns: Option<u64>) -> String {
    or_absent(ns.map(units::duration))
}

/// A request's time, of which some or all may not have been observed.
pub fn elapsed(ns: u64, is_lower_bound: bool) -> String {
    match (ns, is_lower_bound) {
        (0, true) => ABSENT.into(),
        (_, true) => format!("≥{}", units::duration(ns)),
        (_, false) => units::duration(ns),
    }
}
