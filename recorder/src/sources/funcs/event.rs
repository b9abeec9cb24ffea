//! One uprobe event, open for the tasks that are to have its breakpoints.
//!
//! The kernel puts breakpoints into the address space of each task that has the event open, enabled
//! or not. It runs the event's BPF program at every hit there.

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

use super::plan::FunctionSet;
use crate::perf::{self, ANY, OpenError, THIS_THREAD};

pub struct ProbeEvent {
    /// The functions that need it.
    pub users: FunctionSet,
    attributes: perf_event_attr,
    /// By thread ID.
    tasks: HashMap<i32, File>,
    _program_holder: File,
}

impl ProbeEvent {
    /// It has no breakpoints yet.
    pub fn new(id: u64, program: BorrowedFd, users: FunctionSet) -> Result<Self> {
        let mut attributes = perf::attributes(PERF_TYPE_TRACEPOINT, id);
        attributes.set_disabled(1);
        // Any task may end, so the program is held by an event that is open for none: a thread
        // that ends at once. With enable_on_exec, that thread's own process gets no breakpoints.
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
        Ok(Self { users, attributes, tasks: HashMap::new(), _program_holder: holder })
    }

    /// Lets new threads and processes inherit it. Returns whether that alone is reliable.
    ///
    /// At a switch between related tasks, the kernel may swap their inherited events. When one of
    /// them ends, the other then loses its breakpoints. Asking for PERF_SAMPLE_READ forbids the
    /// swap, but kernels before 6.12 refuse that.
    pub fn make_inheritable(&mut self) -> bool {
        self.attributes.set_inherit(1);
        let sample_type = (PERF_SAMPLE_READ | PERF_SAMPLE_TID).into();
        let unswapped = perf_event_attr { sample_type, ..self.attributes };
        let mut trial = perf_event_attr {
            sample_type,
            ..perf::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into())
        };
        trial.set_inherit(1);
        perf::open_for(trial, THIS_THREAD, ANY).inspect(|_| self.attributes = unswapped).is_ok()
    }

    pub fn open_for_host(&mut self) -> Result<(), OpenError> {
        // Any one CPU will do, since the program runs whether or not the event is counting there.
        let cpu = perf::online_cpus().map_err(OpenError::Other)?[0];
        self.open(self.attributes, ANY, cpu)
    }

    /// For whatever this thread goes on to run, from its exec.
    pub fn open_for_command(&mut self) -> Result<(), OpenError> {
        let mut attributes = self.attributes;
        attributes.set_enable_on_exec(1);
        self.open(attributes, THIS_THREAD, ANY)
    }

    pub fn open_for_task(&mut self, tid: i32) -> Result<(), OpenError> {
        self.open(self.attributes, tid, ANY)
    }

    /// That closes it for the tasks that inherited it from this one too.
    pub fn close_for_task(&mut self, tid: i32) {
        self.tasks.remove(&tid);
    }

    pub fn tasks(&self) -> impl Iterator<Item = i32> {
        self.tasks.keys().copied().filter(|tid| ![ANY, THIS_THREAD].contains(tid))
    }

    fn open(&mut self, attributes: perf_event_attr, task: i32, cpu: i32) -> Result<(), OpenError> {
        match perf::open_for(attributes, task, cpu) {
            Ok(file) => _ = self.tasks.insert(task, file),
            // The task has just ended.
            Err(Errno::ESRCH) => {}
            Err(errno) => return Err(errno.into()),
        }
        Ok(())
    }
}
