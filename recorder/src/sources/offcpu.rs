//! The `offcpu` source: one row for each time that a thread blocked.

use anyhow::Result;
use iotape_format::tables::{OFFCPU, Sleep};
use iotape_format::{State, Table, manifest};
use libbpf_rs::Object;
use libbpf_rs::skel::Skel;

use crate::bpf::{bytes_of, from_bytes, iterate};
use crate::clock::{Clock, nanos};
use crate::config::Config;
use crate::source::Source;
use crate::sources::scheduler::Probes;
use crate::sources::scheduler::types::{channel, sleep as Record};
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};

struct Sleeps {
    probes: Probes,
    shortest_ns: u64,
    clock: Clock,
    started: u64,
}

pub fn load(probes: Probes, config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let (common, shortest_ns) = (probes.claim_rings(OFFCPU.name)?, nanos(config.min_offcpu) as u64);
    Traced::source(Sleeps { probes, shortest_ns, clock: shared.clock, started: 0 }, common, shared)
}

impl Tracer for Sleeps {
    type Row = Sleep;
    const TABLE: Table<Sleep> = OFFCPU;
    const CHANNEL: u16 = channel::CHANNEL_OFFCPU.0 as u16;

    fn object(&self) -> &Object {
        self.probes.skel.object()
    }

    fn speaks_for_object(&self) -> bool {
        self.probes.speaker == OFFCPU.name
    }

    fn start(&mut self) -> Result<()> {
        self.started = self.clock.kernel_now();
        iterate(self.probes.skel.links.offcpu_find_sleepers.as_ref()).map(drop)
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<Sleep>) -> Result<()> {
        let sleep: Record = from_bytes(record);
        push(&sleep, if sleep.blocked == 0 { State::Partial } else { State::Done }, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Sleep>) -> Result<()> {
        for sleep in threads::values_of::<Record>(&self.probes.skel.maps.offcpu_states)? {
            let sleep =
                if sleep.is_new == 0 { sleep } else { Record { blocked: self.started, ..sleep } };
            if sleep.blocked != 0 && sleep.blocked + self.shortest_ns <= stop {
                // A wake-up from before the thread blocked belongs to an earlier sleep, which it
                // prevented.
                let is_woken = sleep.woken >= sleep.blocked;
                let sleep =
                    if is_woken { sleep } else { Record { woken: 0, waker_tid: 0, ..sleep } };
                push(&Record { running: stop, ..sleep }, State::Unfinished, segment)?;
            }
        }
        Ok(())
    }

    fn describe(&self, source: &mut manifest::Source) -> Result<()> {
        self.probes.describe_short_sleeps(Self::CHANNEL, self.shortest_ns, source)
    }
}

fn push(sleep: &Record, state: State, segment: &mut Segment<Sleep>) -> Result<()> {
    let thread = segment.thread(bytes_of(sleep))?;
    let (has_start, has_waker) = (state != State::Partial, sleep.waker_tid != 0);
    let woken = sleep.woken.max(sleep.blocked);
    let row = Sleep {
        time_ns: segment.time(if has_start { sleep.blocked } else { woken }),
        pid: thread.pid,
        tid: thread.tid,
        comm: thread.comm,
        cgroup: thread.cgroup,
        duration_ns: has_start.then(|| (sleep.running - sleep.blocked) as i64),
        delay_ns: (sleep.woken != 0).then(|| sleep.running.saturating_sub(woken) as i64),
        task_state: segment.word(task_state(sleep.task_state)),
        iowait: sleep.in_iowait != 0,
        waker_pid: has_waker.then_some(sleep.waker_pid.into()),
        waker_tid: has_waker.then_some(sleep.waker_tid.into()),
        waker_comm: has_waker.then(|| segment.comm(sleep.waker_comm)),
        state: segment.state(state),
        stack: segment.stack(sleep.stack),
    };
    segment.push(&row)
}

/// These bits are the same on every supported kernel.
fn task_state(bits: u32) -> &'static str {
    const NO_LOAD: u32 = 0x400;
    match bits & 0xf {
        1 => "interruptible",
        2 if bits & NO_LOAD != 0 => "idle",
        2 => "uninterruptible",
        4 | 8 => "stopped",
        _ => "other",
    }
}
