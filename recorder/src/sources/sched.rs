//! The `sched` source: one row for each time that a thread waited for a CPU.

use anyhow::{Context, Result};
use iotape_format::tables::{Delay, SCHED};
use iotape_format::{State, Table};
use libbpf_rs::Object;
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{KernelTypes, bytes_of, explain_failure, from_bytes, storage};
use crate::config::Config;
use crate::source::Source;
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};
use generated::types::delay as Record;
use generated::{SchedSkel, SchedSkelBuilder};

skeleton!("sched");
plain!(Record);

struct Delays(SchedSkel<'static>);

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let mut open = SchedSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, false)?;
    let settings = open.maps.rodata_data.as_mut().context("the programs have no settings")?;
    settings.switch_has_prev_state = KernelTypes::read()?.switch_has_prev_state()?;
    let mut skel = open.load().map_err(explain_failure)?;
    skel.attach().map_err(explain_failure)?;
    Traced::source(Delays(skel), common, shared)
}

impl Tracer for Delays {
    type Row = Delay;
    const TABLE: Table<Delay> = SCHED;

    fn object(&mut self) -> &mut Object {
        self.0.object_mut()
    }

    #[inline]
    fn take(&mut self, record: &[u8], segment: &mut Segment<Delay>) -> Result<()> {
        push(&from_bytes(record), State::Done, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Delay>) -> Result<()> {
        for delay in threads::values_of::<Record>(&self.0.maps.states)? {
            if (1..stop).contains(&delay.runnable) {
                push(&Record { running: stop, ..delay }, State::Unfinished, segment)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn push(delay: &Record, state: State, segment: &mut Segment<Delay>) -> Result<()> {
    let thread = segment.thread(bytes_of(delay))?;
    let was_behind = delay.ahead_tid != 0;
    let row = Delay {
        time_ns: segment.time(delay.runnable),
        pid: thread.pid,
        tid: thread.tid,
        comm: thread.comm,
        cgroup: thread.cgroup,
        // The two times may be from different CPUs.
        delay_ns: delay.running.saturating_sub(delay.runnable) as i64,
        preempted: delay.is_preempted != 0,
        cpu: (state == State::Done).then_some(delay.thread.cpu.into()),
        ahead_tid: was_behind.then_some(delay.ahead_tid.into()),
        ahead_comm: was_behind.then(|| segment.comm(delay.ahead_comm)),
        state: segment.state(state),
    };
    segment.push(&row)
}
