//! The `waits` source: one row for each time that a thread slept on storage.

mod disks;
mod reason;

use anyhow::Result;
use iotape_format::tables::{ANNOUNCED_NS, WAITING, WAITS, Wait, WaitReason};
use iotape_format::{State, Table, manifest};
use libbpf_rs::skel::Skel;
use libbpf_rs::{MapHandle, Object};
use rustc_hash::FxHashMap;

use crate::bpf::{bytes_of, from_prefix, iterate};
use crate::clock::{Clock, nanos};
use crate::config::Config;
use crate::host::disks::Choice;
use crate::host::syscalls;
use crate::interval::PendingInterval;
use crate::source::Source;
use crate::sources::kernel_stacks::KernelStacks;
use crate::sources::scheduler::Probes;
use crate::sources::scheduler::types::{channel, link_flag, wait as Record, wait_flag, waiter};
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Segment, Traced, Tracer};
use crate::terminal;
use disks::{Place, Places};
use reason::Signs;
use reason::{Circumstances, Request};

/// CALL_FAULT of bpf/waits/calls.h.
const FAULT: i32 = -1;
const NAMELESS: &str = "waits are told apart only by their requests, since /proc/kallsyms hides its \
    addresses: run as root with kernel.kptr_restrict at 0 or 1";

struct Waits {
    probes: Probes,
    clock: Clock,
    shortest_ns: u64,
    calls: FxHashMap<i32, &'static str>,
    stacks: KernelStacks<Signs>,
    places: Places,
    has_stopped: bool,
    recorder_pid: u32,
    trigger_ns: i64,
    /// The start of a program's latest slow wait that has ended since [`Tracer::latest_slow`] was last
    /// asked, and of the latest that was unfinished when the last interval closed.
    slow_ended: Option<i64>,
    slow_open: Option<i64>,
}

pub fn load(probes: Probes, config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    let common = probes.claim_rings(WAITS.name)?;
    let disk_notes = shared.block_maps.get().map(|maps| MapHandle::try_from(&maps.disk_notes));
    let waits = Waits {
        probes,
        clock: shared.clock,
        shortest_ns: nanos(config.min_wait) as u64,
        calls: syscalls::on_storage().map(|call| (call.number as i32, call.name)).collect(),
        stacks: KernelStacks::new(shared.namer(config)?.clone(), Signs::from_stack),
        places: Places::new(Choice::parse(&config.disks)?, disk_notes.transpose()?),
        has_stopped: false,
        recorder_pid: 0,
        trigger_ns: config.trigger().map_or(i64::MAX, nanos),
        slow_ended: None,
        slow_open: None,
    };
    if waits.stacks.are_nameless() {
        terminal::say(&format!("warning: {NAMELESS}"));
    }
    Traced::source(waits, common, shared)
}

impl Tracer for Waits {
    type Row = Wait;
    const TABLE: Table<Wait> = WAITS;
    const CHANNEL: u16 = channel::CHANNEL_WAITS.0 as u16;

    fn object(&self) -> &Object {
        self.probes.skel.object()
    }

    fn start(&mut self) -> Result<()> {
        self.recorder_pid = self.probes.skel.maps.bss_data.as_ref().map_or(0, |it| it.recorder_pid);
        self.describe_sleepers()
    }

    fn stop(&mut self) -> Result<()> {
        self.has_stopped = true;
        self.describe_sleepers()
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<Wait>) -> Result<()> {
        let wait: Record = from_prefix(record);
        let state =
            if wait.has(wait_flag::WAIT_START_UNSEEN) { State::Partial } else { State::Done };
        self.push(&wait, state, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Wait>) -> Result<()> {
        self.push_open(stop, self.shortest_ns, segment)
    }

    fn latest_slow(&mut self) -> Option<i64> {
        self.slow_ended.take().max(self.slow_open)
    }

    fn close(&mut self, segment: &Segment<Wait>, closing: &mut PendingInterval) -> Result<()> {
        let mut waiting = segment.sibling(&WAITING)?;
        self.slow_open = None;
        // After the stop, they are `unfinished` rows of `waits` instead.
        if !self.has_stopped {
            self.describe_sleepers()?;
            self.push_open(self.clock.kernel_now(), ANNOUNCED_NS as u64, &mut waiting)?;
        }
        self.stacks.end_interval();
        self.places.end_interval();
        waiting.finish(closing)
    }

    fn describe(&self, source: &mut manifest::Source) -> Result<()> {
        source.warnings.extend(self.stacks.are_nameless().then(|| NAMELESS.into()));
        self.probes.describe_short_sleeps(Self::CHANNEL, self.shortest_ns, source)
    }
}

impl Waits {
    /// Has the programs look at every thread that is asleep now.
    fn describe_sleepers(&self) -> Result<()> {
        iterate(self.probes.skel.links.waits_find_sleepers.as_ref()).map(drop)
    }

    /// Adds the sleeps that have lasted `least_ns` at `now`.
    fn push_open(&mut self, now: u64, least_ns: u64, segment: &mut Segment<Wait>) -> Result<()> {
        for waiter { wait, .. } in threads::values_of(&self.probes.skel.maps.waits_states)? {
            if wait.blocked != 0 && wait.blocked + least_ns <= now {
                self.push(&Record { running: now, ..wait }, State::Unfinished, segment)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, wait: &Record, state: State, segment: &mut Segment<Wait>) -> Result<()> {
        let (call, addresses) = (self.call(wait), &wait.stack[..wait.frames.into()]);
        let is_in_file_call = call.is_some() && wait.call != FAULT;
        let (signs, mut wait) = (self.stacks.meaning(addresses), *wait);
        if signs.is_on_no_request {
            wait.request.done = 0;
            wait.request.disk = 0;
        }
        let (wait, reason) = (&wait, signs.reason(wait.circumstances(is_in_file_call)));
        if wait.has(wait_flag::WAIT_INTERRUPTIBLE) && wait.request.done == 0 {
            return Ok(());
        }
        let disk = match self.places.of_wait(wait, reason)? {
            Some(Place::Recorded(disk)) => Some(segment.text(&disk)),
            None if self.places.choice.is_every_disk() && wait.is_on_storage(reason) => None,
            _ => return Ok(()),
        };
        let thread = segment.thread(bytes_of(wait))?;
        let (request, has_waker) = (&wait.request, wait.waker_tid != 0);
        // Whoever thaws a filesystem or frees a lock passes on a request that was not waited for.
        let is_on_holder = matches!(reason, WaitReason::Frozen | WaitReason::FileLock);
        let has_request = request.done != 0 && request.disk != 0 && disk.is_some() && !is_on_holder;
        // For any other reason, the request may have nothing to do with the thread's own work.
        let takes_file = wait.file == 0 && has_request && reason == WaitReason::Disk;
        let file = if takes_file { request.file } else { wait.file };
        let row = Wait {
            time_ns: segment.time(wait.blocked),
            pid: thread.pid,
            tid: thread.tid,
            comm: thread.comm,
            cgroup: thread.cgroup,
            title: segment.title(wait.thread.pid)?,
            // The times may be from different CPUs.
            duration_ns: wait.running.saturating_sub(wait.blocked) as i64,
            delay_ns: (wait.woken != 0)
                .then(|| wait.running.saturating_sub(wait.woken.max(wait.blocked)) as i64),
            call: call.map(|call| segment.word(call)),
            call_age_ns: wait.blocked.saturating_sub(wait.call_began) as i64,
            file: segment.file(file)?,
            disk,
            reason: segment.word(reason.as_str()),
            waker_pid: has_waker.then_some(wait.waker_pid.into()),
            waker_tid: has_waker.then_some(wait.waker_tid.into()),
            waker_comm: has_waker.then(|| segment.comm(wait.waker_comm)),
            request_time_ns: has_request.then(|| segment.time(request.began)),
            request_sector: (has_request && !wait.request_is(link_flag::LINK_FLUSH))
                .then_some(request.sector as i64),
            state: segment.state(state),
            stack: segment.stack(self.stacks.id(addresses)),
        };
        // Kernel threads wait for long in the background, and the recorder for its own output.
        let is_programs =
            !wait.has(wait_flag::WAIT_OF_KERNEL_THREAD) && wait.thread.pid != self.recorder_pid;
        if is_programs && row.duration_ns >= self.trigger_ns {
            let latest = match state {
                State::Unfinished => &mut self.slow_open,
                _ => &mut self.slow_ended,
            };
            *latest = Some(row.time_ns).max(*latest);
        }
        segment.push(&row)
    }

    fn call(&self, wait: &Record) -> Option<&'static str> {
        match wait.call {
            _ if wait.has(wait_flag::WAIT_OF_IO_WORKER) => Some("io_uring"),
            FAULT => Some("fault"),
            number => self.calls.get(&number).copied(),
        }
    }
}

impl Record {
    fn has(&self, flag: wait_flag) -> bool {
        u32::from(self.flags) & flag.0 != 0
    }

    fn request_is(&self, flag: link_flag) -> bool {
        self.request.flags & flag.0 != 0
    }

    fn circumstances(&self, is_in_file_call: bool) -> Circumstances {
        let is_held_back = self.request_is(link_flag::LINK_THROTTLED)
            && self.request.began > self.blocked.midpoint(self.request.done);
        let request = match self.request_is(link_flag::LINK_FLUSH) {
            _ if is_held_back => Request::Throttled,
            true => Request::Flush,
            false => Request::Data,
        };
        Circumstances {
            is_iowait: self.has(wait_flag::WAIT_IOWAIT),
            is_reclaim: self.has(wait_flag::WAIT_RECLAIM),
            is_of_kernel_thread: self.has(wait_flag::WAIT_OF_KERNEL_THREAD),
            is_in_file_call,
            is_woken_by_program: self.waker_tid != 0
                && !self.has(wait_flag::WAIT_WOKEN_BY_KERNEL_THREAD),
            request: (self.request.done != 0).then_some(request),
        }
    }

    /// For a sleep that shows no disk. Pipes, sockets and drivers have locks too, and drivers use iowait.
    fn is_on_storage(&self, reason: WaitReason) -> bool {
        let has_file = self.device != 0;
        match reason {
            WaitReason::Other => has_file,
            WaitReason::FileLock => has_file || syscalls::names_a_path(self.call.into()),
            _ => true,
        }
    }
}
