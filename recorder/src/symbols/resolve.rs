//! Resolves a raw stack's addresses to frames: offsets in binaries, JIT code or kernel functions.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::Arc;
use std::task::{Poll, ready};

use iotape_format::tables::TRUNCATED;
use libbpf_rs::{MapCore, MapFlags, MapHandle};

use super::description::Description;
use super::kernel::Kernel;
use super::stack::{Frame, Stack};
use super::walk::Walker;
use super::watch::{Code, Facts, Thread, Watch};
use super::{Method, RawSample, RawStack};
use crate::bpf::bytes_of;

/// The comm of the task that runs on an idle CPU.
const IDLE: &str = "swapper";

pub struct Resolver {
    pub watch: Arc<Watch>,
    /// Read when it is first needed, by which time every BPF program has been loaded.
    pub kernel: Option<Kernel>,
    /// The map of bpf/unwind.h.
    pub rules: Option<MapHandle>,
    walker: Walker,
    own_pid: u32,
    /// Randomly keyed, so that a stack's id does not reveal a kernel address.
    hasher: RandomState,
    unknown: Arc<Description>,
    truncated: Arc<Description>,
}

/// The thread that a sample was taken in.
pub struct Sampled {
    pub comm: Option<Arc<str>>,
    pub process_comm: Option<Arc<str>>,
    pub facts: Option<Facts>,
}

impl Resolver {
    pub fn new(watch: Arc<Watch>) -> Self {
        Self {
            watch,
            kernel: None,
            rules: None,
            walker: Walker::new(),
            own_pid: std::process::id(),
            hasher: RandomState::new(),
            unknown: Arc::default(),
            truncated: Arc::new(Description {
                binary: Some(TRUNCATED.into()),
                function: Some((TRUNCATED.into(), 0)),
                ..Description::default()
            }),
        }
    }

    /// Describes a sample's thread. Pending while /proc is being read, unless `is_due`.
    pub fn thread(&self, thread: Thread, time_ns: i64, is_due: bool) -> Poll<Sampled> {
        if thread.pid == 0 {
            return Poll::Ready(Sampled {
                comm: Some(IDLE.into()),
                process_comm: None,
                facts: None,
            });
        }
        let processes = &mut self.watch.state().processes;
        if !self.watch.has_facts(processes, thread.pid, time_ns) && !is_due {
            return Poll::Pending;
        }
        Poll::Ready(Sampled {
            comm: processes.comm(thread, time_ns),
            process_comm: processes.comm(Thread { tid: thread.pid, ..thread }, time_ns),
            facts: processes.program(thread.pid, time_ns).facts.clone(),
        })
    }

    /// Resolves a stack. Pending while mappings or unwind tables are being read, unless `is_due`.
    pub fn stack(
        &mut self,
        raw: &RawStack,
        sample: Option<&RawSample>,
        interval: u64,
        is_due: bool,
    ) -> Poll<Stack> {
        let (mut user, mut is_truncated) = (Vec::new(), false);
        if let Some(pid) = raw.pid.filter(|_| !raw.user.is_empty()) {
            let processes = &mut self.watch.state().processes;
            if !self.watch.has_mappings(processes, pid, raw.time_ns) && !is_due {
                return Poll::Pending;
            }
            let mappings = &processes.program(pid, raw.time_ns).mappings;
            let walk = ready!(self.walker.walk(raw, mappings, is_due));
            if let (Method::Rules { program }, Some(map)) = (raw.method, &self.rules) {
                for (address, rule) in &walk.rules {
                    // Without its rule, a stack is only copied again.
                    let _ =
                        map.update(bytes_of(&(program ^ address)), bytes_of(rule), MapFlags::ANY);
                }
            }
            is_truncated = walk.is_truncated;
            // Skip the recorder's own source lines: reading them would cause more samples of the
            // recorder.
            let wants_source = pid != self.own_pid;
            user.extend(walk.frames.into_iter().map(|(address, code)| match code.clone() {
                Code::File { binary, to_offset } => Frame::InBinary {
                    binary,
                    offset: address.wrapping_add(to_offset),
                    wants_source,
                },
                Code::Jit(map) => Frame::InJit { map, address },
            }));
        }
        let is_unknown = user.is_empty() && !raw.user.is_empty();
        if is_unknown {
            user.push(Frame::Described(self.unknown.clone()));
        }
        let mut frames = Vec::with_capacity(raw.kernel.len() + user.len());
        if !raw.kernel.is_empty() {
            let kernel = self.kernel.get_or_insert_with(Kernel::read);
            frames.extend(
                kernel.describe(&raw.kernel, sample.is_some()).into_iter().map(Frame::Described),
            );
        }
        frames.extend(user);
        frames.extend(is_truncated.then(|| Frame::Described(self.truncated.clone())));
        if frames.is_empty() && !raw.kernel.is_empty() {
            // Even a stack that held only the frames that captured it needs a row.
            frames.push(Frame::Described(
                Description { kernel: true, ..Description::default() }.into(),
            ));
        }
        Poll::Ready(Stack { frames, interval, is_rough: is_due || is_unknown, is_truncated })
    }

    /// The id of a sample's stack, computed before it is named. Processes that run the same files
    /// get the same id.
    pub fn id_of(&self, raw: &RawStack, stack: &Stack) -> i64 {
        let mut hasher = self.hasher.build_hasher();
        raw.kernel.hash(&mut hasher);
        for frame in &stack.frames[raw.kernel.len()..] {
            match frame {
                Frame::Described(_) => 0_u64.hash(&mut hasher),
                Frame::InBinary { binary, offset, .. } => (binary.key, offset).hash(&mut hasher),
                Frame::InJit { map, address } => {
                    (map.pid, map.started_ns, address).hash(&mut hasher)
                }
            }
        }
        (hasher.finish() >> 1).max(1) as i64
    }
}
