//! A layout for people, free of any one medium. Its strings are raw: renderers escape them.

pub type Page = Vec<Section>;

#[derive(Clone, Default)]
pub struct Section {
    pub title: Option<String>,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub enum Block {
    Text(String),
    List(Vec<String>),
    /// A shell command, which is never wrapped.
    Command(String),
    /// Labels with their values.
    Facts(Vec<(String, String)>),
    Table(Table),
}

impl Section {
    pub fn titled(title: impl ToString) -> Self {
        Self { title: Some(title.to_string()), blocks: Vec::new() }
    }

    pub fn text(self, text: impl ToString) -> Self {
        self.with(Block::Text(text.to_string()))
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

    pub fn table(self, table: Table) -> Self {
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
pub struct Table {
    pub columns: Vec<Column>,
    /// Each row stays on one line, however wide that makes the table.
    pub unbounded: bool,
}

#[derive(Clone)]
pub struct Column {
    pub heading: String,
    pub is_numeric: bool,
    pub cells: Vec<String>,
}

impl Table {
    pub fn unbounded() -> Self {
        Self { columns: Vec::new(), unbounded: true }
    }

    pub fn words<R>(self, heading: &str, rows: &[R], cell: impl Fn(&R) -> String) -> Self {
        self.column(heading, false, rows.iter().map(cell).collect())
    }

    pub fn numbers<R>(self, heading: &str, rows: &[R], cell: impl Fn(&R) -> String) -> Self {
        self.column(heading, true, rows.iter().map(cell).collect())
    }

    /// Drops the last column if it has nothing to show.
    pub fn unless_blank(mut self) -> Self {
        self.columns.pop_if(|column| column.cells.iter().all(String::is_empty));
        self
    }

    pub fn column(mut self, heading: &str, is_numeric: bool, cells: Vec<String>) -> Self {
        self.columns.push(Column { heading: heading.into(), is_numeric, cells });
        self
    }
}
