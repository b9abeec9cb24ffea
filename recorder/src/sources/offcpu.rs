//! The `offcpu` source: one row for each time that a thread blocked.

use anyhow::{Context, Result};
use iotape_format::tables::{OFFCPU, Sleep};
use iotape_format::{Diagnostic, State, Table, manifest};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};
use libbpf_rs::{MapCore, MapFlags, Object};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{KernelTypes, bytes_of, explain_failure, from_bytes, storage};
use crate::clock::nanos;
use crate::config::Config;
use crate::source::Source;
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};
use generated::types::{short_sleeps as ShortSleeps, sleep as Record};
use generated::{OffcpuSkel, OffcpuSkelBuilder};

skeleton!("offcpu");
plain!(Record, ShortSleeps);

struct Sleeps {
    skel: OffcpuSkel<'static>,
    shortest_ns: u64,
}

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let shortest_ns = nanos(config.min_offcpu) as u64;
    let mut open = OffcpuSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, true)?;
    let settings = open.maps.rodata_data.as_mut().context("the programs have no settings")?;
    settings.shortest_ns = shortest_ns;
    settings.switch_has_prev_state = KernelTypes::read()?.switch_has_prev_state()?;
    let mut skel = open.load().map_err(explain_failure)?;
    skel.attach().map_err(explain_failure)?;
    Traced::source(Sleeps { skel, shortest_ns }, common, shared)
}

impl Tracer for Sleeps {
    type Row = Sleep;
    const TABLE: Table<Sleep> = OFFCPU;

    fn object(&mut self) -> &mut Object {
        self.skel.object_mut()
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<Sleep>) -> Result<()> {
        let sleep: Record = from_bytes(record);
        push(&sleep, if sleep.blocked == 0 { State::Partial } else { State::Done }, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Sleep>) -> Result<()> {
        for sleep in threads::values_of::<Record>(&self.skel.maps.states)? {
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
        let per_cpu = self.skel.maps.short_sleeps.lookup_percpu(bytes_of(&0_u32), MapFlags::ANY)?;
        let short = Vec::from_iter(per_cpu.iter().flatten().map(|sum| from_bytes(sum)));
        let sum = |of: fn(&ShortSleeps) -> u64| short.iter().map(of).sum();
        source.settings.insert("shortest_ns".into(), self.shortest_ns.to_string());
        source.diagnostics.insert(Diagnostic::ShortSleeps.into(), sum(|short| short.count));
        source.diagnostics.insert(Diagnostic::ShortSleepsNs.into(), sum(|short| short.ns));
        Ok(())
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
