//! One uprobe event, open for the tasks that are to have its breakpoints.
//!
//! The kernel puts breakpoints into the address space of each task that has the event open, enabled
//! or not. The kernel runs the event's BPF program at every hit there.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::thread;

use anyhow::{Context, Result};
use nix::errno::Errno;
use perf_event_open_sys::bindings::{
    PERF_COUNT_SW_DUMMY, PERF_SAMPLE_READ, PERF_SAMPLE_TID, PERF_TYPE_SOFTWARE,
    PERF_TYPE_TRACEPOINT, perf_event_attr,
};
use perf_event_open_sys::ioctls;

use crate::perf::{self, ANY, OpenError, THIS_THREAD};

pub struct ProbeEvent {
    attributes: perf_event_attr,
    /// The event's descriptor for each task, by thread ID.
    tasks: HashMap<i32, File>,
    _program_holder: File,
}

impl ProbeEvent {
    /// Attaches `program` to the event with this id. No task has breakpoints yet.
    pub fn new(id: u64, program: BorrowedFd, is_inherited: bool) -> Result<Self> {
        let mut attributes = perf::attributes(PERF_TYPE_TRACEPOINT, id);
        attributes.set_disabled(1);
        // Any target task may end, so the program is attached through a descriptor that belongs to
        // none of them, opened for a thread that ends at once. With enable_on_exec, that thread's
        // process (the recorder) gets no breakpoints.
        let hold_program = move || -> Result<File> {
            let mut attributes = attributes;
            attributes.set_enable_on_exec(1);
            let holder = perf::open_for(attributes, THIS_THREAD, ANY)
                .context("the kernel refused a uprobe")?;
            // SAFETY: the request takes a descriptor, and both are open.
            Errno::result(unsafe {
                ioctls::SET_BPF(holder.as_raw_fd(), program.as_raw_fd() as u32)
            })
            .context("cannot attach a program to a uprobe")?;
            Ok(holder)
        };
        let holder =
            thread::scope(|scope| scope.spawn(hold_program).join()).expect("it does not panic")?;
        let attributes = if is_inherited { inheritable(attributes) } else { attributes };
        Ok(Self { attributes, tasks: HashMap::new(), _program_holder: holder })
    }

    pub fn open_for_host(&mut self) -> Result<(), OpenError> {
        // Any one CPU will do, since the program runs whether or not the event is counting there.
        let cpu = perf::online_cpus().map_err(OpenError::Other)?[0];
        self.tasks.insert(ANY, perf::open_for(self.attributes, ANY, cpu)?);
        Ok(())
    }

    /// Opens the event for the processes that this thread starts, from their exec on.
    pub fn open_for_command(&mut self) -> Result<(), OpenError> {
        let mut attributes = self.attributes;
        attributes.set_enable_on_exec(1);
        self.tasks.insert(THIS_THREAD, perf::open_for(attributes, THIS_THREAD, ANY)?);
        Ok(())
    }

    /// Returns false if the thread has ended.
    pub fn open_for_task(&mut self, tid: i32) -> Result<bool, OpenError> {
        match perf::open_for(self.attributes, tid, ANY) {
            Ok(file) => _ = self.tasks.insert(tid, file),
            Err(Errno::ESRCH) => return Ok(false),
            Err(errno) => return Err(errno.into()),
        }
        Ok(true)
    }

    pub fn close_for_task(&mut self, tid: i32) {
        self.tasks.remove(&tid);
    }
}

/// At a switch between related tasks, the kernel may swap their inherited events. When one of them
/// ends, the other then loses its breakpoints, unless the event is also open for that task itself.
/// Asking for PERF_SAMPLE_READ forbids the swap, but kernels before 6.12 refuse that.
fn inheritable(mut attributes: perf_event_attr) -> perf_event_attr {
    attributes.set_inherit(1);
    let unswapped =
        perf_event_attr { sample_type: (PERF_SAMPLE_READ | PERF_SAMPLE_TID).into(), ..attributes };
    let trial = perf_event_attr {
        type_: PERF_TYPE_SOFTWARE,
        config: PERF_COUNT_SW_DUMMY.into(),
        ..unswapped
    };
    if perf::open_for(trial, THIS_THREAD, ANY).is_ok() { unswapped } else { attributes }
}
