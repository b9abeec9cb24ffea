//! One reading: the values from a single pass over the files.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use iotape_format::tables::Process;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Reading {
    pub time_ns: i64,
    pub groups: Vec<Group>,
    pub processes: Vec<ProcessReading>,
    /// The host's files that could not be read.
    pub missing: Vec<&'static str>,
    pub warnings: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub file: &'static str,
    pub cgroup: Option<String>,
    pub device: Option<String>,
}

/// `None` is a limit that is not set.
pub type Values = Vec<(&'static str, Option<i64>)>;

pub struct Group {
    pub subject: Subject,
    pub values: Values,
}

pub struct ProcessReading {
    /// The row without its text cells, which only a segment writer can make.
    pub row: Process,
    pub comm: String,
    pub state: String,
    pub cgroup: Option<String>,
}

impl Reading {
    pub fn counters(&self) -> usize {
        self.groups.iter().map(|group| group.values.len()).sum()
    }
}

/// The kernel has a few hundred names for counters, so each is interned and never freed.
pub fn intern(name: &str) -> &'static str {
    static ALL: LazyLock<Mutex<FxHashSet<&str>>> = LazyLock::new(Mutex::default);
    let mut all = ALL.lock().expect("nothing here panics");
    all.get(name).copied().unwrap_or_else(|| {
        let kept: &str = Box::leak(name.into());
        all.insert(kept);
        kept
    })
}

/// The names in a folder; none if it cannot be listed.
pub fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = folder.read_dir().into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}
