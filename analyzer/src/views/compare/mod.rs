//! The commands `compare` and `check`, whose exit status is a verdict.

mod columns;
mod html;
mod junit;
mod overlay;
mod page;
mod sentence;
mod work;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use overlay::Overlay;

use super::files;
use crate::gate::{self, By, JobKind, Judgement, Match, Policy, Question, Threshold, Verdict};
use crate::output::{Format, markdown, render, text};
use crate::parse;
use crate::query::Filters;
use crate::tape::Answer;

#[derive(Args)]
#[command(override_usage = "iotape compare [OPTIONS] BASE NEW\n       \
                            iotape compare [OPTIONS] --base TAPE... --new TAPE...")]
pub struct Compare {
    /// Two recordings: the baseline, and the one to judge
    #[arg(value_name = "BASE NEW", conflicts_with_all = ["base", "new"])]
    pair: Vec<PathBuf>,
    /// Runs of the baseline. Several show how much one run differs from the next
    #[arg(long, value_name = "TAPE", num_args = 1.., requires = "new")]
    base: Vec<PathBuf>,
    /// Runs to judge
    #[arg(long, value_name = "TAPE", num_args = 1.., requires = "base")]
    new: Vec<PathBuf>,
    /// A TOML file of thresholds and budgets
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How much more work or time is a regression, or `off` to judge only errors and budgets [default: 10%]
    #[arg(long, value_name = "PERCENT")]
    threshold: Option<Threshold>,
    /// A smaller rise than this in a latency, such as 50us, is no regression
    #[arg(long, value_name = "DURATION", value_parser = parse::duration_ns)]
    min_delta: Option<u64>,
    /// Whether the command does a set amount of work, or what it can in a set time [default: as the runs show]
    ///
    /// A timed job's work is taken to be its bytes. If a change alters the bytes for each of its
    /// operations, gate on the job's own figures instead.
    #[arg(long, value_name = "KIND")]
    job: Option<Job>,
    /// Split the rows of each disk and op, function and lock further
    ///
    /// All kworker threads are one comm, as are all jbd2 threads. The cgroup of --own-cgroup is
    /// `(command)`.
    #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = ["disk", "op", "comm", "cgroup"])]
    by: Vec<String>,
    /// Take these for the same disk. With one disk a side there is no need
    ///
    /// Otherwise disks pair by name, and volumes by their own name. Rows bear the new name, and
    /// filters and the policy take either.
    #[arg(long = "match", value_name = "BASE=NEW", value_delimiter = ',')]
    matches: Vec<Match>,
    /// Also write it here with charts of both sides, as one page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
pub struct Check {
    /// A recording: its folder, or a tar or zip of it
    tape: PathBuf,
    /// A TOML file of budgets
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
struct Output {
    /// How to print the result
    #[arg(long, default_value = "table")]
    format: GateFormat,
    /// Also write it here as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write it here as JUnit XML
    ///
    /// Each gated row is a test case, and an inconclusive one is an error.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    /// More work is a regression
    FixedWork,
    /// Less work is a regression
    FixedTime,
}

#[derive(Clone, Copy, ValueEnum)]
enum GateFormat {
    Table,
    Json,
    Csv,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
    /// JUnit XML, for a CI system's list of tests
    Junit,
}

impl GateFormat {
    fn draw(self, answer: &Answer<Judgement>) -> Result<Vec<u8>> {
        let (mut out, summary, details) =
            (Vec::new(), page::summary(answer), page::details(&answer.view));
        let opening = page::opening(&answer.view);
        match self {
            Self::Table => text::draw([opening, details, summary].concat(), &mut out).map(drop)?,
            Self::Json => render(answer, Format::Json, &mut out)?,
            Self::Csv => render(answer, Format::Csv, &mut out)?,
            Self::Markdown => markdown::comment(&[opening, summary].concat(), &details, &mut out)?,
            Self::Junit => junit::draw(answer, &mut out)?,
        }
        Ok(out)
    }
}

impl Compare {
    pub fn run(&self) -> Result<ExitCode> {
        let (base, new) = match self.pair.len() {
            2 => self.pair.split_at(1),
            0 if !self.base.is_empty() => (&self.base[..], &self.new[..]),
            _ => bail!("give two recordings, BASE NEW, or several a side: --base A... --new B..."),
        };
        let inputs = base.iter().chain(new).chain(&self.policy);
        files::check_pages(self.output.files().chain(&self.html), inputs)?;
        let mut policy = self.policy.as_deref().map(Policy::read).transpose()?.unwrap_or_default();
        policy.set_defaults(self.threshold, self.min_delta);
        let [comm, cgroup] = ["comm", "cgroup"].map(|key| self.by.iter().any(|by| by == key));
        ensure!(
            comm || cgroup || self.by.is_empty(),
            "rows are always by disk and op: --by adds comm or cgroup"
        );
        let question = Question {
            policy: &policy,
            filters: &self.filters,
            by: By { comm, cgroup },
            matches: &self.matches,
            job: self.job.map(|job| match job {
                Job::FixedWork => JobKind::FixedWork,
                Job::FixedTime => JobKind::FixedTime,
            }),
        };
        let answer = gate::compare(base, new, &question)?;
        let status = self.output.deliver(&answer)?;
        if let Some(path) = &self.html {
            let overlay = Overlay::read(base, new, &question, answer.view.whole)?;
            files::write_page(path, html::compare(&answer, overlay, &self.filters))?;
        }
        Ok(status)
    }
}

impl Check {
    pub fn run(&self) -> Result<ExitCode> {
        files::check_pages(self.output.files(), [&self.tape, &self.policy])?;
        let policy = Policy::read(&self.policy)?;
        ensure!(policy.has_budgets(), "{} has no [[budget]] to check", self.policy.display());
        self.output.deliver(&gate::check(&self.tape, &policy, &self.filters)?)
    }
}

impl Output {
    fn files(&self) -> impl Iterator<Item = &PathBuf> + Clone {
        self.markdown.iter().chain(&self.junit)
    }

    fn deliver(&self, answer: &Answer<Judgement>) -> Result<ExitCode> {
        let files = [(&self.markdown, GateFormat::Markdown), (&self.junit, GateFormat::Junit)];
        for (path, format) in files {
            if let Some(path) = path {
                files::write_page(path, format.draw(answer)?)?;
            }
        }
        if let GateFormat::Csv = self.format {
            // CSV has no room for the verdict.
            text::draw(page::summary(answer), &mut io::stderr())?;
        }
        match io::stdout().write_all(&self.format.draw(answer)?) {
            // A reader that stops early must not turn a regression into a pass.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            written => written?,
        }
        Ok(ExitCode::from(match answer.view.verdict {
            Verdict::Pass => 0,
            Verdict::Regression => 1,
            Verdict::Inconclusive => 3,
        }))
    }
}
