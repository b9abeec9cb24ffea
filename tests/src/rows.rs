//! A recording's rows, read with none of iotape's own code. In a guest this is far quicker than DuckDB.

use std::fs::{self, File};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A row of `block` or `inflight`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Request {
    pub time_ns: i64,
    pub disk: String,
    pub leaf: bool,
    pub op: String,
    pub rwbs: String,
    pub sector: Option<u64>,
    pub bytes: Option<u64>,
    pub queue_ns: Option<u64>,
    pub device_ns: Option<u64>,
    pub flush_ns: Option<u64>,
    pub bios: Option<u64>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub comm: Option<String>,
    pub cgroup: Option<String>,
    pub error: i32,
    pub state: String,
    pub partition: Option<String>,
    pub q2g_ns: Option<u64>,
    pub g2i_ns: Option<u64>,
    pub postflush_ns: Option<u64>,
    pub split: bool,
    pub requeues: u64,
    pub file: Option<String>,
    pub file_device: Option<String>,
    pub inode: Option<u64>,
}

impl Request {
    #[track_caller]
    pub fn total_ns(&self) -> u64 {
        let total: Option<u64> = [self.queue_ns, self.device_ns, self.flush_ns].into_iter().sum();
        total.unwrap_or_else(|| panic!("a part was not observed: {self:?}"))
    }

    pub fn is_from(&self, comm: &str) -> bool {
        self.comm.as_deref() == Some(comm)
    }
}

/// Every row of one table of the recording in `folder`.
#[track_caller]
pub fn read_table<T: DeserializeOwned>(folder: &str, table: &str) -> Vec<T> {
    let entries = fs::read_dir(format!("{folder}/{table}")).expect("list a table");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("list a table").path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    let mut rows = Vec::new();
    for path in paths {
        let reader = SerializedFileReader::new(File::open(&path).expect("open a segment"));
        let reader =
            reader.unwrap_or_else(|error| panic!("{} is damaged: {error}", path.display()));
        for row in reader.get_row_iter(None).expect("read a segment") {
            let columns = row.expect("read a row").into_columns().into_iter();
            let object = columns.map(|(name, field)| (name, json(field))).collect();
            rows.push(
                serde_json::from_value(Value::Object(object)).expect("a row of the expected shape"),
            );
        }
    }
    rows
}

fn json(field: Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(value) => value.into(),
        Field::Long(value) => value.into(),
        Field::Str(value) => value.into(),
        other => panic!("a recording holds only integers, booleans and strings, not {other:?}"),
    }
}
