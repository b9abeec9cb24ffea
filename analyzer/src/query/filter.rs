//! The filters that views share: as typed, and as resolved against a recording.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use iotape_format::read::Intervals;
use iotape_format::{Manifest, MissingField};

use super::{Key, Moment, pids};
use crate::caveat::Caveats;
use crate::tape::{Field, Fleet, Memo, Name, Rows, Tape};

const ALL_TIME: Range<i64> = i64::MIN..i64::MAX;

/// This much of a recording is opened on either side of a time window, for baselines and rates.
const CONTEXT_NS: i64 = 60_000_000_000;

#[derive(Clone, Default)]
pub struct Filters {
    /// The values that each key allows, by the key's name. No list is empty.
    pub values: BTreeMap<&'static str, Vec<String>>,
    pub in_command: bool,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// Maps comms before they are compared, so that a whole family of threads can match.
    pub comm_family: Option<Key>,
}

impl Filters {
    pub fn get(&self, key: &str) -> &[String] {
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    /// Tests whether a name is among the values of `key`, or for a comm of their family.
    pub fn matcher(&self, key: &'static str) -> impl Fn(Name) -> bool + use<> {
        let family = self.comm_family.filter(|_| key == "comm").unwrap_or(Key::new(key));
        let names = Vec::from_iter(self.get(key).iter().map(|it| family.of_name(Name::new(it))));
        move |name| names.is_empty() || names.contains(&family.of_name(name))
    }

    /// Allows only these values of `key` or, if there are none, any.
    pub fn with(mut self, key: &'static str, values: impl IntoIterator<Item: ToString>) -> Self {
        self.values.insert(key, values.into_iter().map(|value| value.to_string()).collect());
        self.values.retain(|_, values| !values.is_empty());
        self
    }

    /// Opens as much of each recording as these filters need.
    pub fn open(&self, paths: &[PathBuf]) -> Result<Vec<Tape>> {
        let times = |manifest: &Manifest| {
            let extent = manifest.start_ns..manifest.end_ns;
            let [from, to] = [self.from, self.to].map(|moment| Some(moment?.resolve(&extent)));
            from.map_or(i64::MIN, |ns| ns.saturating_sub(CONTEXT_NS))
                ..to.map_or(i64::MAX, |ns| ns.saturating_add(CONTEXT_NS))
        };
        // Writeback is the command's if the command dirtied the file at any earlier time.
        let needs_all = self.in_command || self.from.or(self.to).is_none();
        Fleet::open(paths, if needs_all { Intervals::All } else { Intervals::During(&times) })
    }

    pub fn open_one(&self, path: &Path) -> Result<Tape> {
        Ok(self.open(&[path.into()])?.remove(0))
    }

    pub fn window(&self, tape: &Tape) -> Result<Range<i64>> {
        let is_offset = |moment: &Moment| matches!(moment, Moment::Offset(_));
        ensure!(
            !tape.lacks(MissingField::WallClock) || self.from.iter().chain(&self.to).all(is_offset),
            "this recording has no wall clock: give --from and --to as offsets, such as 12.5s"
        );
        let [from, to] = [self.from, self.to].map(|moment| Some(moment?.resolve(&tape.extent())));
        ensure!(from.zip(to).is_none_or(|(from, to)| from < to), "--from must come before --to");
        Ok(from.unwrap_or(ALL_TIME.start)..to.unwrap_or(ALL_TIME.end))
    }

    pub fn only_window(&self) -> Self {
        Self { from: self.from, to: self.to, ..Self::default() }
    }

    /// The filters as command-line options, without the time window. Empty if there are no others.
    pub fn words(&self) -> String {
        let options = self.values.iter().flat_map(|(option, values)| {
            values.iter().map(move |value| format!("--{option} {value}"))
        });
        Vec::from_iter(options.chain(self.in_command.then(|| "--in-command".into()))).join(" ")
    }
}

/// A test that rows must pass.
#[derive(Clone)]
pub struct Predicate {
    pub columns: Vec<&'static str>,
    passing: Arc<dyn Fn(Rows) -> Vec<u32> + Send + Sync>,
}

impl Predicate {
    /// `columns` are those that `test` looks at.
    pub fn new<R: Field>(
        columns: impl IntoIterator<Item = &'static str>,
        test: impl Fn(&R) -> bool + Send + Sync + 'static,
    ) -> Self {
        let passing = Arc::new(move |rows: Rows| {
            let read = rows.reader();
            rows.passing(
                #[inline(always)]
                |row| test(&read(row)),
            )
        });
        Self { columns: columns.into_iter().collect(), passing }
    }

    /// For a test that can often decide on a whole batch at once.
    pub fn on_batches(
        columns: Vec<&'static str>,
        passing: impl Fn(Rows) -> Vec<u32> + Send + Sync + 'static,
    ) -> Self {
        Self { columns, passing: Arc::new(passing) }
    }

    /// Passes a row if a name in any of `columns` passes `test`, which runs once for each name.
    fn on_names(
        columns: &[&'static str],
        test: impl Fn(Name) -> bool + Send + Sync + 'static,
    ) -> Self {
        let own = columns.to_vec();
        let passing = Arc::new(move |rows: Rows| {
            let columns = Vec::from_iter(own.iter().map(|column| {
                let (codes, names) = rows.batch.names(column);
                (codes, Vec::from_iter(names.iter().map(|name| test(*name))))
            }));
            rows.passing(|row| {
                columns
                    .iter()
                    .any(|(codes, passes)| passes.get(codes[row as usize] as usize) == Some(&true))
            })
        });
        Self { columns: columns.into(), passing }
    }

    fn on_numbers(column: &'static str, allowed: Vec<u64>) -> Self {
        let passing = Arc::new(move |rows: Rows| {
            let read = Option::<u64>::reader(rows, column);
            rows.passing(|row| read(row).is_some_and(|number| allowed.contains(&number)))
        });
        Self { columns: vec![column], passing }
    }

    pub fn passing(&self, rows: Rows) -> Vec<u32> {
        (self.passing)(rows)
    }
}

/// [`Filters`] as resolved against one recording.
#[derive(Clone)]
pub struct Filter {
    pub typed: Filters,
    /// Kernel names of disks and partitions. Empty if any is allowed, as are the next two.
    pub disks: Vec<Name>,
    pub pids: Vec<u64>,
    /// Each path begins with a slash and ends without one, so the root is empty.
    pub cgroups: Vec<String>,
    pub window: Range<i64>,
    pub predicates: Vec<Predicate>,
    /// What has been found out about the rows that pass.
    pub memo: Memo,
}

impl Filter {
    pub fn everything() -> Self {
        Self::during(ALL_TIME)
    }

    pub fn during(window: Range<i64>) -> Self {
        let (typed, disks, pids, cgroups, predicates, memo) = Default::default();
        Self { typed, disks, pids, cgroups, window, predicates, memo }
    }

    /// Resolves all but `--in-command`, whose meaning depends on the table. Adds to `notes` wherever
    /// a filter was read in a way that the user may not expect.
    pub fn resolve(typed: &Filters, tape: &Tape, table: &str, notes: &mut Caveats) -> Result<Self> {
        let numbers =
            |key| typed.get(key).iter().map(|it| it.parse()).collect::<Result<Vec<_>, _>>();
        let mut filter = Self {
            typed: typed.clone(),
            disks: typed.get("disk").iter().map(|disk| kernel_name(disk, tape)).collect(),
            pids: pids::on_host(&numbers("pid")?, tape, table, notes)?,
            cgroups: typed.get("cgroup").iter().map(|path| subtree(path)).collect(),
            ..Self::during(typed.window(tape)?)
        };
        for (&key, values) in &typed.values {
            let (disks, tops, values) =
                (filter.disks.clone(), filter.cgroups.clone(), values.clone());
            filter.predicates.push(match key {
                "disk" => Predicate::on_names(&[key, "partition"], move |it| disks.contains(&it)),
                "pid" => Predicate::on_numbers(key, filter.pids.clone()),
                "tid" => Predicate::on_numbers(key, numbers(key)?),
                "cgroup" => Predicate::on_names(&[key], move |cgroup| {
                    tops.iter().any(|top| is_beneath(Some(cgroup), top))
                }),
                "function" => Predicate::on_names(&[key], move |function| {
                    values.iter().any(|text| function.as_str().contains(text))
                }),
                "file" => Predicate::on_names(&[key], move |file| {
                    values.iter().any(|typed| is_file_at(file, typed))
                }),
                _ => Predicate::on_names(&[key], typed.matcher(key)),
            });
        }
        Ok(filter)
    }

    /// For a process that /proc lists, which is no row of a scan.
    pub fn allows_process(
        &self,
        pid: u64,
        comm: Name,
        cgroup: Option<Name>,
        in_command: bool,
    ) -> bool {
        (self.pids.is_empty() || self.pids.contains(&pid))
            && self.typed.matcher("comm")(comm)
            && (self.cgroups.is_empty() || self.cgroups.iter().any(|top| is_beneath(cgroup, top)))
            && (in_command || !self.typed.in_command)
    }

    pub fn has_window(&self) -> bool {
        self.window != ALL_TIME
    }

    /// Whether any filter but the time window was given.
    pub fn is_narrowed(&self) -> bool {
        self.typed.in_command || !self.typed.values.is_empty()
    }

    pub fn names_a_submitter(&self) -> bool {
        self.typed.in_command || self.typed.values.keys().any(|key| !["disk", "op"].contains(key))
    }

    /// The rows that pass every predicate.
    pub(super) fn passing<'a>(&self, rows: Rows, mut selected: Cow<'a, [u32]>) -> Cow<'a, [u32]> {
        for predicate in &self.predicates {
            selected = predicate.passing(rows.only(&selected)).into();
        }
        selected
    }
}

pub fn is_beneath(cgroup: Option<Name>, top: &str) -> bool {
    let below = cgroup.and_then(|cgroup| cgroup.as_str().strip_prefix(top));
    below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
}

/// Whether `typed` is the file's path, a folder above it, or the last components of its path.
pub fn is_file_at(file: Name, typed: &str) -> bool {
    let file = Path::new(file.as_str());
    file.starts_with(typed) || file.ends_with(typed)
}

/// The kernel's name for a disk as typed. It is resolved from the manifest alone, since the /dev of
/// the machine that analyses may be another host's.
pub fn kernel_name(typed: &str, tape: &Tape) -> Name {
    let name = match typed.strip_prefix("/dev/").map(|path| (path, path.split_once('/'))) {
        None => typed.into(),
        Some((name, None) | (_, Some(("mapper" | "md", name)))) => name.into(),
        Some((_, Some((group, volume)))) => [group, volume].map(|s| s.replace('-', "--")).join("-"),
    };
    let mut disks = tape.manifest().disks.iter();
    let disk = tape.disk(&name).or_else(|| {
        disks.find(|disk| disk.alias.iter().chain(&disk.paths).any(|other| *other == name))
    });
    Name::new(disk.map_or(&name, |disk| &disk.name))
}

pub fn subtree(typed: &str) -> String {
    let path = typed.strip_prefix("/sys/fs/cgroup").unwrap_or(typed);
    path.split('/').filter(|name| !name.is_empty()).flat_map(|name| ["/", name]).collect()
}
