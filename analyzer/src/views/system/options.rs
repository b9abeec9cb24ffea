//! Which sections are shown, and which filters mean something for them.

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use iotape_format::tables::SYSTEM_PERIOD_NS;

use crate::query::Filters;
use crate::tables::system::{Each, SECTIONS, Section};

const ALL: &str = "all";
const NOT_IN_SUMMARY: [&str; 4] = ["cpus", "protocols", "numa", "zones"];
const BRIEF: [&str; 4] = ["cpu", "memory", "pressure", "disks"];

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// The sections to show [default: a summary, or those that the filters apply to]
    #[arg(long, value_name = "SECTION,...", value_delimiter = ',', value_parser = names())]
    show: Vec<String>,
    /// Show a row for each interval of this length, such as 1s
    #[arg(long = "interval", value_name = "DURATION", value_parser = crate::parse::interval_ns)]
    pub interval_ns: Option<u64>,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(SECTIONS.iter().map(|section| section.name).chain([ALL]))
}

impl Options {
    pub fn brief() -> Self {
        Self { show: BRIEF.map(Into::into).into(), interval_ns: None }
    }

    pub fn series(section: &str, interval_ns: u64) -> Self {
        Self { show: vec![section.into()], interval_ns: Some(interval_ns) }
    }

    pub fn sections(&self, filters: &Filters) -> Result<Vec<&'static Section>> {
        for key in ["op", "tid", "file"] {
            ensure!(filters.get(key).is_empty(), "system rows have no {key}: leave out --{key}");
        }
        ensure!(
            self.interval_ns.is_none_or(|ns| ns >= SYSTEM_PERIOD_NS as u64),
            "system is read once a second, so --interval must be 1s or more"
        );
        let is_process = |each| each == Each::Process;
        let mut given = vec![
            (!filters.get("disk").is_empty(), "--disk", Each::has_disk as fn(Each) -> bool),
            (!filters.get("cgroup").is_empty(), "--cgroup", Each::has_cgroup),
            (!filters.get("pid").is_empty(), "--pid", is_process),
            (!filters.get("comm").is_empty(), "--comm", is_process),
            (filters.in_command, "--in-command", is_process),
        ];
        given.retain(|(is_given, ..)| *is_given);
        let is_shown = |section: &&Section| match () {
            () if !self.show.is_empty() => {
                self.show.iter().any(|it| it == section.name || it == ALL)
            }
            () if !given.is_empty() => given.iter().any(|(.., applies)| applies(section.each)),
            () if self.interval_ns.is_some() => BRIEF.contains(&section.name),
            () => !NOT_IN_SUMMARY.contains(&section.name),
        };
        let shown = Vec::from_iter(SECTIONS.into_iter().filter(is_shown));
        for (_, option, applies) in given {
            let others = SECTIONS.iter().filter(|it| applies(it.each)).map(|it| it.name);
            ensure!(
                shown.iter().any(|section| applies(section.each)),
                "{option} applies to none of these sections: leave it out, or --show {}",
                Vec::from_iter(others).join(",")
            );
        }
        Ok(shown)
    }

    /// Whether `--show` was given. Otherwise most sections without rows are left out.
    pub fn names_sections(&self) -> bool {
        !self.show.is_empty()
    }
}
