//! The recording in progress: drains the sources and cuts their rows into intervals.

mod manifest;
mod retention;

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use iotape_format::manifest::Ending;
use iotape_format::{EndCause, IntervalMeta, LossCause, Manifest, Span};

use crate::clock::{Clock, nanos};
use crate::command::CommandCgroup;
use crate::config::Config;
use crate::interval::PendingInterval;
use crate::loss::Losses;
use crate::output::{Interval, Output, Save, SaveRequest};
use crate::source::{ByteBudget, Source};
use crate::terminal;
use retention::{MaxBytes, Retention};

/// Set aside for the small tables and the footers of the last interval.
const CLOSING_BYTES: u64 = 32 * 1024;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub elapsed_ns: i64,
    pub rows: u64,
    pub lost: u64,
    pub bytes: u64,
}

/// The space left before --max-size or --min-free is reached, whichever comes first.
pub struct Space {
    bytes: u64,
    pub cause: EndCause,
    pub detail: &'static str,
}

/// An interval that waits for other threads.
struct Closing {
    pending: PendingInterval,
    manifest: Manifest,
    /// A save that ends with it.
    save: Option<SaveRequest>,
}

pub struct Tape {
    clock: Clock,
    sources: Vec<Box<dyn Source>>,
    losses: Losses,
    output: Output,
    /// The running manifest. It lists only the intervals that have been sent to the output.
    manifest: Manifest,
    closing: VecDeque<Closing>,
    retention: Retention,
    started_ns: i64,
    stopped_ns: Option<i64>,
    segment_ns: i64,
    backlog_bytes: u64,
    max_bytes: Option<u64>,
    goes_on: bool,
    /// The most that one drain has added.
    largest_step_bytes: u64,
}

impl Tape {
    pub fn start(
        config: &Config,
        cgroup: &CommandCgroup,
        clock: Clock,
        mut sources: Vec<Box<dyn Source>>,
        output: Output,
    ) -> Result<Self> {
        // Loading freed several MiB, such as the kernel's BTF, which the allocator would keep.
        #[cfg(target_env = "gnu")]
        // SAFETY: the call has no preconditions.
        unsafe {
            libc::malloc_trim(0)
        };
        let started_ns = clock.now();
        sources.iter_mut().try_for_each(|source| source.start())?;
        let mut tape = Self {
            clock,
            sources,
            losses: Losses::default(),
            output,
            manifest: manifest::begin(config, cgroup, started_ns)?,
            closing: VecDeque::new(),
            retention: Retention::new(config.keep.map(nanos), config.folder.is_none()),
            started_ns,
            stopped_ns: None,
            segment_ns: nanos(config.segment),
            backlog_bytes: config.backlog,
            max_bytes: config.max_size,
            goes_on: config.goes_on(),
            largest_step_bytes: 0,
        };
        // An empty first interval gives every table a file from the moment that there is a manifest.
        tape.close_interval(started_ns, None)?;
        let own_disks = tape.manifest.recorder.output_disks.join(", ");
        if !own_disks.is_empty() {
            terminal::say(&format!(
                "note: writing to {own_disks}, which is being recorded; reports mark this I/O"
            ));
        }
        Ok(tape)
    }

    /// Drains the sources, and closes the interval if it is due.
    pub fn advance(&mut self) -> Result<()> {
        self.output.check()?;
        self.send_complete(Duration::ZERO)?;
        let now_ns = self.clock.now();
        self.drain()?;
        // Close at a third of the backlog, so that one interval can fill while the one before is
        // being written.
        let is_large = self.open_bytes() >= self.backlog_bytes / 3 && !self.is_backed_up();
        if is_large || self.segment_time_left().is_zero() {
            self.close_interval(now_ns, None)?;
        }
        Ok(())
    }

    /// The time until the open interval should close. While the output is backed up, the interval
    /// stays open.
    pub fn segment_time_left(&self) -> Duration {
        if self.is_backed_up() {
            return Duration::MAX;
        }
        let left_ns = self.opened_ns() + self.segment_ns - self.clock.now();
        Duration::from_nanos(left_ns.max(0) as u64)
    }

    pub fn totals(&self) -> Totals {
        Totals {
            elapsed_ns: self.stopped_ns.unwrap_or_else(|| self.clock.now()) - self.started_ns,
            rows: self.sources.iter().map(|source| source.rows()).sum(),
            lost: self.losses.total(),
            bytes: self.retention.bytes() + self.open_bytes(),
        }
    }

    pub fn losses(&self) -> &Losses {
        &self.losses
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// Until the next save, nothing is deleted for its age.
    pub fn keep_all(&mut self) {
        self.retention.keeps_all = true;
    }

    /// Closes the interval, and has the output save all up to here.
    pub fn save(&mut self, request: SaveRequest) -> Result<()> {
        let now_ns = self.clock.now();
        self.drain()?;
        self.close_interval(now_ns, Some(request))
    }

    pub fn take_saves(&mut self) -> Vec<Save> {
        self.output.take_saves()
    }

    pub fn latest_slow(&mut self) -> Result<Option<i64>> {
        self.sources
            .iter_mut()
            .try_fold(None, |latest, source| Ok(source.latest_slow()?.max(latest)))
    }

    /// The space limit that is about to be reached, if any. Stopping takes a few more drains, and
    /// there must be room for them.
    pub fn space_running_out(&self) -> Option<Space> {
        self.space().filter(|space| space.bytes <= self.open_bytes() + 2 * self.largest_step_bytes)
    }

    pub fn stop(&mut self) -> Result<()> {
        self.sources.iter_mut().try_for_each(|source| source.stop())?;
        self.stopped_ns = Some(self.clock.now());
        Ok(())
    }

    pub fn is_waiting(&mut self) -> Result<bool> {
        self.drain()?;
        self.sources.iter_mut().try_fold(false, |found, source| Ok(found || source.is_waiting()?))
    }

    pub fn finish(&mut self, ending: Ending, save: Option<SaveRequest>) -> Result<()> {
        self.output.stop_waiting_for_space();
        for index in 0..self.sources.len() {
            let room = self.room_for(index);
            self.sources[index].finish(room, &mut self.losses)?;
        }
        self.manifest.ended = Some(ending);
        self.close_interval(self.started_ns + self.totals().elapsed_ns, save)
    }

    /// Waits up to `longest` for the output, and returns whether it has caught up.
    pub fn flush(&mut self, longest: Duration) -> Result<bool> {
        Ok(self.send_complete(longest)? && self.output.flush(longest)?)
    }

    fn drain(&mut self) -> Result<()> {
        let before = self.open_bytes();
        for index in 0..self.sources.len() {
            let room = self.room_for(index);
            self.sources[index].drain(room, &mut self.losses)?;
        }
        self.largest_step_bytes =
            self.largest_step_bytes.max(self.open_bytes().saturating_sub(before));
        Ok(())
    }

    fn is_backed_up(&self) -> bool {
        self.waiting_bytes() >= self.backlog_bytes
    }

    fn waiting_bytes(&self) -> u64 {
        self.output.waiting_bytes() + self.closing_bytes()
    }

    fn closing_bytes(&self) -> u64 {
        self.closing.iter().map(|closing| closing.pending.bytes()).sum()
    }

    fn opened_ns(&self) -> i64 {
        self.closing
            .back()
            .map_or(self.manifest.end_ns, |closing| closing.pending.interval.span.end_ns)
    }

    fn open_bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.open_bytes()).sum()
    }

    fn space(&self) -> Option<Space> {
        let closing_bytes =
            CLOSING_BYTES + 2 * self.retention.manifest_bytes() + self.closing_bytes();
        let under_max = self.max_bytes.map(|max| Space {
            bytes: max.saturating_sub(self.retention.bytes() + closing_bytes),
            cause: EndCause::MaxSize,
            detail: "it reached --max-size",
        });
        let above_floor = self.output.free_space().filter(|_| !self.goes_on).map(|free| Space {
            bytes: free.spare_bytes().saturating_sub(closing_bytes),
            cause: EndCause::FreeSpace,
            detail: "free space fell to --min-free",
        });
        under_max.into_iter().chain(above_floor).min_by_key(|space| space.bytes)
    }

    /// A flight recorder deletes its past early, to leave room under --max-size for the next interval,
    /// and so as not to grow once free space is at --min-free.
    fn max_kept_bytes(&self) -> MaxBytes {
        let all = self.max_bytes.map(|max| max - max.min(self.backlog_bytes) / 2);
        let unsaved =
            self.output.free_space().map(|free| free.room_for(self.retention.unsaved_bytes()));
        let [all, unsaved] =
            [all, unsaved].map(|max| max.filter(|_| self.goes_on).unwrap_or(u64::MAX));
        MaxBytes { all, unsaved }
    }

    fn room_for(&self, source: usize) -> ByteBudget {
        let in_memory = self.backlog_bytes.saturating_sub(self.waiting_bytes());
        let room = match self.space().filter(|space| space.bytes < in_memory) {
            Some(space) => ByteBudget { bytes: space.bytes, cause: LossCause::NoSpace },
            None => ByteBudget { bytes: in_memory, cause: LossCause::OutputBacklog },
        };
        let held_by_others = self.open_bytes() - self.sources[source].open_bytes();
        ByteBudget { bytes: room.bytes.saturating_sub(held_by_others), ..room }
    }

    fn close_interval(&mut self, end_ns: i64, save: Option<SaveRequest>) -> Result<()> {
        let number = self.manifest.next_segment + self.closing.len() as u64;
        let span = Span { start_ns: self.opened_ns(), end_ns };
        let interval = IntervalMeta { recording: self.manifest.id, number, span };
        let mut closing = PendingInterval::new(interval, self.losses.take_open());
        // Reset, since each source adds its programs' total run time.
        self.manifest.recorder.bpf_ns = None;
        for source in &mut self.sources {
            source.close_segments(&mut closing, &mut self.manifest)?;
        }
        manifest::note_output_disks(&mut self.manifest, self.output.disks());
        self.closing.push_back(Closing { pending: closing, manifest: self.manifest.clone(), save });
        self.send_complete(Duration::ZERO).map(drop)
    }

    /// Sends the closed intervals that are complete, waiting up to `longest` for each deferred
    /// part. Returns whether all were sent.
    fn send_complete(&mut self, longest: Duration) -> Result<bool> {
        while let Some(Closing { pending, manifest, .. }) = self.closing.front_mut() {
            if !pending.complete(longest, &mut self.losses, manifest)? {
                return Ok(false);
            }
            let Some(Closing { pending, mut manifest, save }) = self.closing.pop_front() else {
                break;
            };
            let (span, segments) = (pending.interval.span, pending.into_segments()?);
            let max_bytes = self.max_kept_bytes();
            let expired = self.retention.add(&segments, span, max_bytes, &mut self.manifest);
            if save.is_some() {
                self.retention.note_save();
            }
            manifest::update(&mut manifest, &self.manifest);
            self.retention.count_manifest(&manifest);
            self.output.send(Interval { segments, manifest, expired, save });
        }
        Ok(true)
    }
}
