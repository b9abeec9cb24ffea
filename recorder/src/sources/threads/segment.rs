//! One open segment of a table whose rows belong to threads.

use std::cell::OnceCell;
use std::rc::Rc;

use anyhow::Result;
use iotape_format::{Row, SegmentWriter, State, Table, Text};
use rustc_hash::FxHashMap;

use crate::bpf::wire::ThreadRef;
use crate::bpf::{NameMaps, comm_of, from_bytes};
use crate::clock::Clock;
use crate::host::disks::Mounts;
use crate::host::titles::title_of;
use crate::interval::PendingInterval;
use crate::lookup_rows::ReferencedIds;

#[derive(Clone, Copy)]
pub struct ThreadCells {
    pub pid: i64,
    pub tid: i64,
    pub comm: Text,
    pub cgroup: Option<Text>,
}

pub struct Segment<R> {
    writer: SegmentWriter<R>,
    clock: Clock,
    notes: Rc<NameMaps>,
    referenced: ReferencedIds,
    comms: FxHashMap<[u64; 2], Text>,
    /// The cgroup cells, by PID and the cgroup's key.
    cgroups: FxHashMap<(u32, u32), Option<Text>>,
    /// The cells of static strings, by each string's address and length.
    words: FxHashMap<(usize, usize), Text>,
    titles: FxHashMap<u32, Option<Text>>,
    /// The paths, by the keys of their notes.
    files: FxHashMap<u64, Option<Text>>,
    mounts: OnceCell<Mounts>,
}

impl<R: Row> Segment<R> {
    pub(super) fn new(table: &Table<R>, clock: Clock, notes: Rc<NameMaps>) -> Result<Self> {
        let (referenced, comms, cgroups, words, titles, files, mounts) = Default::default();
        let writer = SegmentWriter::new(table)?;
        Ok(Self { writer, clock, notes, referenced, comms, cgroups, words, titles, files, mounts })
    }

    /// An empty segment for the same source.
    pub fn sibling(&self, table: &Table<R>) -> Result<Self> {
        Self::new(table, self.clock, self.notes.clone())
    }

    /// `record` begins with a `thread_ref`.
    #[inline]
    pub fn thread(&mut self, record: &[u8]) -> Result<ThreadCells> {
        let ThreadRef { comm, pid, tid, cgroup, .. } = from_bytes(record);
        let cgroup = match self.cgroups.get(&(pid, cgroup)) {
            Some(known) => *known,
            None => self.mention(pid, cgroup)?,
        };
        Ok(ThreadCells { pid: pid.into(), tid: tid.into(), comm: self.comm(comm), cgroup })
    }

    #[cold]
    fn mention(&mut self, pid: u32, cgroup: u32) -> Result<Option<Text>> {
        let path = self.notes.path(cgroup.into())?;
        let text = path.as_ref().map(|path| self.writer.text(path));
        self.referenced.pids.insert(pid);
        self.referenced.cgroups.extend(path);
        self.cgroups.insert((pid, cgroup), text);
        Ok(text)
    }

    #[inline]
    pub fn comm(&mut self, comm: [u64; 2]) -> Text {
        *self.comms.entry(comm).or_insert_with(|| self.writer.text(&comm_of(comm)))
    }

    #[inline]
    pub fn word(&mut self, word: &'static str) -> Text {
        let key = (word.as_ptr().addr(), word.len());
        *self.words.entry(key).or_insert_with(|| self.writer.text(word))
    }

    pub fn text(&mut self, text: &str) -> Text {
        self.writer.text(text)
    }

    pub fn title(&mut self, pid: u32) -> Result<Option<Text>> {
        if let Some(known) = self.titles.get(&pid) {
            return Ok(*known);
        }
        let title = self.notes.task(pid)?.and_then(|note| title_of(&note.title));
        let title = title.map(|title| self.writer.text(&title));
        self.titles.insert(pid, title);
        Ok(title)
    }

    /// `key` is from `noted_file`.
    pub fn file(&mut self, key: u64) -> Result<Option<Text>> {
        if let Some(known) = self.files.get(&key) {
            return Ok(*known);
        }
        let file = self.notes.file(key, self.mounts.get_or_init(Mounts::read))?;
        let path = file.and_then(|file| file.path).map(|path| self.writer.text(&path));
        self.files.insert(key, path);
        Ok(path)
    }

    #[inline]
    pub fn state(&mut self, state: State) -> Text {
        self.word(state.as_str())
    }

    /// `id` is from `current_stack`.
    #[inline]
    pub fn stack(&mut self, id: u64) -> Option<i64> {
        self.referenced.stack(id)
    }

    pub fn time(&self, kernel_time: u64) -> i64 {
        self.clock.epoch_time(kernel_time)
    }

    #[inline(always)]
    pub fn push(&mut self, row: &R) -> Result<()> {
        Ok(self.writer.push(row)?)
    }

    pub(super) fn rows(&self) -> u64 {
        self.writer.rows()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.writer.bytes()
    }

    pub fn finish(self, closing: &mut PendingInterval) -> Result<()> {
        closing.segments.push(self.writer.finish(closing.interval)?);
        closing.named.add(self.referenced, &self.notes, self.clock)
    }
}
