//! Gathers everything that the HTML report shows beyond the report itself.

use anyhow::Result;
use iotape_format::MissingField;
use iotape_format::tables::{FUNCS, FUTEX, SYSTEM};

use super::{Charts, Pressure};
use crate::analyse::flame::{self, Flame, FlameKind, Weight};
use crate::analyse::funcs::{self, Functions};
use crate::analyse::futex::{self, Futexes};
use crate::analyse::report::Report;
use crate::analyse::top::{self, Top};
use crate::analyse::{Answer, Key};
use crate::load::stacks::Stacks;
use crate::load::{Damaged, Filters, Tape};

const MAX_SUBMITTERS: usize = 100;

const FLAMES: [FlameKind; 4] =
    [FlameKind::Io(Weight::Latency), FlameKind::Cpu, FlameKind::Offcpu, FlameKind::Futex];

pub struct HtmlData {
    /// What the offsets of `--from` and `--to` count from.
    pub recording_start_ns: i64,
    pub charts: Option<Charts>,
    /// The top submitters by comm, and by cgroup.
    pub submitters: Vec<Answer<Top>>,
    pub pressure: Option<Pressure>,
    pub flames: Vec<Answer<Flame>>,
    pub locks: Option<Answer<Futexes>>,
    pub functions: Option<Answer<Functions>>,
    pub notes: Vec<String>,
}

impl HtmlData {
    pub fn read(tape: &Tape, filters: &Filters, report: &Report) -> Result<Self> {
        let has_ios = !report.rows.is_empty();
        let keys =
            [(Key::Comm, MissingField::Tasks), (Key::Cgroup, MissingField::Cgroups)].into_iter();
        let submitters = keys.filter(|(_, lack)| has_ios && !tape.lacks(*lack)).map(|(key, _)| {
            top::analyse(tape.into(), filters, &top::Options::busiest(key, MAX_SUBMITTERS))
        });
        let mut all = Self {
            recording_start_ns: tape.extent().start,
            charts: has_ios.then(|| Charts::by_disk(tape, filters, &report.stalls)).transpose()?,
            submitters: submitters.collect::<Result<_>>()?,
            pressure: None,
            flames: Vec::new(),
            locks: None,
            functions: None,
            notes: Vec::new(),
        };
        all.add_other_sources(tape, filters, report)?;
        Ok(all)
    }

    fn add_other_sources(&mut self, tape: &Tape, filters: &Filters, report: &Report) -> Result<()> {
        let has = |table: &str| tape.tables().contains_key(table);
        let of_threads = Filters { disk: Vec::new(), op: Vec::new(), ..filters.clone() };
        if has(SYSTEM.name) {
            let pressure = Pressure::read(tape, filters, report.start_ns..report.end_ns);
            self.pressure = self.unless_refused("Host pressure", pressure)?;
        }
        for subject in FLAMES {
            if has(subject.source()) && Stacks::were_taken(tape, subject.source()) {
                let filters =
                    if matches!(subject, FlameKind::Io(_)) { filters } else { &of_threads };
                let flame = flame::analyse(tape, filters, subject, &flame::Options::default());
                let what = format!("The flame graph of {}", subject.source());
                let flame = self.unless_refused(&what, flame)?;
                self.flames.extend(flame);
            }
        }
        if has(FUTEX.name) {
            let locks = futex::analyse(tape, &of_threads, &[futex::Key::Lock]);
            self.locks = self.unless_refused("The table of locks", locks)?;
        }
        if has(FUNCS.name) {
            let functions = funcs::analyse(tape, &of_threads, &funcs::Options::summary(), false);
            self.functions = self.unless_refused("The table of functions", functions)?;
        }
        Ok(())
    }

    /// Turns a source's error, as when a filter means nothing for it, into a note, so that only its
    /// own part of the page is lost.
    fn unless_refused<T>(&mut self, what: &str, answer: Result<T>) -> Result<Option<T>> {
        match answer {
            Err(error) if !error.is::<Damaged>() => {
                self.notes.push(format!("{what} is left out: {error:#}."));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
