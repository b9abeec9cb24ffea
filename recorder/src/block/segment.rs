//! One open segment of `block` or `inflight`: events go in, and rows come out.

use std::cell::OnceCell;
use std::hash::Hash;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::Block;
use iotape_format::{Entry, Op, SegmentWriter, Span, State, Table, Text};
use rustc_hash::FxHashMap;

use super::context::Context;
use super::dialect::{has_data, rwbs};
use super::named::Named;
use super::parts::Parts;
use super::wire::{Event, Flag};
use crate::bpf::text_of;
use crate::disks::Mounts;

struct DiskCells {
    member: usize,
    name: Text,
    leaf: bool,
    partitions: Vec<(Range<u64>, Text)>,
}

#[derive(Clone, Copy)]
struct KindCells {
    op: Op,
    word: Text,
    rwbs: Text,
}

#[derive(Clone, Copy)]
struct SubmitterCells {
    comm: Text,
    cgroup: Option<Text>,
}

#[derive(Clone, Copy, Default)]
struct FileCells {
    path: Option<Text>,
    device: Option<Text>,
    inode: Option<i64>,
}

/// Each name is looked up once in a segment, so a rename shows by the next one.
pub struct BlockSegment {
    writer: SegmentWriter<Block>,
    done: Text,
    disks: FxHashMap<u32, DiskCells>,
    kinds: FxHashMap<(u32, bool), KindCells>,
    submitters: FxHashMap<([u64; 2], u32, u32), SubmitterCells>,
    cgroups: FxHashMap<u32, Option<Text>>,
    files: FxHashMap<u64, FileCells>,
    mounts: OnceCell<Mounts>,
    named: Named,
}

impl BlockSegment {
    pub fn new(table: &Table<Block>) -> Result<Self> {
        let mut writer = SegmentWriter::new(table)?;
        Ok(Self {
            done: writer.text(State::Done.as_str()),
            writer,
            disks: FxHashMap::default(),
            kinds: FxHashMap::default(),
            submitters: FxHashMap::default(),
            cgroups: FxHashMap::default(),
            files: FxHashMap::default(),
            mounts: OnceCell::new(),
            named: Named::default(),
        })
    }

    #[inline]
    pub fn push(&mut self, event: &Event, is_finished: bool, context: &mut Context) -> Result<()> {
        let Self { writer, named, .. } = self;
        let disk =
            remembered(&mut self.disks, event.disk, || disk_cells(event.disk, writer, context))?;
        let has_data = has_data(event);
        let kind = *remembered(&mut self.kinds, (event.opf, has_data), || {
            let op = context.dialect.op(event.opf, has_data);
            Ok(KindCells {
                op,
                word: writer.text(op.as_str()),
                rwbs: writer.text(&rwbs(event.opf, has_data)),
            })
        })?;
        // Only Q notes a task. The idle task has no PID, but it has a name.
        let submitter = match event.comm[0] != 0 || event.tid != 0 {
            false => None,
            true => Some(*remembered(
                &mut self.submitters,
                (event.comm, event.pid, event.cgroup),
                || {
                    named.pids.insert(event.pid);
                    let cgroup = *remembered(&mut self.cgroups, event.cgroup, || {
                        let path = context.notes.path(event.cgroup.into())?;
                        named.cgroups.extend(path.clone());
                        Ok(path.map(|path| writer.text(&path)))
                    })?;
                    Ok(SubmitterCells {
                        comm: writer
                            .text(&text_of(event.comm.map(u64::to_ne_bytes).as_flattened())),
                        cgroup,
                    })
                },
            )?),
        };
        let file = match event.file {
            0 => FileCells::default(),
            key => *remembered(&mut self.files, key, || {
                file_cells(key, self.mounts.get_or_init(Mounts::read), writer, context)
            })?,
        };

        let is_command = matches!(kind.op, Op::DeviceFlush | Op::Passthrough);
        let is_whole =
            if is_command { event.issued != 0 } else { !event.has(Flag::EVENT_START_UNSEEN) };
        let state = match (is_finished, is_whole) {
            (false, _) => State::Unfinished,
            (true, true) => State::Done,
            (true, false) => State::Partial,
        };
        let mut parts = Parts::of(event, kind.op, state);
        context.negative_intervals += u64::from(parts.drop_negative());
        let is_sized = !event.has(Flag::EVENT_SIZE_UNSEEN);
        let sector = (is_sized && !is_command && kind.op != Op::Flush).then_some(event.sector);
        let partition = sector
            .and_then(|sector| disk.partitions.iter().find(|(range, _)| range.contains(&sector)));
        let row = Block {
            time_ns: context.clock.epoch_time(event.began().unwrap_or(event.done)),
            disk: disk.name,
            leaf: disk.leaf,
            op: kind.word,
            rwbs: kind.rwbs,
            sector: sector.map(|sector| sector as i64),
            bytes: is_sized.then_some(event.bytes.into()),
            queue_ns: parts.queue,
            device_ns: parts.device,
            flush_ns: parts.flush,
            bios: (event.bios != 0 || kind.op == Op::DeviceFlush).then_some(event.bios.into()),
            pid: submitter.map(|_| event.pid.into()),
            tid: submitter.map(|_| event.tid.into()),
            comm: submitter.map(|submitter| submitter.comm),
            cgroup: submitter.and_then(|submitter| submitter.cgroup),
            error: context.dialect.errno(event.error),
            state: if state == State::Done { self.done } else { writer.text(state.as_str()) },
            partition: partition.map(|&(_, name)| name),
            q2g_ns: parts.q2g,
            g2i_ns: parts.g2i,
            postflush_ns: parts.postflush,
            split: event.has(Flag::EVENT_SPLIT),
            requeues: event.requeues.into(),
            file: file.path,
            file_device: file.device,
            inode: file.inode,
        };
        if is_finished {
            context.roster.members[disk.member].recorded.add(
                kind.op,
                1,
                u64::from(event.bytes >> 9),
            );
        }
        Ok(writer.push(&row)?)
    }

    pub fn bytes(&self) -> u64 {
        self.writer.bytes()
    }

    /// Adds what its rows name to `named`.
    pub fn finish(self, number: u64, span: Span, named: &mut Named) -> Result<Entry> {
        named.pids.extend(self.named.pids);
        named.cgroups.extend(self.named.cgroups);
        Ok(self.writer.finish(number, span)?)
    }
}

#[inline]
fn remembered<K: Hash + Eq, V>(
    memory: &mut FxHashMap<K, V>,
    key: K,
    find: impl FnOnce() -> Result<V>,
) -> Result<&V> {
    use std::collections::hash_map::Entry::{Occupied, Vacant};
    Ok(match memory.entry(key) {
        Occupied(known) => known.into_mut(),
        Vacant(place) => place.insert(find()?),
    })
}

#[cold]
fn disk_cells(
    key: u32,
    writer: &mut SegmentWriter<Block>,
    context: &mut Context,
) -> Result<DiskCells> {
    let member = context.member(key)?;
    context.roster.refresh(member);
    let disk = &context.roster.members[member].disk;
    let partitions = disk.partitions.iter().map(|partition| {
        (
            partition.start_sector..partition.start_sector + partition.sectors,
            writer.text(&partition.name),
        )
    });
    let partitions = partitions.collect();
    Ok(DiskCells {
        member,
        name: writer.text(&disk.name),
        leaf: context.roster.is_leaf(member),
        partitions,
    })
}

#[cold]
fn file_cells(
    key: u64,
    mounts: &Mounts,
    writer: &mut SegmentWriter<Block>,
    context: &Context,
) -> Result<FileCells> {
    Ok(context.notes.file(key, mounts)?.map_or_else(FileCells::default, |file| FileCells {
        path: file.path.map(|path| writer.text(&path)),
        device: Some(writer.text(&file.device)),
        inode: Some(file.inode as i64),
    }))
}
