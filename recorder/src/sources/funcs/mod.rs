//! The `funcs` source: one row for each call of a chosen function.

mod binary;
mod budget;
mod calibrate;
mod choose;
mod event;
mod exits;
mod follower;
mod lanes;
mod locate;
mod names;
mod plan;
mod probes;
mod rows;
mod scope;
mod seccomp;
mod stale;
mod tracefs;

use anyhow::{Context, Result};
use libbpf_rs::skel::{OpenSkel, Skel, SkelBuilder};

use crate::bpf::wire::{plain, skeleton};
use crate::bpf::{Common, check_privileges, explain_failure, map_named, storage};
use crate::config::Config;
use crate::source::Source;
use crate::sources::shared::Shared;
use crate::sources::threads::{self, Traced};
use crate::terminal;
use calibrate::HitCosts;
use follower::Follower;
use generated::types::{call as Record, nest as Nest, newcomer as Newcomer, site as WireSite};
use generated::{FuncsSkel, FuncsSkelBuilder};
use plan::Plan;
use probes::Probes;
use rows::Calls;
use scope::Scope;

skeleton!("funcs");
plain!(Record, Nest, Newcomer, WireSite);

pub fn load(config: &Config, shared: &Shared) -> Result<Box<dyn Source>> {
    check_privileges()?;
    let scope = Scope::from_config(config)?;
    let mut plan = Plan::new(config, &scope)?;
    let probes = lanes::assign(&plan)?;
    let budget = config.funcs.budget;

    let mut open = FuncsSkelBuilder::default().open(storage())?;
    let common = threads::prepare(open.open_object_mut(), config, shared, false)?;
    open.maps.nests.set_max_entries(open.maps.states.max_entries())?;
    let settings = open.maps.rodata_data.as_mut().context("the programs have no settings")?;
    (settings.uses_uretprobes, settings.has_budget) = (plan.uses_uretprobes, budget.is_some());
    lanes::load_only_used_programs(open.open_object_mut(), &probes, budget.is_some());
    let mut skel = open.load().map_err(explain_failure)?;
    // The programs need the recorder's PID namespace before they can report a new process to it.
    Common::install(skel.object())?;
    let costs = budget.is_some().then(|| HitCosts::measure(&skel.progs.on_lane0_0));
    let costs = costs
        .transpose()
        .context("cannot set a uprobe, which needs root and CONFIG_UPROBE_EVENTS")?;
    lanes::describe_sites(&skel.maps.sites, &probes, costs)?;
    // Attach before listing the processes in scope, so that no process is missed in between.
    attach_tracepoints(&mut skel, &scope).map_err(explain_failure)?;
    let files = plan.targets.drain(..).map(|target| target.located).collect();
    let probes = Probes::set(probes, files, scope, skel.object(), shared.clock)?;
    let follower = Follower::start(probes, map_named(skel.object(), "newcomers")?)?;
    plan.warnings.iter().for_each(|warning| terminal::say(warning));
    Traced::source(Calls::new(skel, follower, plan, budget, shared.clock), common, shared)
}

fn attach_tracepoints(skel: &mut FuncsSkel, scope: &Scope) -> libbpf_rs::Result<()> {
    let (programs, links) = (&skel.progs, &mut skel.links);
    for (program, link, is_needed) in [
        (&programs.on_exit, &mut links.on_exit, true),
        (&programs.on_exec, &mut links.on_exec, true),
        (&programs.on_fork, &mut links.on_fork, scope.includes_children()),
        (
            &programs.on_cgroup_attach,
            &mut links.on_cgroup_attach,
            matches!(scope, Scope::Cgroup(_)),
        ),
        (&programs.on_unusual_exec, &mut links.on_unusual_exec, !matches!(scope, Scope::Host)),
        (&programs.on_thread_end, &mut links.on_thread_end, matches!(scope, Scope::Processes(_))),
    ] {
        *link = is_needed.then(|| program.attach()).transpose()?;
    }
    Ok(())
}
