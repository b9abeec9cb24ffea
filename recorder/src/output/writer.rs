//! The thread that writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use iotape_format::manifest::Ending;
use iotape_format::{EndCause, Manifest};

use super::free_space::{FreeSpace, is_full};
use super::{Interval, Save, SaveRequest, Sink};
use crate::terminal::say;

/// Others may be filling the disk too, so free space is read this often even with nothing to write.
const SPACE_CHECK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Report {
    pub written_bytes: u64,
    pub free_space: Option<FreeSpace>,
    pub save: Option<Save>,
}

pub struct Writer {
    pub sink: Box<dyn Sink>,
    pub waits_for_space: Arc<AtomicBool>,
}

impl Writer {
    /// Returns the report on the last interval, by when the recording is unlocked.
    pub fn write_all(
        mut self,
        intervals: &Receiver<Interval>,
        reports: &Sender<Result<Report>>,
    ) -> Result<Report> {
        let mut last_whole: Option<Manifest> = None;
        loop {
            let mut report = Report::default();
            match intervals.recv_timeout(SPACE_CHECK) {
                Ok(interval) => {
                    let written = self.with_space(|sink| sink.write(&interval));
                    let is_save_due = || {
                        interval.save.is_some() || intervals.try_iter().any(|it| it.save.is_some())
                    };
                    if written.is_err() && is_save_due() {
                        say("warning: a save was due, and cannot be made");
                    }
                    written.inspect_err(|error| self.note_failure(last_whole.take(), error))?;
                    report.written_bytes = interval.bytes();
                    report.save = interval.save.and_then(|it| self.save(&interval.manifest, it));
                    if interval.manifest.ended.is_some() {
                        return Ok(report);
                    }
                    last_whole = Some(interval.manifest);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the recorder has ended"),
            }
            let _ = reports.send(Ok(Report { free_space: self.sink.free_space(), ..report }));
        }
    }

    /// A flight recorder tries again until the disk has room. The backlog fills meanwhile.
    fn with_space<T>(&mut self, write: impl Fn(&mut dyn Sink) -> Result<T>) -> Result<T> {
        let mut has_warned = false;
        loop {
            match write(self.sink.as_mut()) {
                Err(error) if is_full(&error) && self.waits_for_space.load(Ordering::Relaxed) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        say(&format!("warning: {error:#}; waiting for space"));
                    }
                    thread::sleep(SPACE_CHECK);
                }
                outcome => return outcome,
            }
        }
    }

    fn save(&mut self, manifest: &Manifest, request: SaveRequest) -> Option<Save> {
        let SaveRequest { why, new_from_ns } = request;
        let ending = manifest.ended.clone().unwrap_or(Ending::clean(EndCause::Saved, why.clone()));
        let manifest = Manifest { ended: Some(ending), ..manifest.clone() };
        let saved = self.with_space(|sink| sink.save(&manifest));
        let path =
            saved.inspect_err(|error| say(&format!("warning: cannot save: {error:#}"))).ok()?;
        Some(Save { path, why, told_ns: new_from_ns.map_or(0, |ns| ns - manifest.start_ns) })
    }

    fn note_failure(&mut self, last_whole: Option<Manifest>, error: &Error) {
        let Some(manifest) = last_whole else { return };
        let ending =
            Ending { clean: false, ..Ending::clean(EndCause::Error, format!("{error:#}")) };
        self.sink.amend(&Manifest { ended: Some(ending), ..manifest });
    }
}
