//! One row of a section.

use std::ops::Range;

use serde_json::{Map, Value};

use super::section::{Section, Unit};
use crate::load::system::{Object, Task};
use crate::units;

#[derive(Default)]
pub struct Row {
    /// The number of the row's interval.
    pub number: u64,
    /// From the first reading that the row uses to the last.
    pub span: Range<i64>,
    pub object: Object,
    pub task: Option<Task>,
    /// One for each metric. A limit that is not set is infinite.
    pub values: Vec<Option<f64>>,
}

impl Row {
    /// The value of one of [`Each::keys`](super::section::Each::keys).
    pub fn label(&self, key: &str) -> Value {
        let name = match key {
            "pid" => return self.object.process.map(|id| id.pid).into(),
            "comm" => self.task.map(|task| task.comm),
            "state" => self.task.map(|task| task.state),
            "cgroup" => self.task.map_or(self.object.cgroup, |task| task.cgroup),
            _ => self.object.device,
        };
        name.map(|name| name.as_str()).into()
    }

    pub fn is_idle(&self) -> bool {
        !self.values.iter().flatten().any(|value| value.is_finite() && *value > 0.0)
    }

    pub fn fields(&self, section: &Section) -> Map<String, Value> {
        let Range { start, end } = self.span;
        let mut fields = vec![
            ("section", section.name.into()),
            ("start_ns", start.into()),
            ("start", units::rfc3339(start).into()),
            ("end_ns", end.into()),
            ("end", units::rfc3339(end).into()),
        ];
        fields.extend(section.each.keys().into_iter().map(|key| (key, self.label(key))));
        for (place, metric) in section.metrics.iter().enumerate() {
            let value = self.values.get(place).copied().flatten().filter(|it| it.is_finite());
            let value = value.map(|value| match metric.unit {
                Unit::Count | Unit::Bytes | Unit::Nanoseconds => Value::from(value.round() as u64),
                _ => Value::from((value * 1e3).round() / 1e3),
            });
            fields.push((metric.key, value.into()));
        }
        fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}
