//! Caches the cells that many block rows share: names, and the words for the kernel's numbers.

use std::cell::OnceCell;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use iotape_format::tables::Block;
use iotape_format::{Op, SegmentWriter, Text};
use rustc_hash::FxHashMap;

use super::constants::{has_data, rwbs};
use super::context::{Context, SharedContext};
use super::wire::Event;
use crate::bpf::comm_of;
use crate::host::disks::Mounts;
use crate::lookup_rows::ReferencedIds;

type Writer = SegmentWriter<Block>;

/// The fields of an event that determine its shared cells.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    comm: [u64; 2],
    origin: u64,
    disk: u32,
    opf: u32,
    pid: u32,
    cgroup: u32,
    has_data: bool,
}

pub struct Cells {
    pub disk: Arc<DiskCells>,
    pub op: Op,
    pub op_word: Text,
    pub rwbs: Text,
    /// `None` if no task was seen.
    pub comm: Option<Text>,
    pub cgroup: Option<Text>,
    pub file: FileCells,
    pub stack: Option<i64>,
}

pub struct DiskCells {
    /// The disk's index in `RecordedDisks::members`.
    pub member: usize,
    pub name: Text,
    pub leaf: bool,
    pub partitions: Vec<(Range<u64>, Text)>,
}

#[derive(Clone, Copy, Default)]
pub struct FileCells {
    pub path: Option<Text>,
    pub device: Option<Text>,
    pub inode: Option<i64>,
}

/// The cache for one segment. Each name is looked up once a segment, so a rename shows by the next
/// one.
#[derive(Default)]
pub struct SharedCells {
    known: Vec<(Key, Cells)>,
    index: FxHashMap<Key, usize>,
    /// The index of the last entry used. Events come in bursts from one task, so it is tried before
    /// any hashing.
    latest: usize,
    disks: FxHashMap<u32, Arc<DiskCells>>,
    cgroups: FxHashMap<u32, Option<Text>>,
    files: FxHashMap<u64, FileCells>,
    mounts: OnceCell<Mounts>,
    pub referenced: ReferencedIds,
}

impl SharedCells {
    #[inline(always)]
    pub fn for_event(
        &mut self,
        event: &Event,
        writer: &mut Writer,
        context: &SharedContext<'_>,
    ) -> Result<&Cells> {
        let Event { comm, origin, disk, opf, pid, cgroup, .. } = *event;
        let key = Key { comm, origin, disk, opf, pid, cgroup, has_data: has_data(event) };
        if self.known.get(self.latest).is_none_or(|(latest, _)| *latest != key) {
            self.latest = self.find(key, writer, context)?;
        }
        Ok(&self.known[self.latest].1)
    }

    #[inline(never)]
    fn find(
        &mut self,
        key: Key,
        writer: &mut Writer,
        context: &SharedContext<'_>,
    ) -> Result<usize> {
        if let Some(&index) = self.index.get(&key) {
            return Ok(index);
        }
        let context = &mut **context.lock().expect("no drain panics");
        let op = context.constants.op(key.opf, key.has_data);
        // The idle task has no PID, but it has a name.
        let has_task = key.pid != 0 || key.comm != [0; 2];
        self.referenced.pids.extend(has_task.then_some(key.pid));
        let origin = context.notes.origin(key.origin)?;
        let cells = Cells {
            disk: remembered(&mut self.disks, key.disk, || disk_cells(key.disk, writer, context))?,
            op,
            op_word: writer.text(op.as_str()),
            rwbs: writer.text(&rwbs(key.opf, key.has_data)),
            comm: has_task.then(|| writer.text(&comm_of(key.comm))),
            cgroup: remembered(&mut self.cgroups, key.cgroup, || {
                let path = context.notes.common.path(key.cgroup.into())?;
                self.referenced.cgroups.extend(path.clone());
                Ok(path.map(|path| writer.text(&path)))
            })?,
            file: remembered(&mut self.files, origin.file, || {
                file_cells(origin.file, &self.mounts, writer, context)
            })?,
            stack: self.referenced.stack(origin.stack),
        };
        self.index.insert(key, self.known.len());
        self.known.push((key, cells));
        Ok(self.known.len() - 1)
    }
}

fn remembered<K: Hash + Eq, V: Clone>(
    memory: &mut FxHashMap<K, V>,
    key: K,
    find: impl FnOnce() -> Result<V>,
) -> Result<V> {
    Ok(match memory.entry(key) {
        Occupied(known) => known.get().clone(),
        Vacant(place) => place.insert(find()?).clone(),
    })
}

fn disk_cells(key: u32, writer: &mut Writer, context: &mut Context) -> Result<Arc<DiskCells>> {
    let member = context.member(key)?;
    context.recorded_disks.refresh(member);
    let disk = &context.recorded_disks.members[member].disk;
    let partitions = disk.partitions.iter().map(|partition| {
        (
            partition.start_sector..partition.start_sector + partition.sectors,
            writer.text(&partition.name),
        )
    });
    let partitions = partitions.collect();
    Ok(Arc::new(DiskCells {
        member,
        name: writer.text(&disk.name),
        leaf: context.recorded_disks.is_leaf(member),
        partitions,
    }))
}

fn file_cells(
    key: u64,
    mounts: &OnceCell<Mounts>,
    writer: &mut Writer,
    context: &Context,
) -> Result<FileCells> {
    let file = if key == 0 {
        None
    } else {
        context.notes.common.file(key, mounts.get_or_init(Mounts::read))?
    };
    Ok(file.map_or_else(FileCells::default, |file| FileCells {
        path: file.path.map(|path| writer.text(&path)),
        device: Some(writer.text(&file.device)),
        inode: Some(file.inode as i64),
    }))
}
