//! Announces each save with its report's first sentence, and runs `--on-save`. A thread does that,
//! one save at a time, so that neither holds up the recording.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;

use crate::analyzer::{Analyzer, as_owner};
use crate::config::Config;
use crate::output::{Owner, Save};
use crate::progress::shell_word;
use crate::terminal::say;

const TIME_LIMIT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(20);
const MAX_WAITING: usize = 64;

pub struct Hooks {
    saves: Option<Sender<Save>>,
    waiting: Arc<AtomicUsize>,
    worker: JoinHandle<()>,
}

impl Hooks {
    pub fn start(config: &Config, owner: Option<Owner>) -> Self {
        let (saves, to_handle) = channel::<Save>();
        // The recorder's children would pass for COMMAND's.
        let (hook, may_report) = (config.saves.hook.clone(), config.command.is_empty());
        let waiting = Arc::new(AtomicUsize::new(0));
        let unhandled = waiting.clone();
        let worker = thread::spawn(move || {
            for save in to_handle {
                let reported = may_report.then(|| report(&save, owner));
                let hooked = hook.as_ref().map(|hook| run_hook(hook, &save.path, owner));
                for error in [reported, hooked].into_iter().flatten().filter_map(Result::err) {
                    say(&format!("warning: {error:#}"));
                }
                unhandled.fetch_sub(1, Ordering::Relaxed);
            }
        });
        Self { saves: Some(saves), waiting, worker }
    }

    pub fn announce(&self, save: Save) {
        say(&format!("saved {}: {}", save.path.display(), save.why));
        match &self.saves {
            Some(saves) if self.waiting.load(Ordering::Relaxed) < MAX_WAITING => {
                self.waiting.fetch_add(1, Ordering::Relaxed);
                let _ = saves.send(save);
            }
            _ => say("warning: too many saves are waiting, so this one gets no report or hook"),
        }
    }

    /// Takes no more saves, and waits up to `longest` for the others.
    pub fn have_ended(&mut self, longest: Duration) -> bool {
        if self.saves.take().is_some() && self.waiting.load(Ordering::Relaxed) > 0 {
            say("recording has stopped; waiting for the last save's report and hook");
        }
        if !self.worker.is_finished() {
            thread::sleep(longest);
        }
        self.worker.is_finished()
    }
}

fn report(save: &Save, owner: Option<Owner>) -> Result<()> {
    let Some(analyzer) = Analyzer::find(owner)? else { return Ok(()) };
    let from_ms = save.told_ns / 1_000_000;
    let window = if from_ms > 0 { format!(" --from {from_ms}ms") } else { String::new() };
    let mut command = analyzer.command();
    command
        .args(["report", "--format", "json"])
        .args(window.split_whitespace())
        .arg("--")
        .arg(&save.path);
    // SAFETY: the closure makes one system call, which touches no memory.
    unsafe { command.pre_exec(|| Ok(_ = libc::nice(19))) };
    let mut child = command.stdout(Stdio::piped()).process_group(0).spawn()?;
    let mut output = child.stdout.take().context("the report has no output")?;
    let mut json = Vec::new();
    let reported = thread::scope(|scope| {
        scope.spawn(|| output.read_to_end(&mut json));
        wait_for(child)
    });
    reported.with_context(|| format!("cannot report on {}", save.path.display()))?;
    let summary = serde_json::from_slice::<Value>(&json)?["summary"].take();
    // Names in it are the recorded programs' own choice.
    let summary =
        summary.as_str().context("the report has no summary")?.replace(char::is_control, "?");
    say(&format!("{summary} See: iotape report {}{window}", shell_word(&save.path)));
    Ok(())
}

fn run_hook(hook: &OsString, save: &Path, owner: Option<Owner>) -> Result<()> {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(hook).env("IOTAPE_SAVE", save).stdout(io::stderr()).process_group(0);
    as_owner(&mut command, owner);
    command.spawn().map_err(Into::into).and_then(wait_for).context("--on-save failed")
}

/// `child` leads a process group.
fn wait_for(mut child: Child) -> Result<()> {
    let deadline = Instant::now() + TIME_LIMIT;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "it ended with {status}");
            return Ok(());
        }
        thread::sleep(POLL);
    }
    killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL)?;
    child.wait()?;
    bail!("it was killed after {TIME_LIMIT:?}")
}
