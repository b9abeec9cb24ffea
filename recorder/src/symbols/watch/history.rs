//! The recent history of each PID or TID, which is needed because stacks arrive some time after
//! they were captured.

use rustc_hash::FxHashMap;

use crate::host::proc::exists;

pub struct History<T>(FxHashMap<u32, Timeline<T>>);

struct Timeline<T> {
    /// Each phase with its start time. There is at least one.
    phases: Vec<(i64, T)>,
    found_gone_ns: Option<i64>,
}

impl<T> History<T> {
    pub fn new() -> Self {
        Self(FxHashMap::default())
    }

    pub fn begin(&mut self, id: u32, time_ns: i64, phase: T) {
        let timeline =
            self.0.entry(id).or_insert(Timeline { phases: Vec::new(), found_gone_ns: None });
        timeline.phases.insert(
            timeline.phases.partition_point(|(start_ns, _)| *start_ns <= time_ns),
            (time_ns, phase),
        );
        timeline.found_gone_ns = None;
    }

    pub fn at(&mut self, id: u32, time_ns: i64) -> Option<&mut T> {
        let phases = &mut self.0.get_mut(&id)?.phases;
        phases.iter_mut().rfind(|(start_ns, _)| *start_ns <= time_ns).map(|(_, phase)| phase)
    }

    /// Like `at`, but if no phase covers the time, makes one that dates from before the recording.
    pub fn at_or(&mut self, id: u32, time_ns: i64, make: impl FnOnce() -> T) -> &mut T {
        if self.at(id, time_ns).is_none() {
            self.begin(id, i64::MIN, make());
        }
        self.at(id, time_ns).expect("a phase that began at the earliest time covers any other")
    }

    pub fn has_changed_since(&self, id: u32, time_ns: i64) -> bool {
        self.0
            .get(&id)
            .and_then(|timeline| timeline.phases.last())
            .is_some_and(|(start_ns, _)| *start_ns > time_ns)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut().flat_map(|timeline| &mut timeline.phases).map(|(_, phase)| phase)
    }

    /// Forgets what ended before `horizon_ns`. This asks the kernel whether each task exists, since
    /// exit records can be lost, and a main thread sends one even if its process lives on.
    pub fn sweep(&mut self, now_ns: i64, horizon_ns: i64) {
        self.0.retain(|id, timeline| {
            let begun = timeline.phases.partition_point(|(start_ns, _)| *start_ns < horizon_ns);
            timeline.phases.drain(..begun.saturating_sub(1));
            if timeline.found_gone_ns.is_none() && !exists(*id) {
                timeline.found_gone_ns = Some(now_ns);
            }
            timeline.found_gone_ns.is_none_or(|gone_ns| gone_ns >= horizon_ns)
        });
    }
}
