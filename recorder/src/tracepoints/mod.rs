//! The host's tracepoints, as tracefs describes them.

mod field;

use std::fs::{self, File};
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use glob::Pattern;
use iotape_format::tables::{Hit, name_of_field, table_of_tracepoint};
use iotape_format::{Column, Row};

use crate::host::proc::{path_of, text_of};
use crate::host::tracefs;
pub use field::{Field, Value};

const SUGGESTIONS: usize = 3;
/// The tracer's own records, which are no tracepoints.
const FTRACE: &str = "ftrace";

pub struct Tracepoint {
    /// `GROUP:NAME`.
    pub name: String,
    pub table: String,
    /// The number by which perf knows it, and with which each of its records begins.
    pub id: u16,
    pub fields: Vec<Field>,
    /// The thread's columns, and then one for each field.
    pub columns: Vec<Column>,
}

pub struct Catalogue {
    root: File,
    names: Vec<String>,
}

impl Catalogue {
    pub fn open() -> Result<Self> {
        let list = |root: File| -> io::Result<Self> {
            let mut names = Vec::new();
            for group in fs::read_dir(path_of(&root).join("events"))?.flatten() {
                let is_folder = |it: &fs::DirEntry| it.file_type().is_ok_and(|it| it.is_dir());
                let events = fs::read_dir(group.path()).into_iter().flatten().flatten();
                let group = group.file_name().to_string_lossy().into_owned();
                let events = events.filter(is_folder).filter(|_| group != FTRACE);
                names.extend(events.map(|it| format!("{group}:{}", it.file_name().display())));
            }
            names.sort_unstable();
            Ok(Self { root, names })
        };
        tracefs::open().and_then(list).context(
            "cannot read the tracepoints in tracefs, which needs root, and in a container --privileged",
        )
    }

    /// The names that a glob matches, of which there is at least one. It may leave out the group.
    pub fn matching(&self, typed: &str) -> Result<Vec<&str>> {
        let whole = if typed.contains(':') { typed.into() } else { format!("*:{typed}") };
        let glob = Pattern::new(&whole).with_context(|| format!("{typed} is no valid glob"))?;
        let names = self.names.iter().map(String::as_str);
        let found = Vec::from_iter(names.clone().filter(|name| glob.matches(name)));
        if !found.is_empty() {
            return Ok(found);
        }
        let group = Vec::from_iter(names.clone().filter(|it| it.split(':').next() == Some(typed)));
        if !group.is_empty() {
            bail!("{typed} is a group of {} tracepoints: '{typed}:*' names them all", group.len());
        }
        let mut nearest = Vec::from_iter(names);
        nearest.sort_by_cached_key(|name| {
            let part =
                name.split_once(':').filter(|_| !typed.contains(':')).map_or(*name, |it| it.1);
            strsim::damerau_levenshtein(part, typed)
        });
        nearest.truncate(SUGGESTIONS);
        bail!(
            "this kernel has no tracepoint {typed}: the nearest are {}, and --list-events shows all",
            nearest.join(", ")
        )
    }

    pub fn describe(&self, name: &str) -> Result<Tracepoint> {
        let table = table_of_tracepoint(name).context("no table can have its name")?;
        let path = path_of(&self.root).join("events").join(name.replacen(':', "/", 1));
        let format = text_of(&path.join("format")).context("its format cannot be read")?;
        let id = format.lines().find_map(|line| line.strip_prefix("ID: ")?.parse().ok());
        let lines = format.lines().map(str::trim).filter(|line| line.starts_with("field:"));
        let parse = |line| Field::parse(line).with_context(|| format!("{line} is not understood"));
        let mut fields = lines.map(parse).collect::<Result<Vec<_>>>()?;
        fields.retain(|field| !field.name.starts_with("common_"));
        let mut columns = Hit::COLUMNS.to_vec();
        for field in &fields {
            let mut name = name_of_field(&field.name);
            while columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name)) {
                name.push('_');
            }
            columns.push(Column::of_field(name.leak(), field.kind()));
        }
        let id = id.context("its format has no ID")?;
        Ok(Tracepoint { name: name.into(), table, id, fields, columns })
    }
}

/// `--list-events`.
pub fn list(glob: &str) -> Result<()> {
    let (catalogue, mut out) = (Catalogue::open()?, io::stdout().lock());
    for name in catalogue.matching(glob)? {
        let details = match catalogue.describe(name) {
            Ok(Tracepoint { fields, .. }) => {
                fields.iter().map(|it| format!("    {} {}\n", it.declared, it.name)).collect()
            }
            Err(why) => format!("    cannot be recorded: {why:#}\n"),
        };
        match write!(out, "{name}\n{details}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}
