//! One interval's rows of `cpu` and of the tracepoints' tables. The naming thread builds them, since
//! a row needs its stack to be walked first.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::{Error, Result};
use iotape_format::tables::{CPU, Sample};
use iotape_format::{DynamicWriter, IntervalMeta, SegmentWriter};
use rustc_hash::FxHashMap;

use crate::interval::DeferredSegments;
use crate::lookup_rows::LookupRows;
use crate::symbols::{RawSample, RawStack, Sampled};
use crate::tracepoints::{Tracepoint, Value};

/// For a thread that ended before its name could be read.
const NO_NAME: &str = "[unknown]";

/// By their IDs.
pub type Tracepoints = FxHashMap<u16, Tracepoint>;

#[derive(Default)]
pub struct SampleRows {
    cpu: Option<SegmentWriter<Sample>>,
    hits: FxHashMap<u16, DynamicWriter>,
    named: LookupRows,
    /// Held until the interval's end, when it is reported.
    error: Option<Error>,
}

impl SampleRows {
    pub fn push(
        &mut self,
        raw: &RawStack,
        sample: &RawSample,
        thread: &Sampled,
        stack: Option<i64>,
        tracepoints: &Tracepoints,
    ) {
        let cgroup = thread.facts.as_ref().and_then(|facts| facts.cgroup.as_deref());
        let row = Sample {
            time_ns: raw.time_ns,
            pid: raw.pid.unwrap_or(0).into(),
            tid: sample.tid.into(),
            cpu: sample.cpu.into(),
            kernel: sample.in_kernel,
            period: sample.period as i64,
            stack,
            ..Sample::default()
        };
        let names = (name(&thread.comm), cgroup);
        let id = sample.record.first_chunk().map(|id| u16::from_ne_bytes(*id));
        let pushed = match id.map(|id| tracepoints.get(&id)) {
            None => self.push_sample(row, names),
            Some(Some(tracepoint)) => self.push_hit(tracepoint, row, names, &sample.record),
            Some(None) => Err(anyhow::anyhow!("perf gave the record of another tracepoint")),
        };
        self.error = self.error.take().or(pushed.err());
        if let Some(path) = cgroup.filter(|path| !self.named.cgroups.contains(*path)) {
            self.named.cgroups.insert(path.into());
        }
        if let Some(facts) = &thread.facts {
            let (task, comm) = self.named.tasks.entry(row.pid).or_default();
            *task = facts.task;
            name(&thread.process_comm).clone_into(comm);
        }
    }

    fn push_sample(&mut self, row: Sample, (comm, cgroup): (&str, Option<&str>)) -> Result<()> {
        let writer = match &mut self.cpu {
            Some(writer) => writer,
            none => none.insert(SegmentWriter::new(&CPU)?),
        };
        let (comm, cgroup) = (writer.text(comm), cgroup.map(|path| writer.text(path)));
        Ok(writer.push(&Sample { comm, cgroup, ..row })?)
    }

    fn push_hit(
        &mut self,
        tracepoint: &Tracepoint,
        Sample { time_ns, pid, tid, cpu, stack, .. }: Sample,
        (comm, cgroup): (&str, Option<&str>),
        record: &[u8],
    ) -> Result<()> {
        let writer = match self.hits.entry(tracepoint.id) {
            Entry::Occupied(writer) => writer.into_mut(),
            Entry::Vacant(none) => none.insert(DynamicWriter::new(tracepoint.columns.clone())?),
        };
        let (comm, cgroup) = (writer.text(comm), cgroup.map(|path| writer.text(path)));
        // In the order of `Hit`.
        for cell in [Some(time_ns), Some(pid), Some(tid), Some(comm), cgroup, Some(cpu), stack] {
            writer.push(cell)?;
        }
        for field in &tracepoint.fields {
            let cell = match field.read(record) {
                Value::Integer(number) => number,
                Value::Text(text) => writer.text(&text),
            };
            writer.push(Some(cell))?;
        }
        Ok(())
    }

    /// A table without rows gets a segment too.
    pub fn finish(
        mut self,
        interval: IntervalMeta,
        has_cpu: bool,
        tracepoints: &Tracepoints,
        late: &mut DeferredSegments,
    ) -> Result<()> {
        self.error.map_or(Ok(()), Err)?;
        if has_cpu {
            let writer = self.cpu.map_or_else(|| SegmentWriter::new(&CPU), Ok)?;
            late.segments.push(writer.finish(interval)?);
        }
        for (id, tracepoint) in tracepoints {
            let empty = || DynamicWriter::new(tracepoint.columns.clone());
            let writer = self.hits.remove(id).map_or_else(empty, Ok)?;
            late.segments.push(writer.finish(
                &tracepoint.table,
                interval.number,
                Some(interval),
                &[],
            )?);
        }
        late.named = self.named;
        Ok(())
    }
}

fn name(comm: &Option<Arc<str>>) -> &str {
    comm.as_deref().unwrap_or(NO_NAME)
}
