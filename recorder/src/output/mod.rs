//! Writes intervals from a thread of its own, so that draining never waits on a disk or a reader.

mod clear;
mod folder;
mod free_space;
mod owner;
mod stream;
mod trusted;

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use iotape_format::manifest::Ending;
use iotape_format::{EndCause, Entry, Manifest};

use crate::config::Config;
use folder::Folder;
pub use owner::Owner;
use stream::Stream;

/// Others may be filling the disk too, so free space is read this often even with nothing to write.
const SPACE_CHECK: Duration = Duration::from_millis(500);

pub struct Interval {
    pub segments: Vec<Entry>,
    /// The manifest once these segments are written and the expired ones deleted.
    pub manifest: Manifest,
    pub expired: Vec<String>,
}

impl Interval {
    /// Never 0, since every interval has a loss segment.
    fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes.len() as u64).sum()
    }
}

trait Sink: Send {
    fn write(&mut self, interval: &Interval) -> Result<()>;

    /// Replaces the manifest after a failure, if that can still be done.
    fn amend(&mut self, manifest: &Manifest);

    /// How much may be written before free space falls to the minimum, if there is one.
    fn spare_bytes(&self) -> Option<u64>;

    /// The disks that the output lies on, with those beneath them.
    fn disks(&self) -> Vec<String>;
}

/// A progress report from the writing thread.
struct Report {
    written_bytes: u64,
    spare_bytes: Option<u64>,
}

pub struct Output {
    intervals: Sender<Interval>,
    reports: Receiver<Result<Report>>,
    waiting_bytes: u64,
    spare_bytes: Option<u64>,
    disks: Vec<String>,
}

impl Output {
    pub fn open(config: &Config, owner: Option<Owner>) -> Result<Self> {
        let sink: Box<dyn Sink> = match config.folder.as_deref() {
            Some(path) => Box::new(Folder::create(path, config.force, config.min_free, owner)?),
            None => Box::new(Stream::to_stdout(config.min_free)?),
        };
        let (intervals, to_write) = channel();
        let (to_report, reports) = channel();
        let output = Self {
            intervals,
            reports,
            waiting_bytes: 0,
            spare_bytes: sink.spare_bytes(),
            disks: sink.disks(),
        };
        thread::spawn(move || {
            let _ = to_report.send(write_all(sink, &to_write, &to_report));
        });
        Ok(output)
    }

    pub fn send(&mut self, interval: Interval) {
        self.waiting_bytes += interval.bytes();
        // If the thread has failed, its report says why.
        let _ = self.intervals.send(interval);
    }

    /// Collects the writing thread's reports, and fails if a write has failed.
    pub fn check(&mut self) -> Result<()> {
        while let Ok(report) = self.reports.try_recv() {
            self.take(report?);
        }
        Ok(())
    }

    /// Waits up to `longest`, and returns whether everything is written.
    pub fn flush(&mut self, longest: Duration) -> Result<bool> {
        match self.reports.recv_timeout(longest) {
            Ok(report) => self.take(report?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                bail!("the thread that writes the recording has ended")
            }
        }
        Ok(self.waiting_bytes == 0)
    }

    pub fn waiting_bytes(&self) -> u64 {
        self.waiting_bytes
    }

    pub fn spare_bytes(&self) -> Option<u64> {
        self.spare_bytes.map(|spare| spare.saturating_sub(self.waiting_bytes))
    }

    pub fn disks(&self) -> &[String] {
        &self.disks
    }

    fn take(&mut self, report: Report) {
        self.waiting_bytes -= report.written_bytes;
        self.spare_bytes = report.spare_bytes;
    }
}

fn write_all(
    mut sink: Box<dyn Sink>,
    intervals: &Receiver<Interval>,
    reports: &Sender<Result<Report>>,
) -> Result<Report> {
    let mut last_whole: Option<Manifest> = None;
    loop {
        let written_bytes = match intervals.recv_timeout(SPACE_CHECK) {
            Ok(interval) => {
                if let Err(error) = sink.write(&interval) {
                    if let Some(mut manifest) = last_whole {
                        manifest.ended = Some(Ending {
                            cause: EndCause::Error.into(),
                            clean: false,
                            detail: format!("{error:#}"),
                            ..Ending::default()
                        });
                        sink.amend(&manifest);
                    }
                    return Err(error);
                }
                let bytes = interval.bytes();
                last_whole = Some(interval.manifest);
                bytes
            }
            Err(RecvTimeoutError::Timeout) => 0,
            Err(RecvTimeoutError::Disconnected) => bail!("the recorder has ended"),
        };
        let _ = reports.send(Ok(Report { written_bytes, spare_bytes: sink.spare_bytes() }));
    }
}
