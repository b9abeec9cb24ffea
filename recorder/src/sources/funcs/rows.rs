//! Turns the kernel's records, and the calls that are open at the stop, into rows.

use std::thread;

use anyhow::Result;
use iotape_format::tables::{Call, CallEnding, FUNCS};
use iotape_format::{LossCause, State, Table, manifest};
use libbpf_rs::skel::Skel;
use libbpf_rs::{MapCore, Object};

use super::budget::{Budget, Overspent, Usage};
use super::follower::{Follower, Report};
use super::generated::FuncsSkel;
use super::generated::types::{bss as Variables, ending as Ending};
use super::plan::{FunctionSet, MAX_FUNCTIONS, Plan};
use super::{Nest, Record, stale};
use crate::bpf::{bytes_of, from_bytes, lookup};
use crate::clock::Clock;
use crate::sources::threads::{Segment, Tracer};
use crate::terminal;

/// A warning names this many functions, and counts the rest.
const MAX_NAMED: usize = 4;

pub struct Calls {
    follower: Follower,
    skel: FuncsSkel<'static>,
    /// Each function's name and binary. The strings are leaked, so that a segment can cache them by
    /// address.
    names: Vec<[&'static str; 2]>,
    uses_uretprobes: bool,
    warnings: Vec<String>,
    clock: Clock,
    /// The share of their target's CPU time that the probes may take.
    share: Option<f64>,
    budget: Option<Budget>,
    /// When recording started, on the kernel's clock.
    started: u64,
    /// When each function's probes were removed, if they were, on the kernel's clock.
    removed: [Option<u64>; MAX_FUNCTIONS],
}

impl Calls {
    pub fn new(
        skel: FuncsSkel<'static>,
        follower: Follower,
        plan: Plan,
        share: Option<f64>,
        clock: Clock,
    ) -> Self {
        let Plan { functions, uses_uretprobes, warnings, .. } = plan;
        let names = functions.into_iter().map(|it| [it.name, it.binary].map(|name| &*name.leak()));
        Self {
            follower,
            skel,
            names: names.collect(),
            uses_uretprobes,
            warnings,
            clock,
            share,
            budget: None,
            started: 0,
            removed: [None; MAX_FUNCTIONS],
        }
    }

    fn variables(&mut self) -> &mut Variables {
        self.skel.maps.bss_data.as_mut().expect("the programs have variables")
    }

    fn usage(&mut self) -> Usage {
        let (time_ns, variables) = (self.clock.kernel_now(), self.variables());
        Usage { time_ns, cpu_ns: variables.target_cpu_ns, cost_ns: variables.probe_cost_ns }
    }

    fn enforce_budget(&mut self) {
        let (usage, removed) = (self.usage(), self.variables().removed_functions);
        let Some(budget) = &mut self.budget else { return };
        let Some(Overspent { functions, share }) = budget.check(usage, removed) else { return };
        let why = format!(
            "probes took {:.0}% of their target's CPU time, and the budget is {}%. Probe a function \
             that is called less often, or raise --func-budget",
            100.0 * share,
            (100.0 * budget.share) as f32
        );
        self.remove(functions, &why);
    }

    fn remove(&mut self, functions: FunctionSet, why: &str) {
        let now = self.clock.kernel_now();
        self.variables().removed_functions |= functions;
        let all_removed = self.variables().removed_functions;
        self.follower.remove(all_removed);
        for function in (0..MAX_FUNCTIONS).filter(|function| functions >> function & 1 == 1) {
            self.removed[function].get_or_insert(now);
        }
        let names =
            self.names.iter().enumerate().filter(|(function, _)| functions >> function & 1 == 1);
        let mut names = Vec::from_iter(names.map(|(_, [name, _])| name.to_string()));
        if names.len() > MAX_NAMED + 1 {
            let others = names.split_off(MAX_NAMED).len();
            names.push(format!("{others} other functions"));
        }
        let which = format!("The probes of {}", names.join(", "));
        let seconds = now.saturating_sub(self.started) as f64 / 1e9;
        let warning = format!(
            "{which} were taken out after {seconds:.1} s, so later calls have no rows: {why}."
        );
        self.warnings.push(warning.clone());
        // Printed from another thread, since a terminal can block.
        thread::spawn(move || terminal::say(&format!("warning: {warning}")));
    }

    fn push(&self, call: &Record, stop: u64, segment: &mut Segment<Call>) -> Result<()> {
        let has_start = call.entered != 0;
        let removed = self.removed[usize::from(call.function)];
        let (state, ending, end) = match call.ending {
            _ if !has_start => (State::Partial, CallEnding::Return, None),
            Ending::ENDING_RETURN => (State::Done, CallEnding::Return, Some(call.left)),
            _ if call.left != 0 => (State::Unfinished, CallEnding::TailCall, Some(call.left)),
            // The call was open when its probes were removed, and nothing is known of it since.
            _ if removed.is_some() => (State::Unfinished, CallEnding::Stop, removed),
            Ending::ENDING_STOP => (State::Unfinished, CallEnding::Stop, Some(stop)),
            // The call may have been unwound long before the exit or exec, so it gets no duration.
            Ending::ENDING_EXIT => (State::Unfinished, CallEnding::Exit, None),
            Ending::ENDING_EXEC => (State::Unfinished, CallEnding::Exec, None),
            _ => (State::Unfinished, CallEnding::Unwound, None),
        };
        let thread = segment.thread(bytes_of(call))?;
        let [function, binary] = self.names[usize::from(call.function)];
        let row = Call {
            time_ns: segment.time(if has_start { call.entered } else { call.left }),
            pid: thread.pid,
            tid: thread.tid,
            comm: thread.comm,
            cgroup: thread.cgroup,
            function: segment.word(function),
            binary: segment.word(binary),
            depth: has_start.then_some(call.depth.into()),
            duration_ns: end.map(|end| end.saturating_sub(call.entered) as i64),
            state: segment.state(state),
            ending: segment.word(ending.as_str()),
        };
        segment.push(&row)
    }
}

impl Tracer for Calls {
    type Row = Call;
    const TABLE: Table<Call> = FUNCS;

    fn object(&self) -> &Object {
        self.skel.object()
    }

    fn start(&mut self) -> Result<()> {
        let usage = self.usage();
        self.started = usage.time_ns;
        self.budget = self.share.map(|share| Budget::new(share, usage));
        Ok(())
    }

    fn tick(&mut self, is_running: bool) -> Option<(LossCause, u64)> {
        if !is_running {
            self.follower.catch_up();
        }
        let mut late = 0;
        while let Ok(report) = self.follower.reports.try_recv() {
            match report {
                Report::Late => late += 1,
                Report::Failed(error) => self.remove(FunctionSet::MAX, &format!("{error:#}")),
            }
        }
        if is_running {
            self.enforce_budget();
        }
        Some((LossCause::LateProbe, late))
    }

    fn take(&mut self, record: &[u8], segment: &mut Segment<Call>) -> Result<()> {
        self.push(&from_bytes(record), 0, segment)
    }

    fn take_unfinished(&mut self, stop: u64, segment: &mut Segment<Call>) -> Result<()> {
        let maps = &self.skel.maps;
        for task in maps.nests.keys().map(|key| from_bytes::<u64>(&key)) {
            let Some(nest) = lookup::<_, Nest>(&maps.nests, task)? else { continue };
            for depth in 0..nest.depth.into() {
                if let Some(call) = lookup::<_, Record>(&maps.states, task + depth)? {
                    // The nest is read again after the stack, since the thread runs on.
                    let is_stale = !self.uses_uretprobes
                        && stale::is_off_the_stack(&call, nest.seen_tid)
                        && lookup::<_, Nest>(&maps.nests, task)?
                            .is_some_and(|it| it.returned_since_stop == 0);
                    let ending =
                        if is_stale { Ending::ENDING_UNWOUND } else { Ending::ENDING_STOP };
                    // A tail call that is still on the stack has not returned yet.
                    let is_in_tail_call = !is_stale && stale::is_on_the_stack(&call, nest.seen_tid);
                    let left = if is_in_tail_call { 0 } else { call.left };
                    self.push(&Record { ending, left, ..call }, stop, segment)?;
                }
            }
        }
        // Remove all breakpoints, since COMMAND may keep running.
        self.follower.remove(FunctionSet::MAX);
        Ok(())
    }

    fn describe(&self, source: &mut manifest::Source) -> Result<()> {
        let names = Vec::from_iter(self.names.iter().map(|[name, _]| *name));
        let returns = if self.uses_uretprobes { "uretprobes" } else { "instructions" };
        source.settings.insert("functions".into(), names.join("; "));
        source.settings.insert("returns".into(), returns.into());
        source.cut_short_ns =
            self.removed.iter().flatten().min().map(|at| self.clock.epoch_time(*at));
        source.warnings.clone_from(&self.warnings);
        Ok(())
    }
}
