//! One row of a section.

use std::ops::Range;

use serde_json::Value;

use crate::tables::system::{Object, Section, Task, Unit};

pub struct Row {
    pub section: &'static Section,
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
    /// The value of one of its section's keys.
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

    /// The value of a label or a figure. `None` if the row's section has no such key.
    pub fn value(&self, key: &str) -> Option<Value> {
        let Some(place) = self.section.metrics.iter().position(|metric| metric.key == key) else {
            return self.section.each.keys().contains(&key).then(|| self.label(key));
        };
        let value = self.values[place].filter(|value| value.is_finite());
        Some(Value::from(value.map(|value| match self.section.metrics[place].unit {
            Unit::Count | Unit::Bytes | Unit::Nanoseconds => Value::from(value.round() as u64),
            _ => Value::from((value * 1e3).round() / 1e3),
        })))
    }
}
