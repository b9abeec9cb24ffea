//! One interval's rows of the `cpu` table. The naming thread builds them, since a row needs its
//! stack to be walked first.

use std::sync::Arc;

use anyhow::Result;
use iotape_format::tables::{CPU, Sample};
use iotape_format::{IntervalMeta, SegmentWriter};

use crate::interval::DeferredSegments;
use crate::lookup_rows::LookupRows;
use crate::symbols::{RawSample, RawStack, Sampled};

/// For a thread that ended before its name could be read.
const NO_NAME: &str = "[unknown]";

pub struct SampleRows {
    /// Holds any error until the interval's end, when it is reported.
    writer: Result<SegmentWriter<Sample>>,
    named: LookupRows,
}

impl SampleRows {
    pub fn new() -> Self {
        Self { writer: SegmentWriter::new(&CPU).map_err(Into::into), named: LookupRows::default() }
    }

    pub fn push(
        &mut self,
        raw: &RawStack,
        sample: &RawSample,
        thread: Sampled,
        stack: Option<i64>,
    ) {
        let Ok(writer) = &mut self.writer else { return };
        let cgroup = thread.facts.as_ref().and_then(|facts| facts.cgroup.as_deref());
        let row = Sample {
            time_ns: raw.time_ns,
            pid: raw.pid.unwrap_or(0).into(),
            tid: sample.tid.into(),
            comm: writer.text(name(&thread.comm)),
            cgroup: cgroup.map(|path| writer.text(path)),
            cpu: sample.cpu.into(),
            kernel: sample.in_kernel,
            period: sample.period as i64,
            stack,
        };
        if let Err(error) = writer.push(&row) {
            self.writer = Err(error.into());
        }
        if let Some(path) = cgroup.filter(|path| !self.named.cgroups.contains(*path)) {
            self.named.cgroups.insert(path.into());
        }
        if let Some(facts) = &thread.facts {
            let (task, comm) = self.named.tasks.entry(row.pid).or_default();
            *task = facts.task;
            name(&thread.process_comm).clone_into(comm);
        }
    }

    pub fn finish(self, interval: IntervalMeta, late: &mut DeferredSegments) -> Result<()> {
        late.segments.push(self.writer?.finish(interval)?);
        late.named = self.named;
        Ok(())
    }
}

fn name(comm: &Option<Arc<str>>) -> &str {
    comm.as_deref().unwrap_or(NO_NAME)
}
