use serde::Serialize;
use serde_json::{Map, Value};

use crate::analyse::sql::QueryResult;
use crate::render::View;
use crate::render::page::{Page, Section, Table};

impl View for QueryResult {
    fn page(&self) -> Page {
        let table = self.columns.iter().fold(Table::unbounded(), |table, name| {
            let values = self.rows.iter().map(|row| &row[name]);
            table.column(name, values.clone().any(Value::is_number), values.map(cell).collect())
        });
        vec![Section::default().table(table)]
    }

    fn blank_row(&self) -> impl Serialize {
        Map::from_iter(self.columns.iter().map(|name| (name.clone(), Value::Null)))
    }
}

fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
