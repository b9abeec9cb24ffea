//! The `sched` source: one row for each time that a thread waited for a CPU.

use anyhow::Result;
use iotape_format::tables::{Delay, SCHED};
use iotape_format::{State, Table};
use libbpf_rs::Object;
use libbpf_rs::skel::Skel;

use crate::bpf::{bytes_of, from_bytes};
use crate::config::Config;
use crate::source::Source;
use crate::sources::scheduler::Probes;
use crate::sources::scheduler::types::{channel, delay as Record};
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};

struct Delays(Probes);

pub fn load(probes: Probes, _: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let common = probes.claim_rings(SCHED.name)?;
    Traced::source(Delays(probes), common, shared)
}

impl Tracer for Delays {
    type Row = Delay;
    const TABLE: Table<Delay> = SCHED;
    const CHANNEL: u16 = channel::CHANNEL_SCHED.0 as u16;

    fn object(&self) -> &Object {
        self.0.skel.object()
    }

    fn speaks_for_object(&self) -> bool {
        self.0.speaker == SCHED.name
    }

    #[inline]
    fn take(&mut self, record: &[u8], segment: &mut Segment<Delay>) -> Result<()> {
        push(&from_bytes(record), State::Done, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Delay>) -> Result<()> {
        for delay in threads::values_of::<Record>(&self.0.skel.maps.sched_states)? {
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
        ahead_ran_us: was_behind.then_some((delay.ahead_ran / 1000) as i64),
        state: segment.state(state),
    };
    segment.push(&row)
}
