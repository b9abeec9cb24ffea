//! Gives each site a lane, as bpf/funcs/sites.h explains, and sets the breakpoints.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use libbpf_rs::skel::Skel;
use libbpf_rs::{MapCore, MapFlags, MapHandle, OpenObject};

use super::WireSite;
use super::calibrate::HitCosts;
use super::event::ProbeEvent;
use super::follower::Follower;
use super::generated::FuncsSkel;
use super::plan::{FunctionSet, Plan, Site, Target};
use super::scope::Scope;
use super::tracefs::UprobeEvents;
use crate::bpf::{bytes_of, explain_failure};
use crate::perf::threads_of;

const LANES: u32 = 8;
const PLACES: u64 = 4096;
const TRAMPOLINE: &str = "on_trampoline";

pub struct Probes<'a> {
    plan: &'a Plan,
    probes: Vec<Probe<'a>>,
}

struct Probe<'a> {
    target: &'a Target,
    offset: u64,
    site: &'a Site,
    lane: u32,
}

impl<'a> Probes<'a> {
    pub fn new(plan: &'a Plan) -> Result<Self> {
        let (mut probes, mut taken) = (Vec::new(), HashMap::new());
        for target in &plan.targets {
            for (&offset, site) in &target.sites {
                let lane = taken.entry(offset % PLACES).or_insert(0);
                ensure!(*lane < LANES, "these functions need too many probes: choose fewer");
                probes.push(Probe { target, offset, site, lane: *lane });
                *lane += 1;
            }
        }
        Ok(Self { plan, probes })
    }

    /// Only the programs in use are loaded. The first lane always is, for `--check`.
    pub fn prepare(&self, open: &mut OpenObject) {
        let last = self.probes.iter().map(|probe| probe.lane).max().unwrap_or(0);
        for mut program in open.progs_mut() {
            let name = program.name().to_string_lossy().into_owned();
            match (0..LANES).find(|lane| program_of(*lane) == name) {
                Some(lane) => program.set_autoload(lane <= last),
                None if name == TRAMPOLINE => program.set_autoload(self.plan.uses_uretprobes),
                None => {}
            }
        }
    }

    /// With `costs`, the programs count what each function's probes cost, and each function's can
    /// be taken out by themselves. For COMMAND, call this on the thread that will start it.
    pub fn attach(
        &self,
        skel: &mut FuncsSkel,
        scope: &Scope,
        costs: Option<HitCosts>,
    ) -> Result<Follower> {
        self.describe_sites(skel, costs)?;
        let mut definitions = UprobeEvents::new()?;
        let mut events = self.define(skel, &mut definitions, costs.is_some())?;
        let (programs, links) = (&skel.progs, &mut skel.links);
        links.on_exit = Some(programs.on_exit.attach().map_err(explain_failure)?);
        links.on_exec = Some(programs.on_exec.attach().map_err(explain_failure)?);

        let mut is_inheritance_enough = matches!(scope, Scope::Command);
        if matches!(scope, Scope::Command | Scope::Cgroup(_)) {
            events.iter_mut().for_each(|event| is_inheritance_enough &= event.make_inheritable());
            if !is_inheritance_enough {
                links.on_fork = Some(programs.on_fork.attach().map_err(explain_failure)?);
            }
        }
        let mut tasks = Vec::from_iter(scope.processes().into_iter().map(|pid| pid as i32));
        if let Scope::Cgroup(cgroup) = scope {
            // This comes before the members are listed, so that none slips in between.
            links.on_cgroup_attach =
                Some(programs.on_cgroup_attach.attach().map_err(explain_failure)?);
            // A child inherits from the thread that forks.
            tasks = cgroup
                .processes()
                .into_iter()
                .flat_map(|pid| threads_of(&[pid]))
                .flatten()
                .collect();
        }
        for event in &mut events {
            match scope {
                Scope::Host => event.open_for_host()?,
                Scope::Command => event.open_for_command()?,
                _ => tasks.iter().try_for_each(|tid| event.open_for_task(*tid))?,
            }
        }
        Follower::start(events, definitions, MapHandle::try_from(&skel.maps.newcomers)?)
    }

    fn describe_sites(&self, skel: &FuncsSkel, costs: Option<HitCosts>) -> Result<()> {
        for &Probe { offset, site, lane, .. } in &self.probes {
            let cost_ns =
                costs.map_or(0, |costs| costs.ns(site.is_emulated, self.plan.uses_uretprobes));
            let site = WireSite {
                jumpers: site.jumpers,
                cost_ns,
                function: site.function,
                roles: site.roles,
            };
            let index = (u64::from(lane) * PLACES + offset % PLACES) as u32;
            skel.maps.sites.update(bytes_of(&index), bytes_of(&site), MapFlags::ANY)?;
        }
        Ok(())
    }

    /// Closing an event takes a tenth of a second however many probes it has, so there are few.
    fn define(
        &self,
        skel: &FuncsSkel,
        definitions: &mut UprobeEvents,
        by_function: bool,
    ) -> Result<Vec<ProbeEvent>> {
        let mut events = BTreeMap::new();
        for &Probe { target, offset, site, lane } in &self.probes {
            let users = if by_function { site.users } else { FunctionSet::MAX };
            let programs =
                [Some(program_of(lane)), self.plan.uses_uretprobes.then(|| TRAMPOLINE.into())];
            for program in programs.into_iter().flatten() {
                let name = format!("{program}_{users:x}");
                (definitions.define(&name, &target.located.file, offset, program == TRAMPOLINE))
                    .with_context(|| {
                        format!("the kernel refused a uprobe in {}", target.located.path)
                    })?;
                events.insert(name, (program, users));
            }
        }
        let open = |(name, (program, users)): (String, (String, FunctionSet))| {
            let program = skel.object().progs().find(|it| *it.name() == *program);
            ProbeEvent::new(
                definitions.id(&name)?,
                program.context("a lane has no program")?.as_fd(),
                users,
            )
        };
        events.into_iter().map(open).collect()
    }
}

fn program_of(lane: u32) -> String {
    format!("on_site_{lane}")
}
