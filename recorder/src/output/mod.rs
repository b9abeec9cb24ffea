//! Writes intervals from a thread of its own, so that draining never waits on a disk or a reader.

mod clear;
mod folder;
mod free_space;
mod owner;
mod saves;
mod stream;
mod trusted;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{mem, thread};

use anyhow::{Result, bail};
use iotape_format::{Entry, Manifest};

use crate::config::Config;
use folder::FolderSink;
use free_space::FreeSpace;
pub use owner::Owner;
use stream::Stream;
use writer::{Report, Writer};

/// A copy of the recent past, beside the recording.
pub struct Save {
    pub path: PathBuf,
    pub why: String,
    /// How much of its start belongs to an earlier incident's save.
    pub told_ns: i64,
}

pub struct SaveRequest {
    pub why: String,
    /// Where the last incident's save ended.
    pub new_from_ns: Option<i64>,
}

pub struct Interval {
    pub segments: Vec<Entry>,
    /// The manifest once these segments are written and the expired ones deleted.
    pub manifest: Manifest,
    pub expired: Vec<String>,
    /// A save that ends with this interval.
    pub save: Option<SaveRequest>,
}

impl Interval {
    /// Never 0, since every interval has a loss segment.
    fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes.len() as u64).sum()
    }
}

pub trait Sink: Send {
    fn write(&mut self, interval: &Interval) -> Result<()>;

    /// Copies the segments that are written and listed in `manifest`, and returns where to.
    fn save(&mut self, manifest: &Manifest) -> Result<PathBuf>;

    /// Replaces the manifest after a failure, if that can still be done.
    fn amend(&mut self, manifest: &Manifest);

    /// `None` if no minimum applies.
    fn free_space(&self) -> Option<FreeSpace>;

    /// The disks that the output lies on, with those beneath them.
    fn disks(&self) -> Vec<String>;
}

pub struct Output {
    intervals: Sender<Interval>,
    reports: Receiver<Result<Report>>,
    waiting_bytes: u64,
    free_space: Option<FreeSpace>,
    disks: Vec<String>,
    saves: Vec<Save>,
    waits_for_space: Arc<AtomicBool>,
}

impl Output {
    pub fn open(config: &Config, force: bool, owner: Option<Owner>) -> Result<Self> {
        let mut saves = Vec::new();
        let sink: Box<dyn Sink> = match config.folder.as_deref() {
            Some(path) => {
                let mut folder = FolderSink::create(path, force, config, owner)?;
                saves.extend(folder.predecessor.take());
                Box::new(folder)
            }
            None => Box::new(Stream::to_stdout(config.min_free)?),
        };
        let (intervals, to_write) = channel();
        let (to_report, reports) = channel();
        let output = Self {
            intervals,
            reports,
            waiting_bytes: 0,
            free_space: sink.free_space(),
            disks: sink.disks(),
            saves,
            waits_for_space: Arc::new(config.goes_on().into()),
        };
        let writer = Writer { sink, waits_for_space: output.waits_for_space.clone() };
        thread::spawn(move || {
            let _ = to_report.send(writer.write_all(&to_write, &to_report));
        });
        Ok(output)
    }

    /// From now on a full disk is an error.
    pub fn stop_waiting_for_space(&self) {
        self.waits_for_space.store(false, Ordering::Relaxed);
    }

    /// The saves that have been made since the last call.
    pub fn take_saves(&mut self) -> Vec<Save> {
        mem::take(&mut self.saves)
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

    pub fn free_space(&self) -> Option<FreeSpace> {
        self.free_space.map(|free| free.less(self.waiting_bytes))
    }

    pub fn disks(&self) -> &[String] {
        &self.disks
    }

    fn take(&mut self, report: Report) {
        self.waiting_bytes -= report.written_bytes;
        self.free_space = report.free_space;
        self.saves.extend(report.save);
    }
}
